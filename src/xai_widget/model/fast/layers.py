"""Stand-ins for the `forward` of frozen layers: the same values and input gradients, for less work."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xai_widget.breaks import take_a_break
from xai_widget.model.fast.ahead import ComputedAhead, MaxPool, Mismatch, Sequel
from xai_widget.model.fast.direct import (
    Geometry,
    PackedConvolution,
    PackedGradient,
    StemGradient,
    Weights,
    on_rows,
)
from xai_widget.model.fast.processor import has_avx512
from xai_widget.model.fast.strassen import product, suits_strassen
from xai_widget.model.fast.winograd import WinogradConvolution

# The check is of oneDNN's kernels, which depend on shapes and not on values.
_checked: set[Hashable] = set()
_MAX_CHECKED = 4096
# An output that is pooled at once is made in parts, which stay in the processor's cache.
_PART_BYTES = 4 * 2**20
# The pool's gradient gives each core whole images, so a part has two where they fit in this.
_PAIR_BYTES = 8 * 2**20


class _Affine(torch.autograd.Function):
    """An affine map's gradient needs none of its input, so only the first pass of each shape keeps any.

    That pass checks the gradient against the values: for y = Ax + b, ⟨g, y⟩ = ⟨Aᵀg, x⟩ + ⟨g, b⟩.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FastConvolution | FastLinear) -> Tensor:
        take_a_break()
        ctx.layer, ctx.shape = layer, x.shape
        # Detached, since autograd refuses an in-place ReLU on a view made here.
        y = layer.apply(x.detach()).detach()
        ctx.kernel = (layer.kind, x.shape, torch.get_num_threads())
        unchecked = ctx.needs_input_grad[0] and ctx.kernel not in _checked
        ctx.witness = (_first(x).clone(), _first(y).clone()) if unchecked else None
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        take_a_break()
        pulled = ctx.layer.pull_back(gradients[0], ctx.shape).detach()
        if ctx.witness:
            x, y = ctx.witness
            after, before = _first(gradients[0]), _first(pulled) * x
            gap = (after * (y - ctx.layer.offset)).sum() - before.sum()
            scale = (after * y).norm() + before.norm()
            if not gap.abs() <= 1e-3 * scale:
                raise Mismatch
            if len(_checked) >= _MAX_CHECKED:
                _checked.clear()
            if scale > 0:
                _checked.add(ctx.kernel)
        return pulled, None


def _first(batch: Tensor) -> Tensor:
    return batch[:1] if batch.ndim > 1 else batch


class FastLinear:
    """As a 1×1 convolution: oneDNN lays weights out faster than MKL does, which on AMD also skips AVX-512.

    They are not kept packed. Over a transformer's many tokens that saves less than the memory costs.
    """

    def __init__(self, linear: nn.Linear, leading_tokens: int | None = None) -> None:
        """With `leading_tokens`, the other tokens' outputs are left at zero."""
        self._weight, self._bias = linear.weight, linear.bias
        self._tokens = leading_tokens
        self.offset = 0 if linear.bias is None else linear.bias
        self.kind: Hashable = linear.weight.shape

    def __call__(self, x: Tensor) -> Tensor:
        if self._tokens is None:
            return _Affine.apply(x, self)
        return F.pad(_Affine.apply(x[:, : self._tokens], self), (0, 0, 0, x.shape[1] - self._tokens))

    def apply(self, x: Tensor) -> Tensor:
        return self._times(x, self._weight.T, F.conv2d, self._bias)

    def pull_back(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        return self._times(gradient, self._weight, F.conv_transpose2d, None)

    def _times(
        self, rows: Tensor, matrix: Tensor, convolution: Callable[..., Tensor], bias: Tensor | None
    ) -> Tensor:
        """rows @ matrix + bias, which `convolution` by the layer's weights gives too."""
        if suits_strassen(rows, matrix):
            return product(rows.flatten(0, -2), matrix, bias).unflatten(0, rows.shape[:-1])
        if _suits_onednn(rows):
            return on_rows(partial(convolution, weight=self._weight[..., None, None], bias=bias), rows)
        return F.linear(rows, matrix.T, bias)


def _suits_onednn(rows: Tensor) -> bool:
    """Its AVX2 kernels lose to MKL's on long rows, by up to four times."""
    return rows.shape[-1] <= 1536 or has_avx512()


class FastConvolution:
    """A convolution in channels-last layout, which does its sequel's work too."""

    def __init__(self, conv: nn.Conv2d, sequel: Sequel, tiled: bool = False) -> None:
        """`tiled` chooses Winograd's algorithm."""
        self._pooling, self._awaited = sequel.pooling, sequel.calls()
        self._growth = conv.out_channels / conv.in_channels / math.prod(conv.stride)
        weights, bias = _folded(conv, sequel.norm)
        geometry = Geometry(tuple(map(int, conv.padding)), conv.stride, groups=conv.groups)
        self.offset = 0 if bias is None else bias[:, None, None]
        self.kind: Hashable = (conv.weight.shape, geometry, tiled)
        self.apply: Callable[[Tensor], Tensor] = PackedConvolution(weights, bias, geometry)
        self.pull_back: Callable[[Tensor, torch.Size], Tensor]
        if tiled:
            self.apply = winograd = WinogradConvolution(weights, bias)
            self.pull_back = winograd.pull_back
        elif _is_stem(conv):
            self.pull_back = StemGradient(weights.make(), conv.stride[0], geometry.padding[0])
        else:
            self.pull_back = PackedGradient(weights, geometry)

    def __call__(self, x: Tensor) -> Any:
        if self._pooling is None:
            y = _Affine.apply(x, self)
            return ComputedAhead(y, y.shape, self._awaited) if self._awaited else y
        pooled, each = [], math.ceil(x.nbytes / len(x) * self._growth)
        most = max(_PART_BYTES // each, 2 if 2 * each <= _PAIR_BYTES else 1)
        for part in x.chunk(math.ceil(len(x) / most)) if len(x) > most else [x]:
            y = _Affine.apply(part, self)
            pooled.append(MaxPool.apply(y, self._pooling))
        whole = torch.cat(pooled) if len(pooled) > 1 else pooled[0]
        # A ReLU after the pool gives the same, on a quarter of the pixels.
        return ComputedAhead(whole.relu_(), torch.Size((len(x), *y.shape[1:])), self._awaited)


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d | None) -> tuple[Weights, Tensor | None]:
    weight = conv.weight.detach()
    if norm is None:
        return Weights(weight.shape, lambda: weight), conv.bias
    assert norm.running_mean is not None and norm.running_var is not None
    # Folding into weights of 1 gives each channel's scale.
    scale, bias = nn.utils.fuse_conv_bn_weights(
        weight.new_ones(len(weight), 1, 1, 1),
        conv.bias,
        *(norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias),
    )
    return Weights(weight.shape, lambda: weight * scale), bias


def _is_stem(conv: nn.Conv2d) -> bool:
    is_square = all(pair[0] == pair[1] for pair in (conv.kernel_size, conv.stride, conv.padding))
    is_strided = conv.stride[0] > 1 and conv.kernel_size[0] > 2 * int(conv.padding[0])
    return is_square and is_strided and conv.groups == 1 and conv.in_channels <= 4
