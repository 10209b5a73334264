"""`tune`: the noise level, variant and sample count that score best on a set of images."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from xai_widget.engine.job import Job
from xai_widget.engine.session import Session
from xai_widget.engine.tiles import describe
from xai_widget.export.figure import NotebookFigure
from xai_widget.methods.smoothgrad import VARIANT
from xai_widget.steps import finish
from xai_widget.tuning.plan import NOISE_LEVELS, SAMPLE_COUNTS, Plan, Point
from xai_widget.tuning.runners import runner
from xai_widget.tuning.tuner import ImageScores, check_tunable


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    #: Keywords for `explain`, `Explorer` or `SmoothGrad`.
    best: dict[str, Any]
    #: noise_level, variant, n_samples, score and standard_error, best score first.
    trials: pd.DataFrame
    #: Why an image, by index, was left out.
    errors: dict[int, str]

    def plot(self) -> Figure:
        """Score against noise level, with a panel for each variant and a curve for each sample count."""
        variants = [name for name in VARIANT.choices if name in set(self.trials.variant)]
        figure = NotebookFigure(figsize=(0.6 + 2.9 * len(variants), 3), layout="constrained")
        panels = figure.subplots(1, len(variants), sharey=True, squeeze=False)[0]
        for axes, variant in zip(panels, variants, strict=True):
            trials = self.trials[self.trials.variant == variant].sort_values("noise_level")
            for count, curve in trials.groupby("n_samples"):
                style: dict[str, Any] = {"marker": "o", "markersize": 3, "linewidth": 1.2, "elinewidth": 0.5}
                axes.errorbar(
                    curve.noise_level, curve.score, curve.standard_error.fillna(0), label=count, **style
                )
            chosen = trials[(trials[list(self.best)] == pd.Series(self.best)).all(axis=1)]
            axes.scatter(
                chosen.noise_level, chosen.score, s=130, facecolors="none", edgecolors="black", zorder=5
            )
            axes.set(title=VARIANT.choices[variant], xlabel="Noise level")
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel("Weighted score")
        figure.legend(
            *panels[0].get_legend_handles_labels(), title="Samples", loc="outside right center", frameon=False
        )
        return figure

    def __repr__(self) -> str:
        return f"Tuning(best={self.best}, trials={len(self.trials)})"


def tune(
    model: Any,
    images: Any,
    masks: Any = None,
    metric_weights: Mapping[str, float] | None = None,
    *,
    noise_levels: Iterable[float] = NOISE_LEVELS,
    variants: Iterable[str] = tuple(VARIANT.choices),
    sample_counts: Iterable[int] = SAMPLE_COUNTS,
    client: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Tuning:
    """Search SmoothGrad's settings for the best mean of the weighted metrics over `images`.

    By default that is faithfulness and, with masks, localization. Other keywords are those of `explain`.
    """
    if fixed := sorted(settings.keys() & {*Point._fields, "image_index"}):
        raise TypeError(
            f"tune takes no {fixed[0]}. It searches all images, over the lists "
            "noise_levels, variants and sample_counts."
        )
    plan = Plan(noise_levels, variants, sample_counts)
    if metric_weights is None:
        metric_weights = {"faithfulness": 1.0} | ({} if masks is None else {"localization": 1.0})
    keywords = {**settings, "masks": masks, "metric_weights": metric_weights}
    session = Session(model, images, keywords)
    check_tunable(Job(session, session.settings))
    count, errors = len(session.images), dict[int, Exception]()
    with (
        runner(session, model, keywords, client) as run,
        tqdm(total=plan.rounds * count, disable=not progress) as bar,
    ):
        for round in range(plan.rounds):
            bar.update(len(errors))
            usable = [index for index in range(count) if index not in errors]
            points = plan.points(round)
            for index, outcome in run(partial(_scores, points=points), usable):
                if isinstance(outcome, Exception):
                    errors[index] = outcome
                    plan.forget(index)
                    warnings.warn(f"Skipped {session.images.name(index)}: {describe(outcome)}", stacklevel=2)
                else:
                    plan.record(index, dict(zip(points, outcome, strict=True)))
                bar.update()
            if len(errors) == count:
                raise errors[0]
    rows = [(*trial.point, trial.score, trial.standard_error) for trial in plan.trials()]
    trials = pd.DataFrame(rows, columns=[*Point._fields, "score", "standard_error"])
    trials = trials.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return Tuning(
        plan.best().point._asdict(), trials, {index: describe(error) for index, error in errors.items()}
    )


def _scores(job: Job, points: list[Point]) -> list[float]:
    """Without the points, which Dask would send back as plain tuples."""
    return list(finish(ImageScores(job, points).result).values())
