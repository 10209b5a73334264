"""What one forward pass reveals about a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from xai_widget.model.tokens import TokenFlow

_READS_VALUES = {
    "__bool__",
    "__float__",
    "__int__",
    "__index__",
    "item",
    "tolist",
    "numpy",
    "equal",
    "allclose",
}


@dataclass
class LayerUse:
    """How a convolution or linear layer was used."""

    multiplications: int = 0
    #: For each use of its output: the running mean of the batch norm that read it, or None for any other use.
    readers: list[Tensor | None] = field(default_factory=list)


def tensors_among(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_among(item)


class Trace(TorchFunctionMode):
    """Follows the image through every torch call. TorchScript is opaque to it."""

    def __init__(self, image: Tensor) -> None:
        super().__init__()
        self.activation_bytes = self.largest_activation_bytes = self.weight_bytes = 0
        #: Python code read a value computed from the image, so a batch could take the wrong branch.
        self.branches = False
        self.tokens = TokenFlow()
        self.layers: dict[int, LayerUse] = {}
        #: The input and output of the last linear layer.
        self.last_linear: tuple[Tensor, Tensor] | None = None
        self._from_image = WeakIdKeyDictionary()
        self._from_image[image] = None

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        read = [
            item for item in tensors_among([args, list((kwargs or {}).values())]) if item in self._from_image
        ]
        if not read:
            return result
        name, outputs = getattr(func, "__name__", ""), list(tensors_among(result))
        self.branches |= name in _READS_VALUES
        self.tokens.note(name, args, read, outputs)
        for tensor in read if outputs else ():
            if (source := self._from_image[tensor]) is not None:
                source.readers.append(args[1] if func is F.batch_norm and len(args) > 1 else None)
        for output in outputs:
            if output not in self._from_image:
                self._from_image[output] = None
                size = 0 if output._is_view() else output.nbytes
                self.activation_bytes += size
                self.largest_activation_bytes = max(size, self.largest_activation_bytes)
        if func in (torch.conv2d, F.linear) and len(args) > 1:
            self.weight_bytes += args[1].nbytes
            use = self.layers.setdefault(id(args[1]), LayerUse())
            use.multiplications += result.numel() * args[1][0].numel()
            self._from_image[result] = use
            self.last_linear = (args[0], result) if func is F.linear else self.last_linear
        return result
