/** From a plane's bytes to values and colours. export/look.py does the same for figures. */

import type { Pictures, Plane, Schema, Tile } from "./protocol";

export interface Look {
  cmap: string;
  opacity: number;
  percentile: number;
  signed: boolean;
  /** The percentage of pixels in the cut-out; 100 shows the overlay. */
  top: number;
  shared_scale: boolean;
}

export const DEFAULT_LOOK: Look = {
  cmap: "inferno",
  opacity: 0.8,
  percentile: 99,
  signed: false,
  top: 100,
  shared_scale: false,
};

export type Range = [low: number, high: number];

export function bytes(data: DataView): Uint8Array<ArrayBuffer> {
  return new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
}

export function planeOf(tile: Tile, pictures: Pictures, look: Look): Plane | null {
  const id = (look.signed && tile.signed) || tile.map;
  return id ? ((pictures[id] as Plane | null) ?? null) : null;
}

export function decode(plane: Plane, code: number): number {
  if (plane.signed) return Math.sign(code - 128) * plane.high * (Math.abs(code - 128) / 127) ** plane.power;
  return plane.low + (plane.high - plane.low) * (code / 255) ** plane.power;
}

/** `x` and `y` are fractions of the picture. */
export function valueAt(plane: Plane, x: number, y: number): number {
  const column = Math.min(plane.width - 1, Math.floor(x * plane.width));
  const row = Math.min(plane.height - 1, Math.floor(y * plane.height));
  return decode(plane, plane.data.getUint8(row * plane.width + column));
}

const histograms = new WeakMap<Plane, Uint32Array>();

/** A percentile of the values or, in a signed plane, of their sizes. */
function percentileOf(plane: Plane, percentile: number): number {
  let counts = histograms.get(plane);
  if (!counts) {
    counts = new Uint32Array(257);
    const codes = bytes(plane.data);
    for (let index = 0; index < codes.length; index++) {
      const code = codes[index] as number;
      (counts[plane.signed && code < 128 ? 256 - code : code] as number)++;
    }
    histograms.set(plane, counts);
  }
  let remaining = (plane.data.byteLength * percentile) / 100;
  const code = counts.findIndex((count) => {
    remaining -= count;
    return remaining <= 0;
  });
  return decode(plane, code);
}

export function colourRange(plane: Plane, look: Look): Range {
  const percentile = percentileOf(plane, look.percentile);
  // In a sparse map the percentile can be the background.
  const cap = percentile > plane.low ? percentile : plane.high;
  return [plane.signed ? -cap : plane.low, cap];
}

/** Gives each plane its range: its own or, on a shared scale, the widest among `peers`. */
export function scaleAmong(peers: (Plane | null)[], look: Look): (plane: Plane) => Range {
  const shared = look.shared_scale ? peers.filter((plane) => plane !== null) : [];
  const widest = Math.max(...shared.map((plane) => colourRange(plane, look)[1]));
  return (plane) =>
    shared.includes(plane) ? [plane.signed ? -widest : 0, widest] : colourRange(plane, look);
}

export function colourTable(schema: Schema, look: Look, plane: Plane | null): DataView {
  return (!plane?.signed && schema.colourMaps[look.cmap]) || schema.signedColours;
}

/** The layer over the photograph: the map's colours or, for a cut-out, a shade with holes. */
export function overlay(plane: Plane, [low, high]: Range, table: DataView, top: number): ImageData {
  const palette = new Uint8Array(1024);
  const colours = bytes(table);
  const threshold = percentileOf(plane, 100 - top);
  for (let code = 0; code < 256; code++) {
    const value = decode(plane, code);
    if (top < 100) {
      const size = plane.signed ? Math.abs(value) : value;
      palette[4 * code + 3] = size >= threshold && size > plane.low ? 0 : 223;
    } else {
      const level = Math.max(0, Math.min(255, Math.floor((256 * (value - low)) / (high - low || 1))));
      palette.set([...colours.subarray(3 * level, 3 * level + 3), 255], 4 * code);
    }
  }
  const image = new ImageData(plane.width, plane.height);
  const [pixels, words, codes] = [
    new Uint32Array(image.data.buffer),
    new Uint32Array(palette.buffer),
    bytes(plane.data),
  ];
  for (let index = 0; index < codes.length; index++) pixels[index] = words[codes[index] as number] as number;
  return image;
}

/** Live minus pinned, each scaled so that its own colour range runs from 0 to 1. */
export function difference(live: Plane, pinned: Plane, look: Look): Plane {
  const [a, b] = [live, pinned].map((plane) => {
    const [low, high] = colourRange(plane, look);
    const unit = (code: number) => Math.max(0, Math.min(1, (decode(plane, code) - low) / (high - low || 1)));
    const table = Float32Array.from({ length: 256 }, (_, code) => unit(code));
    return (index: number) => table[plane.data.getUint8(index)] as number;
  }) as [(index: number) => number, (index: number) => number];
  const codes = bytes(live.data).map((_, index) => 128 + Math.round(127 * (a(index) - b(index))));
  return { ...live, low: 0, high: 1, power: 1, signed: true, data: new DataView(codes.buffer) };
}
