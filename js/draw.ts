import { bytes } from "./look";
import type { Photo, Plane } from "./protocol";
import type { Viewport } from "./viewport";

export interface Layers {
  photo: ImageBitmap | null;
  overlay: OffscreenCanvas | null;
  /** A cut-out keeps the photograph's colours, and an overlay would be confused with them. */
  cutOut: boolean;
  opacity: number;
  mask: Plane | null;
}

export function layerOf(image: ImageData): OffscreenCanvas {
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

export function draw(canvas: HTMLCanvasElement, layers: Layers, viewport: Viewport): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  const [width, height] = [canvas.width * viewport.zoom, canvas.height * viewport.zoom];
  const place = (image: ImageBitmap | OffscreenCanvas) => {
    // Once pixels are large enough to count, they are shown as they are.
    context.imageSmoothingEnabled = width / image.width < 3 * devicePixelRatio;
    context.drawImage(image, 0, 0, width, height);
  };
  context.reset();
  context.translate(-viewport.x * width, -viewport.y * height);
  if (layers.photo) place(layers.photo);
  if (layers.overlay && !layers.cutOut) {
    context.globalCompositeOperation = "saturation";
    context.fillRect(0, 0, width, height);
    context.globalCompositeOperation = "source-over";
    context.globalAlpha = layers.opacity;
  }
  if (layers.overlay) place(layers.overlay);
  if (layers.mask) {
    const path = new Path2D();
    path.addPath(outline(layers.mask), { a: width / layers.mask.width, d: height / layers.mask.height });
    Object.assign(context, { globalAlpha: 1, strokeStyle: "#3fe0d0", lineWidth: 1.1 * devicePixelRatio });
    context.stroke(path);
  }
}

const outlines = new WeakMap<Plane, Path2D>();

/** The edges between a mask's pixels and the others. */
function outline(mask: Plane): Path2D {
  let path = outlines.get(mask);
  if (path) return path;
  path = new Path2D();
  const inside = (x: number, y: number) => mask.data.getUint8(y * mask.width + x) > 127;
  for (let y = 0; y < mask.height; y++) {
    for (let x = 0; x < mask.width; x++) {
      if (x > 0 && inside(x, y) !== inside(x - 1, y)) path.rect(x, y, 0, 1);
      if (y > 0 && inside(x, y) !== inside(x, y - 1)) path.rect(x, y, 1, 0);
    }
  }
  outlines.set(mask, path);
  return path;
}

const decoding = new WeakMap<Photo, Promise<ImageBitmap>>();
export const decoded = new WeakMap<Photo, ImageBitmap>();

export async function decodePhoto(photo: Photo): Promise<void> {
  const pending = decoding.get(photo) ?? createImageBitmap(new Blob([bytes(photo.data)]));
  decoding.set(photo, pending);
  decoded.set(photo, await pending);
}
