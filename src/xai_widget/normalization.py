"""Puts explanations on one scale before they are combined.

Each function takes a stack (observations, explanations, C, H, W) and returns one of the same shape.
They work at any scale: `eps` stands in for a spread of zero, and is not added to any other.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xai_widget.stacks import as_stack, as_tensor, require_finite, widened

__all__ = ["mean_var_normalize", "median_iqr_normalize", "second_moment_normalize"]

_CHUNK_ELEMENTS = 2**20


def mean_var_normalize(explanation_tensor: Any, eps: float = 1e-25) -> Tensor:
    """(x − mean) / standard deviation, per method, pooled over observations."""

    def normalize(stack: Tensor) -> Tensor:
        mean, std = (
            value.to(stack).view(-1, 1, 1, 1) for value in pooled_moments(stack, "explanation_tensor")
        )
        return (stack - mean).div_(_or(std, eps))

    return _normalized(explanation_tensor, normalize)


def median_iqr_normalize(explanation_tensor: Any, eps: float = 1e-25) -> Tensor:
    """(x − median) / interquartile range, per method, pooled over observations."""

    def normalize(stack: Tensor) -> Tensor:
        methods = require_finite(stack, "explanation_tensor").unbind(1)
        # torch.quantile refuses more than 2²⁴ values.
        quartiles = np.stack([np.quantile(method.cpu().numpy(), [0.25, 0.5, 0.75]) for method in methods], 1)
        low, median, high = stack.new_tensor(quartiles).view(3, -1, 1, 1, 1)
        return (stack - median).div_(_or(high - low, eps))

    return _normalized(explanation_tensor, normalize)


def second_moment_normalize(explanation_tensor: Any, eps: float = 1e-25) -> Tensor:
    """Each explanation over the mean of its channels' spatial standard deviations. Not centred."""

    def normalize(stack: Tensor) -> Tensor:
        std = require_finite(stack, "explanation_tensor").std((3, 4), keepdim=True).nan_to_num(0)
        return stack / _or(std.mean(2, keepdim=True), eps)

    return _normalized(explanation_tensor, normalize)


NORMALIZATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean_var": mean_var_normalize,
    "second_moment": second_moment_normalize,
    "median_iqr": median_iqr_normalize,
}


def pooled_moments(stack: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """Each method's mean and unbiased standard deviation, in float64 on the CPU.

    `var_mean` over these axes is many times slower. Here each chunk is centred while it is in cache.
    """
    size = stack[0, 0].numel()
    sums, norms = [], []
    # Measuring from one of the method's own values makes a constant method's variance exactly zero.
    origin = widened(stack[0, :, 0, 0, 0])[:, None]
    chunks = stack.split(max(1, _CHUNK_ELEMENTS // stack[0].numel()))
    # One block for all: a new one for each chunk may come fresh from the system, which takes far longer.
    scratch = origin.new_empty(len(chunks[0]), len(origin), size)
    for chunk in chunks:
        values = torch.sub(chunk.flatten(2), origin, out=scratch[: len(chunk)])
        means = values.mean(2, keepdim=True)
        sums.append(means[..., 0])
        norms.append(values.sub_(means).square_().sum(2))
    means, squares = torch.cat(sums).cpu().double(), torch.cat(norms).cpu().double()
    mean = means.mean(0)
    total = squares.sum(0) + size * (means - mean).square().sum(0)
    std = (total / max(size * len(stack) - 1, 1)).sqrt()
    for index in range(len(std)):
        # Squares of such values underflow or overflow in float32.
        if not 1e-15 < std[index] < 1e15 and size * len(stack) > 1:
            method = require_finite(stack[:, index], name).cpu().double() - float(origin[index])
            std[index], mean[index] = torch.std_mean(method)
    return mean + origin[:, 0].cpu(), std


def _or(spread: Tensor, eps: float) -> Tensor:
    return torch.where(spread > 0, spread, eps)


def _normalized(values: Any, normalize: Callable[[Tensor], Tensor]) -> Tensor:
    tensor = as_tensor(values, "explanation_tensor")
    return normalize(widened(as_stack(tensor, "explanation_tensor"))).view(tensor.shape)
