"""Everything that one set of settings asks for, most visible first."""

from collections.abc import Callable
from functools import partial

from xai_widget.engine.baselines import baseline_subject
from xai_widget.engine.ensembling import Ensembling
from xai_widget.engine.job import Job, contained
from xai_widget.engine.members import ENSEMBLE_NAME
from xai_widget.metrics.subject import Subject
from xai_widget.steps import Pending, in_order


class Request:
    """Each method raises `Pending` until its part is done. Failures that stay in a tile count as done."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.ensembling = Ensembling(job)
        self.members = {name: partial(job.member_subject, name) for name in job.settings.methods}
        self.baselines: dict[str, Callable[[], Subject]] = {}
        if job.settings.metric_weights:
            self.baselines = {name: partial(baseline_subject, job, name) for name in ("random", "centre")}
            if job.settings.ensemble == "supervised":
                self.baselines["mean_mask"] = self.ensembling.supervision.mean_mask_subject

    def subjects(self) -> dict[str, Callable[[], Subject]]:
        return {**self.members, ENSEMBLE_NAME: self.ensembling.subject}

    def member_maps(self) -> None:
        self.job.target()
        waiting = []
        for name in self.members:
            try:
                contained(partial(self.job.member, name))
            except Pending as pending:
                waiting.append(pending)
        try:
            if waiting:
                # What takes one step goes before a stream of samples.
                raise min(waiting, key=lambda pending: (pending.run is None, pending.progress[1] > 1))
        finally:
            # Their tracebacks hold this frame, and the cycle would keep the request's tensors.
            waiting.clear()

    def maps(self) -> None:
        in_order(self.member_maps, partial(contained, self.ensembling.combined))

    def complete(self) -> None:
        job, subjects = self.job, list(self.subjects().values())
        unweighted = [metric for metric in job.settings.metric_weights if metric not in job.weighted_metrics]
        # Stability computes every map again, so it waits for all other scores.
        costly = [metric for metric in unweighted if job.session.metrics[metric].recomputes_maps]
        quick = [metric for metric in job.settings.metric_weights if metric not in costly]
        everything = [*subjects, *self.baselines.values()]
        in_order(self.maps, partial(job.scores, everything, quick), partial(job.scores, everything, costly))
