"""Integrated Gradients (Sundararajan, Taly and Yan, 2017).

(x − b) ⊙ ∫₀¹ ∇F(b + α(x − b)) dα, by Gauss–Legendre quadrature.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from xai_widget.methods.baselines import BASELINES, baseline_image
from xai_widget.methods.case import Case, Method
from xai_widget.options import Choice, Number
from xai_widget.saliency import Attribution

_STEPS = Number("ig_steps", "Steps", 20, 1, 1000, slider=(5, 100, 5), whole=True)
_BASELINE = Choice("ig_baseline", "Baseline", "zero", BASELINES)
_quadrature = functools.lru_cache(maxsize=8)(np.polynomial.legendre.leggauss)


def _explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
    steps, kind = settings[_STEPS.name], settings[_BASELINE.name]

    def points(samples: range) -> tuple[Tensor, Tensor]:
        baseline = baseline_image(case, kind)
        nodes, weights = (
            case.image.new_tensor(values[samples]).view(-1, 1, 1, 1) for values in _quadrature(steps)
        )
        path = case.image - baseline
        # The sampler takes a mean, so each weight is scaled by the number of steps.
        return baseline + (nodes + 1) / 2 * path, weights * (steps / 2) * path

    return case.averaged(("integrated_gradients", steps, kind), points, steps, lambda moments: moments.mean)


INTEGRATED_GRADIENTS = Method("Integrated Gradients", _explain, (_STEPS, _BASELINE))
