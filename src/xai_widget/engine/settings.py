"""Every setting that decides a result."""

from collections.abc import Mapping
from typing import Any

from xai_widget.frozen import FrozenDict
from xai_widget.methods.registry import METHODS
from xai_widget.options import SEED, Choice, Number, Option

ENSEMBLE = Choice(
    "ensemble",
    "Ensemble",
    "optimized",
    {
        "optimized": "Optimized",
        "autoweighted": "Weighted by scores",
        "avg": "Average",
        "min": "Minimum",
        "max": "Maximum",
        "max_abs": "Largest magnitude",
        "supervised": "Learned from masks",
    },
)
NORMALIZATION = Choice(
    "normalization",
    "Normalization",
    "mean_var",
    {"mean_var": "Mean and variance", "second_moment": "Second moment", "median_iqr": "Median and IQR"},
)
METRIC_WEIGHT = Number("metric_weights", "weight", 0, 0, 10**6, slider=(0, 1, 0.05))

OPTIONS: dict[str, Option] = {
    option.name: option
    for option in (
        *(option for method in METHODS.values() for option in method.options),
        ENSEMBLE,
        NORMALIZATION,
        SEED,
    )
}

#: These four are checked against the model, images and members at hand, by `Session`.
DEFAULTS: dict[str, Any] = {
    "methods": ("smoothgrad", "gradcam", "integrated_gradients"),
    "metric_weights": {"faithfulness": 1.0, "consistency": 0.2, "compactness": 0.0},
    "target": None,
    "image_index": 0,
    **{name: option.default for name, option in OPTIONS.items()},
}


class Settings(FrozenDict[str, Any]):
    """Checked values by name, also as attributes. `explain(model, image, **settings)` takes them back."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def but(self, changes: Mapping[str, Any] | None = None, **more: Any) -> Settings:
        """With values that are known to be valid."""
        return Settings({**self, **(changes or {}), **more})
