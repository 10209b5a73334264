"""The work behind the tab that is open."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xai_widget.engine.job import Job
from xai_widget.engine.sanity import SanityCheck
from xai_widget.engine.sheets import Gallery, Sweep
from xai_widget.frozen import FrozenDict
from xai_widget.limits import MAX_IMAGES
from xai_widget.options import Choice, Number
from xai_widget.tuning.plan import Point
from xai_widget.tuning.tuner import Tuner


def _choice(name: str, *values: str) -> Choice:
    return Choice(name, name, values[0], {value: value for value in values})


_VIEW_OPTIONS: tuple[Choice | Number, ...] = (
    _choice("tab", "maps", "sweep", "images", "scores", "trust", "tune"),
    _choice("across", "n_samples", "variant"),
    Number("page", "page", 0, 0, MAX_IMAGES, whole=True),
    _choice("sanity", "off", "on"),
    _choice("scope", "image", "all"),
    _choice("tuning", "off", "running", "stopped"),
)


def checked_view(view: Any) -> FrozenDict[str, Any]:
    if not isinstance(view, Mapping):
        raise ValueError(f"The view must be a dict, not {view!r}")
    return FrozenDict(
        {option.name: option.check(view.get(option.name, option.default)) for option in _VIEW_OPTIONS}
    )


@dataclass
class Panel:
    #: Equal keys mean the same work, which then goes on across a change of other settings.
    key: Any
    work: Sweep | Gallery | SanityCheck | Tuner | None = None
    done: bool = False
    failure: BaseException | None = None


def panel_for(view: Mapping[str, Any], job: Job, previous: Panel | None) -> Panel | None:
    def keyed(*ignored: str, **view_part: Any) -> Any:
        return (
            job.session,
            view["tab"],
            view_part,
            {k: v for k, v in job.settings.items() if k not in ignored},
        )

    if view["tab"] == "sweep":
        key = keyed("noise_level", view["across"], "ensemble", "normalization", across=view["across"])
    elif view["tab"] == "images":
        key = keyed("image_index", "target", page=view["page"])
    elif view["tab"] == "trust" and view["sanity"] == "on":
        key = keyed("metric_weights", "ensemble", "normalization")
    elif view["tab"] == "tune" and view["tuning"] != "off":
        per_image = ("image_index", "target") if view["scope"] == "all" else ()
        key = keyed(*Point._fields, *per_image, "ensemble", "normalization", scope=view["scope"])
    else:
        return None
    if previous and previous.key == key and not previous.failure:
        return previous
    try:
        return Panel(key, _work(view, job))
    except ValueError as refusal:
        return Panel(key, done=True, failure=refusal)


def _work(view: Mapping[str, Any], job: Job) -> Sweep | Gallery | SanityCheck | Tuner:
    if view["tab"] == "sweep":
        return Sweep(job, view["across"])
    if view["tab"] == "images":
        return Gallery(job, view["page"])
    if view["tab"] == "trust":
        return SanityCheck(job)
    return Tuner(
        job, range(len(job.session.images)) if view["scope"] == "all" else [job.settings.image_index]
    )
