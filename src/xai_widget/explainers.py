"""`SmoothGrad` and `VanillaGradients`: one method as a callable object, with no cache and no scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xai_widget.inputs.images import Images
from xai_widget.inputs.labels import Labels
from xai_widget.inputs.preprocessing import Transform
from xai_widget.methods.moments import Moments
from xai_widget.methods.sampler import advance
from xai_widget.methods.smoothgrad import (
    N_SAMPLES,
    NOISE_LEVEL,
    VARIANT,
    check_enough_samples,
    noisy_copies,
    samples_needed,
)
from xai_widget.model.modes import plain_autograd
from xai_widget.model.network import Network
from xai_widget.model.outputs import OutputChoice
from xai_widget.options import SEED, is_index, plain
from xai_widget.saliency import unit_range

Array = NDArray[np.floating]


class SmoothGrad:
    """The mean ("standard"), mean square ("squared") or variance ("var") of gradients at noisy copies.

    The noise has σ = `noise_level` × (max − min of the image). Without a `seed`, each call draws one from
    torch's global generator. `transform`, `output` and `task` are those of `explain`.
    """

    def __init__(
        self,
        model: Any,
        n_samples: int = 50,
        noise_level: float = 0.15,
        variant: str = "standard",
        *,
        seed: int | None = None,
        transform: Transform | None = None,
        output: OutputChoice = None,
        task: str | None = None,
    ) -> None:
        self.model, self.transform, self.output, self.task = model, transform, output, task
        self.n_samples, self.noise_level, self.variant, self.seed = n_samples, noise_level, variant, seed
        self._check()

    def __call__(
        self, input_tensor: Any, class_idx: int | str | Sequence[int] | None = None
    ) -> tuple[Array, Array]:
        """The attributions (C, H, W) and their map (H, W) in [0, 1]. Several images add a leading axis.

        `class_idx` is one class for all images or one for each; None explains each prediction.
        """
        self._check()
        images = Images(input_tensor, self.model, self.transform)
        targets = _one_each(class_idx, len(images))
        passes = self.n_samples * len(images)
        network = Network(self.model, self.output, self.task, share_weights=True, passes=passes)
        seed = int(torch.randint(2**31, (), device="cpu")) if self.seed is None else self.seed
        results = [
            self._attribution(network, network.place(images.tensor(index)), target, seed)
            for index, target in enumerate(targets)
        ]
        if len({result.shape for result in results}) > 1:
            raise ValueError(
                "The images differ in size, so their maps cannot be stacked. Explain them one by one."
            )
        attributions = torch.stack(results)
        maps = torch.stack([unit_range(result.abs().mean(0)) for result in results])
        return attributions.squeeze(0).numpy(), maps.squeeze(0).numpy()

    def _check(self) -> None:
        self.n_samples = N_SAMPLES.check(self.n_samples)
        self.noise_level = NOISE_LEVEL.check(self.noise_level)
        self.seed = None if self.seed is None else SEED.check(self.seed)
        check_enough_samples(VARIANT.check(self.variant), self.n_samples)

    @plain_autograd()
    def _attribution(self, network: Network, image: Tensor, wanted: Any, seed: int) -> Tensor:
        sigma = self.noise_level * float(image.max() - image.min())
        points, count = noisy_copies(image, sigma, seed), samples_needed(sigma, self.n_samples)
        if wanted is None or sigma == 0:
            logits = network.predict(image)
        else:
            # No prediction is needed, and with the first sample's logits the first batch checks itself.
            logits = network.predict(points(range(1))[0][0], "a noisy copy of this image")
        target = Labels(None, self.model).index(wanted) if isinstance(wanted, str) else wanted
        target = int(logits.argmax()) if target is None else target
        if not (is_index(target) and 0 <= target < len(logits)):
            raise ValueError(
                f"class_idx must be a class from 0 to {len(logits) - 1}, a label or None, not {wanted!r}"
            )
        moments: Moments | None = None
        while (done := moments.count if moments else 0) < count:
            (moments,) = advance(
                network, points, target, moments, done + network.next_batch(image, count - done)
            )
        assert moments is not None
        values = moments.variant(self.variant).cpu().contiguous()
        if not values.sum().isfinite():
            raise ValueError("The model's gradient contains NaN or infinity")
        return values


class VanillaGradients(SmoothGrad):
    """The gradient of a class's logit at the image itself."""

    def __init__(
        self,
        model: Any,
        *,
        transform: Transform | None = None,
        output: OutputChoice = None,
        task: str | None = None,
    ) -> None:
        super().__init__(model, 1, 0.0, seed=0, transform=transform, output=output, task=task)


def _one_each(class_idx: Any, count: int) -> list[Any]:
    class_idx = plain(class_idx)
    if not isinstance(class_idx, (list, tuple, Tensor, np.ndarray)):
        return [class_idx] * count
    if len(class_idx) != count:
        raise ValueError(f"class_idx has {len(class_idx)} entries for {count} images")
    return [plain(entry) for entry in class_idx]
