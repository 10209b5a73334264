import type { AnyModel } from "@anywidget/types";
import { type Changes, type Connection, type Link, type Snapshot, same, settingNames } from "./link";
import type { Answer, BrowserMessage, Frame, KernelMessage, Question, Settings, State } from "./protocol";

const QUIET_MS = 700;
/** The server drops messages while its rate limit is tripped, so even an answer can be lost. */
const REPEAT_PING_MS = 5000;

/** One for each model, shared by its views. */
export class KernelLink implements Link {
  private listeners = new Set<() => void>();
  private questions = new Map<string, (answer: Answer & { buffers: DataView[] }) => void>();
  private lastFrame: Frame | null = null;
  private refusal: string | null = null;
  private comm: { comm_live?: boolean } = {};
  private timer: ReturnType<typeof setTimeout> | undefined;
  private pingSentAt: number | null = null;
  private pongsSinceChange = 0;
  private unanswered = false;

  constructor(
    private model: AnyModel<State>,
    signal: AbortSignal,
  ) {
    this.takeFrame();
    model.on("change:_frame", () => this.takeFrame());
    model.on("change", () => this.changed());
    model.on("msg:custom", (message: KernelMessage, buffers) => this.receive(message, buffers));
    model.on("comm_live_update", () => this.changed());
    // Only the manager's own model knows whether its kernel is still there. marimo has no such manager.
    Promise.resolve()
      .then(() => model.widget_manager.get_model(model.get("_schema").modelId))
      .then((own) => {
        this.comm = own as { comm_live?: boolean };
        this.changed();
      })
      .catch(() => {});
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  snapshot(): Snapshot {
    const schema = this.model.get("_schema");
    const entries = settingNames(schema).map((name) => [name, this.model.get(name)]);
    const settings = Object.fromEntries(entries) as Settings;
    const view = this.model.get("_view");
    const frame = this.lastFrame;
    const current = !!frame && same(frame.settings, settings) && same(frame.view, view) && !this.incomplete;
    let connection: Connection = this.unanswered && !current ? "waiting" : "live";
    if (this.comm.comm_live === false) connection = "disconnected";
    return { schema, settings, view, frame, current, connection, refusal: this.refusal };
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    this.ping();
    this.watch();
    return () => this.listeners.delete(listener);
  }

  set(changes: Changes): void {
    this.refusal = null;
    this.pongsSinceChange = 0;
    for (const [name, value] of Object.entries(changes)) this.model.set(name, value);
    if (this.comm.comm_live !== false) this.model.save_changes();
    this.changed();
  }

  ask(question: Question): Promise<Answer & { buffers: DataView[] }> {
    // Random, since every browser that shows this widget hears every answer.
    const id = Math.random().toString(36);
    this.send({ ...question, id });
    return new Promise((resolve) => this.questions.set(id, resolve));
  }

  retry(): void {
    this.send({ type: "retry" });
  }

  check(): void {
    this.ping();
  }

  private get incomplete(): boolean {
    return Object.values(this.lastFrame?.pictures ?? {}).includes(null);
  }

  private takeFrame(): void {
    const frame = this.model.get("_frame");
    if (!frame) return;
    // In place, so that a saved widget state holds a whole frame.
    for (const id of Object.keys(frame.pictures)) frame.pictures[id] ??= this.lastFrame?.pictures[id] ?? null;
    this.lastFrame = frame;
    if (this.incomplete && this.listeners.size) this.ping();
  }

  private receive(message: KernelMessage, buffers: DataView[]): void {
    if (message.type === "answer") {
      this.questions.get(message.id)?.({ ...message, buffers });
      this.questions.delete(message.id);
    } else if (message.type === "refused") {
      this.refusal = message.message;
    } else {
      this.pingSentAt = null;
      this.unanswered = false;
      this.pongsSinceChange += 1;
    }
    this.changed();
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
    this.watch();
  }

  /** While something is owed and nothing arrives, asks the kernel where it stands. */
  private watch(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const { frame, current, connection } = this.snapshot();
      if (!this.listeners.size || connection === "disconnected" || (current && !frame?.busy)) return;
      this.unanswered = this.pingSentAt !== null;
      this.ping(!current && this.pongsSinceChange > 0);
      this.changed();
    }, QUIET_MS);
  }

  private ping(outOfStep = false): void {
    if (this.pingSentAt !== null && performance.now() - this.pingSentAt < REPEAT_PING_MS) return;
    this.pingSentAt = performance.now();
    this.send({
      type: "ping",
      frame: this.lastFrame?.number ?? null,
      incomplete: this.incomplete,
      outOfStep,
    });
  }

  private send(message: BrowserMessage): void {
    if (this.comm.comm_live !== false) this.model.send(message);
  }
}
