"""NormEnsembleXAI (Hryniewska-Guzik, Sawicki and Biecek, 2024)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xai_widget.stacks import as_stack, as_tensor, require_finite

AGGREGATIONS = ("avg", "min", "max", "max_abs")
_CHUNK_ELEMENTS = 2**21


def normEnsembleXAI(inputs: Any, aggregating_func: str | Callable[[Tensor], Tensor]) -> Tensor:
    """Aggregate each observation's explanations pixel by pixel, without normalizing them.

    `inputs` is (observations, explanations, C, H, W) and the result (observations, C, H, W).
    A callable gets one observation's (explanations, C, H, W).
    """
    stack = as_stack(inputs, "inputs")
    if callable(aggregating_func):
        # Cloned, since the function might write to its argument.
        results = [aggregating_func(observation.clone()) for observation in require_finite(stack, "inputs")]
        return as_tensor(results, "the result of aggregating_func")
    if aggregating_func not in AGGREGATIONS:
        error = ValueError if isinstance(aggregating_func, str) else TypeError
        raise error(
            f"aggregating_func must be a callable or one of {', '.join(AGGREGATIONS)}, "
            f"not {aggregating_func!r}"
        )
    result = stack.new_empty((len(stack), *stack.shape[2:]))
    step = max(1, _CHUNK_ELEMENTS // stack[0].numel())
    sums, scratch = [], torch.empty_like(stack[:step])
    # In chunks, so that the check for NaN reads what the aggregation has just brought into cache.
    for chunk, out in zip(stack.split(step), result.split(step), strict=True):
        if aggregating_func == "avg":
            torch.mean(chunk, 1, out=out)
        elif aggregating_func == "min":
            torch.amin(chunk, 1, out=out)
        elif aggregating_func == "max":
            torch.amax(chunk, 1, out=out)
        else:
            torch.amax(torch.abs(chunk, out=scratch[: len(chunk)]), 1, out=out)
        # A minimum or maximum passes NaN on, but hides an infinity of the other sign.
        sums.append((chunk if aggregating_func in ("min", "max") else out).sum())
    if not torch.stack(sums).isfinite().all():
        require_finite(stack, "inputs")
    return result
