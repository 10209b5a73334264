"""The weight-randomization sanity check (Adebayo et al., 2018, arXiv 1810.03292).

Weights are replaced by noise from the output down. A map that survives this does not describe the model.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from xai_widget.engine.job import Job, contained
from xai_widget.engine.sheets import Cell, Row
from xai_widget.engine.tiles import Tile, member_tile
from xai_widget.metrics.subject import correlation, ranks
from xai_widget.model.randomness import normal_noise
from xai_widget.model.snapshot import modules_in
from xai_widget.steps import gather, peek

_STAGES = {"Last layer random": 0.0, "Top half random": 0.5, "All layers random": 1.0}


def _weights(holder: Any) -> list[torch.Tensor]:
    parameters = (parameter for module in modules_in(holder) for parameter in module.parameters())
    return list(
        dict.fromkeys(weight for weight in parameters if weight.ndim > 1 and weight.is_floating_point())
    )


def randomize(holder: Any, share: float, seed: int) -> None:
    """Replace the last `share` of the matrices and kernels, at least one, by noise of their own size."""
    weights = _weights(holder)
    with torch.no_grad():
        for depth, weight in enumerate(weights[::-1][: max(1, math.ceil(share * len(weights)))]):
            size = weight.float().square().mean().sqrt()
            weight.copy_(normal_noise(weight, seed, "random weights", range(depth, depth + 1))[0] * size)


class SanityCheck:
    def __init__(self, job: Job) -> None:
        if job.network is None or not _weights(job.network.model):
            raise ValueError("The sanity check needs a model whose weights can be reached.")
        self._job = job
        self._names = [name for name in job.settings.methods if not job.session.is_given(name)]
        self.columns = [job.session.members[name].label for name in self._names]

    def complete(self) -> None:
        self._job.members()
        stages = _STAGES.values()
        gather(
            partial(contained, partial(self._similarity, share, name))
            for share in stages
            for name in self._names
        )

    def rows(self) -> list[Row]:
        trained = Row("Trained", self._job, [Cell(member_tile(self._job, name)) for name in self._names])
        stages = [
            Row(label, self._job, [Cell(self._tile(share, name)) for name in self._names])
            for label, share in _STAGES.items()
        ]
        return [trained, *stages]

    def _tile(self, share: float, name: str) -> Tile:
        job = peek(partial(self._randomized, share))
        if job is None:
            return Tile(name, self._job.session.members[name].label)
        similarity = peek(partial(self._similarity, share, name))
        return replace(
            member_tile(job, name), scores={} if similarity is None else {"similarity": similarity}
        )

    def _randomized(self, share: float) -> Job:
        job, target = self._job, self._job.target()
        network, seed = job.network, job.settings.seed
        assert network is not None

        def build() -> Job:
            changed = network.with_weights(
                ("randomized", share, seed), partial(randomize, share=share, seed=seed)
            )
            return Job(job.session, job.settings.but(target=target), job.store.sidelines, changed)

        return job.store.step(("randomized", share), build, shared=False)

    def _similarity(self, share: float, name: str) -> float:
        """The rank correlation between the trained model's map and the randomized one's."""
        pair = self._job.member(name), self._randomized(share).member(name)
        key = (pair[0].key, pair[1].key, "similarity")
        return self._job.store.step(
            key, lambda: correlation(*(ranks(each.values.numpy().ravel()) for each in pair))
        )
