"""A private copy of the user's model that answers with logits and input gradients."""

import copy
import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from xai_widget.model.fast.ahead import Mismatch
from xai_widget.model.fast.rewrite import FEWEST_PASSES, faster_twin
from xai_widget.model.heap import reserve, trim_now_and_then
from xai_widget.model.modes import plain_autograd
from xai_widget.model.outputs import TASKS, Head, LastSquash, OutputChoice
from xai_widget.model.plan import LARGE_ACTIVATION_BYTES, Plan, fitting_batch
from xai_widget.model.snapshot import named_modules_in, private_copy, tensors_in
from xai_widget.model.trace import Trace

_MODEL_NOTE = "Raised by the model's forward pass."
#: Tensors with a row for each image, of which the last is the logits.
_Outputs = tuple[Tensor, ...]
#: From a model and a batch.
_Pass = Callable[[Any, Tensor], _Outputs]


class NoGradient(ValueError):
    """The model's output has no gradient with respect to the image."""


def raised_by_model(error: BaseException) -> bool:
    return _MODEL_NOTE in getattr(error, "__notes__", ())


class Network:
    """Not for two threads at once: each takes its own `fork`."""

    def __init__(
        self,
        model: Any,
        output: OutputChoice = None,
        task: str | None = None,
        *,
        share_weights: bool = False,
        passes: float = math.inf,
    ) -> None:
        """`passes` is how many images it will run, where that is known. Set-up must pay off within them."""
        if not callable(model):
            raise TypeError(f"model must be a torch module or a function, not {type(model).__name__}")
        if task not in (None, *TASKS):
            raise ValueError(f"task must be one of {', '.join(TASKS)}, not {task!r}")
        self._this_thread = threading.local()
        self._make_room(0 if share_weights else sum(each.nbytes for each in tensors_in(model) if each.is_cpu))
        self.model = private_copy(model, share_weights=share_weights)
        self._output, self._task, self._passes = output, task or _declared_task(self.model), passes
        weight = next((tensor for tensor in tensors_in(self.model) if tensor.is_floating_point()), None)
        self._weight_device = None if weight is None else weight.device
        self._weight_dtype = None if weight is None else weight.dtype
        self._plans: dict[tuple[torch.Size, torch.dtype], Plan] = {}
        self._head: Head | None = None
        #: Tells these weights' results from others' in a cache.
        self.identity: Hashable = None
        #: Does to another copy of the user's model what was done to this one's weights.
        self.adapt: Callable[[Any], None] = lambda model: None

    @property
    def head(self) -> Head:
        assert self._head is not None, "predict() comes first"
        return self._head

    def fork(self, passes: float = 0) -> Network:
        """The same weights, for another thread."""
        twin = copy.copy(self)
        twin.model, twin._plans, twin._passes = private_copy(self.model, share_weights=True), {}, passes
        vars(twin).pop("for_hooks", None)
        return twin

    @cached_property
    def for_hooks(self) -> Network:
        """A fork to put hooks on, which another thread would otherwise copy along with the model."""
        return self.fork()

    def with_weights(self, identity: Hashable, change: Callable[[Any], None]) -> Network:
        """A network whose own copy of the weights has been through `change`."""
        twin = self.fork(self._passes)
        twin.model, twin.adapt, twin.identity = private_copy(self.model), change, identity
        change(twin.model)
        return twin

    def place(self, image: Tensor) -> Tensor:
        """A private copy of `image` on the model's device, in at least float32."""
        dtype = torch.promote_types(self._weight_dtype or image.dtype, torch.float32)
        with torch.inference_mode(False):
            device = self._weight_device or image.device
            return image.detach().to(device, dtype, copy=True, memory_format=torch.contiguous_format)

    def feed(self, batch: Tensor) -> Tensor:
        """A copy in the model's dtype, which the model may overwrite."""
        return batch.to(self._weight_dtype or batch.dtype, copy=True)

    def predict(self, image: Tensor, described_as: str = "this image") -> Tensor:
        """(classes,): the plain model's logits for one placed (C, H, W) image."""
        if (plan := self._plans.get((image.shape, image.dtype))) and plan.image.equal(image):
            return plan.logits
        with plain_autograd(), torch.no_grad():
            batch = self.feed(image[None])
            with Trace(batch) as trace, LastSquash() as squash, _blaming_the_model():
                output = self.model(batch)
            self._head = self._head or Head.infer(output, self._output, self._task, trace, squash)
            logits = self.head.read(output, 1, squash)[0].clone()
        if not logits.isfinite().any() or logits.isnan().any():
            raise ValueError(f"The model's output for {described_as} contains NaN")
        if plan is None:
            # Few shapes at a time, since each may hold a twin with its own weights.
            self._plans = dict(list(self._plans.items())[-1:])
            self._plans[image.shape, image.dtype] = Plan(image, logits, trace, fitting_batch(image, trace))
        return logits

    def batch_size(self, image: Tensor) -> int:
        plan = self._plan(image)
        if plan.runner is None:
            self._choose_runner(plan)
        return plan.batch_size

    def next_batch(self, image: Tensor, remaining: int) -> int:
        """How many of `remaining` images to run now, so that the batches come out even."""
        return math.ceil(remaining / math.ceil(remaining / self._plan(image).batch_size))

    def takes_breaks(self, image: Tensor) -> bool:
        """Whether a pass can be broken off between layers, as a twin's can."""
        runner = self._plan(image).runner
        return runner is not None and runner is not self.model

    def logits(self, batch: Tensor) -> Tensor:
        """(N, classes) for any number of images."""
        with plain_autograd(), torch.no_grad():
            return self._in_batches(batch, self._forward)[0]

    def gradients(self, batch: Tensor, target: int) -> tuple[Tensor, Tensor]:
        """The target score's gradient at each image (N, C, H, W), and the logits there (N, classes)."""

        def differentiate(model: Any, rows: Tensor) -> _Outputs:
            rows = rows.detach().requires_grad_()
            logits = self.call(model, rows)
            (gradient,) = self.backward(logits, target, [rows])
            if gradient is None:
                raise NoGradient(_DETACHED)
            return gradient, logits.detach()

        with plain_autograd():
            gradients, logits = self._in_batches(batch, differentiate)
        return gradients, logits

    def call(self, model: Any, batch: Tensor) -> Tensor:
        def forward(rows: Tensor) -> Any:
            with _blaming_the_model():
                return model(rows)

        return self.head.logits(forward, self.feed(batch))

    def backward(self, logits: Tensor, target: int, inputs: list[Any]) -> tuple[Tensor | None, ...]:
        if self._is_quantized:
            raise NoGradient("The model is quantized, so it has no gradients. Explain its float version.")
        if not logits.requires_grad:
            raise NoGradient(_DETACHED)
        return torch.autograd.grad(self.head.score(logits, target).sum(), inputs, allow_unused=True)

    @cached_property
    def _is_quantized(self) -> bool:
        modules = named_modules_in(self.model).values()
        return any(".quantized." in type(module).__module__ for module in modules)

    def _plan(self, image: Tensor) -> Plan:
        if (image.shape, image.dtype) not in self._plans:
            self.predict(image)
        plan = self._plans[image.shape, image.dtype]
        self._make_room(plan.heap_bytes)
        return plan

    def _make_room(self, nbytes: int) -> None:
        if nbytes > getattr(self._this_thread, "room", -1):
            self._this_thread.room, self._this_thread.reservation = nbytes, reserve(nbytes)

    def _choose_runner(self, plan: Plan, first: tuple[Tensor, _Pass] | None = None) -> _Outputs | None:
        """Keep the faster twin, and batching, only if they reproduce the plain model on the real image.

        A `first` batch that starts with that image can be its own check. If it passes, these are its outputs.
        """
        suits = plan.image.is_cpu and self._weight_dtype == torch.float32
        twin = faster_twin(self.model, plan.trace, self._passes) if suits else None
        runners = ([] if twin is None else [twin]) + [self.model] * (plan.batch_size > 1)
        if first and (outputs := self._try(runners[0], plan, *first)):
            return outputs
        with plain_autograd(), torch.no_grad():
            if not any(self._try(runner, plan, plan.checking_batch(), self._forward) for runner in runners):
                plan.runner, plan.batch_size = self.model, 1
        return None

    def _try(self, runner: Any, plan: Plan, batch: Tensor, run: _Pass) -> _Outputs | None:
        """Run a batch that starts with the plan's image. If that comes out as planned, the runner stays."""
        try:
            # Reversed, since the first row is the one that a model which mixes its batch may get right.
            outputs = tuple(output.flip(0) for output in run(runner, batch.flip(0)))
        except Exception:
            return None
        if not plan.is_reproduced_by(outputs[-1][0], self._weight_dtype or batch.dtype):
            return None
        plan.runner = runner
        return outputs

    def _forward(self, runner: Any, batch: Tensor) -> _Outputs:
        return (self.call(runner, batch),)

    def _in_batches(self, batch: Tensor, run: _Pass) -> _Outputs:
        plan = self._plan(batch[0])
        if plan.runner is None and len(batch) == 1 and self._passes < FEWEST_PASSES:
            # One image through the plain model leaves nothing to check.
            plan = replace(plan, runner=self.model)
        elif plan.runner is None:
            is_its_own_check = 1 < len(batch) <= plan.batch_size and batch[0].equal(plan.image)
            if outputs := self._choose_runner(plan, (batch, run) if is_its_own_check else None):
                return outputs
        if plan.trace.activation_bytes > LARGE_ACTIVATION_BYTES:
            trim_now_and_then()
        parts: list[_Outputs] = []
        done = 0
        while done < len(batch):
            rows = batch[done : done + plan.batch_size]
            try:
                parts.append(run(plan.runner, rows))
                done += len(rows)
            except Exception as error:
                if _is_out_of_memory(error) and len(rows) > 1:
                    plan.batch_size = len(rows) // 2
                elif plan.runner is not self.model and (
                    isinstance(error, Mismatch) or not raised_by_model(error)
                ):
                    plan.runner = self.model
                else:
                    raise
        return parts[0] if len(parts) == 1 else tuple(map(torch.cat, zip(*parts, strict=True)))


_DETACHED = (
    "The model's output has no gradient with respect to the image: its forward pass detaches it, "
    "leaves torch, or runs under no_grad."
)


@contextmanager
def _blaming_the_model() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not raised_by_model(error):
            error.add_note(_MODEL_NOTE)
        raise


def _is_out_of_memory(error: Exception) -> bool:
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, (torch.OutOfMemoryError, MemoryError)) or any(
        word in str(error) for word in words
    )


def _declared_task(model: Any) -> str | None:
    problem = getattr(getattr(model, "config", None), "problem_type", None)
    return {"regression": "regression", "multi_label_classification": "multilabel"}.get(str(problem))


def input_channels(model: Any) -> int | None:
    """The channels that the model's first convolution takes."""
    modules = named_modules_in(model).values()
    return next((module.in_channels for module in modules if isinstance(module, nn.Conv2d)), None)
