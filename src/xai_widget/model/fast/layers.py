"""Stand-ins for the `forward` of frozen layers: the same values and input gradients, for less work."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xai_widget.model.fast.direct import PackedConvolution, StemGradient
from xai_widget.model.fast.winograd import WinogradConvolution

# Below this the tile transforms cost more than they save; above it, so do the fourfold weights.
_WINOGRAD_CHANNELS = range(64, 257)


class Mismatch(Exception):
    """A stand-in's gradient is wrong, or the model used a folded convolution without its batch norm."""


class _Affine(torch.autograd.Function):
    """An affine map's gradient needs none of its input, so only a layer's first pass keeps any.

    That pass checks the gradient against the values: for y = Ax + b, ⟨g, y⟩ = ⟨Aᵀg, x⟩ + ⟨g, b⟩.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: "FastConvolution | FastLinear") -> Tensor:
        ctx.layer, ctx.shape = layer, x.shape
        # Detached, since autograd refuses an in-place ReLU on a view made here.
        y = layer.apply(x.detach()).detach()
        unchecked = ctx.needs_input_grad[0] and not layer.checked
        ctx.witness = (_first(x).clone(), _first(y).clone()) if unchecked else None
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        pulled = ctx.layer.pull_back(gradients[0], ctx.shape).detach()
        if ctx.witness:
            x, y = ctx.witness
            after, before = _first(gradients[0]), _first(pulled) * x
            gap = (after * (y - ctx.layer.offset)).sum() - before.sum()
            if not gap.abs() <= 1e-3 * ((after * y).norm() + before.norm()):
                raise Mismatch
            ctx.layer.checked = True
        return pulled, None


def _first(batch: Tensor) -> Tensor:
    return batch[:1] if batch.ndim > 1 else batch


class FastLinear:
    """A 1×1 convolution with packed weights. MKL packs them at every call, and on AMD skips AVX-512."""

    def __init__(self, linear: nn.Linear) -> None:
        self._forward = PackedConvolution(linear.weight[..., None, None], linear.bias)
        self._backward = PackedConvolution(linear.weight.T[..., None, None], None)
        self.offset = 0 if linear.bias is None else linear.bias
        self.checked = False

    def __call__(self, x: Tensor) -> Tensor:
        return _Affine.apply(x, self)

    def apply(self, x: Tensor) -> Tensor:
        return self._forward.on_rows(x)

    def pull_back(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        return self._backward.on_rows(gradient)


class FastConvolution:
    """A convolution in channels-last layout, with the batch norm that follows it folded in."""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d | None) -> None:
        self._weight: Tensor = conv.weight.detach()
        self._bias: Tensor | None = conv.bias
        self._stride, self._groups = conv.stride, conv.groups
        self._padding = tuple(map(int, conv.padding))
        self._norm = norm
        if norm is not None:
            assert norm.running_mean is not None and norm.running_var is not None
            self._weight, self._bias = nn.utils.fuse_conv_bn_weights(
                conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
        self.offset = 0 if self._bias is None else self._bias[:, None, None]
        self.checked = False
        size = conv.kernel_size
        self._keeps_size = (
            self._stride == (1, 1)
            and self._groups == 1
            and size == tuple(2 * pad + 1 for pad in self._padding)
        )
        self._is_stem = (
            self._stride == (2, 2)
            and self._groups == 1
            and conv.in_channels <= 4
            and size[0] == size[1] > 2 * self._padding[0] == 2 * self._padding[1]
        )
        self.apply = self._convolution(self._weight, self._bias)

    def __call__(self, x: Tensor) -> Any:
        output = _Affine.apply(x, self)
        return output if self._norm is None else _AlreadyNormalized(output, self._norm)

    def pull_back(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        return self._transposed(gradient, shape)

    def _convolution(self, weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
        suits = weight.shape[2:] == (3, 3) and all(count in _WINOGRAD_CHANNELS for count in weight.shape[:2])
        if self._keeps_size and suits:
            return WinogradConvolution(weight, bias)
        return PackedConvolution(weight, bias, self._stride, self._padding, self._groups)

    @cached_property
    def _transposed(self) -> Callable[[Tensor, torch.Size], Tensor]:
        if self._is_stem:
            return StemGradient(self._weight, self._padding[0])
        if self._keeps_size:
            mirrored = self._convolution(self._weight.transpose(0, 1).flip(2, 3), None)
            return lambda gradient, shape: mirrored(gradient)
        weight = self._weight.contiguous(memory_format=torch.channels_last)
        geometry = (self._stride, self._padding, (1, 1), False, (0, 0), self._groups, (True, False, False))

        def general(gradient: Tensor, shape: torch.Size) -> Tensor:
            layout = torch.empty(shape, dtype=weight.dtype, device="cpu", memory_format=torch.channels_last)
            return torch.ops.aten.convolution_backward(gradient, layout, weight, None, *geometry)[0]

        return general


class _AlreadyNormalized:
    """A folded convolution's output. It is no tensor, so only its own batch norm can read it."""

    def __init__(self, output: Tensor, norm: nn.BatchNorm2d) -> None:
        self._output, self._norm = output, norm
        self.ndim, self.shape, self.dtype = output.ndim, output.shape, output.dtype
        self.dim, self.size = output.dim, output.size

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Tensor:
        options = kwargs or {}
        if func is F.batch_norm and isinstance(args[0], cls) and not options["training"]:
            norm = args[0]._norm
            given = (args[1], args[2], options["weight"], options["bias"])
            folded = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
            if all(a is b for a, b in zip(given, folded, strict=True)) and options["eps"] == norm.eps:
                return args[0]._output
        raise Mismatch

    def __getattr__(self, name: str) -> NoReturn:
        raise Mismatch
