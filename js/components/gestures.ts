import { useWidget } from "../hooks";
import { imagePoint, type Point, panned, screenPoint, WHOLE_IMAGE, zoomed } from "../viewport";

const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
const ZOOM_KEYS: Record<string, number> = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, "0": 0 };
const unit = (value: number) => Math.max(0, Math.min(1, value));

function place(event: MouseEvent): Point {
  const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
  return { x: unit((event.clientX - box.left) / box.width), y: unit((event.clientY - box.top) / box.height) };
}

/** A picture's handlers for the hover, zoom and pan that all pictures share. */
export function useGestures(passive: boolean) {
  const { viewport, setViewport, hover, setHover } = useWidget();
  const pointing = {
    onPointerMove(event: PointerEvent) {
      const target = event.currentTarget as HTMLElement;
      const by = { x: -event.movementX / target.clientWidth, y: -event.movementY / target.clientHeight };
      if (!passive && target.hasPointerCapture(event.pointerId)) setViewport((last) => panned(last, by));
      else setHover(imagePoint(viewport, place(event)));
    },
    onPointerLeave: () => setHover(null),
    // A plain wheel scrolls the notebook. A pinch arrives with ctrlKey.
    onWheel(event: WheelEvent) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const [factor, anchor] = [Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), place(event)];
      setViewport((last) => zoomed(last, factor, anchor));
    },
  };
  if (passive) return pointing;
  return {
    ...pointing,
    tabIndex: 0,
    "aria-description": "Arrow keys read values. Plus and minus zoom, and 0 shows the whole image.",
    onPointerDown: (event: PointerEvent) =>
      (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId),
    onDblClick: (event: MouseEvent) =>
      setViewport(() => (viewport.zoom > 1 ? WHOLE_IMAGE : zoomed(viewport, 3, place(event)))),
    onBlur: () => setHover(null),
    onKeyDown(event: KeyboardEvent) {
      const [arrow, factor] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
      if ((!arrow && factor === undefined) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      const from = hover ? screenPoint(viewport, hover) : { x: 0.5, y: 0.5 };
      if (!arrow) return setViewport((last) => zoomed(last, factor ?? 1, from));
      const to = { x: from.x + arrow.x / 32, y: from.y + arrow.y / 32 };
      // At the edge the marker stays, and the image moves under it.
      const next = panned(viewport, { x: to.x - unit(to.x), y: to.y - unit(to.y) });
      setViewport(() => next);
      setHover(imagePoint(next, { x: unit(to.x), y: unit(to.y) }));
    },
  };
}
