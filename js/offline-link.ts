import type { Link } from "./link";
import type { State } from "./protocol";

/** A saved page: tabs and display controls work, and nothing is computed. */
export function offlineLink(json: string): Link {
  const state: State = JSON.parse(json, (_, value) =>
    typeof value?.base64 === "string"
      ? new DataView(Uint8Array.from(atob(value.base64), (letter) => letter.charCodeAt(0)).buffer)
      : value,
  );
  const listeners = new Set<() => void>();
  return {
    snapshot: () => ({
      schema: state._schema,
      settings: state,
      view: state._view,
      frame: state._frame,
      current: true,
      connection: "offline",
      refusal: null,
    }),
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    set(changes) {
      state._view = changes._view ?? state._view;
      for (const listener of listeners) listener();
    },
    ask: async () => ({ type: "answer", id: "", error: "This needs a kernel.", buffers: [] }),
    retry() {},
    check() {},
  };
}
