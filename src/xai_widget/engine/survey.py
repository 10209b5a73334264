"""What is known about a whole request at this moment: the source of every frame and every result."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from torch import Tensor

from xai_widget.engine.baselines import BASELINE_LABELS
from xai_widget.engine.ensembling import Combined
from xai_widget.engine.job import Job, contained
from xai_widget.engine.members import ENSEMBLE_NAME
from xai_widget.engine.request import Request
from xai_widget.engine.tiles import Tile, member_tile, scored
from xai_widget.ensemble.shares import weighted_score
from xai_widget.inputs.images import Sample
from xai_widget.methods.moments import Moments
from xai_widget.methods.smoothgrad import moments_so_far
from xai_widget.steps import Pending


@dataclass(frozen=True)
class Survey:
    sample: Sample
    image_key: Hashable
    target: int | None
    #: (classes,): probabilities, or a regression's values.
    confidence: Tensor | None
    members: dict[str, Tile]
    ensemble: Tile
    combined: Combined | None
    baselines: dict[str, Tile]
    #: SmoothGrad's stream, as far as it has come.
    moments: Moments | None
    #: Says so if the ensemble scores below its best member.
    verdict: str

    @property
    def tiles(self) -> dict[str, Tile]:
        return {**self.members, ENSEMBLE_NAME: self.ensemble}


def survey(request: Request, previous: Survey | None = None) -> Survey:
    """Raises `Pending` until the image has a prediction, and a failure that spoils the whole request."""
    job, metrics = request.job, request.job.settings.metric_weights
    target, image_key = job.target(), job.image_key()
    if previous and (previous.image_key, previous.target) != (image_key, target):
        previous = None
    before = previous.tiles if previous else {}
    members = {
        name: scored(member_tile(job, name, before.get(name)), job, subject, metrics, before.get(name))
        for name, subject in request.members.items()
    }
    ensemble, combined = ensemble_tile(request, members, previous.combined if previous else None)
    ensemble = scored(ensemble, job, request.ensembling.subject, metrics, before.get(ENSEMBLE_NAME))
    baselines = {
        name: scored(Tile(name, BASELINE_LABELS[name], "done"), job, subject, metrics)
        for name, subject in request.baselines.items()
    }
    has_stream = "smoothgrad" in members and job.network and not job.session.is_given("smoothgrad")
    return Survey(
        job.sample(),
        image_key,
        target,
        job.confidence(),
        members,
        ensemble,
        combined,
        baselines,
        moments_so_far(job.case(), job.settings) if has_stream else None,
        _verdict(job, members, ensemble),
    )


def ensemble_tile(
    request: Request, members: dict[str, Tile], previous: Combined | None = None
) -> tuple[Tile, Combined | None]:
    tile, ensembling = Tile(ENSEMBLE_NAME, "Ensemble"), request.ensembling
    try:
        found = contained(ensembling.combined)
    except Pending:
        drawn = {name: member.saliency for name, member in members.items() if member.saliency}
        if not drawn or request.job.settings.ensemble == "supervised":
            return replace(tile, progress=ensembling.progress), None
        stand_in = ensembling.provisional(drawn, [members[name].scores for name in drawn], previous)
        return replace(
            tile, state="partial", saliency=stand_in.saliency, progress=ensembling.progress
        ), stand_in
    if isinstance(found, Exception):
        return replace(tile, state="error", error=found), None
    return replace(tile, state="done", saliency=found.saliency), found


def _verdict(job: Job, members: dict[str, Tile], ensemble: Tile) -> str:
    weights = {metric: job.settings.metric_weights[metric] for metric in job.weighted_metrics}
    weights = weights or dict.fromkeys(job.settings.metric_weights, 1.0)
    tiles = [*members.values(), ensemble]
    if any(metric in tile.pending for tile in tiles for metric in weights):
        return ""
    weights = {metric: weight for metric, weight in weights.items() if metric in ensemble.scores}
    # An ensemble agrees with its own members, which can hide a loss on the metric that counts most.
    main = sorted(weights, key=weights.__getitem__, reverse=True)[:1]
    readings = [({metric: 1.0}, f"on {job.session.metrics[metric].label.lower()}") for metric in main]
    for counted, where in [*readings, (weights, "on your weighted metrics")]:
        own = weighted_score(ensemble.scores, counted)
        rivals = [(weighted_score(tile.scores, counted) or 0, tile.label) for tile in members.values()]
        best, label = max(rivals)
        if own is not None and round(own, 3) < round(best, 3):
            return f"The ensemble scores below {label} {where}: {own:.3f} against {best:.3f}."
    return ""
