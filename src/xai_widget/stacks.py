"""Argument checks shared by the functions that take stacks of explanations."""

from typing import Any

import torch
from torch import Tensor

from xai_widget.inputs.arrays import to_tensor


def as_tensor(values: Any, name: str) -> Tensor:
    """A detached float tensor, on the caller's memory where that is possible. Lists are stacked."""
    if isinstance(values, (list, tuple)):
        parts = [as_tensor(part, name) for part in values]
        shapes = {tuple(part.shape) for part in parts}
        if len(shapes) != 1:
            raise ValueError(f"{name} must hold entries of one shape, got {sorted(shapes) or 'none'}")
        return torch.stack([part.to(parts[0].device) for part in parts])
    try:
        tensor = to_tensor(values)
    except TypeError as error:
        raise TypeError(
            f"{name} must be a tensor, array, list or tuple of numbers, not {type(values).__name__}"
        ) from error
    return tensor if tensor.is_floating_point() else tensor.float()


def require_finite(tensor: Tensor, name: str) -> Tensor:
    # One pass and no temporary: any NaN or infinity spoils the sum. An overflow alone is not an error.
    if not tensor.sum().isfinite() and not tensor.isfinite().all():
        raise ValueError(f"{name} contains NaN or infinity; expected finite values")
    return tensor


def checked(values: Any, name: str, axes: str) -> Tensor:
    """A finite tensor with the comma-separated `axes`."""
    tensor = as_tensor(values, name)
    if tensor.ndim != axes.count(",") + 1 or tensor.numel() == 0:
        raise ValueError(f"{name} must have shape ({axes}), got {tuple(tensor.shape)}")
    return require_finite(tensor, name)


def as_stack(values: Any, name: str) -> Tensor:
    """(observations, explanations, C, H, W). Callers check finiteness where it costs them least."""
    tensor = as_tensor(values, name)
    if tensor.ndim not in (3, 4, 5) or tensor.numel() == 0:
        raise ValueError(
            f"{name} must have shape (observations, explanations, C, H, W), (explanations, C, H, W) "
            f"or (C, H, W); got {tuple(tensor.shape)}"
        )
    return tensor[(None,) * (5 - tensor.ndim)]


def widened(tensor: Tensor) -> Tensor:
    """In at least float32."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
