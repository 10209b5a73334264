"""Chooses which layers of a model get a faster stand-in."""

from typing import Any

import torch
from torch import nn

from xai_widget.model.fast.ahead import Sequel
from xai_widget.model.fast.layers import FastConvolution, FastLinear
from xai_widget.model.fast.winograd import suits_winograd
from xai_widget.model.heap import REUSED_BLOCK_BYTES
from xai_widget.model.snapshot import named_modules_in, private_copy, tensors_in
from xai_widget.model.trace import LayerUse, Trace

#: With fewer images than this, building a twin costs more than it saves.
FEWEST_PASSES = 8
# Multiplications per image under which setting up costs more than it saves.
_WORTH_A_MODEL = 1_000_000
_WORTH_A_LINEAR = 10_000_000
_FEWEST_TOKENS = 16
# A twin holds the convolutions' weights again for each direction.
_MAX_WEIGHT_BYTES = 2**30
# Exactly these: a subclass may compute something else.
_PLAIN = (nn.Conv2d, nn.Linear)


def faster_twin(model: Any, trace: Trace, passes: float) -> Any | None:
    """A copy of `model` with faster layers, or None where there is nothing to gain."""
    work = sum(use.multiplications for use in trace.layers.values())
    if work < _WORTH_A_MODEL or passes < FEWEST_PASSES:
        return None
    spare = _MAX_WEIGHT_BYTES - sum(tensor.nbytes for tensor in tensors_in(model) if tensor.ndim == 4)
    if spare < 0 or trace.branches or not torch.backends.mkldnn.is_available():
        return None
    twin = private_copy(model, share_weights=True)
    twins = dict(zip(named_modules_in(model).values(), named_modules_in(twin).values(), strict=True))
    norms = {
        id(module.running_mean): copy
        for module, copy in twins.items()
        if isinstance(copy, nn.BatchNorm2d) and module.running_mean is not None and not _has_hooks(module)
    }
    # torch would skip a backward hook on what is no tensor.
    looks_ahead = not any(module._backward_hooks or module._backward_pre_hooks for module in twins)
    looks_ahead &= not (
        nn.modules.module._global_backward_hooks or nn.modules.module._global_backward_pre_hooks
    )
    for module, copy in twins.items():
        use = trace.layers.get(id(module._parameters.get("weight"))) if type(module) in _PLAIN else None
        if use is None or _has_hooks(module) or "forward" in vars(module):
            continue
        if isinstance(copy, nn.Linear) and isinstance(module, nn.Linear) and _repays_a_layout(module, use):
            vars(copy)["forward"] = FastLinear(copy, trace.tokens.leading_tokens(module.weight))
        elif isinstance(copy, nn.Conv2d) and _is_ordinary(copy):
            pixels = use.multiplications / copy.weight.numel()
            tiled = suits_winograd(copy, pixels, passes) and 3 * copy.weight.nbytes <= spare
            spare -= tiled * 3 * copy.weight.nbytes
            sequel = Sequel.of(use.calls[0], norms) if looks_ahead and len(use.calls) == 1 else Sequel()
            vars(copy)["forward"] = FastConvolution(copy, sequel, tiled)
    return twin


def _has_hooks(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


def _repays_a_layout(linear: nn.Linear, use: LayerUse) -> bool:
    """Its weights are laid out at every call, which takes many tokens and a block that the heap reuses."""
    enough = max(_WORTH_A_LINEAR, _FEWEST_TOKENS * linear.weight.numel())
    return use.multiplications >= enough and linear.weight.nbytes <= REUSED_BLOCK_BYTES


def _is_ordinary(conv: nn.Conv2d) -> bool:
    return conv.padding_mode == "zeros" and not isinstance(conv.padding, str) and conv.dilation == (1, 1)
