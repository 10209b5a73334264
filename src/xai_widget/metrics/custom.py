"""The user's own metrics."""

from collections.abc import Callable
from typing import Any

from xai_widget.metrics.subject import Metric, NotMeasurable, Subject
from xai_widget.model.modes import plain_autograd
from xai_widget.model.randomness import PrivateRandomness
from xai_widget.model.snapshot import private_copy
from xai_widget.options import Number
from xai_widget.saliency import unit_range


def custom_metric(name: str, function: Callable[..., Any], model: Any) -> Metric:
    """`function(model, inputs, target, saliency)` takes an (H, W) array and gives a score, both in [0, 1]."""
    if not callable(function):
        raise TypeError(f"metrics[{name!r}] must be a function (model, inputs, target, saliency) -> score")
    own_function, own_model = private_copy([function, model], frozen=False)
    score = Number(f"The score of {name}", name, 0, 0, 1)

    def measure(subject: Subject) -> float:
        if subject.role == "searched":
            raise NotMeasurable("The ensemble was fitted to this metric, so its score would flatter it.")
        case = None if model is None else subject.case()

        def compute() -> float:
            saliency = unit_range(subject.values()).numpy()
            with PrivateRandomness(subject.seed):
                if case is None:
                    return score.check(own_function(None, None, None, saliency))
                with plain_autograd():
                    inputs = case.network.feed(case.image[None])
                    return score.check(own_function(own_model, inputs, case.target, saliency))

        return subject.store.step((subject.key, case and case.key, "custom", name, subject.seed), compute)

    summary = (getattr(function, "__doc__", None) or "Your own metric.").strip().splitlines()[0]
    return Metric(name, summary, measure)
