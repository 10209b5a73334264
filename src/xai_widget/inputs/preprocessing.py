"""The model's own preprocessing, and what it does to a picture."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from xai_widget.inputs.arrays import as_batch
from xai_widget.model.randomness import PrivateRandomness
from xai_widget.model.snapshot import named_modules_in

Transform = Callable[[Any], Any]


def transform_of(model: Any) -> Transform:
    """The preprocessing that a timm or Hugging Face model declares."""
    root = next(iter(named_modules_in(model).values()), None)
    # Only the outermost module counts: a wrapper may do some preprocessing of its own.
    is_model_itself = isinstance(model, torch.nn.Module)
    if is_model_itself and getattr(root, "pretrained_cfg", None):
        from timm.data import create_transform, resolve_model_data_config

        config = resolve_model_data_config(root)
        size = getattr(getattr(root, "patch_embed", None), "img_size", None)
        if size:
            config["input_size"] = (config["input_size"][0], *size)
        return create_transform(**config)
    if is_model_itself and (name := getattr(getattr(root, "config", None), "name_or_path", "")):
        from transformers import AutoImageProcessor

        try:
            return AutoImageProcessor.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"Pass transform=: the image processor of {name} could not be loaded. {error}"
            ) from error
    raise ValueError(
        "Pass transform=, a function from a PIL image to the model's input tensor: this model declares no "
        "preprocessing. Or pass float tensors that are already preprocessed."
    )


def plain_pixels(picture: Image.Image) -> Tensor:
    """The transform where there is no model."""
    return torch.from_numpy(np.atleast_3d(np.array(picture))).permute(2, 0, 1)[None] / 255


def preprocess(transform: Transform, image: Image.Image | Tensor, channels: int | None) -> Tensor:
    """(C, H, W). A random crop or flip comes out the same at every call, so masks stay aligned."""
    with PrivateRandomness(0):
        output = transform(image.clone() if isinstance(image, Tensor) else image.copy())
    if isinstance(output, Mapping) and "pixel_values" in output:
        output = output["pixel_values"][0]
    if not isinstance(output, (Tensor, np.ndarray)):
        raise TypeError(
            f"transform must return a tensor, not {type(output).__name__}. Does it end in ToTensor()?"
        )
    batch = as_batch(output, channels)
    if len(batch) != 1 or not batch.is_floating_point():
        raise ValueError(
            f"transform must return one float image, not {batch.dtype} of shape {tuple(batch.shape)}"
        )
    return batch[0]


class Geometry:
    """A transform's resize and crop without its change of values, found from a black and a white picture."""

    def __init__(self, apply: Callable[[Any], Tensor], like: Image.Image | Tensor) -> None:
        self._apply, self._like = apply, like
        self._black = apply(self._filled(np.zeros(self.source_shape, bool))).float()
        self._span = apply(self._filled(np.ones(self.source_shape, bool))).float() - self._black

    @property
    def source_shape(self) -> tuple[int, ...]:
        return tuple(self._like.shape[1:]) if isinstance(self._like, Tensor) else self._like.size[::-1]

    @property
    def recoverable(self) -> bool:
        """False if the transform standardizes each image by itself, so that black and white look alike."""
        return bool(self._span.isfinite().all() and self._span.abs().max() > 1e-6)

    def brightness(self, transformed: Tensor) -> Tensor:
        """Values on the source's scale of 0 to 1. Padding is 0."""
        inside = self._span.abs() > 1e-3 * self._span.abs().max()
        return torch.where(inside, (transformed.float() - self._black) / self._span, 0)

    def carry(self, mask: np.ndarray) -> Tensor:
        return self.brightness(self._apply(self._filled(mask))).mean(0) > 0.5

    def _filled(self, white: np.ndarray) -> Image.Image | Tensor:
        if isinstance(self._like, Tensor):
            return torch.from_numpy(white).to(self._like).expand_as(self._like)
        return Image.fromarray(white).convert(self._like.mode)
