"""The supervised ensemble: an image's map is learned from the members and masks of all the other images."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from xai_widget.engine.job import Job, contained
from xai_widget.ensemble.recipe import normalized
from xai_widget.ensemble.supervised import mask_mixture, polynomial_kernel
from xai_widget.metrics.subject import Subject
from xai_widget.saliency import resized

# Common grids let images differ in size, and keep a thousand examples within 200 MB.
_FEATURE_GRID = (56, 56)
_MASK_GRID = (112, 112)
_IRRELEVANT = ("image_index", "target", "metric_weights", "ensemble")


@dataclass(frozen=True)
class _Example:
    features: dict[str, Tensor]
    mask: Tensor


class Supervision:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._indices = [index for index in job.session.images.masked if index != job.settings.image_index]
        relevant = tuple(item for item in job.settings.items() if item[0] not in _IRRELEVANT)
        self.key: Hashable = ("supervised", job.network and job.network.identity, relevant)
        self._teacher: Job | None = None
        self._examples: dict[int, _Example | None] = {}

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._examples), len(self._indices)

    def examples(self) -> list[_Example]:
        """The other images' members, each explaining its own prediction. An unreadable image is left out."""
        for index in self._indices[len(self._examples) :]:
            example = contained(partial(self._example, index))
            self._examples[index] = example if isinstance(example, _Example) else None
        examples = [example for example in self._examples.values() if example]
        if len(examples) < 2:
            raise ValueError(
                f"The supervised ensemble needs 2 other images with usable masks, and has {len(examples)}."
            )
        return examples

    def mean_mask_subject(self) -> Subject:
        """What the regression gives when it learns nothing from the members."""

        def mean_mask() -> Tensor:
            return self._at_image_size(torch.stack([example.mask for example in self.examples()]).mean(0))

        key = (self._job.image_key(), self.key, "mean mask")
        values = self._job.store.now(key, mean_mask)
        return self._job.subject(key, lambda: values, lambda draw: values)

    def predict(self, names: Sequence[str], planes: Sequence[Tensor]) -> Tensor:
        """`planes` are this image's normalized members."""
        examples = self.examples()
        blank = torch.zeros(_FEATURE_GRID, dtype=torch.float32, device="cpu")
        rows = [torch.stack([example.features.get(name, blank) for name in names]) for example in examples]
        rows.append(torch.stack([resized(plane, _FEATURE_GRID) for plane in planes]))
        mixture = mask_mixture(
            polynomial_kernel(torch.stack(rows)), np.arange(len(examples)), [len(examples)]
        )
        masks = torch.stack([example.mask for example in examples])
        return self._at_image_size(torch.tensordot(masks.new_tensor(mixture[0]), masks, 1))

    def _at_image_size(self, plane: Tensor) -> Tensor:
        return resized(plane, self._job.sample().tensor.shape[1:])

    def _example(self, index: int) -> _Example:
        store, key = self._job.store, (self.key, index)
        if (known := store.get(key)) is not None:
            return known
        teacher = self._teacher
        if teacher is None or teacher.settings.image_index != index:
            teacher = self._teacher = self._job.related(image_index=index, target=None)
        mask = teacher.sample().mask
        if mask is None:
            raise ValueError("no mask")
        members = teacher.members()

        def learn() -> _Example:
            normalization = teacher.settings.normalization
            features = {
                name: resized(normalized(m.values, normalization), _FEATURE_GRID)
                for name, m in members.items()
            }
            return _Example(features, resized(torch.from_numpy(mask).float(), _MASK_GRID))

        return store.step(key, learn)
