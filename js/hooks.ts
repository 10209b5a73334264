import { createContext, type RefObject } from "preact";
import { useContext, useEffect, useLayoutEffect, useState } from "preact/hooks";
import { decoded, decodePhoto } from "./draw";
import type { Link, Snapshot } from "./link";
import type { Look } from "./look";
import type { Photo, View } from "./protocol";
import type { Point, Viewport } from "./viewport";

/** What every component may read: the kernel's state, and this view's own. */
export interface Widget extends Snapshot {
  link: Link;
  /** Whether changing a setting can have any effect. */
  hasKernel: boolean;
  setView(changes: Partial<View>): void;
  width: number;
  look: Look;
  setLook(look: Look): void;
  viewport: Viewport;
  setViewport(update: (viewport: Viewport) => Viewport): void;
  hover: Point | null;
  setHover(point: Point | null): void;
  /** Briefly replaces the status line. */
  say(message: string): void;
}

export const WidgetContext = createContext<Widget | null>(null);

export function useWidget(): Widget {
  return useContext(WidgetContext) as Widget;
}

export function useSnapshot(link: Link): Snapshot {
  const [, setVersion] = useState(0);
  useLayoutEffect(() => link.subscribe(() => setVersion((version) => version + 1)), [link]);
  return link.snapshot();
}

export function useWidth(element: RefObject<HTMLElement | null>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const target = element.current as HTMLElement;
    // A hidden element keeps its last width, so that it has nothing to redraw when it comes back.
    const measure = () => setWidth((last) => target.clientWidth || last);
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return width;
}

export function useBitmap(photo: Photo | null): ImageBitmap | null {
  const [, setReady] = useState<Photo | null>(null);
  useEffect(() => {
    if (photo) decodePhoto(photo).then(() => setReady(photo));
  }, [photo]);
  return (photo && decoded.get(photo)) ?? null;
}

/** Unique in the page, where several widgets each run their own copy of this code. */
export function useUniqueId(): string {
  return useState(() => `xai-${Math.random().toString(36).slice(2)}`)[0];
}
