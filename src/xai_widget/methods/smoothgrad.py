"""SmoothGrad (Smilkov et al., 2017, arXiv 1706.03825), with its squared and variance variants.

The mean, mean square or variance of ∇F(x + σε) over ε ~ N(0, I), with σ = noise_level × (max x − min x).
"""

from collections.abc import Hashable, Mapping
from typing import Any

from torch import Tensor

from xai_widget.limits import MAX_SAMPLES
from xai_widget.methods.case import Case, Method
from xai_widget.methods.moments import Moments
from xai_widget.methods.sampler import Points
from xai_widget.model.randomness import normal_noise
from xai_widget.options import Choice, Number
from xai_widget.saliency import Attribution, BlankMap

NOISE_LEVEL = Number("noise_level", "Noise level", 0.15, 0, 10, slider=(0, 0.5, 0.025))
N_SAMPLES = Number("n_samples", "Samples", 50, 1, MAX_SAMPLES, slider=(5, 200, 5), whole=True)
VARIANT = Choice(
    "variant", "Variant", "squared", {"standard": "Standard", "squared": "Squared", "var": "Variance"}
)


def check_enough_samples(variant: str, n_samples: int) -> None:
    if variant == "var" and n_samples < 2:
        raise ValueError('variant "var" needs n_samples of at least 2: one sample has no variance')


def noisy_copies(image: Tensor, sigma: float, seed: int) -> Points:
    return lambda samples: (normal_noise(image, seed, "smoothgrad", samples).mul_(sigma).add_(image), None)


def samples_needed(sigma: float, n_samples: int) -> int:
    """Without noise every sample is the same."""
    return n_samples if sigma > 0 else 1


def _stream(settings: Mapping[str, Any]) -> tuple[Hashable, int]:
    level = settings["noise_level"]
    return ("smoothgrad", level, settings["seed"]), samples_needed(level, settings["n_samples"])


def moments_so_far(case: Case, settings: Mapping[str, Any]) -> Moments | None:
    return case.moments(*_stream(settings))


def _explain(case: Case, settings: Mapping[str, Any]) -> Attribution:
    if case.value_range == 0:
        raise BlankMap("The image is constant, so noise scaled to its range is zero.")
    stream, count = _stream(settings)
    points = noisy_copies(case.image, settings["noise_level"] * case.value_range, settings["seed"])
    variant = settings["variant"]
    return case.averaged(
        stream, points, count, lambda moments: moments.variant(variant), variant, resumable=True
    )


SMOOTHGRAD = Method("SmoothGrad", _explain, (NOISE_LEVEL, N_SAMPLES, VARIANT))
