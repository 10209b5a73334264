import type { Prediction, Schema, TunedSettings } from "./protocol";

/** Three significant digits at any size. */
export function quantity(value: number): string {
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 0.01 && size < 10000);
  return (plain ? String(Number(value.toPrecision(3))) : value.toExponential(1))
    .replace("e+", "e")
    .replaceAll("-", "−");
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(0)}%`;
}

export function confidence(value: number | null, of: Prediction | null): string {
  if (value === null) return "";
  if (!of?.isProbability) return quantity(value);
  return value < 0.005 ? "<0.01" : value.toFixed(2);
}

/** ImageNet's labels list synonyms, and the first is enough where room is short. */
export function shortLabel(prediction: Prediction): string {
  return prediction.label.split(", ")[0] ?? "";
}

export function choiceLabel(schema: Schema, name: string, value: string): string {
  const control = schema.controls[name];
  return (control?.kind === "choice" && control.choices.find(([choice]) => choice === value)?.[1]) || value;
}

export function metricLabel(schema: Schema, name: string): string {
  return schema.metrics.find((metric) => metric.name === name)?.label ?? name;
}

export function smoothGradSummary(schema: Schema, settings: TunedSettings): string {
  const variant = choiceLabel(schema, "variant", settings.variant).toLowerCase();
  return `noise ${settings.noise_level}, ${variant}, ${settings.n_samples} samples`;
}
