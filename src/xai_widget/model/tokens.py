"""Which linear layers matter for a few leading tokens alone, as those after a ViT's last attention do."""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_WITHIN_A_TOKEN = {"linear", "layer_norm", "dropout", "gelu", "silu", "relu", "sigmoid", "add", "mul"}


class TokenFlow:
    """Follows each linear layer's (N, tokens, features) output for as long as its tokens stay apart."""

    def __init__(self) -> None:
        self._layers_behind = WeakIdKeyDictionary()
        self._tokens_read: dict[int, float] = {}

    def leading_tokens(self, weight: Tensor) -> int | None:
        """How many of the layer's tokens were ever read, or None if that may be all."""
        count = self._tokens_read.get(id(weight), math.inf)
        return None if count == math.inf else int(count)

    def note(self, name: str, args: Sequence[Any], inputs: list[Tensor], outputs: list[Tensor]) -> None:
        """A call, with those of its tensors that come from the image."""
        if name != "linear" and not self._layers_behind:
            return
        layers = {layer for tensor in inputs for layer in self._layers_behind.get(tensor, ())}
        if name == "linear" and len(args) > 1:
            layers.add(id(args[1]))
        if not layers or not (outputs or name == "__setitem__"):
            return
        if _keeps_tokens_apart(name, args, inputs, outputs):
            self._layers_behind[outputs[0]] = layers
            return
        count = _tokens_indexed(args[1]) if name == "__getitem__" else math.inf
        for layer in layers:
            self._tokens_read[layer] = max(count, self._tokens_read.get(layer, 0))


def _keeps_tokens_apart(name: str, args: Sequence[Any], inputs: list[Tensor], outputs: list[Tensor]) -> bool:
    if name not in _WITHIN_A_TOKEN or (name == "layer_norm" and len(args[1]) != 1):
        return False
    return all(tensor.ndim == 3 and tensor.shape[:2] == outputs[0].shape[:2] for tensor in inputs + outputs)


def _tokens_indexed(index: Any) -> float:
    match index:
        case tuple((slice(), int(token), *_)) if type(token) is int and token >= 0:
            return token + 1
    return math.inf
