import type { ComponentChildren } from "preact";
import { metricLabel, percent } from "../format";
import { useWidget } from "../hooks";
import type { Tile } from "../protocol";
import { ColourBar, MapPicture, type MapProps } from "./MapPicture";

export function Card(props: { name: string; title: string; aside?: string; children: ComponentChildren }) {
  return (
    <div class="xai-card" data-tile={props.name}>
      <div class="xai-card-title">
        <b title={props.title}>{props.title}</b>
        <span title={props.aside}>{props.aside}</span>
      </div>
      {props.children}
    </div>
  );
}

export function Score({ tile, metric, digits = 2 }: { tile: Tile; metric: string; digits?: number }) {
  const stale = tile.pending.includes(metric);
  return (
    <span class="xai-score" data-stale={stale} title={stale ? "Being measured" : tile.notes[metric]}>
      {tile.scores[metric]?.toFixed(digits) ?? (stale ? "…" : "–")}
    </span>
  );
}

function Meter({ value, marks = [] }: { value: number | null | undefined; marks?: (number | undefined)[] }) {
  return (
    <span class="xai-meter">
      <i style={{ width: percent(value ?? 0) }} />
      {marks.map((mark, index) => mark !== undefined && <u key={index} style={{ left: percent(mark) }} />)}
    </span>
  );
}

interface Props extends MapProps {
  metrics: string[];
  baselines: Tile[];
  /** The shares are those of an unfinished ensemble. */
  provisional: boolean;
}

export function TileCard({ metrics, baselines, provisional, ...map }: Props) {
  const { schema } = useWidget();
  const { tile } = map;
  return (
    <Card name={tile.name} title={tile.label} aside={tile.detail}>
      <MapPicture {...map} />
      <ColourBar {...map} />
      <div class="xai-facts">
        {metrics.map((metric) => (
          <div key={metric} data-metric={metric} data-stale={tile.pending.includes(metric)}>
            <span>{metricLabel(schema, metric)}</span>
            <Meter value={tile.scores[metric]} marks={baselines.map(({ scores }) => scores[metric])} />
            <Score {...{ tile, metric }} />
          </div>
        ))}
        {tile.name !== "ensemble" && (
          <div class="xai-share" data-stale={provisional} title="Its share in the ensemble">
            <span>Share</span>
            <Meter value={tile.share} />
            <span class="xai-score">{tile.share === null ? "–" : percent(tile.share)}</span>
          </div>
        )}
      </div>
    </Card>
  );
}
