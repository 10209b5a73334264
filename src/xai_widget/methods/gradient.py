"""The gradient ∇F(x) (Simonyan et al., 2013), and x ⊙ ∇F(x) (Shrikumar et al., 2016). They share one pass."""

from collections.abc import Mapping
from typing import Any

from xai_widget.methods.case import Case, Method
from xai_widget.saliency import Attribution


def _gradient(case: Case, settings: Mapping[str, Any]) -> Attribution:
    return case.averaged("gradient", lambda _: (case.image[None], None), 1, lambda moments: moments.mean)


def _input_x_gradient(case: Case, settings: Mapping[str, Any]) -> Attribution:
    gradient = _gradient(case, settings)
    key = (gradient.key, "times input")
    return case.store.now(key, lambda: Attribution(key, gradient.values * case.image))


GRADIENT = Method("Gradient", _gradient)
INPUT_X_GRADIENT = Method("Input × gradient", _input_x_gradient)
