import { useEffect, useState } from "preact/hooks";
import { confidence, shortLabel } from "../format";
import { useWidget } from "../hooks";
import type { Prediction } from "../protocol";

const ROWS = 3;

/** The top classes, or those that match a search. A click explains one. */
export function Predictions() {
  const { frame, link, hasKernel } = useWidget();
  const [query, setQuery] = useState("");
  const [matches, setMatches] = useState<Prediction[] | null>(null);
  useEffect(() => {
    let wanted = true;
    if (query.trim())
      link.ask({ type: "classes", query }).then(({ classes }) => wanted && setMatches(classes ?? []));
    else setMatches(null);
    return () => {
      wanted = false;
    };
  }, [query, link]);

  const { predictions = [], target } = frame ?? {};
  const top = predictions.slice(0, ROWS);
  if (target && !top.some(({ index }) => index === target.index)) top.splice(ROWS - 1, 1, target);
  const choose = ({ index }: Prediction) => {
    link.set({ target: index });
    setQuery("");
  };
  return (
    <fieldset class="xai-predictions" disabled={!hasKernel}>
      <div>
        {(matches ?? top).map((prediction) => (
          <button
            key={prediction.index}
            type="button"
            title={`${prediction.label} (class ${prediction.index})`}
            aria-pressed={prediction.index === target?.index}
            onClick={() => choose(prediction)}
          >
            <span>{shortLabel(prediction)}</span>
            <span>{confidence(prediction.confidence, prediction)}</span>
          </button>
        ))}
        {matches?.length === 0 && <p class="xai-hint">No class matches.</p>}
      </div>
      <input
        type="search"
        aria-label="Search classes"
        placeholder="Search classes"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && matches?.[0] && choose(matches[0])}
      />
    </fieldset>
  );
}
