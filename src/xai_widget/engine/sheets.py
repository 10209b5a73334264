"""Tables of maps beside the main result: a sweep of settings, a page of images, and the sanity check."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from xai_widget.engine.job import Job, contained
from xai_widget.engine.request import Request
from xai_widget.engine.survey import ensemble_tile
from xai_widget.engine.tiles import Tile, member_tile, scored
from xai_widget.methods.smoothgrad import VARIANT
from xai_widget.steps import Pending, gather

SWEEP_NOISE_LEVELS = (0.05, 0.1, 0.15, 0.25, 0.4)
SWEEP_SAMPLES = (10, 25, 50, 100)
IMAGES_PER_PAGE = 6


@dataclass(frozen=True)
class Cell:
    tile: Tile
    #: The settings that a click adopts.
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    label: str
    #: The job whose image lies behind the row's maps.
    job: Job
    cells: list[Cell]
    detail: str = ""


class Sweep:
    """SmoothGrad at each noise level, across sample counts or variants. A row's cells read one stream."""

    def __init__(self, job: Job, across: str) -> None:
        if job.network is None or job.session.is_given("smoothgrad"):
            raise ValueError("A sweep needs a model and the built-in SmoothGrad.")
        columns = (
            VARIANT.choices if across == "variant" else {count: f"{count} samples" for count in SWEEP_SAMPLES}
        )
        self.columns = list(columns.values())
        # The variance needs two samples.
        common = {"n_samples": 2} if job.settings.n_samples < 2 else {}
        self._changes = [
            [{**common, "noise_level": level, across: value} for value in columns]
            for level in SWEEP_NOISE_LEVELS
        ]
        self._jobs = [[job.related(**changes) for changes in row] for row in self._changes]
        self._metrics = job.weighted_metrics or list(job.settings.metric_weights)[:1]

    def complete(self) -> None:
        # Column by column, so that every noise level shows something early.
        jobs = [job for column in zip(*self._jobs, strict=True) for job in column]
        gather(partial(contained, partial(job.member, "smoothgrad")) for job in jobs)
        gather(
            partial(job.scores, [partial(job.member_subject, "smoothgrad")], self._metrics) for job in jobs
        )

    def rows(self) -> list[Row]:
        def cell(job: Job, changes: dict[str, Any]) -> Cell:
            subject = partial(job.member_subject, "smoothgrad")
            return Cell(scored(member_tile(job, "smoothgrad"), job, subject, self._metrics), changes)

        return [
            Row(f"Noise {level:g}", jobs[0], list(map(cell, jobs, changes, strict=True)))
            for level, jobs, changes in zip(SWEEP_NOISE_LEVELS, self._jobs, self._changes, strict=True)
        ]


class Gallery:
    """One page of images by methods, each image explained for its own prediction."""

    def __init__(self, job: Job, page: int) -> None:
        session = job.session
        indices = range(len(session.images))[page * IMAGES_PER_PAGE : (page + 1) * IMAGES_PER_PAGE]
        self.columns = [*(session.members[name].label for name in job.settings.methods), "Ensemble"]
        self._requests = [Request(job.related(image_index=index, target=None)) for index in indices]

    def complete(self) -> None:
        # One unreadable image must not spoil the page.
        gather(partial(contained, request.job.target) for request in self._requests)
        gather(partial(contained, request.maps) for request in self._requests)

    def rows(self) -> list[Row]:
        return [self._row(request) for request in self._requests]

    def _row(self, request: Request) -> Row:
        job, index = request.job, request.job.settings.image_index
        row = Row(job.session.images.name(index), job, [])
        try:
            target = contained(job.target)
        except Pending:
            return replace(row, cells=[Cell(Tile(label, label)) for label in self.columns])
        if isinstance(target, Exception):
            return replace(row, cells=[Cell(Tile("error", row.label, "error", error=target))])
        members = {
            name: scored(member_tile(job, name), job, subject, job.weighted_metrics)
            for name, subject in request.members.items()
        }
        tiles = [*members.values(), ensemble_tile(request, members)[0]]
        cells = [
            Cell(replace(tile, scores={}, pending=()), {"image_index": index, "target": None})
            for tile in tiles
        ]
        return replace(row, cells=cells, detail="" if target is None else job.session.class_name(target))
