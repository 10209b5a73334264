"""Maps and photographs as the small blobs that travel to the browser. js/protocol.ts describes them."""

import io
import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from xai_widget.saliency import Saliency, resized, signed_map

Picture = dict[str, Any]
LARGE, SMALL, THUMBNAIL = 512, 224, 96
_SPARE_PICTURES = 48


def quantized(values: Tensor, longest: int, signed: bool = False) -> Picture:
    """One byte a pixel, on a power scale that spends most levels below the 99th percentile."""
    plane = resized(values, _fitted(values.shape, longest)).numpy()
    sizes = np.abs(plane) if signed else plane
    low, high = 0.0 if signed else float(sizes.min()), float(sizes.max())
    unit = (sizes - np.float32(low)) / np.float32(high - low or 1)
    sample = np.sort(unit.ravel()[:: 1 + unit.size // 8000 * 2])
    bulk = float(sample[int(0.99 * len(sample))])
    power = min(6.0, max(1.0, math.log(bulk) / math.log(0.75))) if bulk > 0 else 1.0
    unit **= np.float32(1 / power)
    codes = np.copysign(unit * 127, plane) + 128.5 if signed else unit * 255 + 0.5
    height, width = plane.shape
    scale = {"low": low, "high": high, "power": power, "signed": signed}
    return {"width": width, "height": height, **scale, "data": codes.astype(np.uint8).tobytes()}


def photograph(pixels: NDArray[np.uint8], longest: int) -> Picture:
    image = Image.fromarray(pixels).resize(_fitted(pixels.shape[:2], longest)[::-1])
    encoded = io.BytesIO()
    # A tiny image is shown magnified, where JPEG's blocks would look like structure.
    image.save(encoded, "PNG" if max(image.size) < THUMBNAIL else "JPEG", quality=92, subsampling=0)
    return {"width": image.width, "height": image.height, "data": encoded.getvalue()}


def _fitted(size: tuple[int, ...], longest: int) -> tuple[int, int]:
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Album:
    """The pictures of one frame, by id. One that a recent frame had keeps its id and is not encoded again."""

    def __init__(self) -> None:
        self._ids = count()
        self._recent: dict[Hashable, tuple[str, Picture | None]] = {}
        self._current: dict[Hashable, tuple[str, Picture | None]] = {}

    def turn_page(self) -> dict[str, Picture]:
        """Ends a frame, and returns its pictures."""
        page, self._current = self._current, {}
        earlier = [item for item in self._recent.items() if item[0] not in page]
        self._recent = dict(earlier[-_SPARE_PICTURES:]) | page
        return {name: picture for name, picture in page.values() if picture}

    def clear(self) -> None:
        self._recent, self._current = {}, {}

    def map(self, saliency: Saliency, longest: int) -> str | None:
        return self._add((saliency.key, longest), lambda: quantized(saliency.values, longest))

    def signed(self, saliency: Saliency, longest: int) -> str | None:
        def encode() -> Picture | None:
            values = signed_map(saliency)
            return None if values is None else quantized(values, longest, signed=True)

        return self._add((saliency.key, longest, "signed"), encode)

    def photo(self, key: Hashable, pixels: NDArray[np.uint8], longest: int) -> str | None:
        return self._add((key, longest, "photo"), lambda: photograph(pixels, longest))

    def mask(self, key: Hashable, mask: NDArray[np.bool_] | None, longest: int) -> str | None:
        if mask is None:
            return None
        return self._add((key, longest, "mask"), lambda: quantized(torch.from_numpy(mask).float(), longest))

    def _add(self, key: Hashable, encode: Callable[[], Picture | None]) -> str | None:
        entry = self._current.get(key) or self._recent.get(key) or (f"p{next(self._ids)}", encode())
        self._current[key] = entry
        return entry[0] if entry[1] else None
