import { quantity } from "../format";
import { useWidget } from "../hooks";
import { colourTable, type Range, valueAt } from "../look";
import type { Plane, Tile } from "../protocol";
import { Picture, type Scene } from "./Picture";

export interface MapProps extends Scene {
  tile: Tile;
  plane: Plane | null;
  scale(plane: Plane): Range;
  passive?: boolean;
}

function stateWords({ name, state, progress }: Tile): string {
  if (name === "ensemble" && state === "partial") return "provisional";
  if (state === "outdated") return "outdated";
  return state !== "done" && progress?.[0] ? progress.join(" of ") : "";
}

/** A tile's map, marked while it is unfinished, or its error. */
export function MapPicture({ tile, plane, scale, ...scene }: MapProps) {
  const { hover } = useWidget();
  const words = stateWords(tile);
  const [done, total] = tile.progress ?? [0, 1];
  return (
    <div class="xai-map" data-state={tile.state}>
      <Picture {...scene} label={`${tile.label} map`} plane={plane} range={plane && scale(plane)}>
        {words && <span class="xai-badge">{words}</span>}
        {hover && plane && (
          <span class="xai-badge xai-value">{quantity(valueAt(plane, hover.x, hover.y))}</span>
        )}
        {tile.state !== "done" && <i class="xai-progress" style={{ width: `${(100 * done) / total}%` }} />}
        {tile.error && (
          <p class="xai-tile-error" title={tile.error}>
            <span>{tile.error}</span>
          </p>
        )}
      </Picture>
    </div>
  );
}

export function ColourBar({ plane, scale }: Pick<MapProps, "plane" | "scale">) {
  const { schema, look } = useWidget();
  if (!plane || look.top < 100) return <div class="xai-colour-bar" />;
  const table = colourTable(schema, look, plane);
  const stops = Array.from(
    { length: 18 },
    (_, stop) => `rgb(${[0, 1, 2].map((part) => table.getUint8(45 * stop + part))})`,
  );
  const [low, high] = scale(plane);
  return (
    <div class="xai-colour-bar" title={`The largest value is ${quantity(plane.high)}`}>
      <i style={{ background: `linear-gradient(90deg, ${stops})` }} />
      <span>{quantity(low)}</span>
      <span>
        {high < plane.high && "≥ "}
        {quantity(high)}
      </span>
    </div>
  );
}
