"""One set of members, ready to be combined by any recipe."""

from collections.abc import Hashable, Mapping
from functools import cached_property, partial

import torch
from torch import Tensor

from xai_widget.engine.job import Job
from xai_widget.ensemble.recipe import Bands, Recipe, normalized
from xai_widget.metrics.subject import Role, Subject
from xai_widget.saliency import Saliency
from xai_widget.steps import gather


class Mixer:
    def __init__(self, job: Job, members: Mapping[str, Saliency], finished: bool = True) -> None:
        if not members:
            raise ValueError("No method has a map to combine.")
        self._job, self._finished = job, finished
        self.names = list(members)
        self._members = list(members.values())
        self.key: Hashable = (tuple(member.key for member in self._members), job.settings.normalization)
        # Only the last is kept: a search tries dozens of recipes, one after another.
        self._last: tuple[Recipe | Bands, Tensor] | None = None

    @cached_property
    def planes(self) -> list[Tensor]:
        return [self._plane(member) for member in self._members]

    def _plane(self, member: Saliency) -> Tensor:
        kind = self._job.settings.normalization
        key, compute = (member.key, kind, "plane"), partial(normalized, member.values, kind)
        if self._finished:
            return self._job.store.now(key, compute)
        # A partial map is never asked for again, and would only crowd the cache.
        known = self._job.store.get(key)
        return compute() if known is None else known

    def values(self, recipe: Recipe | Bands) -> Tensor:
        last = self._last
        if last is None or last[0] != recipe:
            last = self._last = (recipe, recipe.apply(self.planes))
        return last[1]

    def nudged_planes(self, draw: str) -> list[Tensor]:
        return list(map(self._plane, gather(partial(self._job.member, name, draw) for name in self.names)))

    def subject(self, recipe: Recipe | Bands, role: Role = "plain") -> Subject:
        key: Hashable = (self.key, recipe)
        if isinstance(recipe, Recipe) and not isinstance(recipe.shares, str):
            # A mix keeps its scores when a member that is not in it changes.
            used = tuple(
                (member.key, share)
                for member, share in zip(self._members, recipe.shares, strict=True)
                if share
            )
            key = (used, self._job.settings.normalization, recipe.smoothing)
        return self._job.subject(
            key,
            partial(self.values, recipe),
            lambda draw: recipe.apply(self.nudged_planes(draw)),
            role=role,
        )

    def disagreement(self) -> Saliency:
        """The standard deviation of the normalized members at each pixel."""
        stack = torch.stack(self.planes)
        values = (stack - stack.mean(0)).square_().mean(0).sqrt_()
        return Saliency((self.key, "disagreement"), values, values[None])
