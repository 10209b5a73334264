"""Consistency and stability as Bobek, Bałaga and Nalepa (2021) define them. Both depend on a map's scale.

The distance d is the spectral norm of each channel's difference, combined as a root sum of squares.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from xai_widget.inputs.arrays import to_tensor
from xai_widget.stacks import as_tensor, checked, widened

Explanator = Callable[..., Any]


def consistency(explanations: Any) -> float:
    """1 / (1 + the largest d between two of (explanations, C, H, W))."""
    stack = checked(explanations, "explanations", "explanations, C, H, W")
    if len(stack) < 2:
        raise ValueError("explanations must hold at least 2 explanations to compare, got 1")
    return 1 / (
        1 + max(float(_distance(stack[:index], stack[index]).max()) for index in range(1, len(stack)))
    )


def consistency_image(
    models: Sequence[Any],
    transforms: Sequence[Callable[[Any], Any]],
    image: Any,
    explanator: Explanator,
    **kwargs: Any,
) -> float:
    """`consistency` of `explanator(transform(image), model, **kwargs)` over pairs of model and transform."""
    if len(models) != len(transforms):
        raise ValueError(
            f"transforms must have one entry for each of {len(models)} models, got {len(transforms)}"
        )
    pairs = zip(models, transforms, strict=True)
    results = as_tensor(
        [explanator(transform(image), model, **kwargs) for model, transform in pairs],
        "the results of explanator",
    )
    return consistency(results.flatten(0, 1) if results.ndim == 5 else results)


def stability(
    explanator: Explanator, image: Any, images_to_compare: Any, epsilon: float = 500.0, **kwargs: Any
) -> float:
    """The largest d(images) / (1 + d(explanations)) among the images within `epsilon` of `image`."""
    centre = checked(image, "image", "C, H, W")
    others = checked(images_to_compare, "images_to_compare", "images, C, H, W").to(centre.device)
    if others.shape[1:] != centre.shape:
        raise ValueError(
            f"images_to_compare must hold images of shape {tuple(centre.shape)}, "
            f"got {tuple(others.shape[1:])}"
        )
    distances = _distance(others, centre)
    near = distances <= epsilon
    if not near.any():
        raise ValueError(
            f"None of images_to_compare is within epsilon={epsilon}; the nearest is at {distances.min():.4g}"
        )

    def explain(batch: Tensor) -> Tensor:
        result = checked(explanator(batch, **kwargs), "the result of explanator", "images, C, H, W")
        if len(result) != len(batch):
            raise ValueError(f"explanator returned {len(result)} explanations for {len(batch)} images")
        return result

    changes = _distance(explain(others[near]), explain(centre[None].clone()))
    return float((distances[near] / (1 + changes.to(distances))).max())


def _unchanged(image: Tensor) -> Tensor:
    return image


def stability_image(
    explanator: Explanator,
    image: Any,
    transform: Callable[[Tensor], Any] = _unchanged,
    n_samples: int = 5,
    sigma: str | float = "auto",
    random_seed: int | None = None,
    return_noised_images: bool = False,
    device: torch.device | str | None = None,
    **kwargs: Any,
) -> float | tuple[float, list[Tensor]]:
    """`stability` on noisy copies of `image`. σ is by default 1% of the image's standard deviation.

    Copies of a 0–255 image are rounded and clamped to it; those of any other float image keep its range.
    """
    values = widened(checked(image, "image", "C, H, W"))
    values = values.to(device or values.device)
    dtype = values.dtype if isinstance(image, (list, tuple)) else to_tensor(image).dtype
    if not isinstance(n_samples, int) or n_samples < 1:
        raise ValueError(f"n_samples must be a whole number of at least 1, not {n_samples!r}")
    if sigma != "auto" and not (isinstance(sigma, Real) and 0 <= float(sigma) < math.inf):
        raise ValueError(f'sigma must be "auto" or a number of at least 0, not {sigma!r}')
    spread = 0.01 * float(values.double().std()) if sigma == "auto" else float(sigma)
    generator = torch.Generator() if random_seed is None else torch.Generator().manual_seed(random_seed)
    low, high = float(values.min()), float(values.max())
    is_bytes = not dtype.is_floating_point or (
        low >= 0 and 1 < high <= 255 and torch.equal(values, values.round())
    )
    bounds = (0, 255) if is_bytes else (0, 1) if low >= 0 and high <= 1 else (low, high)
    copies = []
    for _ in range(n_samples):
        noisy = (values + spread * torch.randn(values.shape, generator=generator).to(values.device)).clamp(
            *bounds
        )
        copies.append((noisy.round() if is_bytes else noisy).to(dtype))
    clean = transform(values.to(dtype, copy=True))
    value = stability(explanator, clean, transform(torch.stack(copies)), math.inf, **kwargs)
    return (value, copies) if return_noised_images else value


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.matrix_norm(widened(a) - widened(b), ord=2).norm(dim=-1)
