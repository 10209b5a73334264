"""The finished explanation of one image."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import xai_widget
from xai_widget.engine.request import Request
from xai_widget.engine.settings import Settings
from xai_widget.engine.survey import survey
from xai_widget.engine.tiles import describe
from xai_widget.export.code import reproduction
from xai_widget.export.file import read_fields, write_fields
from xai_widget.frozen import FrozenDict
from xai_widget.saliency import BlankMap, unit_range
lazy from xai_widget.export.figure import NotebookFigure, grid_figure
lazy from xai_widget.export.look import Look


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Immutable. Its mappings are keyed by each method's name and by "ensemble"."""

    #: (H, W) in [0, 1].
    maps: Mapping[str, NDArray[np.float32]]
    #: (C, h, w), with their signs and in their own units.
    attributions: Mapping[str, NDArray[np.floating]]
    scores: Mapping[str, Mapping[str, float]]
    #: Each member's share in the ensemble.
    weights: Mapping[str, float]
    #: Why a method has no map.
    errors: Mapping[str, str]
    target: int | None
    settings: Settings
    #: The scores of "random" and "centre", and with a supervised ensemble those of "mean_mask".
    baselines: Mapping[str, Mapping[str, float]]
    #: Why a map lacks a score.
    notes: Mapping[str, Mapping[str, str]]
    #: Says so if the ensemble scores below its best member.
    verdict: str
    target_label: str | None
    #: The target's probability on the image, and its mean on SmoothGrad's noisy copies.
    confidence: float | None
    noisy_confidence: float | None
    #: The estimated relative L2 distance of SmoothGrad's attribution from that of infinitely many samples.
    sampling_error: float | None
    #: (H, W, 3), as the model saw it.
    image: NDArray[np.uint8]
    image_name: str
    mask: NDArray[np.bool_] | None
    #: Each map's title, and a few words on how it was made.
    titles: Mapping[str, str]
    details: Mapping[str, str]
    #: How `to_code` refers to the model, the images and the other arguments.
    references: Mapping[str, Any]
    versions: Mapping[str, str]

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _frozen(getattr(self, field.name)))
        object.__setattr__(self, "settings", Settings(self.settings))

    def plot(
        self,
        methods: list[str] | None = None,
        *,
        cmap: str = "inferno",
        opacity: float = 0.8,
        percentile: float = 99,
        signed: bool = False,
        top: float = 100,
        shared_scale: bool = False,
        scores: bool = True,
        columns: int | None = None,
    ) -> NotebookFigure:
        """The image and all or some maps. Colours stop at `percentile`; `top` keeps that percentage."""
        look = Look(cmap, opacity, percentile, signed, top, shared_scale)
        return grid_figure(self, methods, look, scores, columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, whole or not at all."""
        write_fields(path, vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Result:
        return cls(**read_fields(path, [field.name for field in fields(cls)]))

    def to_code(self) -> str:
        """Python that computes these maps again, as `result`."""
        code, release = reproduction(self.settings, self.references), str(self.versions["xai-widget"])
        if release == xai_widget.__version__:
            return code
        return f"# Made with xai-widget {release!r}. Its changelog lists the maps that differ since.\n{code}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        subject = f"{self.image_name!r}" + (f" as {self.target_label!r}" if self.target_label else "")
        errors = f", errors={dict(self.errors)}" if self.errors else ""
        return f"Result({subject}, maps={list(self.maps)}{errors})"


def result_of(request: Request, references: Mapping[str, Any]) -> Result:
    """`request` is complete. If no method gave a map, raises why, unless the maps are merely blank."""
    seen, settings = survey(request), request.job.settings
    tiles, target = seen.tiles, seen.target
    errors = [tile.error for tile in seen.members.values()]
    if all(error and not isinstance(error, BlankMap) for error in errors):
        raise next(error for error in errors if error)
    drawn = {name: tile.saliency for name, tile in tiles.items() if tile.saliency}
    moments = seen.moments if "smoothgrad" in drawn else None
    return Result(
        maps={name: unit_range(saliency.values).numpy() for name, saliency in drawn.items()},
        attributions={name: saliency.attribution.numpy() for name, saliency in drawn.items()},
        scores={name: tiles[name].scores for name in drawn},
        weights=seen.combined.shares if seen.combined else {},
        errors={name: describe(tile.error) for name, tile in tiles.items() if tile.error},
        target=target,
        settings=settings,
        baselines={name: tile.scores for name, tile in seen.baselines.items()},
        notes={name: tile.notes for name, tile in tiles.items() if tile.notes},
        verdict=seen.verdict,
        target_label=None if target is None else request.job.session.class_name(target),
        confidence=None if seen.confidence is None or target is None else float(seen.confidence[target]),
        noisy_confidence=moments.confidence if moments else None,
        sampling_error=moments.relative_error(settings.variant) if moments else None,
        image=seen.sample.backdrop,
        image_name=seen.sample.name,
        mask=seen.sample.mask,
        titles={name: tile.label for name, tile in tiles.items()},
        details={name: saliency.detail for name, saliency in drawn.items()},
        references=references,
        versions={
            "xai-widget": xai_widget.__version__,
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    )


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        # Over bytes, so that it cannot be made writable again and shares nothing with a cache.
        return np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)
    if isinstance(value, Mapping):
        return FrozenDict({key: _frozen(item) for key, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, (list, tuple)) else value
