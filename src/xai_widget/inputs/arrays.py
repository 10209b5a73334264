"""Tensors and arrays in any of the usual axis orders."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MAX_GUESSED_CHANNELS = 16
_MAX_COPIED_BYTES = 256 * 2**20


def to_tensor(values: Any) -> Tensor:
    """The same memory as a tensor, where torch can share it. Callers never write to it."""
    if isinstance(values, Tensor):
        return values.detach()
    array = np.asarray(values)
    if min(array.strides, default=0) < 0 or not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if not array.flags.writeable:
        with warnings.catch_warnings(action="ignore"):
            return torch.from_numpy(array)
    return torch.from_numpy(array)


def own_copy(images: Any) -> Any:
    """Copies arrays, so that a later cell cannot change them. Large batches stay where they are."""
    items = list(images) if isinstance(images, (list, tuple)) else [images]
    if sum(item.nbytes for item in items if isinstance(item, (Tensor, np.ndarray))) > _MAX_COPIED_BYTES:
        return images
    copies = [
        item.detach().clone()
        if isinstance(item, Tensor)
        else item.copy()
        if isinstance(item, np.ndarray)
        else item
        for item in items
    ]
    return copies if isinstance(images, (list, tuple)) else copies[0]


def as_batch(values: Any, channels: int | None) -> Tensor:
    """View one image or several as (N, C, H, W). `channels` is what the model takes, if known."""
    tensor = to_tensor(values)
    shape = tuple(tensor.shape)
    if tensor.ndim not in (2, 3, 4) or tensor.numel() == 0:
        raise ValueError(
            f"Expected an image as (H, W), (C, H, W) or (H, W, C), or a batch of them; got shape {shape}"
        )
    if tensor.ndim == 2:
        return tensor[None, None]
    if (
        tensor.ndim == 3
        and channels == 1
        and 1 not in (shape[0], shape[2])
        and shape[2] not in (3, 4)
        and shape[0] != 3
    ):
        return tensor[:, None]
    last = _channels_come_last(shape[-3], shape[-2], shape[-1], channels)
    if last is None and tensor.ndim == 3:
        raise ValueError(
            f"Cannot tell which axis of shape {shape} holds the channels. Pass a batch of shape (N, C, H, W)."
        )
    batch = tensor if tensor.ndim == 4 else tensor[None]
    return batch.permute(0, 3, 1, 2) if last else batch


def _channels_come_last(first: int, middle: int, last: int, channels: int | None) -> bool | None:
    clues = [
        (first == channels, last == channels),
        (first <= _MAX_GUESSED_CHANNELS, last <= _MAX_GUESSED_CHANNELS),
        (first in (1, 3), last in (1, 3)),
    ]
    if first != last and channels is None:
        clues.append((middle == last, first == middle and last <= _MAX_GUESSED_CHANNELS))
    return next((at_end for at_start, at_end in clues if at_start != at_end), None)
