import type { Answer, Frame, Question, Schema, Settings, View } from "./protocol";

export type Connection = "live" | "waiting" | "disconnected" | "offline";
export type Changes = Partial<Settings> & { _view?: View };

export interface Snapshot {
  schema: Schema;
  settings: Settings;
  view: View;
  frame: Frame | null;
  /** The frame answers the controls as they stand, and has all its pictures. */
  current: boolean;
  connection: Connection;
  /** Why the kernel refused the last change. */
  refusal: string | null;
}

/** What the components need of their surroundings: a kernel, or a saved page. */
export interface Link {
  snapshot(): Snapshot;
  /** Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void;
  set(changes: Changes): void;
  ask(question: Question): Promise<Answer & { buffers: DataView[] }>;
  retry(): void;
  /** Makes sure that no frame was lost. */
  check(): void;
}

export function settingNames(schema: Schema): string[] {
  const options = Object.keys(schema.controls).filter((name) => name !== "weight");
  return ["methods", "metric_weights", "target", "image_index", ...options];
}

/** Equality of JSON values, whatever the order of their keys. */
export function same(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  const entries = Object.entries(a);
  return (
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => same(value, (b as Record<string, unknown>)[key]))
  );
}
