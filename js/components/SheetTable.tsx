import { useWidget } from "../hooks";
import type { Changes } from "../link";
import { planeOf, scaleAmong } from "../look";
import type { Sheet, Tile } from "../protocol";
import { MapPicture } from "./MapPicture";
import { Picture } from "./Picture";

interface Props {
  /** The words under a cell. */
  caption?(tile: Tile): string;
  /** Makes the cells buttons, which adopt their settings along with these changes. */
  adopting?: Changes;
  /** Shows each row's photograph beside its name. */
  withPhotos?: boolean;
  /** Marks the cell that stands out. */
  merit?(tile: Tile): number;
}

/** The open tab's table of maps. */
export function SheetTable({ caption, adopting, withPhotos, merit }: Props) {
  const { frame, view, settings, look, link, hasKernel } = useWidget();
  const sheet: Sheet | null | undefined = frame?.view.tab === view.tab ? frame.panel?.sheet : null;
  if (!frame || !sheet) return <p class="xai-note">{hasKernel ? "" : "This view needs a kernel."}</p>;
  const { pictures } = frame;
  const tiles = sheet.rows.flatMap(({ cells }) => cells.map(({ tile }) => tile));
  const members = tiles.filter(({ name }) => name !== "ensemble");
  const scale = scaleAmong(
    members.map((tile) => planeOf(tile, pictures, look)),
    look,
  );
  const best = merit && !frame.busy ? Math.max(...tiles.map(merit)) : 0;
  return (
    <table class="xai-sheet" data-photos={!!withPhotos} style={{ "--xai-columns": sheet.columns.length }}>
      <thead>
        <tr>
          <td class="xai-corner" />
          {sheet.columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {sheet.rows.map(({ label, detail, image, cells }, row) => (
          <tr key={row}>
            <th scope="row" title={`${label} ${detail}`}>
              {withPhotos && <Picture {...{ image, pictures, label }} passive />}
              <div class="xai-row-label">{label}</div>
              <div class="xai-hint">{detail}</div>
            </th>
            {cells.map(({ tile, settings: own }, column) => {
              const content = (
                <>
                  <MapPicture
                    {...{ tile, image, pictures, scale }}
                    plane={planeOf(tile, pictures, look)}
                    passive={!!adopting}
                  />
                  {caption && (
                    <span class="xai-caption" data-best={best > 0 && merit?.(tile) === best}>
                      {caption(tile)}
                    </span>
                  )}
                </>
              );
              return (
                <td key={column}>
                  {adopting && Object.keys(own).length ? (
                    <button
                      type="button"
                      disabled={!hasKernel}
                      aria-label={`${label}, ${sheet.columns[column]}. ${caption?.(tile) ?? ""}`}
                      aria-current={
                        !withPhotos && Object.entries(own).every(([name, value]) => settings[name] === value)
                      }
                      onClick={() => link.set({ ...own, ...adopting })}
                    >
                      {content}
                    </button>
                  ) : (
                    content
                  )}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
