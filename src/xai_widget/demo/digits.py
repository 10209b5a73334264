"""A task whose true masks are known: one of scikit-learn's digits among scraps of others."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional as F

_SIZE, _DIGIT, _SCRAP, _SCRAPS = 40, 16, 6, 5
_FOR_TRAINING = 1500


def cluttered_digits(count: int, seed: int = 0, *, training: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Images (count, 1, 40, 40) in [0, 1], masks of their digits (count, 40, 40), and the digits' classes."""
    data, random = load_digits(), np.random.default_rng(seed)
    part = slice(_FOR_TRAINING) if training else slice(_FOR_TRAINING, None)
    small = torch.tensor(data.images[part, None] / 16, dtype=torch.float32)
    digits = F.interpolate(small, _DIGIT, mode="bilinear")[:, 0].numpy()
    chosen = random.integers(len(digits), size=count)
    images = 0.1 * random.random((count, _SIZE, _SIZE), np.float32)
    masks = np.zeros(images.shape, bool)
    for image, mask, digit in zip(images, masks, digits[chosen], strict=True):
        for other in random.integers(len(digits), size=_SCRAPS):
            scrap = digits[other][_square(random, _DIGIT, _SCRAP)]
            place = image[_square(random, _SIZE, _SCRAP)]
            np.maximum(place, scrap, out=place)
        square = _square(random, _SIZE, _DIGIT)
        image[square], mask[square] = np.maximum(digit, np.minimum(image[square], 0.1)), digit > 0.25
    return (
        torch.from_numpy(images)[:, None],
        torch.from_numpy(masks),
        torch.from_numpy(data.target[part][chosen]),
    )


def digit_model(steps: int = 400) -> nn.Module:
    """A small CNN, trained here in seconds on other digits than `cluttered_digits` gives by default."""
    images, _, classes = cluttered_digits(6000, training=True)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        blocks = [_block(*sizes) for sizes in ((1, 16, 2), (16, 32, 1), (32, 48, 2), (48, 64, 1))]
        model = nn.Sequential(*blocks, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, 10))
        optimizer = torch.optim.Adam(model.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
        for batch in torch.randint(len(images), (steps, 48)):
            optimizer.zero_grad()
            F.cross_entropy(model(images[batch]), classes[batch]).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def _block(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def _square(random: np.random.Generator, within: int, side: int) -> tuple[slice, slice]:
    top, left = random.integers(within - side + 1, size=2)
    return slice(top, top + side), slice(left, left + side)
