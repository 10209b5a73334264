"""Direct convolutions through oneDNN, by the operators that torch.compile emits for frozen weights."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from xai_widget.model.fast.processor import has_avx512


class Weights(NamedTuple):
    """Made when they are to be packed. Keeping them as well would cost more, in page faults."""

    shape: tuple[int, ...]
    make: Callable[[], Tensor]


class Geometry(NamedTuple):
    """In the order that oneDNN's operators take."""

    padding: Sequence[int] = (0, 0)
    stride: Sequence[int] = (1, 1)
    dilation: Sequence[int] = (1, 1)
    groups: int = 1


@dataclass
class _Layout:
    #: None until weights have been packed for it.
    description: bytes | None = None


@functools.lru_cache(maxsize=4096)
def _layout(*call: Hashable) -> _Layout:
    """It depends on batch size and threads too, and a wrong one makes a call ten times slower."""
    return _Layout()


def _description(packed: Tensor) -> bytes:
    """The low half of each 8-byte field. After a 4-byte value, the other half is uninitialized padding."""
    return torch.ops.mkldnn._get_mkldnn_serialized_md(packed).view(torch.int32)[::2].numpy().tobytes()


class _Layouts:
    def __init__(self, weights: Weights, reorder: str) -> None:
        """By name, so that a torch without this private operator fails in a pass, which falls back."""
        self._weights, self._reorder = weights, reorder
        self._packed: dict[bytes | None, Tensor] = {}

    def packed_for(self, *arguments: Any) -> Tensor:
        layout = _layout(self._reorder, self._weights.shape, torch.get_num_threads(), *arguments)
        if layout.description not in self._packed:
            packed = getattr(torch.ops.mkldnn, self._reorder)(self._weights.make(), *arguments)
            layout.description = layout.description or _description(packed)
            self._packed.setdefault(layout.description, packed)
        return self._packed[layout.description]


class PackedConvolution:
    """A convolution whose weights are laid out once, where `conv2d` does it at every call."""

    def __init__(self, weights: Weights, bias: Tensor | None, geometry: Geometry) -> None:
        self._layouts = _Layouts(weights, "_reorder_convolution_weight")
        self._bias, self._geometry = bias, geometry

    def __call__(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        weight = self._layouts.packed_for(*self._geometry, x.shape)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, self._bias, *self._geometry, "none", [], "")


class PackedGradient:
    """A convolution's input gradient, likewise."""

    def __init__(self, weights: Weights, geometry: Geometry) -> None:
        self._layouts = _Layouts(weights, "_reorder_convolution_transpose_weight")
        self._size, self._geometry = weights.shape[2:], geometry

    def __call__(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        padding, stride, *rest = self._geometry
        unread = tuple(
            (shape[2 + axis] + 2 * padding[axis] - self._size[axis]) % stride[axis] for axis in (0, 1)
        )
        geometry = (padding, unread, stride, *rest)
        weight = self._layouts.packed_for(*geometry, gradient.shape)
        return torch.ops.mkldnn._convolution_transpose_pointwise(
            gradient, weight, None, *geometry, "none", [], ""
        )


class StemGradient:
    """The input gradient of a strided convolution on few channels.

    oneDNN fills 3 of its 16 vector lanes there. The pixels at each offset within a stride are an independent
    stride-1 convolution, so they run as further channels of one, and are interleaved afterwards.
    """

    def __init__(self, weight: Tensor, stride: int, padding: int) -> None:
        size = weight.shape[-1]
        whole = F.pad(weight, (0, -size % stride, 0, -size % stride))
        kernels = F.pixel_unshuffle(whole, stride).transpose(0, 1).flip(2, 3).contiguous()
        full = kernels.shape[-1] - 1
        # Whole strides of the padding need not be computed, as long as the last pixel is reached.
        reach = min(full, max(full - padding // stride, (size + stride - 2 - padding) // stride))
        top = padding - stride * (full - reach)
        # Where the offsets leave a vector of eight half empty, a block is two strides wide.
        spare = int(len(kernels) % 8 > 0 and not has_avx512())
        shifted = [F.pad(kernels, (shift, spare - shift)) for shift in range(1 + spare)]
        kernels = torch.stack([each.unflatten(0, (-1, stride)) for each in shifted], 1).flatten(0, 2)
        self._block, self._start = (stride, stride * len(shifted)), (top, top + stride * spare)
        self._offsets = PackedConvolution(
            Weights(kernels.shape, lambda: kernels), None, Geometry((reach, reach + spare), (1, len(shifted)))
        )

    def __call__(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        blocks = self._offsets(gradient).unflatten(1, (-1, *self._block)).permute(0, 1, 4, 2, 5, 3)
        pixels = blocks.contiguous().flatten(4).flatten(2, 3)[..., self._start[0] :, self._start[1] :]
        # Cuts the surplus, or adds zeros for the last pixels if the convolution never read them.
        return F.pad(pixels, (0, shape[3] - pixels.shape[3], 0, shape[2] - pixels.shape[2]))


def on_rows(convolution: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """A 1×1 convolution of (..., channels)."""
    column = convolution(rows.reshape(1, -1, 1, rows.shape[-1]).permute(0, 3, 1, 2))
    return column.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)
