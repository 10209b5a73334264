"""Reads the `methods=` argument: built-in names, the user's explainers, and attributions made elsewhere."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from xai_widget.methods.case import Method
from xai_widget.methods.custom import custom_method, is_explainer
from xai_widget.methods.registry import METHODS

ENSEMBLE_NAME = "ensemble"


@dataclass(frozen=True)
class Given:
    """Attributions that were computed elsewhere."""

    label: str
    per_image: Sequence[Any]


def read_members(
    methods: Any, model: Any, image_count: int
) -> tuple[dict[str, Method | Given], tuple[str, ...]]:
    """Every member that can be chosen, and the names of those that were."""
    members: dict[str, Method | Given] = {} if model is None else dict(METHODS)
    chosen: list[str] = []
    for name, member in method_entries(methods):
        if not isinstance(name, str) or not name:
            raise TypeError(f"The names in methods must be strings, not {name!r}")
        if name == ENSEMBLE_NAME and member is not None:
            raise ValueError(
                f"{name!r} is the name of the ensemble. Give that member another name, or leave it out."
            )
        if member is not None and name in chosen:
            raise ValueError(f"Two of methods are named {name!r}. Pass {{name: explainer}} to name them.")
        chosen.append(name)
        if is_explainer(member):
            if model is None:
                raise ValueError(f"The method {name!r} needs a model")
            members[name] = custom_method(name, member, model)
        elif member is not None:
            members[name] = Given(
                METHODS[name].label if name in METHODS else name, _per_image(name, member, image_count)
            )
    return members, tuple(chosen)


def method_entries(methods: Any) -> Iterator[tuple[Any, Any]]:
    """(name, member), where None stands for the built-in method of that name."""
    if isinstance(methods, str):
        yield methods, None
    elif isinstance(methods, Mapping):
        for name, member in methods.items():
            yield name, None if isinstance(member, str) and member == name else member
    elif isinstance(methods, (list, tuple)):
        for entry in methods:
            yield from method_entries(entry)
    elif is_explainer(methods):
        yield getattr(methods, "__name__", type(methods).__name__), methods
    else:
        raise TypeError(
            f"methods must be a list of names or a dict of explainers, not {type(methods).__name__}"
        )


def _per_image(name: str, values: Any, image_count: int) -> Sequence[Any]:
    if isinstance(values, (str, os.PathLike)) and os.fspath(values).endswith(".npy"):
        values = np.load(values, mmap_mode="r")
    if not isinstance(values, (Tensor, np.ndarray, list, tuple)):
        raise TypeError(
            f"methods[{name!r}] must be a Captum object, a function (model, inputs, target), attributions "
            f"or a .npy file, not {values!r:.60}"
        )
    if isinstance(values, (Tensor, np.ndarray)) and (
        values.ndim < 3 or (values.ndim == 3 and image_count == 1)
    ):
        values = [values]
    if len(values) != image_count:
        raise ValueError(f"methods[{name!r}] has {len(values)} attributions for {image_count} images")
    return values
