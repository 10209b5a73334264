import { useLayoutEffect, useRef } from "preact/hooks";
import { useBitmap, useWidget } from "../hooks";
import type { Photo } from "../protocol";

function Thumbnail({ photo }: { photo: Photo | null }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const bitmap = useBitmap(photo);
  useLayoutEffect(() => {
    if (bitmap) canvas.current?.getContext("2d")?.drawImage(bitmap, 0, 0);
  }, [bitmap]);
  return <canvas ref={canvas} width={bitmap?.width ?? 1} height={bitmap?.height ?? 1} />;
}

export function Thumbnails() {
  const { schema, settings, frame, link, hasKernel, connection } = useWidget();
  if (schema.imageCount < 2 || connection === "offline") return null;
  const shown = settings.image_index;
  // A class chosen for one image means little for the next.
  const show = (index: number) =>
    link.set({ image_index: (index + schema.imageCount) % schema.imageCount, target: null });
  return (
    <fieldset class="xai-thumbnails" disabled={!hasKernel}>
      <button type="button" aria-label="Previous image" onClick={() => show(shown - 1)}>
        ‹
      </button>
      <button type="button" aria-label="Next image" onClick={() => show(shown + 1)}>
        ›
      </button>
      {frame?.thumbnails.map(({ index, name, photo }) => (
        <button
          key={index}
          type="button"
          class="xai-thumbnail"
          aria-label={name}
          title={name}
          aria-pressed={index === shown}
          onClick={() => index !== shown && show(index)}
        >
          <Thumbnail photo={photo ? (frame.pictures[photo] ?? null) : null} />
        </button>
      ))}
      <span class="xai-hint">
        {shown + 1} of {schema.imageCount.toLocaleString("en")}
      </span>
    </fieldset>
  );
}
