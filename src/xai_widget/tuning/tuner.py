"""Scores a plan's points on images, in the engine's small steps."""

from collections.abc import Sequence
from functools import partial

from xai_widget.engine.job import Job, contained
from xai_widget.engine.tiles import describe
from xai_widget.ensemble.shares import weighted_score
from xai_widget.tuning.plan import Plan, Point


def check_tunable(job: Job) -> None:
    if job.network is None or job.session.is_given("smoothgrad"):
        raise ValueError("Tuning needs a model and the built-in SmoothGrad.")
    if not job.weighted_metrics:
        raise ValueError("Tuning needs a metric with a weight above 0.")


class ImageScores:
    """The weighted score of one image's SmoothGrad map at each point."""

    def __init__(self, job: Job, points: Sequence[Point]) -> None:
        self._job, self._points = job, points
        self._current: Job | None = None
        self.scores: dict[Point, float] = {}

    def result(self) -> dict[Point, float]:
        for point in self._points[len(self.scores) :]:
            job = self._current = self._current or self._job.related(**point._asdict())
            subject = partial(job.member_subject, "smoothgrad")
            job.member("smoothgrad")
            (scores,) = job.scores([subject], job.weighted_metrics)
            # An image without a mask is judged by the other metrics.
            score = weighted_score(scores, {metric: job.settings.metric_weights[metric] for metric in scores})
            if score is None:
                raise ValueError(
                    f"No weighted metric could be measured. {job.score(subject, job.weighted_metrics[0])}"
                )
            self.scores[point], self._current = score, None
        return self.scores


class Tuner:
    """A whole search, for the widget to advance between other work."""

    def __init__(self, job: Job, images: Sequence[int]) -> None:
        check_tunable(job)
        self._job, self._images = job, images
        self.plan = Plan()
        self.errors: dict[int, str] = {}
        self._done = 0
        self._points: list[Point] = []
        self._current: ImageScores | None = None

    @property
    def progress(self) -> float:
        current = self._current
        within = len(current.scores) / max(1, len(self._points)) if current else 0
        return min(1.0, (self._done + within) / (self.plan.rounds * len(self._images)))

    def complete(self) -> None:
        while self._done < self.plan.rounds * len(self._images):
            round, position = divmod(self._done, len(self._images))
            index = self._images[position]
            if self._current is None:
                self._points = self._points if position else self.plan.points(round)
                target = self._job.settings.target if len(self._images) == 1 else None
                self._current = ImageScores(self._job.related(image_index=index, target=target), self._points)
            if index not in self.errors:
                self._advance(index, self._current)
            self._done, self._current = self._done + 1, None
        if len(self.errors) == len(self._images):
            raise ValueError(next(iter(self.errors.values())))

    def _advance(self, index: int, scoring: ImageScores) -> None:
        try:
            outcome = contained(scoring.result)
        finally:
            # Also when a step is pending, so that the curves fill in point by point.
            self.plan.record(index, scoring.scores)
        if isinstance(outcome, Exception):
            self.errors[index] = describe(outcome)
            self.plan.forget(index)
