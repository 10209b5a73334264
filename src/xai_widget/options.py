"""Declarations of settings: a name, a default, the allowed values and a control, in one place."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from torch import Tensor


def plain(value: Any) -> Any:
    """A NumPy or torch scalar as the Python number that it holds."""
    is_scalar = isinstance(value, (np.ndarray, np.generic, Tensor)) and math.prod(value.shape) == 1
    return value.item() if is_scalar else value


@dataclass(frozen=True)
class Number:
    name: str
    label: str
    default: float
    low: float
    high: float
    #: The slider's (start, end, step), which may cover less than what is allowed.
    slider: tuple[float, float, float] | None = None
    whole: bool = False

    def check(self, value: Any) -> Any:
        value = plain(value)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and self.low <= value <= self.high and (not self.whole or value == int(value))):
            kind = "a whole number" if self.whole else "a number"
            raise ValueError(f"{self.name} must be {kind} from {self.low:,} to {self.high:,}, not {value!r}")
        return int(value) if self.whole else float(value)


@dataclass(frozen=True)
class Choice:
    name: str
    label: str
    default: str
    #: Each value with the words shown for it.
    choices: dict[str, str]

    def check(self, value: Any) -> Any:
        if not isinstance(value, str) or value not in self.choices:
            raise ValueError(
                f"{self.name} must be one of {', '.join(map(repr, self.choices))}, not {value!r}"
            )
        return str(value)


@dataclass(frozen=True)
class Layer:
    """The name of one of the model's modules, or None to have one chosen."""

    name: str
    label: str
    default: None = None

    def check(self, value: Any) -> Any:
        if value is not None and not isinstance(value, str):
            raise ValueError(
                f"{self.name} must be one of the model's modules, its name or None, not {value!r}"
            )
        return value


Option = Number | Choice | Layer
# The largest whole number that survives the trip through JavaScript.
SEED = Number("seed", "Seed", 0, 0, 2**53 - 1, whole=True)


def is_index(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
