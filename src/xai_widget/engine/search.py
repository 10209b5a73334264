"""The optimized ensemble: shares and a blur that score well on the combined map itself.

The candidates are fixed, so their scores serve every setting of the metric weights. Faithfulness is measured
at three fractions of the pixels, and the mix that finds the best eighth is seldom the one that finds the best
half. So each fraction chooses the mix for the band of the map around it.

A choice is a softmax-weighted mean of candidates, not the best one: scores from a few forward passes are
noisy, and a near tie must not flip with rounding. The nearest prior work is Decker et al., 2024
(arXiv 2406.05090).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from xai_widget.engine.job import Job
from xai_widget.engine.mixer import Mixer
from xai_widget.ensemble.recipe import Bands, Recipe
from xai_widget.ensemble.shares import merits, softmax
from xai_widget.metrics.faithfulness import FAITHFULNESS, SEARCHED, by_fraction
from xai_widget.metrics.subject import Subject
from xai_widget.steps import gather, peek

_SMOOTHINGS = (0.03, 0.0)
_MAX_PAIRS = 10
#: In standard deviations of the candidates' merits.
_TEMPERATURE = 0.35
# Faithfulness alone drifts to coarse blobs. This head start, in its standard deviations, keeps the outline.
_HEAD_START = {"smoothgrad": 1.0}
_BORDERS = tuple((above + below) / 2 for above, below in pairwise(SEARCHED.fractions))

Scores = Mapping[str, float]


class Search:
    def __init__(self, job: Job, mixer: Mixer) -> None:
        self._job, self._mixer = job, mixer
        self._candidates = _candidates(len(mixer.names))
        #: A candidate's scores in each band.
        self._scores: dict[Recipe, list[Scores]] = {}

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._scores), len(self._candidates)

    def result(self) -> Bands:
        # They share batches but finish in order, so the answer improves as they do.
        gather(partial(self._score, recipe) for recipe in self._candidates)
        return self._answer(self._candidates)

    def best_so_far(self) -> Bands | None:
        """The answer among the candidates that have their scores, once every single member is among them."""
        for recipe in self._candidates:
            peek(partial(self._score, recipe))
        known = [recipe for recipe in self._candidates if recipe in self._scores]
        singles = self._candidates[: len(self._mixer.names) + 1]
        return self._answer(known) if known[: len(singles)] == singles else None

    def _score(self, recipe: Recipe) -> None:
        if recipe not in self._scores:
            subject = self._mixer.subject(recipe, "search")
            (scores,) = self._job.scores([lambda: subject], self._job.weighted_metrics)
            self._scores[recipe] = self._by_band(subject, scores)

    def _by_band(self, subject: Subject, scores: Scores) -> list[Scores]:
        if "faithfulness" in scores and self._job.session.metrics["faithfulness"] is FAITHFULNESS:
            return [{**scores, "faithfulness": score} for score in by_fraction(subject)]
        return [scores] * len(SEARCHED.fractions)

    def _answer(self, recipes: Sequence[Recipe]) -> Bands:
        weights = self._job.settings.metric_weights
        table = np.array([(*recipe.shares, recipe.smoothing) for recipe in recipes])
        head_start = table[:, :-1] @ [_HEAD_START.get(name, 0.0) for name in self._mixer.names]
        chosen = []
        for scores in zip(*(self._scores[recipe] for recipe in recipes), strict=True):
            chances = softmax(merits(scores, weights, {"faithfulness": head_start}) / _TEMPERATURE)
            *shares, smoothing = (chances @ table).tolist()
            chosen.append(Recipe(tuple(shares), smoothing))
        return Bands(tuple(chosen), _BORDERS)


def candidate_subjects(mixer: Mixer) -> list[Callable[[], Subject]]:
    return [partial(mixer.subject, recipe, "search") for recipe in _candidates(len(mixer.names))]


def _candidates(count: int) -> list[Recipe]:
    """All members together, each alone, and pairs; blurred and sharp."""
    members = range(count)
    groups = [tuple(members), *combinations(members, 1), *list(combinations(members, 2))[:_MAX_PAIRS]]
    return [
        Recipe(tuple((member in group) / len(group) for member in members), smoothing)
        for smoothing in _SMOOTHINGS
        for group in dict.fromkeys(groups)
    ]
