import { Chart, type Series, Swatch, seriesColour } from "../components/Chart";
import { Score } from "../components/TileCard";
import { percent } from "../format";
import { useWidget } from "../hooks";

const CURVES = ["Insertion: higher is better", "Deletion: lower is better"];
const AXES = ["Share of top pixels put into a blurred image", "Share of top pixels blurred"];

export function ScoresView() {
  const { schema, frame } = useWidget();
  if (!frame) return null;
  const metrics = schema.metrics.filter(({ name }) => name in frame.settings.metric_weights);
  if (!metrics.length) return <p class="xai-note">Nothing is scored. Raise a weight to score its metric.</p>;
  const rows = [
    ...frame.tiles.map((tile, index) => ({
      tile,
      colour: tile.name === "ensemble" ? "var(--xai-text)" : seriesColour(index),
      dashed: false,
    })),
    ...frame.baselines.map((tile, index) => ({
      tile,
      colour: index === 1 ? seriesColour(6) : "var(--xai-quiet)",
      dashed: true,
    })),
  ];
  const highest = (metric: string) => Math.max(...rows.map(({ tile }) => tile.scores[metric] ?? 0));
  const series = (curve: number): Series[] =>
    rows.map(({ tile, ...style }) => ({
      ...style,
      label: tile.label,
      dots: (tile.curves?.[curve] ?? []).map((y, index) => ({ x: schema.curveFractions[index] ?? 0, y })),
    }));
  const top = Math.max(0.01, ...rows.flatMap(({ tile }) => tile.curves?.flat() ?? []));
  return (
    <>
      <table class="xai-table">
        <thead>
          <tr>
            <th scope="col">Map</th>
            {metrics.map(({ name, label, description }) => (
              <th key={name} scope="col" title={description}>
                {label}
              </th>
            ))}
            <th scope="col">Share</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ tile, ...style }) => (
            <tr key={`${tile.name} ${style.dashed}`} data-baseline={style.dashed}>
              <th scope="row">
                <Swatch {...style} />
                {tile.label}
              </th>
              {metrics.map(({ name }) => (
                <td key={name} data-best={tile.scores[name] === highest(name)}>
                  <Score tile={tile} metric={name} digits={3} />
                </td>
              ))}
              <td>{tile.share === null ? "" : percent(tile.share)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <div class="xai-footer">
        <span class="xai-verdict">{frame.verdict}</span>
      </div>
      {"faithfulness" in frame.settings.metric_weights && (
        <div class="xai-charts">
          {CURVES.map((title, curve) => (
            <Chart
              key={title}
              title={title}
              xLabel={AXES[curve] ?? ""}
              xRange={[0, 1]}
              yRange={[0, top]}
              series={series(curve)}
            />
          ))}
        </div>
      )}
    </>
  );
}
