"""Overlap of an explanation's critical area, its values above a threshold, with a mask (Zou et al., 2022).

Explanations are (observations, C, H, W). Masks have that shape or (observations, H, W). 0 / 0 counts as 0.
"""

from typing import Any

from torch import Tensor

from xai_widget.stacks import as_tensor, checked, require_finite


def accordance_recall(explanations: Any, masks: Any, threshold: float = 0.0) -> Tensor:
    """Per observation, the share of the mask that is critical."""
    both, _, masked = _areas(explanations, masks, threshold)
    return both / masked.clamp_min(1)


def accordance_precision(explanations: Any, masks: Any, threshold: float = 0.0) -> Tensor:
    """Per observation, the share of the critical area that lies in the mask."""
    both, critical, _ = _areas(explanations, masks, threshold)
    return both / critical.clamp_min(1)


def F1_score(explanations: Any, masks: Any, threshold: float = 0.0) -> float:
    """The harmonic mean of recall and precision, averaged over observations."""
    both, critical, masked = _areas(explanations, masks, threshold)
    return float((2 * both / (critical + masked).clamp_min(1)).mean())


def intersection_over_union(explanations: Any, masks: Any, threshold: float = 0.5) -> float:
    """Averaged over observations."""
    both, critical, masked = _areas(explanations, masks, threshold)
    return float((both / (critical + masked - both).clamp_min(1)).mean())


def spread_over_channels(values: Any, name: str, like: Tensor, like_name: str) -> Tensor:
    """View (N, H, W) or (N, 1, H, W) as `like`'s (N, C, H, W), on its device."""
    tensor = require_finite(as_tensor(values, name), name)
    shaped = tensor[:, None] if tensor.ndim == 3 else tensor
    flat = (len(like), *like.shape[2:])
    if shaped.shape not in (like.shape, (flat[0], 1, *flat[1:])):
        raise ValueError(
            f"{name} must have shape {flat} or {tuple(like.shape)} to match {like_name}, "
            f"got {tuple(tensor.shape)}"
        )
    return shaped.to(like.device).expand_as(like)


def _areas(explanations: Any, masks: Any, threshold: float) -> tuple[Tensor, ...]:
    values = checked(explanations, "explanations", "observations, C, H, W")
    critical = values > threshold
    masked = spread_over_channels(masks, "masks", values, "explanations") > 0
    return tuple(area.sum((1, 2, 3)) for area in (critical & masked, critical, masked))
