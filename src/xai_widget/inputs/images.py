"""The images to explain, loaded one at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from xai_widget.inputs.arrays import as_batch
from xai_widget.inputs.backdrop import backdrop
from xai_widget.inputs.files import as_viewed, image_files, upright
from xai_widget.inputs.masks import object_pixels, paired_masks
from xai_widget.inputs.preprocessing import Geometry, Transform, plain_pixels, preprocess, transform_of
from xai_widget.limits import MAX_IMAGES, MAX_INPUT_PIXELS
from xai_widget.model.network import input_channels
from xai_widget.model.randomness import PrivateRandomness

_PATHS = (str, os.PathLike)
_ARRAYS = (Tensor, np.ndarray)


@dataclass(frozen=True)
class Sample:
    name: str
    #: (C, H, W), as the model takes it.
    tensor: Tensor
    #: (H, W, 3)
    backdrop: NDArray[np.uint8]
    #: (H, W)
    mask: NDArray[np.bool_] | None


class Images:
    """Photographs (files, PIL images, integer arrays) go through a transform; float tensors need none."""

    def __init__(
        self,
        images: Any,
        model: Any,
        transform: Transform | None = None,
        masks: Any = None,
        mask_values: int | Sequence[int] | None = None,
    ) -> None:
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be callable, not {type(transform).__name__}")
        self._channels = input_channels(model)
        self._items = self._listed(images)
        if not 0 < len(self._items) <= MAX_IMAGES:
            raise ValueError(f"Expected 1 to {MAX_IMAGES:,} images, got {len(self._items):,}")
        self._tensor_transform = transform
        first = _image_in(self._items[0])
        kinds = self._items if isinstance(self._items, list) else [first]
        if transform is None and any(_is_photograph(_image_in(item)) for item in kinds):
            transform = plain_pixels if model is None else transform_of(model)
        self._transform = transform
        self._masks = None if masks is None else paired_masks(masks, self._items)
        self._mask_values = None if mask_values is None else np.atleast_1d(mask_values).tolist()

    def __len__(self) -> int:
        return len(self._items)

    def name(self, index: int) -> str:
        path = self.path(index)
        # A name that is not valid Unicode could not be sent to the browser.
        return f"image {index}" if path is None else Path(path).name.encode(errors="replace").decode()

    def path(self, index: int) -> str | None:
        item = self._items[index] if isinstance(self._items, list) else None
        return os.fspath(item) if isinstance(item, _PATHS) else None

    @property
    def has_masks(self) -> bool:
        return self._masks is not None

    @cached_property
    def masked(self) -> list[int]:
        """The images that have a mask."""
        if not isinstance(self._masks, (list, tuple)):
            return list(range(len(self) if self.has_masks else 0))
        return [index for index, mask in enumerate(self._masks) if mask is not None]

    def tensor(self, index: int) -> Tensor:
        return self._preprocessed(self._source(index), index)

    def load(self, index: int) -> Sample:
        source = self._source(index)
        tensor = self._preprocessed(source, index)
        transform = self._transform_for(source)
        geometry = transform and Geometry(partial(preprocess, transform, channels=self._channels), source)
        shown = geometry.brightness(tensor) if geometry and geometry.recoverable else tensor
        picture = backdrop(
            shown.clamp(0, 1) if shown is not tensor and not isinstance(source, Tensor) else shown
        )
        return Sample(self.name(index), tensor, picture, self._mask(index, tensor, geometry))

    def _listed(self, images: Any) -> Sequence[Any]:
        if isinstance(images, _PATHS):
            path = Path(images).expanduser()
            if not path.exists():
                raise FileNotFoundError(f"No such image or folder: {path}")
            return image_files(path) if path.is_dir() else [path]
        if isinstance(images, _ARRAYS):
            return _Rows(as_batch(images, self._channels))
        if isinstance(images, Image.Image):
            return [images]
        if isinstance(images, Mapping):
            return self._listed(_image_in(images))
        if isinstance(images, (list, tuple, Iterator)):
            return list(islice(images, MAX_IMAGES + 1))
        if hasattr(images, "__getitem__") and hasattr(images, "__len__"):
            return images
        raise TypeError(
            "images must be a tensor, array, PIL image, path, folder, list or Dataset, "
            f"not {type(images).__name__}"
        )

    def _source(self, index: int) -> Image.Image | Tensor:
        with PrivateRandomness(0):
            item = _image_in(self._items[index])
        if isinstance(item, _ARRAYS):
            batch = as_batch(item, self._channels)
            if len(batch) != 1:
                raise ValueError(
                    f"{self.name(index)} is a batch of {len(batch)}; each entry must be one image"
                )
            if batch.is_floating_point():
                return batch[0]
            item = _photograph(batch[0])
        picture = as_viewed(upright(item))
        return picture.convert("L") if self._channels == 1 else picture

    def _transform_for(self, source: Image.Image | Tensor) -> Transform | None:
        return self._tensor_transform if isinstance(source, Tensor) else self._transform

    def _preprocessed(self, source: Image.Image | Tensor, index: int) -> Tensor:
        if transform := self._transform_for(source):
            try:
                tensor = preprocess(transform, source, self._channels)
            except TypeError as error:
                if not isinstance(source, Tensor):
                    raise
                raise TypeError(
                    f"transform refused a float tensor; leave it out if that is preprocessed. {error}"
                ) from error
        elif isinstance(source, Tensor):
            tensor = source
        else:
            raise ValueError(f"{self.name(index)} is a photograph among tensors. Pass transform=.")
        height, width = tensor.shape[1:]
        if height * width > MAX_INPUT_PIXELS:
            raise ValueError(
                f"{self.name(index)} is {width} × {height} pixels, past the limit of {MAX_INPUT_PIXELS:,} "
                "(4,096 × 4,096). Resize it in the transform."
            )
        if not tensor.isfinite().all():
            raise ValueError(f"{self.name(index)} contains NaN or infinity")
        return tensor

    def _mask(self, index: int, tensor: Tensor, geometry: Geometry | None) -> NDArray[np.bool_] | None:
        if self._masks is None or (given := self._masks[index]) is None:
            return None
        mask = object_pixels(given, self._mask_values)
        if geometry and mask.shape == geometry.source_shape:
            if not geometry.recoverable:
                raise ValueError(
                    "The transform hides its resize and crop. Pass preprocessed images and masks."
                )
            return geometry.carry(mask).cpu().numpy()
        if mask.shape != tensor.shape[1:]:
            expected = geometry.source_shape if geometry else tuple(tensor.shape[1:])
            raise ValueError(
                f"The mask of {self.name(index)} has shape {mask.shape}; the image has {expected}"
            )
        return mask


class _Rows(Sequence[Tensor]):
    """A batch whose images keep their batch axis, so that their axes are never read a second way."""

    def __init__(self, batch: Tensor) -> None:
        self._batch = batch

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: Any) -> Any:
        return self._batch[index][None]


def _image_in(item: Any) -> Any:
    """The image in a dataset's (image, label) pair or record."""
    if isinstance(item, (tuple, list)) and item:
        item = item[0]
    elif isinstance(item, Mapping):
        item = next((item[key] for key in ("pixel_values", "image", "img") if key in item), item)
    if not isinstance(item, (*_PATHS, *_ARRAYS, Image.Image)):
        raise TypeError(f"Each image must be a tensor, array, PIL image or path, not {type(item).__name__}")
    return item


def _is_photograph(item: Any) -> bool:
    if isinstance(item, Tensor):
        return not item.is_floating_point()
    return not isinstance(item, np.ndarray) or item.dtype.kind != "f"


def _photograph(pixels: Tensor) -> Image.Image:
    if pixels.dtype not in (torch.uint8, torch.uint16) or len(pixels) > 4:
        raise ValueError(
            "An integer image must be uint8 or uint16 with 1 to 4 channels, "
            f"not {pixels.dtype} with {len(pixels)}. Pass anything else as a preprocessed float tensor."
        )
    values = pixels.cpu().numpy().transpose(1, 2, 0)
    values = values if values.dtype == np.uint8 else np.rint(values / 257).astype(np.uint8)
    return Image.fromarray(values[..., 0] if len(pixels) == 1 else values)
