/** What Python and the browser say to each other. widget/frames.py and widget/schema.py build it. */

export interface Settings {
  methods: string[];
  metric_weights: Record<string, number>;
  target: number | string | null;
  image_index: number;
  noise_level: number;
  n_samples: number;
  variant: string;
  ensemble: string;
  /** The other settings, which are known only through `Schema.controls`. */
  [name: string]: unknown;
}

export type Tab = "maps" | "sweep" | "images" | "scores" | "trust" | "tune";

export interface View {
  tab: Tab;
  across: "n_samples" | "variant";
  page: number;
  sanity: "off" | "on";
  scope: "image" | "all";
  tuning: "off" | "running" | "stopped";
}

export type Control =
  | { kind: "number"; label: string; low: number; high: number; slider: [number, number, number] | null }
  | { kind: "choice"; label: string; choices: [value: string, label: string][] }
  | { kind: "layer"; label: string };

export interface Schema {
  modelId: string;
  controls: Record<string, Control>;
  /** Why a choice cannot be made. */
  unavailable: Record<string, string>;
  methods: { name: string; label: string; options: string[] }[];
  metrics: { name: string; label: string; description: string }[];
  hasModel: boolean;
  imageCount: number;
  imagesPerPage: number;
  curveFractions: number[];
  /** 256 RGB triples each. */
  colourMaps: Record<string, DataView>;
  signedColours: DataView;
}

/** A PNG or JPEG file. */
export interface Photo {
  width: number;
  height: number;
  data: DataView;
}

/** A byte b stands for low + (high − low)·(b/255)^power or, if signed, ±high·(|b − 128|/127)^power. */
export interface Plane extends Photo {
  low: number;
  high: number;
  power: number;
  signed: boolean;
}

type PictureId = string;
/** Null where the frame before carried the picture. */
export type Pictures = Record<PictureId, Photo | Plane | null>;

export interface ImageInfo {
  name: string;
  width: number;
  height: number;
  /** The input's max − min. */
  range: number;
  photo: PictureId | null;
  mask: PictureId | null;
}

export interface Tile {
  name: string;
  label: string;
  state: "waiting" | "outdated" | "partial" | "done" | "error";
  progress: [done: number, total: number] | null;
  scores: Record<string, number>;
  /** Metrics whose score is missing, or belongs to earlier settings. */
  pending: string[];
  notes: Record<string, string>;
  curves: [insertion: number[], deletion: number[]] | null;
  error: string | null;
  share: number | null;
  detail: string;
  map: PictureId | null;
  signed: PictureId | null;
}

export interface Prediction {
  index: number;
  label: string;
  confidence: number | null;
  isProbability: boolean;
}

export interface Sheet {
  columns: string[];
  rows: {
    label: string;
    detail: string;
    image: ImageInfo | null;
    cells: { tile: Tile; settings: Partial<Settings> }[];
  }[];
}

export type TunedSettings = Pick<Settings, "noise_level" | "variant" | "n_samples">;

export interface Trial {
  settings: TunedSettings;
  score: number;
  error: number | null;
}

export interface Tuning {
  progress: number;
  trials: Trial[];
  best: TunedSettings | null;
  skipped: number;
}

export interface Frame {
  number: number;
  /** The request that this frame answers. */
  settings: Settings;
  view: View;
  busy: boolean;
  failure: string | null;
  image: ImageInfo | null;
  thumbnails: { index: number; name: string; photo: PictureId | null }[];
  layers: string[];
  code: string | null;
  predictions: Prediction[];
  target: Prediction | null;
  /** The members, then the ensemble. */
  tiles: Tile[];
  baselines: Tile[];
  verdict: string;
  sampling: { count: number; error: number | null; confidence: number | null } | null;
  disagreement: Tile | null;
  panel: { failure: string | null; sheet: Sheet | null; tuning: Tuning | null } | null;
  pictures: Pictures;
  /** Zeros, which get a small frame past the server's send buffer. */
  filler?: DataView;
}

/** The synced traits. */
export interface State extends Settings {
  _schema: Schema;
  _view: View;
  _frame: Frame | null;
}

export type Question =
  | { type: "classes"; query: string }
  | { type: "figure"; format: "png" | "svg"; look: Record<string, string | number | boolean> };

export type BrowserMessage =
  | (Question & { id: string })
  | { type: "retry" }
  | { type: "ping"; frame: number | null; incomplete: boolean; outOfStep: boolean };

export interface Answer {
  type: "answer";
  id: string;
  classes?: Prediction[];
  error?: string;
}

export type KernelMessage = Answer | { type: "pong" } | { type: "refused"; message: string };
