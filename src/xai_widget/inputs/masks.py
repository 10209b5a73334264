"""Ground-truth masks: pairing them with images, and reading which pixels are the object."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from xai_widget.inputs.arrays import to_tensor
from xai_widget.inputs.files import image_files, upright


def paired_masks(masks: Any, images: Sequence[Any]) -> Sequence[Any]:
    """One entry an image, None where it has no mask. A folder's files pair with images by name."""
    if isinstance(masks, (str, os.PathLike)) and Path(masks).expanduser().is_dir():
        return _by_name(image_files(Path(masks).expanduser()), images)
    if isinstance(masks, (Tensor, np.ndarray)):
        masks = [masks] if masks.ndim == 2 else masks
    elif isinstance(masks, (str, os.PathLike, Image.Image)):
        masks = [masks]
    if len(masks) != len(images):
        raise ValueError(
            f"masks has {len(masks)} entries for {len(images)} images; use None for a missing one"
        )
    return masks


def _by_name(files: list[str], images: Sequence[Any]) -> list[str | None]:
    def stem(path: Any) -> str:
        return unicodedata.normalize("NFC", os.path.splitext(os.path.basename(path))[0])

    if not isinstance(images, list) or not all(isinstance(image, (str, os.PathLike)) for image in images):
        raise ValueError(
            "A folder of masks pairs with image files by name. For other images, pass a list of masks."
        )
    by_stem: dict[str, list[str]] = {}
    for file in files:
        by_stem.setdefault(stem(file), []).append(file)
    paired: list[str | None] = []
    for image in images:
        matches = by_stem.get(stem(image), [])
        if len(matches) > 1:
            raise ValueError(
                f"Several masks are named like {image}: {', '.join(matches)}. Pass a list of masks."
            )
        paired.append(matches[0] if matches else None)
    if not any(paired):
        raise ValueError(
            f"No mask is named like an image: the images start with {images[0]}, the masks with {files[0]}"
        )
    used = [path for path in paired if path]
    if len(set(used)) < len(used):
        raise ValueError(
            "Several images share a file name, so masks cannot pair by name. Pass a list of masks."
        )
    return paired


def object_pixels(mask: Any, mask_values: Sequence[int] | None) -> NDArray[np.bool_]:
    """(H, W), true on the object."""
    labels = _labels(mask)
    if mask_values is not None:
        return np.isin(labels, mask_values)
    values = np.unique(labels)
    if set(values) <= {0, 1} or set(values) <= {0, 255}:
        return labels > 0
    # JPEG and smooth resizing fray a binary mask's edge into many values.
    white = 1 if values[-1] <= 1 else 255
    near_ends = np.minimum(np.abs(labels / white), np.abs(labels / white - 1)) < 0.15
    if (
        len(values) > 24
        and 0.85 * white < values[-1] <= white
        and near_ends.mean() > 0.9
        and _has_greys(values, white)
    ):
        return labels > white / 2
    listed = ", ".join(f"{value:g}" for value in values[:20]) + (", …" if len(values) > 20 else "")
    raise ValueError(
        f"A mask holds the values {listed}. Pass mask_values= to say which of them are the object."
    )


def _has_greys(values: NDArray[Any], white: int) -> bool:
    """Label maps use low numbers and perhaps 255; only a frayed edge has several values near white."""
    return bool((values > 0.85 * white).sum() > 2)


def _labels(mask: Any) -> NDArray[Any]:
    if isinstance(mask, (str, os.PathLike, Image.Image)):
        picture = upright(mask)
        labels = np.asarray(picture)
        if picture.mode in ("LA", "RGBA"):
            alpha = labels[..., -1]
            labels = labels[..., :-1] if alpha.min() == alpha.max() else alpha
    else:
        tensor = to_tensor(mask).cpu()
        labels = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        labels = labels[0] if labels.ndim == 3 and len(labels) == 1 else labels
    if labels.ndim == 3 and labels.shape[2] in (1, 3):
        if (
            len(np.unique(labels[labels.any(2)], axis=0)) > 1
            and np.ptp(labels.astype(float), axis=2).max() > 16
        ):
            raise ValueError("A mask has several colours. Pass masks with one channel of labels.")
        labels = labels.max(2)
    if labels.ndim != 2:
        raise ValueError(f"A mask must have shape (H, W), not {labels.shape}")
    return labels.astype(np.uint8) if labels.dtype == bool else labels
