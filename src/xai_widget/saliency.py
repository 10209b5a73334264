"""From an attribution to a map: the one form in which members are drawn, scored and combined."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F


class BlankMap(ValueError):
    """An attribution that shows nothing."""


@dataclass(frozen=True)
class Attribution:
    #: Equal keys mean equal values.
    key: Hashable
    #: (C, h, w), at any resolution.
    values: Tensor
    #: A few words on how it was made, such as the layer that was chosen.
    detail: str = ""


@dataclass(frozen=True)
class Saliency:
    key: Hashable
    #: (H, W) float32 on the CPU, in the attribution's own units.
    values: Tensor
    #: (1, H, W) or (C, h, w)
    attribution: Tensor
    detail: str = ""


def saliency_of(attribution: Attribution, size: tuple[int, ...]) -> Saliency:
    """Refuses a map that shows nothing."""
    values = attribution.values.cpu()
    plane = magnitude(values, size)
    low, high = plane.aminmax()
    if not high.isfinite():
        raise BlankMap("The attribution contains NaN or infinity.")
    if high == 0:
        raise BlankMap("The attribution is zero everywhere.")
    # Resizing leaves rounding ripples on a constant map.
    if high - low <= 4e-7 * high:
        raise BlankMap("The attribution is the same everywhere.")
    return Saliency(attribution.key, plane, values, attribution.detail)


def magnitude(attribution: Tensor, size: tuple[int, ...]) -> Tensor:
    """(H, W): the mean magnitude over channels, resized bilinearly to the image."""
    return resized(attribution.abs().mean(0).float(), size)


def signed_map(saliency: Saliency) -> Tensor | None:
    """(H, W): the mean over channels with its sign, if the attribution has negative values."""
    if saliency.attribution.min() >= 0:
        return None
    return resized(saliency.attribution.mean(0).float(), saliency.values.shape)


def unit_range(values: Tensor) -> Tensor:
    """Scaled to fill [0, 1]. Only a constant map becomes blank, however faint the others are."""
    low, high = values.aminmax()
    return (values - low) / (high - low) if high > low else torch.zeros_like(values)


def resized(plane: Tensor, size: tuple[int, ...]) -> Tensor:
    if plane.shape == tuple(size):
        return plane
    shrinks = plane.shape[0] > size[0] or plane.shape[1] > size[1]
    return F.interpolate(plane[None, None], tuple(size), mode="bilinear", antialias=shrinks)[0, 0]


def blurred(planes: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of the last two axes, with σ as a fraction of the longer one. Edges do not darken."""
    if sigma == 0:
        return planes
    pixels = sigma * max(planes.shape[-2:])

    def kernel(length: int) -> Tensor:
        distances = torch.arange(1 - length, length, dtype=planes.dtype, device=planes.device).abs() / pixels
        # Cut off, since products with subnormal tails are slow.
        bell = torch.where(distances < 4, (-0.5 * distances.clamp_max(4) ** 2).exp(), 0)
        weights = bell.unfold(0, length, 1).flip(0)
        return weights.div_(weights.sum(1, keepdim=True))

    return kernel(planes.shape[-2]) @ planes @ kernel(planes.shape[-1]).T
