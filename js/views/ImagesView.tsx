import { NumberField } from "../components/fields";
import { SheetTable } from "../components/SheetTable";
import { useWidget } from "../hooks";

export function ImagesView() {
  const { schema, view, setView, hasKernel } = useWidget();
  const pages = Math.ceil(schema.imageCount / schema.imagesPerPage);
  const turn = (page: number) => setView({ page: (page + pages) % pages });
  return (
    <>
      <fieldset class="xai-row" disabled={!hasKernel}>
        {pages > 1 && (
          <>
            <button type="button" aria-label="Previous page" onClick={() => turn(view.page - 1)}>
              ‹
            </button>
            <button type="button" aria-label="Next page" onClick={() => turn(view.page + 1)}>
              ›
            </button>
            <NumberField
              label="Page"
              min={1}
              max={pages}
              value={view.page + 1}
              onChange={(page) => turn(page - 1)}
            />
            <span>of {pages.toLocaleString("en")}</span>
          </>
        )}
        <span class="xai-note">Each image's top class. Click a map to open that image.</span>
      </fieldset>
      <SheetTable withPhotos adopting={{ _view: { ...view, tab: "maps" } }} />
    </>
  );
}
