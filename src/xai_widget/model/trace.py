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
RELUS = (F.relu, torch.relu)
_SEQUELS = (F.batch_norm, *RELUS, F.max_pool2d)


@dataclass
class Call:
    """A call on what came from the image. Only those that a convolution can do ahead are spelled out."""

    function: Any = None
    #: After the first.
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    readers: list[Call] = field(default_factory=list, repr=False)

    @property
    def only_reader(self) -> Call | None:
        return self.readers[0] if len(self.readers) == 1 else None


@dataclass
class LayerUse:
    """How a convolution or linear layer was used."""

    multiplications: int = 0
    calls: list[Call] = field(default_factory=list)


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
        self._from_image[image] = Call()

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
        is_sequel = func in _SEQUELS and len(read) == 1 and bool(args) and read[0] is args[0]
        call = Call(func, args[1:], kwargs or {}) if is_sequel else Call()
        for tensor in read if outputs else ():
            self._from_image[tensor].readers.append(call)
        for output in outputs:
            if output not in self._from_image:
                size = 0 if output._is_view() else output.nbytes
                # A frozen linear layer keeps no input, so its output takes that place.
                self.activation_bytes += 0 if func is F.linear else size
                self.largest_activation_bytes = max(size, self.largest_activation_bytes)
            self._from_image[output] = call
        if func in (torch.conv2d, F.linear) and len(args) > 1:
            self.weight_bytes += args[1].nbytes
            use = self.layers.setdefault(id(args[1]), LayerUse())
            use.multiplications += result.numel() * args[1][0].numel()
            use.calls.append(call)
            self.last_linear = (args[0], result) if func is F.linear else self.last_linear
        return result
