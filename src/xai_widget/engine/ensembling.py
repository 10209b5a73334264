"""The ensemble that the settings ask for, and a stand-in while its ingredients are missing."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from xai_widget.engine.job import Job
from xai_widget.engine.mixer import Mixer
from xai_widget.engine.search import Search
from xai_widget.engine.supervision import Supervision
from xai_widget.ensemble.recipe import Bands, Recipe, equal_shares
from xai_widget.ensemble.shares import merits, softmax
from xai_widget.metrics.subject import Subject
from xai_widget.saliency import Saliency
from xai_widget.steps import peek


@dataclass(frozen=True)
class Combined:
    saliency: Saliency
    #: By member. Empty for the supervised ensemble, which mixes masks and not members.
    shares: dict[str, float]
    recipe: Recipe | Bands | None


class Ensembling:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._kind = job.settings.ensemble
        self._mixer: Mixer | None = None
        self._search: Search | None = None
        self._combined: Combined | None = None
        # A widget's worker and painter ask at the same moment, and would both do the work.
        self._combining = threading.Lock()

    @cached_property
    def supervision(self) -> Supervision:
        return Supervision(self._job)

    @property
    def progress(self) -> tuple[int, int] | None:
        if self._kind == "supervised":
            return self.supervision.progress
        return self._search.progress if self._search else None

    def mixer(self) -> Mixer:
        self._mixer = self._mixer or Mixer(self._job, self._job.members())
        return self._mixer

    def combined(self) -> Combined:
        with self._combining:
            self._combined = self._combined or self._combine(self.mixer())
            return self._combined

    def subject(self) -> Subject:
        combined, mixer = self.combined(), self.mixer()
        if combined.recipe is not None:
            return mixer.subject(combined.recipe, "searched" if self._search else "plain")
        return self._job.subject(
            combined.saliency.key,
            lambda: combined.saliency.values,
            lambda draw: self.supervision.predict(mixer.names, mixer.nudged_planes(draw)),
        )

    def provisional(
        self,
        members: Mapping[str, Saliency],
        scores: Sequence[Mapping[str, float]],
        previous: Combined | None,
    ) -> Combined:
        """From the maps and scores at hand, with no model call. `previous` is what was shown last."""
        mixer = peek(self.mixer) or Mixer(self._job, members, finished=False)
        recipe: Recipe | Bands | None = self._search.best_so_far() if self._search else None
        if recipe is None and self._kind == "optimized" and previous and list(previous.shares) == mixer.names:
            recipe = previous.recipe
        return _mixed(mixer, recipe or self._from_scores(scores))

    def _combine(self, mixer: Mixer) -> Combined:
        if self._kind == "supervised":
            return self._learned(mixer)
        recipe = self._recipe()
        return self._job.store.now((mixer.key, recipe), lambda: _mixed(mixer, recipe))

    def _recipe(self) -> Recipe | Bands:
        job, names = self._job, self.mixer().names
        if self._kind == "optimized" and job.weighted_metrics:
            self._search = self._search or Search(job, self.mixer())
            return self._search.result()
        metrics = job.weighted_metrics if self._kind == "autoweighted" else []
        return self._from_scores(job.scores([partial(job.member_subject, name) for name in names], metrics))

    def _from_scores(self, scores: Sequence[Mapping[str, float]]) -> Recipe:
        if self._kind in ("min", "max", "max_abs"):
            return Recipe(self._kind)
        if self._kind == "avg":
            return equal_shares(len(scores))
        return Recipe(tuple(softmax(merits(scores, self._job.settings.metric_weights)).tolist()))

    def _learned(self, mixer: Mixer) -> Combined:
        key = (mixer.key, self.supervision.key)
        if self._job.store.get(key) is None:
            self.supervision.examples()
        values = self._job.store.step(key, lambda: self.supervision.predict(mixer.names, mixer.planes))
        return Combined(Saliency(key, values, values[None], "from the other images"), {}, None)


def _mixed(mixer: Mixer, recipe: Recipe | Bands) -> Combined:
    values = mixer.values(recipe)
    blur = round(recipe.smoothing * max(values.shape), 1)
    detail = f"blurred by {blur} px" if blur else ""
    shares = dict(zip(mixer.names, recipe.member_shares(mixer.planes), strict=True))
    return Combined(Saliency((mixer.key, recipe), values, values[None], detail), shares, recipe)
