"""EnsembleXAI's metrics. The widget's own scale-free ones are listed in `xai_widget.metrics.registry`."""

from xai_widget.ensemble.autoweighted import ensemble_score
from xai_widget.metrics.accordance import (
    F1_score,
    accordance_precision,
    accordance_recall,
    intersection_over_union,
)
from xai_widget.metrics.distances import consistency, consistency_image, stability, stability_image
from xai_widget.metrics.impact import confidence_impact_ratio, decision_impact_ratio

__all__ = [
    "F1_score",
    "accordance_precision",
    "accordance_recall",
    "confidence_impact_ratio",
    "consistency",
    "consistency_image",
    "decision_impact_ratio",
    "ensemble_score",
    "intersection_over_union",
    "stability",
    "stability_image",
]
