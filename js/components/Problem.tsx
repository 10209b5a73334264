import { useWidget } from "../hooks";

export function Problem() {
  const { frame, refusal, current, hasKernel, link } = useWidget();
  const failure = current ? (frame?.failure ?? frame?.panel?.failure) : null;
  if (!refusal && !failure) return null;
  return (
    <div class="xai-problem" role="alert">
      <span>{refusal ?? failure}</span>
      {!refusal && hasKernel && (
        <button type="button" onClick={() => link.retry()}>
          Try again
        </button>
      )}
    </div>
  );
}
