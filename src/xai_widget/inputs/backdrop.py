"""The picture drawn behind the maps."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# (mean, std) of ImageNet, Inception, CLIP and CIFAR-10.
_NORMALIZATIONS = torch.tensor(
    [
        [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]],
        [[0.5, 0.5, 0.5], [0.5, 0.5, 0.5]],
        [[0.4815, 0.4578, 0.4082], [0.2686, 0.2613, 0.2758]],
        [[0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]],
    ],
    dtype=torch.float32,
)[..., None, None]


def backdrop(image: Tensor) -> NDArray[np.uint8]:
    """(H, W, 3) from (C, H, W), undoing a well-known normalization or else stretching the contrast."""
    pixels = image.detach().float().cpu()
    pixels = pixels[:3] if len(pixels) in (3, 4) else pixels.mean(0, keepdim=True)
    if not _in_unit_range(pixels):
        undone = (pixels * std + mean for mean, std in _NORMALIZATIONS) if len(pixels) == 3 else iter(())
        # Filling −1 to 1 exactly is Inception's normalization, though ImageNet's would fit too.
        fills_symmetric_range = abs(float(pixels.abs().max()) - 1) < 0.02
        restored = (pixels + 1) / 2 if fills_symmetric_range else next(filter(_in_unit_range, undone), None)
        span = (pixels.max() - pixels.min()).clamp_min(1e-30)
        pixels = (pixels - pixels.min()) / span if restored is None else restored
    return (pixels.clamp(0, 1) * 255).round().byte().expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy()


def _in_unit_range(pixels: Tensor) -> bool:
    return bool(pixels.min() >= -0.02 and pixels.max() <= 1.02)
