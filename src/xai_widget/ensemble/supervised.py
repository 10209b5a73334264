"""Kernel ridge regression from explanations to masks (Zou et al., 2022)."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
lazy from sklearn.kernel_ridge import KernelRidge
lazy from sklearn.model_selection import KFold

from xai_widget.model.modes import plain_autograd
from xai_widget.stacks import as_stack, as_tensor, checked, require_finite, widened

_GRAM_COLUMNS = 2**14


@plain_autograd()
def supervisedXAI(
    inputs: Any,
    masks: Any,
    n_folds: int = 3,
    weights: Any = None,
    shuffle: bool = False,
    random_state: Any = None,
) -> Tensor:
    """Each observation's mask as predicted, out of fold, from its explanations.

    `inputs` is (observations, explanations, C, H, W); `masks` and the result are (observations, H, W).
    `weights` are sample weights, or "auto" for pixels / mask pixels.
    """
    stack = as_stack(inputs, "inputs")
    targets = as_tensor(masks, "masks")
    targets = checked(
        targets[:, 0] if targets.ndim == 4 and targets.shape[1] == 1 else targets,
        "masks",
        "observations, H, W",
    )
    expected = (len(stack), *stack.shape[3:])
    if targets.shape != expected:
        raise ValueError(f"masks must have shape {expected} to match inputs, got {tuple(targets.shape)}")
    if not isinstance(n_folds, (int, np.integer)) or not 2 <= n_folds <= len(stack):
        raise ValueError(
            f"n_folds must be a whole number from 2 to the {len(stack)} observations, got {n_folds!r}"
        )
    sample_weights = _sample_weights(weights, targets)
    kernel = polynomial_kernel(stack)
    mixing = np.zeros_like(kernel)
    # Without a seed KFold would shuffle with NumPy's global generator.
    seed = (np.random.RandomState() if random_state is None else random_state) if shuffle else None
    for train, test in KFold(n_folds, shuffle=bool(shuffle), random_state=seed).split(kernel):
        mixing[np.ix_(test, train)] = mask_mixture(kernel, train, test, sample_weights)
    flat = targets.flatten(1).to(widened(stack[:0]))
    return (flat.new_tensor(mixing) @ flat).view(expected)


def polynomial_kernel(stack: Tensor) -> NDArray[np.float64]:
    """(x·y / features + 1)³ between observations."""
    features = stack.flatten(1)
    gram = torch.zeros(len(stack), len(stack), dtype=torch.float64, device="cpu")
    # Short sums keep float32 accurate.
    for columns in features.split(_GRAM_COLUMNS, 1):
        columns = widened(columns)
        gram += (columns @ columns.T).cpu()
    kernel = (gram / features.shape[1] + 1) ** 3
    if not kernel.isfinite().all():
        require_finite(stack, "inputs")
        raise ValueError("inputs are too large for the kernel; normalize them first")
    return kernel.numpy()


def mask_mixture(
    kernel: NDArray[np.float64], train: Any, test: Any, weights: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """(test, train): how much of each training mask a prediction holds.

    The regression is linear in its targets, so fitting the identity answers for every pixel at once.
    """
    ridge = KernelRidge(alpha=1, kernel="precomputed")
    ridge.fit(kernel[np.ix_(train, train)], np.eye(len(train)), None if weights is None else weights[train])
    return ridge.predict(kernel[np.ix_(test, train)]).reshape(len(test), len(train))


def _sample_weights(weights: Any, masks: Tensor) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        if weights != "auto":
            raise ValueError(f'weights must be None, "auto" or a number per observation, not {weights!r}')
        areas = masks.count_nonzero((1, 2)).cpu().numpy()
        if not areas.all():
            raise ValueError(
                f'weights="auto" divides by each mask\'s area, but masks[{areas.argmin()}] is empty'
            )
        return masks[0].numel() / areas
    values = checked(weights, "weights", "observations").cpu().double().numpy()
    if len(values) != len(masks) or values.min() < 0:
        raise ValueError(f"weights must be {len(masks)} numbers of at least 0, one per observation")
    return values
