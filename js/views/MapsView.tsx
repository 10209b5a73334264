import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { ColourBar, MapPicture } from "../components/MapPicture";
import { Picture } from "../components/Picture";
import { Predictions } from "../components/Predictions";
import { Card, TileCard } from "../components/TileCard";
import { choiceLabel, metricLabel, shortLabel, smoothGradSummary } from "../format";
import { useWidget } from "../hooks";
import { difference, planeOf, type Range, scaleAmong } from "../look";
import type { Frame, Tile } from "../protocol";

const NARROWEST_TILE = 160;

/** As few rows as fit, evenly filled. */
function Grid({ count, children }: { count: number; children: ComponentChildren }) {
  const most = Math.max(2, Math.floor(useWidget().width / NARROWEST_TILE));
  const columns = Math.ceil(count / Math.ceil(count / most));
  return (
    <div class="xai-grid" style={{ "--xai-columns": columns }}>
      {children}
    </div>
  );
}

function Tiles({ frame }: { frame: Frame }) {
  const { look } = useWidget();
  const { image, pictures, baselines } = frame;
  // The ensemble is in units of its own.
  const scale = scaleAmong(
    frame.tiles.slice(0, -1).map((tile) => planeOf(tile, pictures, look)),
    look,
  );
  const metrics = Object.keys(frame.settings.metric_weights);
  const provisional = frame.tiles.at(-1)?.state !== "done";
  return (
    <>
      {frame.tiles.map((tile) => (
        <TileCard
          key={tile.name}
          {...{ tile, image, pictures, baselines, scale, metrics, provisional }}
          plane={planeOf(tile, pictures, look)}
        />
      ))}
    </>
  );
}

function DifferenceCard({ tile, frame, pinned }: { tile: Tile; frame: Frame; pinned: Frame }) {
  const { look } = useWidget();
  const unsigned = useMemo(() => ({ ...look, signed: false }), [look]);
  const before = pinned.tiles.find(({ name }) => name === tile.name);
  const [live, kept] = [
    planeOf(tile, frame.pictures, unsigned),
    before && planeOf(before, pinned.pictures, unsigned),
  ];
  const plane = useMemo(
    () => (live && kept ? difference(live, kept, unsigned) : null),
    [live, kept, unsigned],
  );
  const map = { plane, scale: (): Range => [-1, 1] };
  const shown = {
    ...tile,
    label: `${tile.label} difference`,
    error: kept ? tile.error : "Not in the pinned result.",
  };
  return (
    <Card name={`${tile.name} difference`} title={tile.label}>
      <MapPicture {...map} tile={shown} image={frame.image} pictures={frame.pictures} />
      <ColourBar {...map} />
    </Card>
  );
}

function Comparison({ frame, pinned, onUnpin }: { frame: Frame; pinned: Frame; onUnpin(): void }) {
  const { schema, link, hasKernel } = useWidget();
  const sameImage = frame.settings.image_index === pinned.settings.image_index;
  return (
    <>
      <Grid count={pinned.tiles.length + 1}>
        <Card name="pinned" title="Pinned" aside={pinned.image?.name}>
          <p>{pinned.target && shortLabel(pinned.target)}</p>
          <p class="xai-note">
            {pinned.sampling && `SmoothGrad: ${smoothGradSummary(schema, pinned.settings)}`}
          </p>
          <p class="xai-note">
            Ensemble: {choiceLabel(schema, "ensemble", pinned.settings.ensemble).toLowerCase()}
          </p>
          <div class="xai-row">
            <button type="button" disabled={!hasKernel} onClick={() => link.set(pinned.settings)}>
              Restore
            </button>
            <button type="button" onClick={onUnpin}>
              Unpin
            </button>
          </div>
        </Card>
        <Tiles frame={pinned} />
      </Grid>
      {sameImage && (
        <Grid count={frame.tiles.length + 1}>
          <Card name="difference" title="Difference">
            <p class="xai-note">
              Red is stronger now, and blue was stronger when pinned. Each map is first scaled to its colour
              bar.
            </p>
          </Card>
          {frame.tiles.map((tile) => (
            <DifferenceCard key={tile.name} {...{ tile, frame, pinned }} />
          ))}
        </Grid>
      )}
    </>
  );
}

export function MapsView({ pinned, onUnpin }: { pinned: Frame | null; onUnpin(): void }) {
  const { schema, frame } = useWidget();
  if (!frame) return null;
  const [metric] = Object.keys(frame.settings.metric_weights);
  const chance = frame.baselines.map(
    ({ label, scores }) => `${label.toLowerCase()} ${scores[metric ?? ""]?.toFixed(2) ?? "…"}`,
  );
  return (
    <>
      <Grid count={frame.tiles.length + 1}>
        <Card name="input" title="Input" aside={frame.image?.name}>
          <Picture label="Input image" image={frame.image} pictures={frame.pictures} />
          {schema.hasModel && <Predictions />}
        </Card>
        <Tiles frame={frame} />
      </Grid>
      <div class="xai-footer">
        <span class="xai-hint">
          {metric &&
            chance.length > 0 &&
            `Ticks mark the baselines. ${metricLabel(schema, metric)}: ${chance.join(", ")}.`}
        </span>
        <span class="xai-verdict" title={frame.verdict}>
          {frame.verdict}
        </span>
      </div>
      {pinned && <Comparison {...{ frame, pinned, onUnpin }} />}
    </>
  );
}
