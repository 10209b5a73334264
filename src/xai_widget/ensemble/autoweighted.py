"""Explanations weighted by their quality (Bobek, Bałaga and Nalepa, 2021)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from xai_widget.normalization import pooled_moments
from xai_widget.stacks import as_stack, as_tensor, checked, require_finite, widened


def ensemble_score(weights: Any, metrics_scores: Any) -> Tensor:
    """Σ weight × score, over the first axis of `metrics_scores`."""
    factors = checked(weights, "weights", "metrics")
    scores = require_finite(as_tensor(metrics_scores, "metrics_scores"), "metrics_scores")
    if scores.shape[:1] != factors.shape:
        raise ValueError(
            f"metrics_scores must have one entry for each of {len(factors)} weights, "
            f"got {tuple(scores.shape)}"
        )
    return torch.tensordot(factors.to(scores), scores, 1)


def autoweighted(
    inputs: Any,
    metric_weights: Any,
    metrics: Sequence[Callable[[Tensor], Any]] | None = None,
    precomputed_metrics: Any = None,
) -> Tensor:
    """The mean of z-scored explanations, weighted by each one's `ensemble_score`.

    `inputs` is (observations, explanations, C, H, W) and the result (observations, C, H, W). Scores come
    from `precomputed_metrics` (observations, explanations, metrics) or else from `metrics`, each of which
    maps one method's (observations, C, H, W) to a value per observation.
    """
    stack = as_stack(inputs, "inputs")
    mean, std = pooled_moments(stack, "inputs")
    values = _metric_values(stack, metrics, precomputed_metrics)
    weights = checked(metric_weights, "metric_weights", "metrics")
    if len(weights) != values.shape[2]:
        raise ValueError(f"metric_weights has {len(weights)} entries for {values.shape[2]} metrics")
    scores = ensemble_score(weights, values.cpu().double().movedim(2, 0))
    totals = scores.sum(1, keepdim=True)
    cancelled = totals.abs() <= 1e-12 * scores.abs().sum(1, keepdim=True)
    if cancelled.any():
        raise ValueError(
            f"The weighted scores of observation {int(cancelled.nonzero()[0, 0])} sum to zero, "
            "so it has no weighted mean. Check metric_weights and the metrics' values."
        )
    # The z-score folds into one factor per explanation, so the normalized stack is never built.
    factors = scores / totals * torch.where(std > 0, 1 / std, 0)
    result = widened(stack[:0]).new_empty((len(stack), *stack.shape[2:]))
    centre = mean.to(result).view(-1, 1, 1, 1)
    step = max(1, 2**20 // stack[0].numel())
    scratch = result.new_empty(stack[:step].shape)
    for chunk, factor, out in zip(
        stack.split(step), factors.to(result).split(step), result.split(step), strict=True
    ):
        centred = torch.sub(chunk, centre, out=scratch[: len(chunk)])
        torch.sum(centred.mul_(factor[..., None, None, None]), 1, out=out)
    return result


def _metric_values(
    stack: Tensor, metrics: Sequence[Callable[[Tensor], Any]] | None, precomputed: Any
) -> Tensor:
    if precomputed is not None:
        values = checked(precomputed, "precomputed_metrics", "observations, explanations, metrics")
        if values.shape[:2] != stack.shape[:2]:
            raise ValueError(
                f"precomputed_metrics must have shape ({len(stack)}, {stack.shape[1]}, metrics) "
                f"to match inputs, got {tuple(values.shape)}"
            )
        return values
    if not isinstance(metrics, (list, tuple)) or not metrics or not all(map(callable, metrics)):
        raise ValueError("Pass metrics, a list of callables, or precomputed_metrics")

    def measure(index: int, method: Tensor) -> Tensor:
        name = f"the result of metrics[{index}]"
        values = require_finite(as_tensor(metrics[index](method), name), name).flatten()
        if len(values) != len(stack):
            raise ValueError(
                f"{name} must have a value for each of {len(stack)} observations, got {len(values)}"
            )
        return values.cpu().double()

    rows = [
        torch.stack([measure(index, method) for index in range(len(metrics))], 1)
        for method in stack.unbind(1)
    ]
    return torch.stack(rows, 1)
