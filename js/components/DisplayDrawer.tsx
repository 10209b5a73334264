import { percent } from "../format";
import { useWidget } from "../hooks";
import type { Look } from "../look";
import { MAX_ZOOM, zoomed } from "../viewport";
import { Checkbox, Select, Slider } from "./fields";

/** None of these reaches the kernel. */
export function DisplayDrawer() {
  const { schema, look, setLook, viewport, setViewport } = useWidget();
  const bound = <Name extends keyof Look>(name: Name) => ({
    value: look[name],
    onChange: (value: Look[Name]) => setLook({ ...look, [name]: value }),
  });
  return (
    <div class="xai-drawer xai-display">
      <Select
        label="Colour map"
        choices={Object.keys(schema.colourMaps).map((name) => [name, name])}
        {...bound("cmap")}
      />
      <Slider label="Opacity" range={[0, 1, 0.05]} reading={percent(look.opacity)} {...bound("opacity")} />
      <Slider
        label="Percentile cap"
        range={[90, 100, 0.1]}
        reading={look.percentile.toFixed(1)}
        {...bound("percentile")}
      />
      <Slider
        label="Cut out the top"
        range={[1, 100, 1]}
        reading={look.top < 100 ? `${look.top}%` : "off"}
        {...bound("top")}
      />
      <Slider
        label="Zoom"
        title="Also Ctrl and scroll, or a double click, on a picture. Drag to pan."
        range={[1, MAX_ZOOM, 0.25]}
        value={viewport.zoom}
        reading={`${viewport.zoom.toFixed(1)}×`}
        onChange={(zoom) => setViewport((last) => zoomed(last, zoom / last.zoom))}
      />
      <div>
        <Checkbox
          label="Signed"
          title="Red is positive and blue negative, for methods that have a sign"
          {...bound("signed")}
        />
        <Checkbox
          label="Shared scale"
          title="One colour scale for all methods, in their true values"
          {...bound("shared_scale")}
        />
      </div>
    </div>
  );
}
