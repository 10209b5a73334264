/** The part of the image that all pictures show. Coordinates are fractions of the image. */

export interface Point {
  x: number;
  y: number;
}

export interface Viewport extends Point {
  zoom: number;
}

export const WHOLE_IMAGE: Viewport = { x: 0, y: 0, zoom: 1 };
export const MAX_ZOOM = 16;

/** The place in the image that is drawn at `onScreen`, a fraction of the picture. */
export function imagePoint(viewport: Viewport, onScreen: Point): Point {
  return { x: viewport.x + onScreen.x / viewport.zoom, y: viewport.y + onScreen.y / viewport.zoom };
}

export function screenPoint(viewport: Viewport, inImage: Point): Point {
  return { x: (inImage.x - viewport.x) * viewport.zoom, y: (inImage.y - viewport.y) * viewport.zoom };
}

export function panned({ x, y, zoom }: Viewport, by: Point): Viewport {
  const inside = (start: number) => Math.max(0, Math.min(1 - 1 / zoom, start));
  return { x: inside(x + by.x / zoom), y: inside(y + by.y / zoom), zoom };
}

/** What lies under `anchor` stays there. */
export function zoomed(viewport: Viewport, factor: number, anchor: Point = { x: 0.5, y: 0.5 }): Viewport {
  const zoom = Math.max(1, Math.min(MAX_ZOOM, viewport.zoom * factor));
  return panned({ ...imagePoint(viewport, anchor), zoom }, { x: -anchor.x, y: -anchor.y });
}
