"""Which settings to try, and which to keep. Only numbers: no model and no images."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xai_widget.methods.smoothgrad import N_SAMPLES, NOISE_LEVEL, VARIANT, check_enough_samples

NOISE_LEVELS = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
SAMPLE_COUNTS = (10, 25, 50, 100)
# Stands in for the standard error where one or two images cannot give one.
_TOLERANCE = 0.005
# After few samples a level must trail by this much, beyond two standard errors, to be hopeless.
_HOPELESS = 0.02


class Point(NamedTuple):
    noise_level: float
    variant: str
    n_samples: int


@dataclass(frozen=True)
class Trial:
    point: Point
    score: float
    #: Of the mean over images; NaN for one image.
    standard_error: float


class Plan:
    """Round one scores every noise level with the fewest samples. Round two extends the best streams."""

    def __init__(
        self,
        noise_levels: Iterable[float] = NOISE_LEVELS,
        variants: Iterable[str] = VARIANT.choices,
        sample_counts: Iterable[int] = SAMPLE_COUNTS,
    ) -> None:
        self._levels = sorted(_checked("noise_levels", noise_levels, NOISE_LEVEL))
        self._variants = _checked("variants", variants, VARIANT)
        self._counts = sorted(_checked("sample_counts", sample_counts, N_SAMPLES))
        for variant in self._variants:
            check_enough_samples(variant, self._counts[0])
        self.rounds = min(2, len(self._counts))
        self._scores: dict[Point, dict[int, float]] = {}

    def points(self, round: int) -> list[Point]:
        """In the order that lets each noise level's stream be read once."""
        levels, counts = (
            (self._levels, self._counts[:1]) if round == 0 else (self._survivors(), self._counts[1:])
        )
        return [
            Point(level, variant, count) for level, count, variant in product(levels, counts, self._variants)
        ]

    def record(self, image: int, scores: Mapping[Point, float]) -> None:
        for point, score in scores.items():
            self._scores.setdefault(point, {})[image] = score

    def forget(self, image: int) -> None:
        """So that all means are over the same images."""
        for scores in self._scores.values():
            scores.pop(image, None)

    def trials(self) -> list[Trial]:
        known = {
            point: np.array(list(scores.copy().values())) for point, scores in self._scores.copy().items()
        }
        return [
            Trial(point, float(row.mean()), _standard_error(row)) for point, row in known.items() if len(row)
        ]

    def best(self) -> Trial:
        """The fewest samples whose score is within one paired standard error of the top score."""
        trials = self.trials()
        top = max(trials, key=lambda trial: trial.score)
        near = [trial for trial in trials if top.score - trial.score <= self._noise(top, trial)]
        return min(near, key=lambda trial: (trial.point.n_samples, -trial.score))

    def _noise(self, a: Trial, b: Trial) -> float:
        first, second = self._scores[a.point], self._scores[b.point]
        differences = np.array([first[image] - second[image] for image in first])
        return min(_standard_error(differences), a.standard_error) if len(differences) > 2 else _TOLERANCE

    def _survivors(self) -> list[float]:
        screened = (trial for trial in self.trials() if trial.point.n_samples == self._counts[0])
        leaders = {
            trial.point.noise_level: trial for trial in sorted(screened, key=lambda trial: trial.score)
        }
        ranked = sorted(leaders.values(), key=lambda trial: -trial.score)
        hopeful = [
            t for t in ranked if ranked[0].score - t.score <= _HOPELESS + 2 * self._noise(ranked[0], t)
        ]
        # As many as fit in a tenth of the gradients that computing each cell of the grid would take.
        budget = len(self._levels) * (len(self._variants) * sum(self._counts) / 10 - self._counts[0])
        return sorted(trial.point.noise_level for trial in hopeful[: max(2, int(budget // self._counts[-1]))])


def _standard_error(values: NDArray[np.float64]) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else math.nan


def _checked(name: str, values: Iterable[Any], option: Any) -> Sequence[Any]:
    checked = [] if isinstance(values, str) else list(dict.fromkeys(map(option.check, values)))
    if not checked:
        raise ValueError(f"{name} must be a list of at least one value, not {values!r}")
    return checked
