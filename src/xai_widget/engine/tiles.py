"""What is known about one map at this moment. Looking never runs a step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from xai_widget.engine.job import Job, contained
from xai_widget.metrics.faithfulness import curves
from xai_widget.metrics.subject import Subject
from xai_widget.saliency import Saliency, saliency_of
from xai_widget.steps import Pending, peek

State = Literal["waiting", "outdated", "partial", "done", "error"]


@dataclass(frozen=True)
class Tile:
    name: str
    label: str
    state: State = "waiting"
    saliency: Saliency | None = None
    progress: tuple[int, int] | None = None
    error: Exception | None = None
    scores: dict[str, float] = field(default_factory=dict)
    #: Metrics still to be measured. A score shown for one of them belongs to earlier settings.
    pending: tuple[str, ...] = ()
    #: Why a metric has no score.
    notes: dict[str, str] = field(default_factory=dict)
    #: Insertion and deletion.
    curves: tuple[tuple[float, ...], tuple[float, ...]] | None = None


def describe(error: BaseException) -> str:
    """Our own refusals are sentences; anything else needs its type to make sense."""
    return str(error) if isinstance(error, ValueError) and str(error) else f"{type(error).__name__}: {error}"


def member_tile(job: Job, name: str, previous: Tile | None = None) -> Tile:
    """`previous` shows the same image and class, and stands in until there is something newer."""
    tile = Tile(name, job.session.members[name].label)
    try:
        found = contained(partial(job.member, name))
    except Pending as pending:
        tile = replace(tile, progress=pending.progress if pending.progress[1] > 1 else None)
        so_far = pending.partial
        if so_far and (saliency := peek(lambda: saliency_of(so_far(), job.sample().tensor.shape[1:]))):
            return replace(tile, state="partial", saliency=saliency)
        if previous and previous.saliency:
            return replace(tile, state="outdated", saliency=previous.saliency)
        return tile
    if isinstance(found, Exception):
        return replace(tile, state="error", error=found)
    return replace(tile, state="done", saliency=found)


def scored(
    tile: Tile, job: Job, subject: Callable[[], Subject], metrics: Iterable[str], previous: Tile | None = None
) -> Tile:
    if tile.state == "error":
        return tile
    scores, notes, pending = {}, {}, []
    for metric in metrics:
        try:
            value = job.score(subject, metric) if tile.state == "done" else None
        except Pending:
            value = None
        if isinstance(value, Exception):
            notes[metric] = describe(value)
        elif value is not None:
            scores[metric] = value
        else:
            pending.append(metric)
            if previous and metric in previous.scores:
                scores[metric] = previous.scores[metric]
    has_curves = "faithfulness" in scores and "faithfulness" not in pending
    lines = curves(subject()) if has_curves else None
    return replace(tile, scores=scores, notes=notes, pending=tuple(pending), curves=lines)
