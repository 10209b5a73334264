"""`evaluate`: every method's scores on every image of a data set."""

import os
import warnings
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from xai_widget.engine.job import Job
from xai_widget.engine.request import Request
from xai_widget.engine.session import Session
from xai_widget.engine.tiles import describe
from xai_widget.export.result import result_of
from xai_widget.steps import finish
from xai_widget.tuning.checkpoint import Checkpoint
from xai_widget.tuning.runners import runner

# No image is visited twice, so a cache only has to carry one image's work.
_CACHE_BYTES = 64 * 2**20


def evaluate(
    model: Any,
    images: Any,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """A table of image, method, metric, score and image_index, for members, ensemble and baselines.

    Takes the keywords of `explain`. What failed is warned of, and listed in the table's `attrs["errors"]`.
    """
    if "image_index" in settings:
        raise TypeError("evaluate takes every image, so it has no image_index")
    if settings.get("ensemble") != "supervised":
        settings = {"cache_bytes": _CACHE_BYTES, **settings}
    session = Session(model, images, settings)
    if not session.settings.metric_weights:
        raise ValueError("metric_weights is empty, so there is nothing to score")
    saved = None if checkpoint is None else Checkpoint(checkpoint, session, model, settings)
    finished, skipped = dict(saved.finished) if saved else {}, dict[int, str]()
    count, name, first_failure = len(session.images), session.images.name, None
    remaining = [index for index in range(count) if index not in finished]
    with (
        runner(session, model, settings, client) as run,
        tqdm(total=count, initial=len(finished), disable=not progress) as bar,
    ):
        for index, outcome in run(_scores, remaining):
            if isinstance(outcome, Exception):
                skipped[index], first_failure = describe(outcome), first_failure or outcome
                warnings.warn(f"Skipped {name(index)}: {skipped[index]}", stacklevel=2)
            else:
                finished[index] = outcome
                if saved:
                    saved.add(index, outcome)
            bar.update()
    if first_failure and not finished:
        raise first_failure
    rows = [
        (name(index), method, metric, score, index)
        for index in sorted(finished)
        for method, scores in finished[index]["scores"].items()
        for metric, score in scores.items()
    ]
    gaps = [
        (index, method, error) for index in finished for method, error in finished[index]["errors"].items()
    ]
    if gaps:
        warnings.warn(
            f'{len(gaps)} maps failed and have no rows; see attrs["errors"]. First: {gaps[0][2]}',
            stacklevel=2,
        )
    table = pd.DataFrame(rows, columns=["image", "method", "metric", "score", "image_index"])
    table.attrs["errors"] = [
        {"image": name(index), "image_index": index, "method": method, "error": error}
        for index, method, error in [*((index, None, error) for index, error in skipped.items()), *gaps]
    ]
    return table


def _scores(job: Job) -> dict[str, Any]:
    request = Request(job)
    finish(request.complete)
    result = result_of(request, {})
    baselines = {f"{name} baseline": scores for name, scores in result.baselines.items()}
    return {"scores": {**result.scores, **baselines}, "errors": result.errors}
