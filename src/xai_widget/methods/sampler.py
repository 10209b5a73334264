"""The one sampler: gradients at a numbered sequence of points, reduced to running moments."""

from collections.abc import Callable, Iterator

from torch import Tensor

from xai_widget.methods.moments import Moments
from xai_widget.model.network import Network

#: For sample numbers k: the points (len(k), C, H, W), and a factor for their gradients or None.
Points = Callable[[range], tuple[Tensor, Tensor | None]]


def advance(
    network: Network,
    points: Points,
    target: int,
    moments: Moments | None,
    stop: int,
    checkpoint_every: int | None = None,
    with_errors: bool = False,
) -> Iterator[Moments]:
    """Take the samples up to `stop` as one batch. Yields the moments at each checkpoint and at the end."""
    start = moments.count if moments else 0
    batch, factors = points(range(start, stop))
    gradients, logits = network.gradients(batch, target)
    if factors is not None:
        gradients = gradients * factors
    confidence = network.head.confidence(logits)[:, target] if with_errors else None
    done = 0
    for end in range(1, stop - start + 1):
        if start + end == stop or (checkpoint_every and (start + end) % checkpoint_every == 0):
            moments = Moments.extended(
                moments, gradients[done:end], None if confidence is None else confidence[done:end]
            )
            done = end
            yield moments
