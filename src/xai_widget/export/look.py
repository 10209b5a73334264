"""How maps are coloured. js/look.ts does the same in the browser."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from xai_widget.options import Number

COLOUR_MAPS = ("inferno", "viridis", "magma", "cividis", "turbo", "gray")
SIGNED_COLOUR_MAP = "RdBu_r"


@dataclass(frozen=True)
class Look:
    cmap: str
    opacity: float
    percentile: float
    signed: bool
    top: float
    shared_scale: bool

    def __post_init__(self) -> None:
        for name, low, high in (("opacity", 0, 1), ("percentile", 50, 100), ("top", 0.1, 100)):
            Number(name, name, high, low, high).check(getattr(self, name))

    def colour_range(self, plane: NDArray[np.float32], signed: bool) -> tuple[float, float]:
        sizes = np.abs(plane) if signed else plane
        low, cap = 0.0 if signed else float(plane.min()), float(np.percentile(sizes, self.percentile))
        # In a sparse map the percentile can be the background.
        cap = cap if cap > low else float(sizes.max())
        return -cap if signed else low, cap

    def kept(self, plane: NDArray[np.float32], signed: bool) -> NDArray[np.bool_]:
        """The pixels of the cut-out. A flat background is never among them."""
        sizes = np.abs(plane) if signed else plane
        return (sizes >= np.percentile(sizes, 100 - self.top)) & (sizes > sizes.min())
