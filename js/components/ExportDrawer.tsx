import { useRef } from "preact/hooks";
import { useWidget } from "../hooks";
import { bytes } from "../look";

const TYPES = { png: "image/png", svg: "image/svg+xml" };

export function ExportDrawer() {
  const { frame, current, look, link, hasKernel, say } = useWidget();
  const listing = useRef<HTMLTextAreaElement>(null);
  const code = frame?.code;

  async function copy() {
    try {
      await navigator.clipboard.writeText(code ?? "");
      say("Copied");
    } catch {
      // Pages served over plain HTTP have no clipboard.
      listing.current?.select();
      say("Selected. Press Ctrl+C or ⌘C to copy.");
    }
  }

  async function download(format: keyof typeof TYPES) {
    say("Drawing the figure");
    const { error, buffers } = await link.ask({ type: "figure", format, look: { ...look } });
    say(error ?? "");
    if (!buffers[0]) return;
    const href = URL.createObjectURL(new Blob([bytes(buffers[0])], { type: TYPES[format] }));
    const stem = frame?.image?.name.replace(/\.\w+$/, "") ?? "image";
    Object.assign(document.createElement("a"), { href, download: `${stem}-saliency.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return (
    <div class="xai-drawer xai-export">
      <div>
        <button type="button" disabled={!code || !current} onClick={copy}>
          Copy as Python
        </button>
        {(["png", "svg"] as const).map((format) => (
          <button
            key={format}
            type="button"
            disabled={!hasKernel || !current}
            onClick={() => download(format)}
          >
            Download {format.toUpperCase()}
          </button>
        ))}
      </div>
      {code ? (
        <textarea ref={listing} aria-label="Python code" readOnly rows={7} value={code} />
      ) : (
        <p class="xai-note">Code and figures need a kernel.</p>
      )}
    </div>
  );
}
