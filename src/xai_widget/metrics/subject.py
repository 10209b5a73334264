"""What a metric is, and what it is given to measure."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from xai_widget.methods.case import Case
from xai_widget.saliency import Saliency, unit_range
from xai_widget.steps import Store

#: "search" scores a candidate of the optimized ensemble, and "searched" the map that the search gave.
Role = Literal["plain", "search", "searched"]


class NotMeasurable(ValueError):
    """The metric has no value for this map."""


@dataclass(frozen=True)
class Subject:
    """A map to score. It is lazy, since most scores come from the cache; calls may raise `Pending`."""

    store: Store
    key: Hashable
    #: (H, W)
    values: Callable[[], Tensor]
    case: Callable[[], Case]
    mask: NDArray[np.bool_] | None
    #: The members, without the subject itself.
    others: Callable[[], list[Saliency]]
    #: The same map for the image under the named draw of small noise.
    nudged: Callable[[str], Tensor]
    seed: int
    role: Role = "plain"

    def measured(self, compute: Callable[[], float], *key: Hashable) -> float:
        return self.store.step((self.key, self.role, *key), compute)

    def pixels(self, plane: Tensor | NDArray[np.bool_]) -> NDArray[np.float32]:
        """Flat. A search sees a chequerboard's dark squares, and its result is scored on the light."""
        values = unit_range(plane).numpy() if isinstance(plane, Tensor) else plane.astype(np.float32)
        if self.role == "plain":
            return values.ravel()
        square = max(1, min(values.shape) // 16)
        rows, columns = (np.arange(length) // square for length in values.shape)
        return values[(rows[:, None] + columns) % 2 == (self.role == "search")]


@dataclass(frozen=True)
class Metric:
    label: str
    description: str
    #: In [0, 1], higher is better, and unchanged when the map is scaled.
    measure: Callable[[Subject], float]
    needs: Literal["model", "masks"] | None = None
    recomputes_maps: bool = False


def correlation(a: NDArray[np.floating], b: NDArray[np.floating]) -> float:
    """Pearson's r, or 0 if either is constant."""
    a, b = a - a.mean(dtype=np.float64), b - b.mean(dtype=np.float64)
    # Not np.dot: its BLAS threads would spin against torch's.
    scale = math.sqrt(np.square(a).sum() * np.square(b).sum())
    return min(float((a * b).sum()) / scale, 1.0) if scale else 0.0


def ranks(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Tied values share their mean rank."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - (sizes - 1) / 2).astype(np.float32)[group]
