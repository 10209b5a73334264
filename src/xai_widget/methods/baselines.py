"""Images that stand for the absence of evidence."""

import torch
from torch import Tensor

from xai_widget.methods.case import Case
from xai_widget.saliency import blurred

BASELINES = {"zero": "Zero", "blur": "Blurred image", "darkest": "Darkest colour"}
#: σ of the blurred baseline, as a fraction of the image's longer side.
BASELINE_BLUR = 0.05


def blurred_image(case: Case, sigma: float = BASELINE_BLUR) -> Tensor:
    return case.store.now((*case.key, "blurred", sigma), lambda: blurred(case.image, sigma))


def baseline_image(case: Case, kind: str) -> Tensor:
    if kind == "blur":
        return blurred_image(case)
    if kind == "darkest":
        return case.image.amin((1, 2), keepdim=True).expand_as(case.image)
    return torch.zeros_like(case.image)
