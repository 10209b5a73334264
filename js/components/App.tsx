import { useEffect, useRef, useState } from "preact/hooks";
import { useSnapshot, useWidth, type Widget, WidgetContext } from "../hooks";
import { keyShield } from "../keys";
import type { Link } from "../link";
import { DEFAULT_LOOK } from "../look";
import type { Frame } from "../protocol";
import { useTheme } from "../theme";
import { type Point, WHOLE_IMAGE } from "../viewport";
import { ImagesView } from "../views/ImagesView";
import { MapsView } from "../views/MapsView";
import { ScoresView } from "../views/ScoresView";
import { SweepView } from "../views/SweepView";
import { TrustView } from "../views/TrustView";
import { TuneView } from "../views/TuneView";
import { Controls } from "./Controls";
import { DisplayDrawer } from "./DisplayDrawer";
import { ExportDrawer } from "./ExportDrawer";
import { MethodsDrawer } from "./MethodsDrawer";
import { Problem } from "./Problem";
import { Thumbnails } from "./Thumbnails";
import { type Drawer, Toolbar } from "./Toolbar";

const VIEWS = { sweep: SweepView, images: ImagesView, scores: ScoresView, trust: TrustView, tune: TuneView };
const DRAWERS = { Methods: MethodsDrawer, Display: DisplayDrawer, Export: ExportDrawer };

export function App({ link }: { link: Link }) {
  const snapshot = useSnapshot(link);
  const { frame, view, connection } = snapshot;
  const root = useRef<HTMLDivElement>(null);
  const [look, setLook] = useState(DEFAULT_LOOK);
  const [viewport, setViewport] = useState(WHOLE_IMAGE);
  const [hover, setHover] = useState<Point | null>(null);
  const [drawer, setDrawer] = useState<Drawer | null>(null);
  const [pinned, setPinned] = useState<Frame | null>(null);
  const [message, say] = useState("");
  useEffect(() => {
    const timer = message && setTimeout(() => say(""), 4000);
    return () => clearTimeout(timer || undefined);
  }, [message]);

  const hasKernel = connection === "live" || connection === "waiting";
  const widget: Widget = {
    ...snapshot,
    ...{ link, hasKernel, look, setLook, viewport, setViewport, hover, setHover, say },
    width: useWidth(root),
    setView: (changes) => link.set({ _view: { ...view, ...changes } }),
  };
  const OpenDrawer = drawer && DRAWERS[drawer];
  const OtherView = view.tab !== "maps" && VIEWS[view.tab];
  return (
    <div
      ref={root}
      class="xai-widget"
      data-xai-theme={useTheme(connection === "offline")}
      data-lm-suppress-shortcuts
      aria-busy={hasKernel && (!snapshot.current || !!frame?.busy)}
      {...keyShield}
      onPointerEnter={() => link.check()}
    >
      {!frame && !hasKernel ? (
        <p class="xai-note">Disconnected. Run this cell again to explore the maps.</p>
      ) : (
        <WidgetContext.Provider value={widget}>
          <Toolbar {...{ drawer, setDrawer, message }} onPin={() => setPinned(frame)} />
          {OpenDrawer && <OpenDrawer />}
          <Controls />
          <Problem />
          {view.tab !== "images" && <Thumbnails />}
          <div class="xai-view" role="tabpanel" aria-label={`${view.tab} view`}>
            {OtherView ? <OtherView /> : <MapsView pinned={pinned} onUnpin={() => setPinned(null)} />}
          </div>
        </WidgetContext.Provider>
      )}
    </div>
  );
}
