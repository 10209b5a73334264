"""Stability: the correlation of a map with the same map after small noise is added to the image.

Both maps draw the same sample noise, so only the image differs. A negative correlation counts as 0.
"""

from xai_widget.metrics.subject import Metric, Subject, correlation
from xai_widget.saliency import unit_range


def _measure(subject: Subject) -> float:
    key = (subject.key, subject.role, "stability", subject.seed)
    if (known := subject.store.get(key)) is not None:
        return known
    nudged = subject.nudged("search nudge" if subject.role == "search" else "nudge")

    def compute() -> float:
        return max(
            0.0, correlation(*(unit_range(plane).numpy().ravel() for plane in (subject.values(), nudged)))
        )

    return subject.store.step(key, compute)


STABILITY = Metric(
    "Stability", "The map stays the same when the image gets a little noise.", _measure, "model", True
)
