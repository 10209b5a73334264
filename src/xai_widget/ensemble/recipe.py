"""How members' maps become one map."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from xai_widget.ensemble.norm import normEnsembleXAI
from xai_widget.normalization import NORMALIZATIONS, mean_var_normalize
from xai_widget.saliency import blurred


def normalized(plane: Tensor, normalization: str) -> Tensor:
    """One member's (H, W) magnitude on the common scale."""
    result = NORMALIZATIONS[normalization](plane[None])[0]
    # A map that is mostly flat, as Grad-CAM's can be, has no interquartile range and would drown the others.
    if normalization == "median_iqr" and not result.std() < 100:
        return mean_var_normalize(plane[None])[0]
    return result


@dataclass(frozen=True)
class Recipe:
    """A weighted sum of normalized members, or one of `normEnsembleXAI`'s aggregations; then a blur."""

    shares: tuple[float, ...] | str
    #: σ as a fraction of the image's longer side.
    smoothing: float = 0.0

    def apply(self, planes: Sequence[Tensor]) -> Tensor:
        stack = torch.stack(list(planes))
        if isinstance(self.shares, str):
            return normEnsembleXAI(stack[:, None], self.shares)[0, 0]
        return blurred((stack.new_tensor(self.shares)[:, None, None] * stack).sum(0), self.smoothing)

    def member_shares(self, planes: Sequence[Tensor]) -> tuple[float, ...]:
        """For a minimum or maximum, the share of the pixels that each member supplies."""
        if not isinstance(self.shares, str):
            return self.shares
        stack = torch.stack(list(planes))
        supplies = (
            ((stack.abs() if self.shares == "max_abs" else stack) == self.apply(planes)).sum((1, 2)).double()
        )
        return tuple((supplies / supplies.sum()).tolist())


@dataclass(frozen=True)
class Bands:
    """A recipe for each band of a map, from its highest pixels down. Equal recipes give that recipe's map."""

    recipes: tuple[Recipe, ...]
    #: Where one band ends and the next begins, as fractions of the pixels.
    borders: tuple[float, ...]

    @property
    def smoothing(self) -> float:
        return fmean(recipe.smoothing for recipe in self.recipes)

    def apply(self, planes: Sequence[Tensor]) -> Tensor:
        """The sum of the recipes' maps, each cut off above and below its band."""
        total = torch.zeros_like(planes[0])
        for recipe, bands in groupby(range(len(self.recipes)), self.recipes.__getitem__):
            values = recipe.apply(planes)
            ordered = np.sort(values.numpy(), axis=None)[::-1]
            levels = [None, *(float(ordered[int(border * len(ordered))]) for border in self.borders), None]
            for band in bands:
                high, low = levels[band : band + 2]
                total += values.clamp(low, high).sub_(low or 0)
        return total

    def member_shares(self, planes: Sequence[Tensor]) -> tuple[float, ...]:
        return tuple(np.mean([recipe.member_shares(planes) for recipe in self.recipes], 0).tolist())


def equal_shares(count: int) -> Recipe:
    return Recipe((1 / count,) * count)
