"""GradientShap, or expected gradients (Lundberg and Lee, 2017; Erion et al., 2021).

The mean of (x − b) ⊙ ∇F(b + α(x − b)) over α ~ U(0, 1) and baselines b.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from xai_widget.limits import MAX_SAMPLES
from xai_widget.methods.baselines import BASELINES, baseline_image
from xai_widget.methods.case import Case, Method
from xai_widget.model.randomness import generator, normal_noise
from xai_widget.options import Choice, Number
from xai_widget.saliency import Attribution

_SAMPLES = Number("shap_samples", "Draws", 20, 1, MAX_SAMPLES, slider=(5, 100, 5), whole=True)
_BASELINE = Choice("shap_baseline", "Baseline", "noise", {"noise": "Noise", **BASELINES})


def _explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
    kind, seed, image = settings[_BASELINE.name], settings["seed"], case.image

    def points(samples: range) -> tuple[Tensor, Tensor]:
        if kind == "noise":
            baseline = image.mean() + image.std() * normal_noise(image, seed, "shap baseline", samples)
        else:
            baseline = baseline_image(case, kind)
        draws = [
            torch.rand(1, generator=generator(seed, "shap position", k), dtype=torch.float32, device="cpu")
            for k in samples
        ]
        path = image - baseline
        return baseline + torch.cat(draws).to(image).view(-1, 1, 1, 1) * path, path

    stream = ("gradient_shap", kind, seed)
    return case.averaged(
        stream, points, settings[_SAMPLES.name], lambda moments: moments.mean, resumable=True
    )


GRADIENT_SHAP = Method("GradientShap", _explain, (_SAMPLES, _BASELINE))
