"""From whatever a model returns to one score per class."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from xai_widget.model.trace import Trace

TASKS = ("multiclass", "multilabel", "regression")
OutputChoice = int | str | Callable[[Any], Tensor] | None
_SQUASHES = {
    "softmax": "multiclass",
    "log_softmax": "multiclass",
    "sigmoid": "multilabel",
    "expit": "multilabel",
}


class LastSquash(TorchFunctionMode):
    """Remembers the last softmax or sigmoid. A confident model has no gradient after it, but has before."""

    def __init__(self) -> None:
        super().__init__()
        self.task = ""
        self._last: tuple[Tensor, Tensor, int] | None = None

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        task = _SQUASHES.get(getattr(func, "__name__", "").removeprefix("special_"))
        if task and args:
            self.task, self._last = task, (args[0], result, result._version)
        return result

    def input_of(self, output: Tensor) -> Tensor | None:
        """The logits behind `output`, if it is the last squash's result."""
        if self._last is None:
            return None
        logits, result, version = self._last
        same = (output.data_ptr(), output.numel(), output._version) == (
            result.data_ptr(),
            result.numel(),
            version,
        )
        return logits if same else None


@dataclass(frozen=True)
class Head:
    """How one model's output is read. A single output z becomes two classes, (−z, z)."""

    choice: OutputChoice
    task: str
    single: bool = False
    #: The output has no class axis: (N,) rather than (N, 1).
    flat: bool = False
    #: The model ends in a softmax or sigmoid whose input can be caught.
    squashed: bool = False
    #: "probabilities" or "log probabilities" when the logits are out of reach, as in TorchScript.
    opaque: str = ""

    @classmethod
    def infer(
        cls, output: Any, choice: OutputChoice, task: str | None, trace: Trace, squash: LastSquash
    ) -> Head:
        choice = _logits_key(output, trace) if choice is None else choice
        picked = _pick(output, choice)
        row = _as_rows(picked, 1)[0].double()
        head = cls(choice, task or "multiclass", single=len(row) == 1, flat=picked.ndim < 2)
        if task == "regression":
            return head
        if squash.input_of(picked) is not None:
            return replace(head, task=task or squash.task, squashed=True)
        tolerance = max(1e-5, 2 * torch.finfo(picked.dtype).eps) if picked.is_floating_point() else 0
        if len(row) > 1 and row.min() >= 0 and abs(row.sum() - 1) < tolerance:
            return replace(head, opaque="probabilities")
        if len(row) > 1 and abs(row.logsumexp(0)) < tolerance and row.max() <= 0:
            return replace(head, opaque="log probabilities")
        return head

    def logits(self, model: Callable[[Tensor], Any], batch: Tensor) -> Tensor:
        """(N, classes), in at least float32."""
        squash = LastSquash()
        with squash if self.squashed else nullcontext():
            output = model(batch)
        return self.read(output, len(batch), squash)

    def read(self, output: Any, count: int, squash: LastSquash) -> Tensor:
        picked = _pick(output, self.choice)
        before = squash.input_of(picked) if self.squashed else None
        table = _as_rows(picked if before is None else before.reshape(picked.shape), count)
        table = table.to(torch.promote_types(table.dtype, torch.float32))
        if self.opaque == "probabilities":
            table = table.clamp_min(torch.finfo(table.dtype).tiny).log()
        return torch.cat([-table, table], 1) if self.single else table

    def score(self, logits: Tensor, target: int) -> Tensor:
        """(N,): what is explained. The target's logit or, where only probabilities exist, its log odds."""
        if not self.opaque:
            return logits[:, target]
        return logits[:, target] - torch.cat([logits[:, :target], logits[:, target + 1 :]], 1).logsumexp(1)

    def confidence(self, logits: Tensor) -> Tensor:
        """(N, classes): probabilities, or a regression's own values."""
        if self.task == "regression":
            return logits
        return logits.sigmoid() if self.single or self.task == "multilabel" else logits.softmax(1)

    @property
    def bounded(self) -> bool:
        """Whether the output is known to stand for a probability. A single output may be a regression."""
        return self.task != "regression" and (self.squashed or not self.single)


def _pick(output: Any, choice: OutputChoice) -> Tensor:
    try:
        if callable(choice):
            output = choice(output)
        elif choice is not None:
            by_attribute = isinstance(choice, str) and not isinstance(output, Mapping)
            output = getattr(output, str(choice)) if by_attribute else output[choice]
    except (LookupError, AttributeError) as error:
        raise ValueError(
            f"output={choice!r} is not among the model's outputs: {_describe(output)}"
        ) from error
    if not isinstance(output, Tensor):
        raise TypeError(f"The model must return a tensor of class scores, not {type(output).__name__}")
    return output


def _entries(output: Any) -> dict[Any, Tensor]:
    if isinstance(output, (Mapping, tuple, list)):
        items = output.items() if isinstance(output, Mapping) else enumerate(output)
    else:
        items = getattr(output, "__dict__", {}).items()
    return {key: value for key, value in items if isinstance(value, Tensor)}


def _describe(output: Any) -> str:
    return (
        ", ".join(f"{key!r} of shape {tuple(value.shape)}" for key, value in _entries(output).items())
        or "none"
    )


def _logits_key(output: Any, trace: Trace) -> int | str | None:
    if isinstance(output, Tensor):
        return None
    if isinstance(getattr(output, "logits", None), Tensor) or "logits" in _entries(output):
        return "logits"
    entries = _entries(output)
    if not entries:
        return None
    tables = {
        key: value for key, value in entries.items() if value.is_floating_point() and value.ndim in (1, 2)
    }
    features, logits = trace.last_linear or (None, None)
    if any(value is logits for value in tables.values()):
        tables = {key: value for key, value in tables.items() if value is not features}
    # A backbone's pooled features have the shape of logits, but are none.
    if len(tables) == 1 and "pooler_output" not in tables:
        return next(iter(tables))
    raise ValueError(
        f"Pass output= to say which of the model's outputs holds the logits: {_describe(output)}"
    )


def _as_rows(output: Tensor, count: int) -> Tensor:
    squeezed = count == 1 and output.ndim <= 1
    if not squeezed and (output.shape[:1] != (count,) or sum(size > 1 for size in output.shape[1:]) > 1):
        raise ValueError(
            f"The model returned shape {tuple(output.shape)} for {count} image(s); "
            "expected (images, classes). Pass output=<function> to reduce it to that."
        )
    return output.reshape(count, -1)
