import { useWidget, type Widget } from "../hooks";
import type { Tab } from "../protocol";

export type Drawer = "Methods" | "Display" | "Export";

const TABS: [Tab, string][] = [
  ["maps", "Maps"],
  ["sweep", "Sweep"],
  ["images", "Images"],
  ["scores", "Scores"],
  ["trust", "Trust"],
  ["tune", "Tune"],
];
const WITHOUT_KERNEL = {
  waiting: "Waiting for the kernel. A cell may be running.",
  disconnected: "Disconnected. Run this cell again.",
  offline: "Saved page. Settings need a kernel.",
};

function status({ connection, frame, current, view }: Widget): string {
  if (connection !== "live") return WITHOUT_KERNEL[connection];
  if (!frame?.image) return frame?.failure ? "" : "Loading";
  if (!frame.busy) return current ? "" : "Updating";
  const drawing = frame.tiles.find((tile) => tile.state !== "done" && tile.state !== "error");
  if (drawing) return `${drawing.label}${drawing.progress ? ` ${drawing.progress.join(" of ")}` : ""}`;
  if (frame.tiles.some((tile) => tile.pending.length) || !frame.panel) return "Scoring";
  return view.tab === "tune" ? "Tuning" : "Filling in";
}

interface Props {
  drawer: Drawer | null;
  setDrawer(drawer: Drawer | null): void;
  message: string;
  onPin(): void;
}

export function Toolbar({ drawer, setDrawer, message, onPin }: Props) {
  const widget = useWidget();
  const { schema, view, frame, setView } = widget;
  const needsModel = (tab: Tab) => tab === "sweep" || tab === "tune";
  const tabs = TABS.filter(([tab]) =>
    tab === "images" ? schema.imageCount > 1 : schema.hasModel || !needsModel(tab),
  );
  const text = message || status(widget);
  const finished = widget.current && frame?.tiles.every(({ state }) => state === "done" || state === "error");

  function moveFocus(event: KeyboardEvent) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (tabs.findIndex(([tab]) => tab === view.tab) + step + tabs.length) % tabs.length;
    const button = (event.currentTarget as HTMLElement).children[next] as HTMLElement;
    button.focus();
    button.click();
  }

  return (
    <div class="xai-toolbar">
      <div class="xai-tabs" role="tablist" aria-label="Views" onKeyDown={moveFocus}>
        {tabs.map(([tab, label]) => (
          <button
            key={tab}
            type="button"
            role="tab"
            aria-selected={tab === view.tab}
            tabIndex={tab === view.tab ? 0 : -1}
            onClick={() => setView({ tab })}
          >
            {label}
          </button>
        ))}
      </div>
      <span class="xai-status" role="status" title={text} data-connection={widget.connection}>
        {text}
      </span>
      <div class="xai-actions">
        <button
          type="button"
          title="Keep these maps, to compare them with the next"
          disabled={!finished || !widget.hasKernel}
          onClick={() => {
            onPin();
            setView({ tab: "maps" });
          }}
        >
          Pin
        </button>
        {(["Methods", "Display", "Export"] as const).map((name) => (
          <button
            key={name}
            type="button"
            aria-expanded={name === drawer}
            onClick={() => setDrawer(name === drawer ? null : name)}
          >
            {name}
          </button>
        ))}
      </div>
    </div>
  );
}
