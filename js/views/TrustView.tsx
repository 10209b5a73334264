import { useState } from "preact/hooks";
import { Group, Segments } from "../components/fields";
import { ColourBar, MapPicture } from "../components/MapPicture";
import { SheetTable } from "../components/SheetTable";
import { Card } from "../components/TileCard";
import { confidence, percent, shortLabel } from "../format";
import { useWidget } from "../hooks";
import { planeOf, scaleAmong } from "../look";
import type { Frame, Tile } from "../protocol";

const GOALS = ["0.3", "0.2", "0.1", "0.05"].map((goal): [string, string] => [goal, percent(Number(goal))]);

function Convergence({ sampling }: Pick<Frame, "sampling">) {
  const { schema, link, hasKernel } = useWidget();
  const [goal, setGoal] = useState("0.2");
  if (sampling?.error == null) {
    return <p class="xai-note">The estimate needs SmoothGrad, some noise and at least 5 samples.</p>;
  }
  // The error falls with the square root of the count.
  const needed = Math.max(5, 5 * Math.ceil((sampling.count * (sampling.error / Number(goal)) ** 2) / 5));
  const control = schema.controls.n_samples;
  const allowed = control?.kind === "number" && needed <= control.high;
  return (
    <>
      <p>
        After {sampling.count} samples, SmoothGrad's attribution is about <b>{percent(sampling.error)}</b>{" "}
        away from what endless sampling would give.
      </p>
      <div class="xai-row">
        To reach
        <Segments label="Error to reach" choices={GOALS} value={goal} onChange={setGoal} />
        <button
          type="button"
          disabled={!hasKernel || !allowed}
          onClick={() => link.set({ n_samples: needed })}
        >
          {allowed ? "Use" : "Needs"} {needed.toLocaleString("en")} samples
        </button>
      </div>
    </>
  );
}

function Disagreement({ frame }: { frame: Frame }) {
  const { look } = useWidget();
  const waiting: Tile = {
    ...(frame.tiles.at(-1) as Tile),
    state: "waiting",
    map: null,
    label: "Disagreement",
  };
  const tile = frame.disagreement ?? waiting;
  const map = { plane: planeOf(tile, frame.pictures, look), scale: scaleAmong([], look) };
  return (
    <Card name="disagreement" title="Where the methods disagree">
      <MapPicture {...map} tile={tile} image={frame.image} pictures={frame.pictures} />
      <ColourBar {...map} />
      <p class="xai-note">The spread of the normalized maps.</p>
    </Card>
  );
}

export function TrustView() {
  const { schema, frame, view, setView, hasKernel } = useWidget();
  if (!frame) return null;
  const { sampling, target } = frame;
  const caption = ({ scores }: Tile) =>
    scores.similarity === undefined ? "" : `similarity ${scores.similarity.toFixed(2)}`;
  return (
    <>
      <div class="xai-trust">
        <Disagreement frame={frame} />
        {schema.hasModel && (
          <div>
            <Group title="Enough samples?">
              <Convergence sampling={sampling} />
            </Group>
            {sampling && target && (
              <Group title="Does the class survive the noise?">
                <p>
                  “{shortLabel(target)}” has <b>{confidence(target.confidence, target)}</b> on the image and{" "}
                  <b>{confidence(sampling.confidence, target)}</b> on the noisy copies.
                </p>
                <p class="xai-note">
                  After a large fall, SmoothGrad describes images that the model sees differently.
                </p>
              </Group>
            )}
            <Group title="Do the maps depend on the weights?">
              <p class="xai-note">
                Randomizes a private copy of the model from the output down (Adebayo et al., 2018). A map that
                stays similar shows the image, not the model. Similarity is rank correlation.
              </p>
              <div class="xai-row">
                <button
                  type="button"
                  disabled={!hasKernel}
                  onClick={() => setView({ sanity: view.sanity === "on" ? "off" : "on" })}
                >
                  {view.sanity === "on" ? "Close" : "Run"} the sanity check
                </button>
                {!hasKernel && <span class="xai-note">This needs a kernel.</span>}
              </div>
            </Group>
          </div>
        )}
      </div>
      {view.sanity === "on" && <SheetTable caption={caption} />}
    </>
  );
}
