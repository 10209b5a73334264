"""A private copy of the user's model that answers with logits and input gradients."""

import copy
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from xai_widget.model.fast.layers import Mismatch
from xai_widget.model.fast.rewrite import faster_twin
from xai_widget.model.heap import trim_now_and_then
from xai_widget.model.modes import plain_autograd
from xai_widget.model.outputs import TASKS, Head, LastSquash, OutputChoice
from xai_widget.model.randomness import normal_noise
from xai_widget.model.snapshot import named_modules_in, private_copy, tensors_in
from xai_widget.model.trace import Trace

_MODEL_NOTE = "Raised by the model's forward pass."
# Larger batches only lose time on a CPU, to page faults and cache misses.
_CPU_BATCH_BYTES = 64 * 2**20
_MAX_BATCH = 256
_LARGE_ACTIVATION_BYTES = 300 * 2**20
# TorchScript hides its activations; this many times the input is ResNet-50's.
_UNSEEN_ACTIVATIONS = 150


class NoGradient(ValueError):
    """The model's output has no gradient with respect to the image."""


def raised_by_model(error: BaseException) -> bool:
    return _MODEL_NOTE in getattr(error, "__notes__", ())


@dataclass
class _Plan:
    """How images of one shape are run."""

    image: Tensor
    logits: Tensor
    trace: Trace
    batch_size: int
    #: The model or its faster twin; None until batching and the twin have been checked.
    runner: Any = None


class Network:
    """Not for two threads at once: each takes its own `fork`."""

    def __init__(
        self,
        model: Any,
        output: OutputChoice = None,
        task: str | None = None,
        *,
        share_weights: bool = False,
        rewrite: bool = True,
    ) -> None:
        if not callable(model):
            raise TypeError(f"model must be a torch module or a function, not {type(model).__name__}")
        if task not in (None, *TASKS):
            raise ValueError(f"task must be one of {', '.join(TASKS)}, not {task!r}")
        self.model = private_copy(model, share_weights=share_weights)
        self._output, self._task, self._rewrite = output, task or _declared_task(self.model), rewrite
        weight = next((tensor for tensor in tensors_in(self.model) if tensor.is_floating_point()), None)
        self._weight_device = None if weight is None else weight.device
        self._weight_dtype = None if weight is None else weight.dtype
        self._plans: dict[tuple[torch.Size, torch.dtype], _Plan] = {}
        self._head: Head | None = None
        #: Tells these weights' results from others' in a cache.
        self.identity: Hashable = None
        #: Does to another copy of the user's model what was done to this one's weights.
        self.adapt: Callable[[Any], None] = lambda model: None

    @property
    def head(self) -> Head:
        assert self._head is not None, "predict() comes first"
        return self._head

    def fork(self, rewrite: bool = False) -> "Network":
        """The same weights, for another thread."""
        twin = copy.copy(self)
        twin.model, twin._plans, twin._rewrite = private_copy(self.model, share_weights=True), {}, rewrite
        vars(twin).pop("for_hooks", None)
        return twin

    @cached_property
    def for_hooks(self) -> "Network":
        """A fork to put hooks on, which another thread would otherwise copy along with the model."""
        return self.fork()

    def with_weights(self, identity: Hashable, change: Callable[[Any], None]) -> "Network":
        """A network whose own copy of the weights has been through `change`."""
        twin = self.fork(self._rewrite)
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

    def predict(self, image: Tensor) -> Tensor:
        """(classes,): the plain model's logits for one placed (C, H, W) image."""
        with plain_autograd(), torch.no_grad():
            batch = self.feed(image[None])
            with Trace(batch) as trace, LastSquash() as squash, _blaming_the_model():
                output = self.model(batch)
            self._head = self._head or Head.infer(output, self._output, self._task, trace, squash)
            logits = self.head.read(output, 1, squash)[0].clone()
        if not logits.isfinite().any() or logits.isnan().any():
            raise ValueError("The model's output for this image contains NaN")
        if (image.shape, image.dtype) not in self._plans:
            # Few shapes at a time, since each may hold a twin with its own weights.
            self._plans = dict(list(self._plans.items())[-1:])
            self._plans[image.shape, image.dtype] = _Plan(image, logits, trace, _batch_size(image, trace))
        return logits

    def batch_size(self, image: Tensor) -> int:
        return self._plan(image).batch_size

    def next_batch(self, image: Tensor, remaining: int) -> int:
        """How many of `remaining` images to run now, so that the batches come out even."""
        return 1 if remaining == 1 else math.ceil(remaining / math.ceil(remaining / self.batch_size(image)))

    def logits(self, batch: Tensor) -> Tensor:
        """(N, classes) for any number of images."""
        with plain_autograd(), torch.no_grad():
            return self._in_batches(batch, lambda model, rows: (self.call(model, rows),))[0]

    def gradients(self, batch: Tensor, target: int) -> tuple[Tensor, Tensor]:
        """The target score's gradient at each image (N, C, H, W), and the logits there (N, classes)."""

        def differentiate(model: Any, rows: Tensor) -> tuple[Tensor, ...]:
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

    def _plan(self, image: Tensor, alone: bool = False) -> _Plan:
        if (image.shape, image.dtype) not in self._plans:
            self.predict(image)
        plan = self._plans[image.shape, image.dtype]
        if plan.runner is None:
            if alone and not self._rewrite:
                # One image through the plain model leaves nothing to check.
                return replace(plan, runner=self.model)
            self._choose_runner(plan)
        return plan

    def _choose_runner(self, plan: _Plan) -> None:
        """Keep the faster twin, and batching, only if they reproduce the plain model on the real image."""
        suits = self._rewrite and plan.image.is_cpu and self._weight_dtype == torch.float32
        twin = faster_twin(self.model, plan.trace) if suits else None
        if twin is not None and self._reproduces(twin, plan):
            plan.runner = twin
            return
        if plan.batch_size > 1 and not self._reproduces(self.model, plan):
            plan.batch_size = 1
        plan.runner = self.model

    def _reproduces(self, model: Any, plan: _Plan) -> bool:
        batch = plan.image[None]
        if plan.batch_size > 1:
            stranger = normal_noise(plan.image, 0, "check", range(1)) * plan.image.abs().max()
            batch = torch.cat([stranger, batch])
        try:
            with plain_autograd(), torch.no_grad():
                logits = self.call(model, batch)[-1]
        except Exception:
            return False
        # Half precision rounds differently in a batch, and so does TF32, a GPU's default for convolutions.
        rounding = 8 * torch.finfo(self._weight_dtype or batch.dtype).eps
        tolerance = max(rounding, 1e-4 if batch.is_cpu else 5e-3) * float(
            plan.logits.nan_to_num(0, 0, 0).abs().max()
        )
        return logits.shape == plan.logits.shape and torch.allclose(
            logits, plan.logits, rtol=0, atol=tolerance
        )

    def _in_batches(
        self, batch: Tensor, run: Callable[[Any, Tensor], tuple[Tensor, ...]]
    ) -> tuple[Tensor, ...]:
        plan = self._plan(batch[0], alone=len(batch) == 1)
        if plan.trace.activation_bytes > _LARGE_ACTIVATION_BYTES:
            trim_now_and_then()
        parts: list[tuple[Tensor, ...]] = []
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


def _batch_size(image: Tensor, trace: Trace) -> int:
    if trace.branches:
        return 1
    per_image = (
        max(trace.activation_bytes, 4 * image.nbytes) if trace.layers else _UNSEEN_ACTIVATIONS * image.nbytes
    )
    budget = torch.cuda.mem_get_info(image.device)[0] // 6 if image.is_cuda else _CPU_BATCH_BYTES
    # A pair shares the reading of the weights, as a transformer's tokens already do.
    fewest = 2 if per_image < 2 * budget and not trace.attends else 1
    return max(fewest, min(_MAX_BATCH, budget // per_image))


def _declared_task(model: Any) -> str | None:
    problem = getattr(getattr(model, "config", None), "problem_type", None)
    return {"regression": "regression", "multi_label_classification": "multilabel"}.get(str(problem))


def input_channels(model: Any) -> int | None:
    """The channels that the model's first convolution takes."""
    modules = named_modules_in(model).values()
    return next((module.in_channels for module in modules if isinstance(module, nn.Conv2d)), None)
