"""Finds the spatial grid in a layer's output, whether it is laid out as a picture or as tokens."""

import math

from torch import Tensor

# Class, distillation and register tokens come before the patches.
_MAX_EXTRA_TOKENS = 8


def as_grid(output: Tensor, height: int, width: int) -> Tensor | None:
    """View one image's layer output as (channels, rows, columns), or None if it has no such grid."""
    if output.ndim not in (3, 4) or not output.is_floating_point():
        return None
    if output.ndim == 3:
        # torch's own transformer layers put the tokens first and the batch second.
        tokens = output[0] if len(output) == 1 else output[:, 0] if output.shape[1] == 1 else None
        return None if tokens is None else _token_grid(tokens, height, width)
    if len(output) != 1:
        return None
    layouts = [output[0], output[0].permute(2, 0, 1)]
    best = min(layouts, key=lambda grid: _distortion(grid.shape[1], grid.shape[2], height, width))
    return best if _distortion(best.shape[1], best.shape[2], height, width) <= 1 else None


def _distortion(rows: int, columns: int, height: int, width: int) -> float:
    """How far the grid is from the image's shape; 1 is what rounding and unpadded kernels can explain."""
    if rows * columns < 2 or rows > height or columns > width:
        return math.inf
    return abs(math.log(rows * width / (columns * height))) / min(0.25 + 1 / min(rows, columns), 0.6)


def _token_grid(tokens: Tensor, height: int, width: int) -> Tensor | None:
    for extra in range(_MAX_EXTRA_TOKENS + 1):
        for patch in range(1, min(height, width) + 1):
            rows, columns = height // patch, width // patch
            if rows * columns == len(tokens) - extra > 1:
                return tokens[extra:].T.unflatten(1, (rows, columns))
    return None
