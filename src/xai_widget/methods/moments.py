"""Running moments of a stream of gradients."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Moments:
    count: int
    #: (C, H, W)
    mean: Tensor
    #: (C, H, W): the sum of squared deviations from the mean.
    m2: Tensor
    #: Summed over samples: Σ g⁴ and Σ (g − mean)⁴ over all elements, and the target's probability.
    sums: Tensor | None

    @staticmethod
    def extended(before: Moments | None, gradients: Tensor, confidence: Tensor | None = None) -> Moments:
        """Add (N, C, H, W) gradients by the update of Chan, Golub and LeVeque (1979).

        The sums behind the error estimates are kept only when each sample's `confidence` is given.
        """
        added = len(gradients)
        # Into the gradients' own layout first. Out of channels last, a sum takes five times as long.
        mean = torch.mean(gradients, 0, out=torch.empty_like(gradients[0]))
        m2 = torch.sum((gradients - mean).square_(), 0, out=torch.empty_like(mean))
        mean, m2 = mean.contiguous(), m2.contiguous()
        count = added + (before.count if before else 0)
        if before:
            shift = mean - before.mean
            mean = before.mean.add(shift, alpha=added / count)
            m2.add_(before.m2).addcmul_(shift, shift, value=added * before.count / count)
        if confidence is None:
            return Moments(count, mean, m2, None)
        # Deviations from a mean that includes them are too small by this factor, squared.
        shrinkage = (count / max(count - 1, 1)) ** 2
        fourth = [_sum_of_fourth_powers(gradients), _sum_of_fourth_powers(gradients - mean) * shrinkage]
        sums = torch.stack([*fourth, confidence.sum().to(fourth[0])])
        return Moments(count, mean, m2, sums + before.sums if before and before.sums is not None else sums)

    def variant(self, name: str) -> Tensor:
        """E[g], E[g²] or Var[g] with n − 1."""
        if name == "standard":
            return self.mean
        if name == "squared":
            return torch.addcmul(self.m2 / self.count, self.mean, self.mean)
        return self.m2 / max(self.count - 1, 1)

    @property
    def confidence(self) -> float:
        """The target's mean probability on the samples."""
        assert self.sums is not None
        return float(self.sums[2]) / self.count

    def relative_error(self, name: str) -> float | None:
        """The expected ‖estimate − limit‖ / ‖limit‖, where the limit takes infinitely many samples.

        Each variant is a mean of terms (g, g² or squared deviations), so its variance is theirs over n.
        """
        assert self.sums is not None
        if self.count < 5:
            return None
        size = float(self.variant(name).cpu().double().square().sum())
        if name == "standard":
            variance = float(self.m2.cpu().double().sum()) / self.count / (self.count - 1)
        else:
            variance = max(float(self.sums[0 if name == "squared" else 1]) / self.count - size, 0) / (
                self.count - 1
            )
        if size == 0:
            return None
        # The estimate's own noise inflates its norm.
        return math.sqrt(variance / max(size - variance, 0.01 * size))


def _sum_of_fourth_powers(values: Tensor) -> Tensor:
    # Small gradients underflow float32 at this power. Apple's GPUs have no float64.
    squares = values.square().flatten()
    squares = squares.cpu().double() if squares.is_mps else squares.double()
    return squares @ squares
