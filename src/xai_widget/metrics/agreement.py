"""Consistency: a map's mean rank correlation with the other members. A negative one counts as 0."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from xai_widget.metrics.subject import Metric, Subject, correlation, ranks
from xai_widget.saliency import Saliency


def _measure(subject: Subject) -> float:
    others = subject.others()

    def ranks_of(member: Saliency) -> NDArray[np.float32]:
        return ranks(subject.pixels(member.values))

    def compute() -> float:
        own = ranks(subject.pixels(subject.values()))
        theirs = [
            subject.store.now((other.key, subject.role, "ranks"), partial(ranks_of, other))
            for other in others
        ]
        # A lone member has nobody to disagree with.
        return float(np.mean([max(0.0, correlation(own, other)) for other in theirs] or [1.0]))

    return subject.measured(compute, "consistency", *(other.key for other in others))


CONSISTENCY = Metric("Consistency", "The map ranks pixels as the other methods do.", _measure)
