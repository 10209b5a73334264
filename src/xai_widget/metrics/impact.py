"""What replacing an explanation's critical area does to the prediction (Zou et al., 2022).

`predictor` maps images (observations, C, H, W) to probabilities (observations, classes).
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xai_widget.metrics.accordance import spread_over_channels
from xai_widget.stacks import checked

Predictor = Callable[[Tensor], Any]


def decision_impact_ratio(
    images_tensors: Any,
    predictor: Predictor,
    explanations: Any,
    explanation_threshold: float,
    replace_value: float,
) -> float:
    """The share of predictions that change."""
    before, after = _predictions(
        images_tensors, predictor, explanations, explanation_threshold, replace_value
    )
    return int((before.argmax(1) != after.argmax(1)).sum()) / len(before)


def confidence_impact_ratio(
    images_tensors: Any,
    predictor: Predictor,
    explanations: Any,
    explanation_threshold: float,
    replace_value: float = 0,
    compare_to: str = "same_prediction",
) -> float:
    """The mean fall of the top probability: to that class's new one or, if asked, to the new top."""
    if compare_to not in ("same_prediction", "new_prediction"):
        raise ValueError(f'compare_to must be "same_prediction" or "new_prediction", not {compare_to!r}')
    before, after = _predictions(
        images_tensors, predictor, explanations, explanation_threshold, replace_value
    )
    compared = (before if compare_to == "same_prediction" else after).argmax(1, keepdim=True)
    return float((before.amax(1, keepdim=True) - after.gather(1, compared)).mean())


def _predictions(
    images_tensors: Any, predictor: Predictor, explanations: Any, threshold: float, replacement: float
) -> tuple[Tensor, Tensor]:
    images = checked(images_tensors, "images_tensors", "observations, C, H, W")
    critical = spread_over_channels(explanations, "explanations", images, "images_tensors") > threshold

    def predict(batch: Tensor) -> Tensor:
        with torch.no_grad():
            probabilities = checked(predictor(batch), "the result of predictor", "observations, classes")
        if len(probabilities) != len(images):
            raise ValueError(f"predictor returned {len(probabilities)} rows for {len(images)} images")
        return probabilities

    return predict(images), predict(images.masked_fill(critical, replacement))
