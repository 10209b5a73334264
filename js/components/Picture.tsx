import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { draw, layerOf } from "../draw";
import { useBitmap, useWidget, useWidth } from "../hooks";
import { colourTable, overlay, type Range } from "../look";
import type { ImageInfo, Pictures, Plane } from "../protocol";
import { screenPoint } from "../viewport";
import { useGestures } from "./gestures";

export interface Scene {
  image: ImageInfo | null;
  pictures: Pictures;
}

interface Props extends Scene {
  label: string;
  plane?: Plane | null;
  range?: Range | null;
  /** Inside a button a picture follows the others' zoom, and takes no keys or drags of its own. */
  passive?: boolean;
  children?: ComponentChildren;
}

/** The photograph, with a map and the mask's outline over it. */
export function Picture({ image, pictures, label, plane = null, range, passive, children }: Props) {
  const { schema, look, viewport, hover } = useWidget();
  const canvas = useRef<HTMLCanvasElement>(null);
  const aspect = image ? image.width / image.height : 1;
  const width = Math.round(useWidth(canvas) * devicePixelRatio);
  const height = Math.max(1, Math.round(width / aspect));
  const photo = useBitmap(image?.photo ? (pictures[image.photo] ?? null) : null);
  const mask = image?.mask ? ((pictures[image.mask] as Plane | null) ?? null) : null;
  const table = colourTable(schema, look, plane);
  const [low, high] = range ?? [0, 1];
  const { top, opacity } = look;
  const layer = useMemo(
    () => plane && layerOf(overlay(plane, [low, high], table, top)),
    [plane, low, high, table, top],
  );
  useLayoutEffect(() => {
    if (!canvas.current || !width) return;
    Object.assign(canvas.current, { width, height });
    draw(canvas.current, { photo, overlay: layer, cutOut: top < 100, opacity, mask }, viewport);
  }, [photo, layer, top, opacity, mask, viewport, width, height]);
  const marker = hover && screenPoint(viewport, hover);
  return (
    <div class="xai-picture" data-zoomed={viewport.zoom > 1} style={{ "--xai-aspect": aspect }}>
      <canvas ref={canvas} role="img" aria-label={label} {...useGestures(!!passive)} />
      {marker && <i class="xai-marker" style={{ left: `${100 * marker.x}%`, top: `${100 * marker.y}%` }} />}
      {children}
    </div>
  );
}
