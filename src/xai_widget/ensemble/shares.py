"""From scores to shares.

Members' scores often differ by hundredths, so shares in proportion to them would hardly move. Each metric
is therefore standardized across the members, and shares are the softmax of the weighted sum.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

# A spread below this is rounding and sampling noise, and is not magnified to full size.
_SMALLEST_SPREAD = 0.01


def merits(
    scores: Sequence[Mapping[str, float]],
    weights: Mapping[str, float],
    bonuses: Mapping[str, NDArray[np.float64]] | None = None,
) -> NDArray[np.float64]:
    """Σ weight × (z-score + bonus) / max(1, Σ weight) for each entry. A missing score counts as average."""
    total = np.zeros(len(scores))
    for metric, weight in weights.items():
        values = np.array([entry.get(metric, np.nan) for entry in scores])
        if np.isfinite(values).any():
            z_scores = (values - np.nanmean(values)) / max(np.nanstd(values), _SMALLEST_SPREAD)
            total += weight * (np.nan_to_num(z_scores) + (bonuses or {}).get(metric, 0))
    return total / max(1.0, sum(weights.values()))


def softmax(values: NDArray[np.float64]) -> NDArray[np.float64]:
    exponentials = np.exp(values - values.max())
    return exponentials / exponentials.sum()


def weighted_score(scores: Mapping[str, float], weights: Mapping[str, float]) -> float | None:
    """The weighted mean of the scores, if every one that has a weight is there."""
    used = {metric: weight for metric, weight in weights.items() if weight > 0}
    if not used or not used.keys() <= scores.keys():
        return None
    return sum(weight * scores[metric] for metric, weight in used.items()) / sum(used.values())
