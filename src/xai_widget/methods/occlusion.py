"""Occlusion (Zeiler and Fergus, 2014), from Captum: the fall in F when a window is set to zero."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
lazy from captum.attr import Occlusion

from xai_widget.methods.case import Case, Method
from xai_widget.options import Number
from xai_widget.saliency import Attribution

_WINDOW = Number("occlusion_window", "Window", 0.2, 0.02, 1, slider=(0.05, 0.5, 0.05))


def _explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
    channels, *size = case.image.shape
    side = max(1, round(settings[_WINDOW.name] * max(size)))
    window = [min(side, length) for length in size]
    key = (*case.key, "occlusion", side)

    def compute(checkpoint: Callable[[], None]) -> Attribution:
        network = case.network.fork(passes=math.prod(2 * length // side for length in size))

        def score(batch: Tensor) -> Tensor:
            checkpoint()
            return network.head.score(network.logits(batch), case.target)

        with torch.no_grad():
            values = Occlusion(score).attribute(
                case.image[None],
                sliding_window_shapes=(channels, *window),
                strides=(channels, *(max(1, length // 2) for length in window)),
                perturbations_per_eval=network.batch_size(case.image),
            )
        return Attribution(key, values[0], detail=f"{side} px window")

    return case.store.aside(key, compute)


OCCLUSION = Method("Occlusion", _explain, (_WINDOW,))
