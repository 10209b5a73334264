"""Maps that never look at the model. A score means little until it beats theirs."""

import torch
from torch import Tensor

from xai_widget.engine.job import Job
from xai_widget.metrics.subject import Subject
from xai_widget.model.randomness import generator

BASELINE_LABELS = {"random": "Random map", "centre": "Centred blob", "mean_mask": "Mean mask"}


def random_map(height: int, width: int, seed: int) -> Tensor:
    return torch.rand(
        height, width, generator=generator(seed, "random map"), dtype=torch.float32, device="cpu"
    )


def centred_blob(height: int, width: int) -> Tensor:
    """A Gaussian whose σ is a quarter of each side."""
    rows, columns = (
        torch.linspace(-2, 2, length, dtype=torch.float32, device="cpu") for length in (height, width)
    )
    return (-0.5 * (rows[:, None] ** 2 + columns**2)).exp()


def baseline_subject(job: Job, name: str) -> Subject:
    height, width = job.sample().tensor.shape[1:]
    seed = job.settings.seed
    key = (job.image_key(), "baseline", name, seed)

    def values() -> Tensor:
        return job.store.now(
            key, lambda: random_map(height, width, seed) if name == "random" else centred_blob(height, width)
        )

    return job.subject(key, values, lambda draw: values())
