"""Everything that the browser shows at one moment, as JSON and blobs. js/protocol.ts describes it."""

import math
from typing import Any

from torch import Tensor

from xai_widget.engine.job import Job
from xai_widget.engine.members import ENSEMBLE_NAME
from xai_widget.engine.sheets import Row
from xai_widget.engine.survey import Survey, survey
from xai_widget.engine.tiles import Tile, describe
from xai_widget.export.code import reproduction
from xai_widget.methods.gradcam import grid_layers
from xai_widget.steps import Pending, peek
from xai_widget.tuning.tuner import Tuner
from xai_widget.widget.agenda import Agenda
from xai_widget.widget.panels import Panel
from xai_widget.widget.pictures import LARGE, SMALL, THUMBNAIL, Album

Json = dict[str, Any]
_PREDICTIONS = 5


class Framer:
    """Remembers the last frame, whose maps and scores stand in until newer ones exist."""

    def __init__(self) -> None:
        self._album = Album()
        self._survey: Survey | None = None
        self._session: object = None

    def forget(self) -> None:
        self._session = self._survey = None
        self._album.clear()

    def frame(self, agenda: Agenda) -> Json:
        job = agenda.request.job
        # Read first: work that finishes while this frame is built must bring another.
        busy, failure = agenda.busy, agenda.outcome.failure
        if job.session is not self._session:
            # After a refresh, equal keys no longer mean equal maps.
            self.forget()
            self._session = job.session
        if overtaken := agenda.overtaken:
            agenda.overtaken = None
            if overtaken.job.session is job.session:
                self._survey = peek(lambda: survey(overtaken, self._survey)) or self._survey
        try:
            self._survey = seen = survey(agenda.request, self._survey)
        except Pending, Exception:
            seen = None
        has_layers = (
            seen and "gradcam" in job.settings.methods and job.network and not job.session.is_given("gradcam")
        )
        frame = {
            "settings": job.settings,
            "view": agenda.view,
            "busy": busy,
            "failure": describe(failure) if failure else None,
            "image": self._image(job, LARGE),
            "thumbnails": [self._thumbnail(neighbour) for neighbour in agenda.thumbnails],
            "layers": (has_layers and peek(lambda: grid_layers(job.case()))) or (),
            "code": reproduction(job.settings, agenda.references),
            "panel": agenda.panel and self._panel(agenda.panel),
            **(self._findings(agenda, seen) if seen else self._placeholders(job)),
        }
        return {**frame, "pictures": self._album.turn_page()}

    def _placeholders(self, job: Job) -> Json:
        tiles = [Tile(name, job.session.members[name].label) for name in job.settings.methods]
        empty: Json = {
            "predictions": [],
            "target": None,
            "baselines": [],
            "verdict": "",
            "sampling": None,
            "disagreement": None,
        }
        return {**empty, "tiles": [self._tile(tile) for tile in (*tiles, Tile(ENSEMBLE_NAME, "Ensemble"))]}

    def _findings(self, agenda: Agenda, seen: Survey) -> Json:
        job, shares = agenda.request.job, seen.combined.shares if seen.combined else {}
        top = (
            []
            if seen.confidence is None
            else seen.confidence.topk(min(_PREDICTIONS, len(seen.confidence))).indices.tolist()
        )
        mixer = peek(agenda.request.ensembling.mixer) if agenda.view["tab"] == "trust" else None
        moments = seen.moments
        return {
            "predictions": [prediction(job, index, seen.confidence) for index in top],
            "target": None if seen.target is None else prediction(job, seen.target, seen.confidence),
            "tiles": [self._tile(tile, shares.get(name)) for name, tile in seen.tiles.items()],
            "baselines": [self._tile(tile) for tile in seen.baselines.values()],
            "verdict": seen.verdict,
            "sampling": moments
            and {
                "count": moments.count,
                "error": _finite(moments.relative_error(job.settings.variant)),
                "confidence": _finite(moments.confidence),
            },
            "disagreement": mixer
            and self._tile(Tile(ENSEMBLE_NAME, "Disagreement", "done", mixer.disagreement())),
        }

    def _image(self, job: Job, longest: int) -> Json | None:
        sample = peek(job.sample)
        if sample is None:
            return None
        height, width = sample.tensor.shape[1:]
        return {
            "name": sample.name,
            "width": width,
            "height": height,
            "range": job.value_range(),
            "photo": self._album.photo(job.image_key(), sample.backdrop, longest),
            "mask": self._album.mask(job.image_key(), sample.mask, longest),
        }

    def _thumbnail(self, job: Job) -> Json:
        index, sample = job.settings.image_index, peek(job.sample)
        photo = sample and self._album.photo(job.image_key(), sample.backdrop, THUMBNAIL)
        return {"index": index, "name": job.session.images.name(index), "photo": photo}

    def _tile(self, tile: Tile, share: float | None = None, longest: int = LARGE) -> Json:
        saliency = tile.saliency
        has_sign = saliency is not None and tile.name != ENSEMBLE_NAME
        return {
            **{
                name: getattr(tile, name)
                for name in ("name", "label", "state", "progress", "scores", "pending", "notes", "curves")
            },
            "error": describe(tile.error) if tile.error else None,
            "share": share,
            "detail": saliency.detail if saliency else "",
            "map": saliency and self._album.map(saliency, longest),
            "signed": self._album.signed(saliency, longest) if saliency and has_sign else None,
        }

    def _panel(self, panel: Panel) -> Json:
        work, done, failure = panel.work, panel.done, panel.failure
        result: Json = {"failure": describe(failure) if failure else None, "sheet": None, "tuning": None}
        if isinstance(work, Tuner):
            result["tuning"] = _tuning(work, done and not failure)
        elif work and (rows := peek(work.rows)):
            result["sheet"] = {"columns": work.columns, "rows": list(map(self._row, rows))}
        return result

    def _row(self, row: Row) -> Json:
        cells = [
            {"tile": self._tile(cell.tile, longest=SMALL), "settings": cell.settings} for cell in row.cells
        ]
        return {
            "label": row.label,
            "detail": row.detail,
            "image": self._image(row.job, SMALL),
            "cells": cells,
        }


def prediction(job: Job, index: int, known: Tensor | None) -> Json:
    """`known` holds every class's confidence."""
    confidence = None if known is None else float(known[index])
    is_probability = (
        confidence is not None and job.network is not None and job.network.head.task != "regression"
    )
    label = job.session.class_name(index)
    return {
        "index": index,
        "label": label,
        "confidence": _finite(confidence),
        "isProbability": is_probability,
    }


def _tuning(tuner: Tuner, done: bool) -> Json:
    trials = [
        {"settings": trial.point._asdict(), "score": trial.score, "error": _finite(trial.standard_error)}
        for trial in tuner.plan.trials()
    ]
    best = tuner.plan.best().point._asdict() if done else None
    return {
        "progress": round(tuner.progress, 3),
        "trials": trials,
        "best": best,
        "skipped": len(tuner.errors),
    }


def _finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and math.isfinite(value) else None
