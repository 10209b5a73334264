import { Segments } from "../components/fields";
import { SheetTable } from "../components/SheetTable";
import { metricLabel } from "../format";
import { useWidget } from "../hooks";
import type { Tile, View } from "../protocol";

const AXES: [View["across"], string][] = [
  ["n_samples", "Noise × samples"],
  ["variant", "Noise × variant"],
];

export function SweepView() {
  const { schema, settings, view, setView } = useWidget();
  const weighted = Object.entries(settings.metric_weights).filter(([, weight]) => weight > 0);
  const counted = weighted.length
    ? weighted
    : Object.keys(settings.metric_weights)
        .slice(0, 1)
        .map((name) => [name, 1] as const);
  const names = counted.map(([name]) => metricLabel(schema, name).toLowerCase()).join(" · ");
  const caption = (tile: Tile) =>
    counted
      .map(([name]) => tile.scores[name]?.toFixed(3) ?? (tile.pending.includes(name) ? "…" : "–"))
      .join(" · ");
  const merit = (tile: Tile) =>
    counted.reduce((sum, [name, weight]) => sum + weight * (tile.scores[name] ?? 0), 0);
  return (
    <>
      <div class="xai-row">
        <Segments
          label="Axes of the sweep"
          choices={AXES}
          value={view.across}
          onChange={(across) => setView({ across })}
        />
        <span class="xai-note">Click a cell to adopt its settings.{names && ` Under each: ${names}.`}</span>
      </div>
      <SheetTable {...{ caption, merit }} adopting={{}} />
    </>
  );
}
