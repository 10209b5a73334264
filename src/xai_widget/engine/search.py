"""The optimized ensemble: shares and a blur that score well on the combined map itself.

The first round of candidates is fixed, so its scores serve every setting of the metric weights. The second
surrounds the first round's answer. An answer is a softmax-weighted mean of candidates, not the best one:
scores from a few forward passes are noisy, and a near tie must not flip with rounding.
The nearest prior work is Decker et al., 2024 (arXiv 2406.05090).
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from xai_widget.engine.job import Job
from xai_widget.engine.mixer import Mixer
from xai_widget.ensemble.recipe import Recipe
from xai_widget.ensemble.shares import merits, softmax
from xai_widget.steps import peek

_SMOOTHINGS = (0.03, 0.0)
_MAX_PAIRS = 10
#: In standard deviations of the candidates' merits.
_TEMPERATURE = 0.12


class Search:
    def __init__(self, job: Job, mixer: Mixer) -> None:
        self._job, self._mixer = job, mixer
        self._first = _first_round(len(mixer.names))
        self._second: list[Recipe] = []
        self._scores: dict[Recipe, Mapping[str, float]] = {}

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._scores), len(self._first) + len(self._mixer.names) + 1

    def result(self) -> Recipe:
        if not self._second:
            self._second = _around(self._answer(self._first, self._scored(self._first)))
        candidates = self._first + self._second
        return self._answer(candidates, self._scored(candidates))

    def best_so_far(self) -> Recipe | None:
        """The answer among the candidates that have their scores, once every single member is among them."""
        known = [recipe for recipe in self._first + self._second if peek(partial(self._scored, [recipe]))]
        if len(known) <= len(self._mixer.names):
            return None
        return self._answer(known, self._scored(known))

    def _scored(self, recipes: Sequence[Recipe]) -> list[Mapping[str, float]]:
        missing = [recipe for recipe in dict.fromkeys(recipes) if recipe not in self._scores]
        # A few at a time: enough to fill a batch, and the answer improves as they finish.
        for start in range(0, len(missing), 4):
            group = missing[start : start + 4]
            subjects = [partial(self._mixer.subject, recipe, "search") for recipe in group]
            self._scores.update(
                zip(group, self._job.scores(subjects, self._job.weighted_metrics), strict=True)
            )
        return [self._scores[recipe] for recipe in recipes]

    def _answer(self, recipes: Sequence[Recipe], scores: Sequence[Mapping[str, float]]) -> Recipe:
        chances = softmax(merits(scores, self._job.settings.metric_weights) / _TEMPERATURE)[:, None]
        *shares, smoothing = (
            (chances * [(*recipe.shares, recipe.smoothing) for recipe in recipes]).sum(0).tolist()
        )
        return Recipe(tuple(shares), smoothing)


def score_first_round(job: Job, metrics: list[str]) -> None:
    """Ahead of a request that gives these metrics a weight."""
    mixer = Mixer(job, job.members())
    job.scores(
        [partial(mixer.subject, recipe, "search") for recipe in _first_round(len(mixer.names))], metrics
    )


def _first_round(count: int) -> list[Recipe]:
    """All members together, each alone, and pairs; blurred and sharp."""
    members = range(count)
    groups = [tuple(members), *combinations(members, 1), *list(combinations(members, 2))[:_MAX_PAIRS]]
    return [
        Recipe(tuple((member in group) / len(group) for member in members), smoothing)
        for smoothing in _SMOOTHINGS
        for group in dict.fromkeys(groups)
    ]


def _around(centre: Recipe) -> list[Recipe]:
    """The centre, and a third of the way from it toward each member."""
    shares = np.array(centre.shares)
    moved = shares + (np.eye(len(shares)) - shares) / 3
    return [centre, *(Recipe(tuple(row), centre.smoothing) for row in moved.tolist())]
