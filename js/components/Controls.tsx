import { confidence, percent, shortLabel } from "../format";
import { useWidget } from "../hooks";
import { Segments, Slider } from "./fields";

/** The four controls that are always in sight. */
export function Controls() {
  const { schema, settings, frame, current, link, hasKernel } = useWidget();
  const { noise_level: noise, n_samples: samples, variant, weight } = schema.controls;
  if (noise?.kind !== "number" || samples?.kind !== "number" || weight?.kind !== "number") return null;
  if (variant?.kind !== "choice" || !noise.slider || !samples.slider || !weight.slider) return null;
  const weightRange = weight.slider;
  const { sampling, target, image } = frame ?? {};
  const stale = !current || frame?.tiles.find(({ name }) => name === "smoothgrad")?.state !== "done";
  const sigma = image ? `  σ ${(settings.noise_level * image.range).toPrecision(2)}` : "";
  const survives = !target?.isProbability || (sampling?.confidence ?? 1) > 0.1 * (target.confidence ?? 0);
  const hasSmoothGrad = schema.methods.some(({ name, options }) => name === "smoothgrad" && options.length);
  return (
    <fieldset
      class="xai-controls"
      disabled={!hasKernel}
      title={hasKernel ? undefined : "These controls need a kernel."}
    >
      {hasSmoothGrad && (
        <fieldset class="xai-sampling" disabled={!settings.methods.includes("smoothgrad")}>
          <div>
            <Slider
              label={noise.label}
              range={noise.slider}
              value={settings.noise_level}
              reading={`${settings.noise_level.toFixed(3)}${sigma}`}
              onChange={(noise_level) => link.set({ noise_level })}
            />
            <div
              class="xai-hint"
              data-stale={stale}
              data-warning={!survives}
              title={
                target
                  ? `The mean for “${shortLabel(target)}” over the noisy copies, and its value on the image`
                  : undefined
              }
            >
              {target && sampling && (
                <>
                  {target.isProbability ? "Probability" : "Output"} with noise{" "}
                  <b>{confidence(sampling.confidence, target)}</b> vs {confidence(target.confidence, target)}
                </>
              )}
            </div>
          </div>
          <div>
            <Slider
              label={samples.label}
              range={samples.slider}
              value={settings.n_samples}
              reading={String(settings.n_samples)}
              onChange={(n_samples) => link.set({ n_samples })}
            />
            <div
              class="xai-hint"
              data-stale={stale}
              title="How far the attribution is from what endless sampling would give"
            >
              {sampling?.error != null && (
                <>
                  Sampling error <b>{percent(sampling.error)}</b>
                </>
              )}
            </div>
          </div>
          <div class="xai-variant">
            <span>{variant.label}</span>
            <Segments
              {...variant}
              value={settings.variant}
              onChange={(value) => link.set({ variant: value })}
            />
          </div>
        </fieldset>
      )}
      <div class="xai-weights">
        {schema.metrics.map(({ name, label, description }) => (
          <Slider
            key={name}
            label={`${label} weight`}
            title={description}
            range={weightRange}
            value={settings.metric_weights[name] ?? 0}
            reading={settings.metric_weights[name]?.toFixed(2) ?? "off"}
            onChange={(value) => link.set({ metric_weights: { ...settings.metric_weights, [name]: value } })}
          />
        ))}
      </div>
    </fieldset>
  );
}
