"""Compactness: the Gini index (Chalasani et al., 2020), Σ (2i − n − 1) vᵢ / (n Σ v) for sorted v."""

import numpy as np

from xai_widget.metrics.subject import Metric, Subject


def _measure(subject: Subject) -> float:
    def compute() -> float:
        values = np.sort(subject.pixels(subject.values())).astype(np.float64)
        count, total = len(values), values.sum()
        return (
            max(0.0, float((np.arange(1 - count, count, 2) * values).sum() / (count * total)))
            if total
            else 0.0
        )

    return subject.measured(compute, "compactness")


COMPACTNESS = Metric("Compactness", "Few pixels hold most of the map.", _measure)
