"""Direct convolutions through oneDNN, by the operators that torch.compile emits for frozen weights."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


class PackedConvolution:
    """A convolution whose weights are laid out once, where `conv2d` does it at every call."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0),
        groups: int = 1,
    ) -> None:
        self._weight = weight
        self._bias = bias
        self._geometry = (list(padding), list(stride), [1, 1], groups)
        self._by_shape: dict[tuple[torch.Size, int], Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}

    def __call__(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        weight = self._packed_for(x.shape)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, self._bias, *self._geometry, "none", [], "")

    def on_rows(self, rows: Tensor) -> Tensor:
        """A 1×1 convolution of (..., channels)."""
        column = self(rows.reshape(1, -1, 1, rows.shape[-1]).permute(0, 3, 1, 2))
        return column.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)

    def _packed_for(self, shape: torch.Size) -> Tensor:
        """The layout depends on batch size and threads, and a wrong one makes a call ten times slower."""
        key = (shape, torch.get_num_threads())
        if key not in self._by_shape:
            packed = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *self._geometry, list(shape))
            layout = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._by_shape[key] = self._by_layout.setdefault(layout, packed)
        return self._by_shape[key]


class StemGradient:
    """The input gradient of a stride-2 convolution on few channels.

    oneDNN fills 3 of its 16 vector lanes there. The four pixel parities are independent stride-1
    convolutions, so they run as 12 channels of one, and a pixel shuffle interleaves them.
    """

    def __init__(self, weight: Tensor, padding: int) -> None:
        size = weight.shape[-1]
        even = F.pad(weight, (0, size % 2, 0, size % 2))
        kernels = F.pixel_unshuffle(even, 2).transpose(0, 1).flip(2, 3).contiguous()
        full = kernels.shape[-1] - 1
        # Whole parities of the padding need not be computed, as long as the last pixel is reached.
        reach = min(full, max(full - padding // 2, (size - padding) // 2))
        self._start = padding - 2 * (full - reach)
        self._parities = PackedConvolution(kernels, None, padding=(reach, reach))

    def __call__(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        pixels = F.pixel_shuffle(self._parities(gradient).contiguous(), 2)[..., self._start :, self._start :]
        # Cuts the surplus, or adds zeros for the last pixels if the convolution never read them.
        return F.pad(pixels, (0, shape[3] - pixels.shape[3], 0, shape[2] - pixels.shape[2]))
