"""The user's own explainers: Captum objects and functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from xai_widget.inputs.arrays import to_tensor
from xai_widget.methods.case import Case, Method
from xai_widget.model.modes import plain_autograd
from xai_widget.model.randomness import PrivateRandomness
from xai_widget.model.snapshot import modules_in, private_copy
from xai_widget.saliency import Attribution
from xai_widget.stacks import widened


def is_explainer(candidate: Any) -> bool:
    return callable(candidate) or callable(getattr(candidate, "attribute", None))


def custom_method(name: str, explainer: Any, model: Any) -> Method:
    """`explainer` is a Captum object or `(model, inputs, target) -> attributions`."""
    # Copied together, so that an explainer built on the model, or on one of its layers, points into the copy.
    snapshot = private_copy([explainer, model], frozen=False)

    def explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
        key = (*case.key, "custom", name, settings["seed"])

        def compute(checkpoint: Callable[[], None]) -> Attribution:
            own_explainer, own_model = own = private_copy(snapshot, frozen=False)
            for holder in own:
                case.network.adapt(holder)
            for module in {module for holder in own for module in modules_in(holder)}:
                if not isinstance(module, torch.jit.ScriptModule):
                    module.register_forward_pre_hook(lambda *_: checkpoint())
            # A single output has one column, whichever direction is explained.
            single = case.network.head.single
            with plain_autograd(), PrivateRandomness(settings["seed"]):
                inputs = case.network.feed(case.image[None]).requires_grad_()
                values = _call(
                    own_explainer, own_model, inputs, 0 if single else case.target, case.network.head.flat
                )
            values = as_attribution(values, name)
            return Attribution(key, -values if single and case.target == 0 else values)

        return case.store.aside(key, compute)

    return Method(name, explain)


def _call(explainer: Any, model: Any, inputs: Tensor, target: int, flat_output: bool) -> Any:
    if not hasattr(explainer, "attribute"):
        return explainer(model, inputs, target)
    signature = inspect.signature(explainer.attribute)
    required = [
        name
        for name, parameter in list(signature.parameters.items())[1:]
        if parameter.default is parameter.empty
        and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        and name != "target"
    ]
    if required:
        raise TypeError(
            f"{type(explainer).__name__}.attribute also needs {', '.join(required)}. "
            "Pass a function that supplies it: "
            "lambda model, inputs, target: explainer.attribute(inputs, target=target, ...)"
        )
    return explainer.attribute(inputs, target=None if flat_output else target)


def as_attribution(values: Any, name: str) -> Tensor:
    """One image's attribution as (C, h, w)."""
    if isinstance(values, (tuple, list)) and len(values) == 1:
        values = values[0]
    if not hasattr(values, "shape"):
        raise TypeError(f"{name} must give a tensor or array, not {type(values).__name__}")
    tensor = to_tensor(values)
    if tensor.ndim not in (2, 3, 4) or (tensor.ndim == 4 and len(tensor) != 1) or tensor.numel() == 0:
        raise ValueError(
            f"{name} must give shape (1, C, h, w), (C, h, w) or (h, w), not {tuple(tensor.shape)}"
        )
    tensor = tensor.reshape(-1, *tensor.shape[-2:])
    # Channels last, as NumPy explainers give them.
    if tensor.shape[2] in (1, 3) and min(tensor.shape[:2]) > 4:
        tensor = tensor.permute(2, 0, 1)
    return widened(tensor).clone(memory_format=torch.contiguous_format)
