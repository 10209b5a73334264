"""A result as a matplotlib figure. It avoids pyplot, so any thread may draw one and none stays open."""

import io
import math
import textwrap
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from xai_widget.engine.members import ENSEMBLE_NAME
from xai_widget.export.look import SIGNED_COLOUR_MAP, Look
from xai_widget.options import Number
from xai_widget.saliency import Saliency, magnitude, signed_map
lazy from xai_widget.export.result import Result

# Inches.
_PANEL, _GAP, _TITLE = 1.7, 0.12, 0.27
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_BELOW: dict[str, Any] = {
    "xycoords": "axes fraction",
    "textcoords": "offset points",
    "ha": "center",
    "va": "top",
}


class NotebookFigure(Figure):
    """Shows itself as a cell's last value, which a figure made without pyplot otherwise does not."""

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=100)

    def encoded(self, format: str, dpi: int = 300) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=format, dpi=dpi, facecolor="white")
        return buffer.getvalue()


def grid_figure(
    result: Result, names: list[str] | None, look: Look, scores: bool, columns: int | None
) -> NotebookFigure:
    names = list(result.titles) if names is None else [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in result.titles]:
        raise ValueError(f"This result has {', '.join(map(repr, result.titles))}, not {unknown[0]!r}")
    panels = len(names) + 1
    across: int = Number("columns", "", 1, 1, 100, whole=True).check(
        columns or math.ceil(panels / math.ceil(panels / 6))
    )
    captions = {name: _caption(result, name, ENSEMBLE_NAME in names) if scores else [] for name in names}
    footer = _footer(result, names, scores, across)
    picture = _PANEL * float(np.clip(result.image.shape[0] / result.image.shape[1], 0.25, 3))
    pitch = _TITLE + picture + 0.38 + 0.14 * max([0, *map(len, captions.values())])
    width, height = across * (_PANEL + _GAP), math.ceil(panels / across) * pitch + 0.1 + 0.12 * len(footer)
    figure = NotebookFigure(figsize=(width, height))

    def place(index: int, drop: float, tall: float, inset: float = 0) -> Axes:
        """Axes that start `drop` inches below the top of a panel's picture."""
        left = index % across * (_PANEL + _GAP) + _GAP / 2 + inset
        bottom = height - index // across * pitch - _TITLE - drop - tall
        return figure.add_axes((left / width, bottom / height, (_PANEL - 2 * inset) / width, tall / height))

    axes = place(0, 0, picture)
    _draw_picture(axes, result.image, result)
    _label(axes, "Input", _input_caption(result), 4)
    planes = {name: _plane(result, name, look.signed) for name in names if name in result.maps}
    ranges = {name: look.colour_range(*plane) for name, plane in planes.items()}
    # The ensemble is in units of its own.
    shared = [name for name in ranges if name != ENSEMBLE_NAME] if look.shared_scale else []
    widest = max((ranges[name][1] for name in shared), default=0)
    ranges |= {name: (-widest if planes[name][1] else 0, widest) for name in shared}
    for index, name in enumerate(names, 1):
        axes = place(index, 0, picture)
        _label(axes, result.titles[name], captions[name], 25)
        if name not in planes:
            message = textwrap.fill(_cut(result.errors[name], 200), 30)
            axes.text(0.5, 0.5, message, ha="center", va="center", fontsize=7, color="0.35", **_AS_TEXT)
            continue
        plane, signed = planes[name]
        colours = ScalarMappable(Normalize(*ranges[name]), SIGNED_COLOUR_MAP if signed else look.cmap)
        if look.top < 100:
            _draw_picture(
                axes, np.where(look.kept(plane, signed)[..., None], result.image, result.image // 8), result
            )
            continue
        grey = (result.image @ np.array([0.299, 0.587, 0.114]))[..., None]
        overlay = grey + look.opacity * (colours.to_rgba(plane, bytes=True)[..., :3] - grey)
        _draw_picture(axes, overlay.round().astype(np.uint8), result)
        _draw_bar(place(index, picture + 0.06, 0.06, inset=0.22), colours, ranges[name])
    figure.text(
        0.5, 0.07 / height, "\n".join(footer), ha="center", va="bottom", fontsize=7, color="0.35", **_AS_TEXT
    )
    return figure


def _plane(result: Result, name: str, signed: bool) -> tuple[NDArray[np.float32], bool]:
    """A map in its own units, and whether it has a sign."""
    attribution = torch.tensor(result.attributions[name])
    if name == ENSEMBLE_NAME:
        return attribution[0].numpy(), False
    values = magnitude(attribution, result.maps[name].shape)
    with_sign = signed_map(Saliency(name, values, attribution)) if signed else None
    return (values if with_sign is None else with_sign).numpy(), with_sign is not None


def _draw_picture(axes: Axes, pixels: NDArray[np.uint8], result: Result) -> None:
    axes.imshow(pixels, interpolation="antialiased")
    if result.mask is not None and result.mask.any() and not result.mask.all() and min(result.mask.shape) > 1:
        axes.contour(result.mask, [0.5], colors="#3fe0d0", linewidths=0.7)


def _draw_bar(axes: Axes, colours: ScalarMappable, limits: tuple[float, float]) -> None:
    axes.imshow(colours.to_rgba(np.linspace(*limits, 256)[None]), aspect="auto", extent=(0, 1, 0, 1))
    axes.set_xticks([0, 1], [f"{limit:.2g}" for limit in limits])
    axes.set_yticks([])
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=6.5, length=2, width=0.5, pad=1.5, colors="0.35")


def _label(axes: Axes, title: str, lines: list[str], drop: float) -> None:
    axes.set_axis_off()
    axes.set_title(_cut(title, 26), fontsize=9, pad=4, **_AS_TEXT)
    axes.annotate("\n".join(lines), (0.5, 0), (0, -drop), fontsize=7.5, linespacing=1.3, **_BELOW, **_AS_TEXT)


def _caption(result: Result, name: str, with_share: bool) -> list[str]:
    lines = [f"{_cut(metric, 20)} {score:.2f}" for metric, score in result.scores.get(name, {}).items()]
    return lines + ([f"share {result.weights[name]:.0%}"] if with_share and name in result.weights else [])


def _input_caption(result: Result) -> list[str]:
    if result.target_label is None:
        return []
    confidence = "" if result.confidence is None else f" ({result.confidence:.2f})"
    return textwrap.wrap(_cut(result.target_label, 44) + confidence, 28)


def _footer(result: Result, names: list[str], scores: bool, columns: int) -> list[str]:
    settings, parts = result.settings, []
    if result.noisy_confidence is not None and {"smoothgrad", ENSEMBLE_NAME} & set(names):
        parts.append(
            f"SmoothGrad: {settings.variant}, noise {settings.noise_level:g}, {settings.n_samples} samples."
        )
    if ENSEMBLE_NAME in names:
        parts.append(f"Ensemble: {settings.ensemble}.")
    chance = [result.baselines.get(name, {}).get("faithfulness") for name in ("random", "centre")]
    if scores and None not in chance:
        parts.append(f"Faithfulness of a random map {chance[0]:.2f}, of a centred blob {chance[1]:.2f}.")
    return textwrap.wrap(" ".join(parts), 33 * columns)


def _cut(text: str, length: int) -> str:
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= length else text[: length - 1] + "…"
