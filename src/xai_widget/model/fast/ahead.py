"""A convolution's stand-in may also do what follows it: a batch norm, then a ReLU and a max pool."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from xai_widget.model.trace import RELUS, Call

#: Whether a function, with its arguments after the first and its keywords, is the awaited call.
Awaited = Callable[[Any, tuple[Any, ...], Mapping[str, Any]], bool]


class Mismatch(Exception):
    """A stand-in's gradient is wrong, or the model did not go on as it did when it was traced."""


class Pooling(NamedTuple):
    """In the order that torch's operators take."""

    kernel_size: Any
    stride: Any
    padding: Any
    dilation: Any
    ceil_mode: bool

    @classmethod
    def of(cls, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Pooling | None:
        if function is not F.max_pool2d:
            return None
        return cls(args[0], kwargs["stride"] or args[0], *(kwargs[name] for name in cls._fields[2:]))


class Sequel(NamedTuple):
    norm: nn.BatchNorm2d | None = None
    #: After a ReLU.
    pooling: Pooling | None = None

    @classmethod
    def of(cls, convolution: Call, norms: Mapping[int, nn.BatchNorm2d]) -> Sequel:
        """`norms` are those that may be folded, by the id of the running mean that the trace saw."""
        call, norm = convolution.only_reader, None
        if call and call.function is F.batch_norm and (norm := norms.get(id(call.args[0]))):
            call = call.only_reader
        pool = call.only_reader if call and _is_relu(call.function) else None
        return cls(norm, Pooling.of(pool.function, pool.args, pool.kwargs) if pool else None)

    def calls(self) -> list[Awaited]:
        calls: list[Awaited] = [self._is_norm] if self.norm else []
        if self.pooling:
            calls += [_is_relu, lambda *call: Pooling.of(*call) == self.pooling]
        return calls

    def _is_norm(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        norm = self.norm
        if norm is None or function is not F.batch_norm or kwargs["training"] or kwargs["eps"] != norm.eps:
            return False
        given = (*args, kwargs["weight"], kwargs["bias"])
        folded = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
        return all(a is b for a, b in zip(given, folded, strict=True))


def _is_relu(function: Any, *_: Any) -> bool:
    return function in RELUS


class ComputedAhead:
    """Stands for a tensor of this shape. It is none, so nothing but the awaited calls can read it."""

    def __init__(self, result: Tensor, shape: torch.Size, calls: Sequence[Awaited]) -> None:
        self._result, self._calls, self._with_gradient = result, calls, torch.is_grad_enabled()
        self.shape, self.ndim, self.dim, self.dtype = shape, result.ndim, result.dim, result.dtype

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if not (args and isinstance(value := args[0], cls) and value._calls[0](func, args[1:], kwargs or {})):
            raise Mismatch
        if torch.is_grad_enabled() != value._with_gradient:
            # Under no_grad, or inside an autograd function, the call has another gradient than ours.
            raise Mismatch
        return cls(value._result, value.shape, value._calls[1:]) if value._calls[1:] else value._result

    def __getattr__(self, name: str) -> NoReturn:
        raise Mismatch


class MaxPool(torch.autograd.Function):
    """torch's own keeps its input, though the gradient needs only the shape."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, pooling: Pooling) -> Tensor:
        y, ctx.indices = torch.ops.aten.max_pool2d_with_indices(x, *pooling)
        ctx.shape, ctx.pooling = x.shape, pooling
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        like = torch.empty(ctx.shape, dtype=torch.float32, device="cpu", memory_format=torch.channels_last)
        pull_back = torch.ops.aten.max_pool2d_with_indices_backward
        return pull_back(gradients[0], like, *ctx.pooling, ctx.indices, grad_input=like), None
