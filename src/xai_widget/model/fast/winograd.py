"""3×3 convolutions by Winograd's F(4×4, 3×3), with a quarter of the multiplications.

Y = Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for each 6×6 tile d (Lavin and Gray, 2016, arXiv 1509.09308).
With channels last, both tile transforms are sparse sums of pixel rows. `embedding_bag` does such a sum,
gathering and padding included, in one pass; the 36 products between them are one batched call.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xai_widget.model.fast.direct import Geometry, PackedConvolution, PackedGradient, Weights, on_rows
from xai_widget.model.fast.processor import has_avx512

# With fewer, the tile transforms cost more than they save.
_FEWEST_CHANNELS = 64
# Pairs of channels. Packing is a fifth faster, but takes a copy for each direction and for some batch sizes.
_MOST_PACKED = 256 * 256
# The weights are four times as large. Reading them takes this many pixels an image to pay off,
_FEWEST_PIXELS = 36
# or this many where they are not packed and direct convolution has vectors twice as wide as theirs.
_FEWEST_PIXELS_AGAINST_AVX512 = 144
# Making them takes this many in all.
_FEWEST_TOTAL_PIXELS = 1200
# Images go through in parts, so that their tiles stay in the processor's cache from one pass to the next.
_PART_BYTES = 6 * 2**20
# Interpolation points, beside infinity. These round far less than the usual 0, ±1, ±2 and are as sparse.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])


def _cook_toom() -> tuple[NDArray[np.float64], ...]:
    """Aᵀ (4, 6), G (6, 3) and Bᵀ (6, 6)."""
    others = [np.delete(_POINTS, index) for index in range(5)]
    scales = np.array([np.prod(point - rest) for point, rest in zip(_POINTS, others, strict=True)])
    at = np.vstack([np.vander(_POINTS, 4, increasing=True), [0, 0, 0, 1]]).T
    g = np.vstack([np.vander(_POINTS, 3, increasing=True) / scales[:, None], [0, 0, 1]])
    bt = np.array([*([*np.poly(rest)[::-1], 0] for rest in others), np.poly(_POINTS)[::-1]])
    return at, g, bt


_AT, _G, _BT = _cook_toom()
# What the output transform turns into a tile of ones: the products add the bias in this pattern.
_ONES = np.linalg.pinv(_AT).sum(1)


class _RowSums(NamedTuple):
    """A sparse matrix in compressed rows."""

    columns: Tensor
    starts: Tensor
    weights: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.embedding_bag(rows, self.columns, self.starts, False, 0, False, self.weights, True)[0]

    def repeated(self, count: int, rows: int) -> _RowSums:
        """For `count` images of this many rows each."""
        image = torch.arange(count, dtype=torch.int32, device="cpu")[:, None]
        starts = torch.cat([self.starts[:1], (self.starts[1:] + image * len(self.columns)).flatten()])
        return _RowSums((self.columns + image * rows).flatten(), starts, self.weights.repeat(count))

    def share(self, first: int, images: int) -> _RowSums:
        """For the `first` of the images that it was repeated for."""
        terms, sums = len(self.columns) // images * first, (len(self.starts) - 1) // images * first
        return _RowSums(self.columns[:terms], self.starts[: sums + 1], self.weights[:terms])


def _along_axis(length: int, adjoint: bool) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The transforms into and out of tiles along one axis, with padding and cropping, or their adjoints."""
    tiles = math.ceil(length / 4)
    into = np.zeros((6 * tiles, 4 * tiles + 2), np.float32)
    for tile in range(tiles):
        into[6 * tile : 6 * tile + 6, 4 * tile : 4 * tile + 6] = _BT
    into, out = into[:, 1 : length + 1], np.kron(np.eye(tiles), _AT).astype(np.float32)[:length]
    return (out.T, into.T) if adjoint else (into, out)


def _row_sums(matrix: NDArray[np.float32], outputs: NDArray[np.intp], inputs: NDArray[np.intp]) -> _RowSums:
    """Apply `matrix` along the last axis. `inputs` and `outputs` hold each element's row number."""
    width = (matrix != 0).sum(1).max()
    taps = np.argsort(matrix == 0, axis=1, kind="stable")[:, :width]
    order = np.empty(outputs.size, np.intp)
    order[outputs.ravel()] = np.arange(outputs.size)
    columns = inputs.astype(np.int32)[..., taps].reshape(-1, width)[order]
    weights = np.take_along_axis(matrix, taps, 1)[order % len(matrix)]
    used = weights != 0
    starts = np.concatenate([[0], used.sum(1).cumsum()]).astype(np.int32)
    return _RowSums(*map(torch.from_numpy, (columns[used], starts, weights[used])))


def _image_transforms(height: int, width: int, adjoint: bool) -> list[tuple[_RowSums, int]]:
    """One image's four passes, each with the number of rows that it reads."""
    (down, up), (across, back) = _along_axis(height, adjoint), _along_axis(width, adjoint)
    tall, wide = len(down), len(across)
    pixels = np.arange(height * width).reshape(height, width)
    halfway = np.arange(height * wide).reshape(height, wide)
    tiled = np.arange(tall * wide).reshape(tall // 6, wide // 6, 6, 6).swapaxes(1, 2).reshape(tall, wide)
    passes = [
        (across, halfway, pixels),
        (down, tiled.T, halfway.T),
        (up, halfway.T, tiled.T),
        (back, pixels, halfway),
    ]
    return [(_row_sums(matrix, outputs, inputs), inputs.size) for matrix, outputs, inputs in passes]


class _Transforms:
    """The passes for one shape of image. They take megabytes, so every batch reads from the largest's."""

    def __init__(self, height: int, width: int, adjoint: bool) -> None:
        self._one = _image_transforms(height, width, adjoint)
        self._largest = (1, [sums for sums, _ in self._one])

    def for_batch(self, batch: int) -> list[_RowSums]:
        images, passes = self._largest
        if batch > images:
            images, passes = self._largest = batch, [sums.repeated(batch, rows) for sums, rows in self._one]
        return passes if batch == images else [sums.share(batch, images) for sums in passes]


_transforms = lru_cache(maxsize=16)(_Transforms)


def _through_tiles(x: Tensor, products: Callable[[Tensor], Tensor], adjoint: bool) -> Tensor:
    if len(parts := x.chunk(math.ceil(x.nbytes / _PART_BYTES))) > 1:
        return torch.cat([_through_tiles(part, products, adjoint) for part in parts])
    batch, channels, height, width = x.shape
    across, down, up, back = _transforms(height, width, adjoint).for_batch(batch)
    tiles = down(across(x.permute(0, 2, 3, 1).contiguous().view(-1, channels)))
    pixels = back(up(products(tiles.view(-1, 36 * channels)).view(len(tiles), -1)))
    return pixels.view(batch, height, width, -1).permute(0, 3, 1, 2)


def suits_winograd(conv: nn.Conv2d, pixels: float, passes: float) -> bool:
    """For `passes` images with this many pixels at the layer."""
    has_shape = (conv.kernel_size, conv.stride, conv.padding, conv.groups) == ((3, 3), (1, 1), (1, 1), 1)
    is_outrun = has_avx512() and not _is_packed(conv.weight.shape)
    fewest = max(
        _FEWEST_PIXELS_AGAINST_AVX512 if is_outrun else _FEWEST_PIXELS, _FEWEST_TOTAL_PIXELS / passes
    )
    return has_shape and min(conv.weight.shape[:2]) >= _FEWEST_CHANNELS and pixels >= fewest


def _is_packed(shape: Sequence[int]) -> bool:
    return shape[0] * shape[1] <= _MOST_PACKED


def _kernels(weights: Weights) -> Tensor:
    """(36, outputs, inputs)"""
    # Six rows at a time, which takes half as long as writing 36 rows that lie far apart.
    taps = weights.make().reshape(-1, 9).T.expand(6, 9, -1)
    return torch.bmm(taps.new_tensor(np.kron(_G, _G)).view(6, 6, 9), taps).view(36, *weights.shape[:2])


def _unpacked_product(kernels: Tensor, bias: Tensor | None, tiles: Tensor) -> Tensor:
    products = torch.bmm(tiles.view(len(tiles), 36, -1).transpose(0, 1), kernels).transpose(0, 1).flatten(1)
    return products if bias is None else products.add_(bias)


class WinogradConvolution:
    """A 3×3 convolution with stride 1 and padding 1."""

    def __init__(self, weights: Weights, bias: Tensor | None) -> None:
        if bias is not None:
            bias = torch.kron(bias.new_tensor(np.kron(_ONES, _ONES)), bias)
        outputs, inputs = weights.shape[:2]
        if not _is_packed(weights.shape):
            kernels = _kernels(weights)
            self._product = partial(_unpacked_product, kernels.mT, bias)
            self._gradient = partial(_unpacked_product, kernels, None)
        else:
            shape, groups = (36 * outputs, inputs, 1, 1), Geometry(groups=36)
            grouped = Weights(shape, lambda: _kernels(weights).view(shape))
            self._product = partial(on_rows, PackedConvolution(grouped, bias, groups))
            gradient = PackedGradient(grouped, groups)
            self._gradient = partial(on_rows, lambda tiles: gradient(tiles, tiles.shape))

    def __call__(self, x: Tensor) -> Tensor:
        return _through_tiles(x, self._product, adjoint=False)

    def pull_back(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        return _through_tiles(gradient, self._gradient, adjoint=True)
