import { Chart, type Series, Swatch, seriesColour } from "../components/Chart";
import { Segments } from "../components/fields";
import { percent, smoothGradSummary } from "../format";
import { useWidget } from "../hooks";
import { same } from "../link";
import type { Trial, Tuning, View } from "../protocol";

const RUNNERS_UP = 4;

function Findings({ tuning: { trials, best } }: { tuning: Tuning }) {
  const { schema, settings, link } = useWidget();
  const variants = schema.controls.variant?.kind === "choice" ? schema.controls.variant.choices : [];
  const counts = [...new Set(trials.map((trial) => trial.settings.n_samples))].sort((a, b) => a - b);
  const extremes = trials.flatMap(({ score, error }) => [score - (error ?? 0), score + (error ?? 0)]);
  const yRange: [number, number] = trials.length
    ? [Math.min(...extremes) - 0.005, Math.max(...extremes) + 0.005]
    : [0, 1];
  const isBest = (trial: Trial) => same(trial.settings, best);
  const reading = ({ score, error }: Trial) =>
    `${score.toFixed(3)}${error === null ? "" : ` ± ${error.toFixed(3)}`}`;
  const series = (variant: string): Series[] =>
    counts.map((count, index) => ({
      label: String(count),
      colour: seriesColour(index),
      dots: trials
        .filter((trial) => trial.settings.variant === variant && trial.settings.n_samples === count)
        .map((trial) => ({
          x: trial.settings.noise_level,
          y: trial.score,
          error: trial.error,
          ringed: isBest(trial),
          title: `${smoothGradSummary(schema, trial.settings)}: ${reading(trial)}`,
          onClick: () => link.set(trial.settings),
        })),
    }));
  const ranked = [...trials].sort((a, b) => Number(isBest(b)) - Number(isBest(a)) || b.score - a.score);
  return (
    <>
      <div class="xai-charts">
        {variants.map(([variant, title]) => (
          <Chart
            key={variant}
            {...{ title, yRange }}
            xLabel="Noise"
            xRange={[0, 0.5]}
            series={series(variant)}
          />
        ))}
      </div>
      <div class="xai-row xai-hint">
        Weighted score after
        {counts.map((count, index) => (
          <span key={count}>
            <Swatch colour={seriesColour(index)} />
            {count} samples
          </span>
        ))}
      </div>
      <div class="xai-trials">
        {ranked.slice(0, 1 + RUNNERS_UP).map((trial, rank) => (
          <div key={rank} data-best={isBest(trial)}>
            <button
              type="button"
              aria-label={`Adopt ${smoothGradSummary(schema, trial.settings)}`}
              aria-pressed={Object.entries(trial.settings).every(([name, value]) => settings[name] === value)}
              onClick={() => link.set(trial.settings)}
            >
              Adopt
            </button>
            <span>{reading(trial)}</span>
            <span>{smoothGradSummary(schema, trial.settings)}</span>
            {isBest(trial) && (
              <span class="xai-note">the fewest samples that score about as well as any</span>
            )}
          </div>
        ))}
      </div>
    </>
  );
}

export function TuneView() {
  const { schema, frame, view, setView, hasKernel } = useWidget();
  if (!hasKernel) return <p class="xai-note">This view needs a kernel.</p>;
  const panel = view.tuning !== "off" && frame?.view.tab === "tune" ? frame.panel : null;
  const tuning = panel?.tuning;
  const running = view.tuning === "running" && !tuning?.best && !panel?.failure;
  const scopes: [View["scope"], string][] = [
    ["image", "This image"],
    ["all", `All ${schema.imageCount.toLocaleString("en")} images`],
  ];
  return (
    <>
      <div class="xai-row">
        {schema.imageCount > 1 && (
          <Segments
            label="Images to tune on"
            choices={scopes}
            value={view.scope}
            onChange={(scope) => setView({ scope, tuning: "off" })}
          />
        )}
        <button
          type="button"
          class="xai-primary"
          disabled={!!tuning?.best}
          onClick={() => setView({ tuning: running ? "stopped" : "running" })}
        >
          {running ? "Cancel" : view.tuning === "stopped" ? "Resume" : "Tune"}
        </button>
        <span class="xai-note">
          {!tuning &&
            "Searches SmoothGrad's noise, variant and samples for the best score under your weights."}
          {tuning && (tuning.best ? "Finished." : `${percent(tuning.progress)} done.`)}
          {tuning?.skipped ? ` ${tuning.skipped} of the images could not be scored.` : ""}
        </span>
      </div>
      {tuning && <Findings tuning={tuning} />}
    </>
  );
}
