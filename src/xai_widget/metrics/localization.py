"""Localization: the average precision of the map as a detector of the mask's pixels."""

import numpy as np

from xai_widget.metrics.subject import Metric, NotMeasurable, Subject


def _measure(subject: Subject) -> float:
    mask = subject.mask
    if mask is None:
        raise NotMeasurable("This image has no mask.")

    def compute() -> float:
        truth = subject.pixels(mask)
        if not truth.any():
            raise NotMeasurable(
                "This image's mask is empty." if not mask.any() else "This image's mask is too small."
            )
        # scikit-learn's gives the same, but its stable sort makes it the slowest score of a search.
        _, level, sizes = np.unique(
            -subject.pixels(subject.values()), return_inverse=True, return_counts=True
        )
        hits = np.bincount(level, truth)
        return min(1.0, float((hits * hits.cumsum() / sizes.cumsum()).sum() / hits.sum()))

    return subject.measured(compute, "localization")


LOCALIZATION = Metric("Localization", "The top pixels lie inside the mask.", _measure, "masks")
