"""Tune SmoothGrad and ensemble saliency explanations live in a notebook."""

# A script that wants one function does not load Jupyter or pandas.
lazy from xai_widget import metrics, normalization
lazy from xai_widget.ensemble.autoweighted import autoweighted
lazy from xai_widget.ensemble.norm import normEnsembleXAI
lazy from xai_widget.ensemble.supervised import supervisedXAI
lazy from xai_widget.explainers import SmoothGrad, VanillaGradients
lazy from xai_widget.explanation import explain
lazy from xai_widget.export.result import Result
lazy from xai_widget.tuning.evaluation import evaluate
lazy from xai_widget.tuning.tuning import tune
lazy from xai_widget.widget.explorer import Explorer

__version__ = "0.3.1"
__all__ = [
    "Explorer",
    "Result",
    "SmoothGrad",
    "VanillaGradients",
    "autoweighted",
    "evaluate",
    "explain",
    "metrics",
    "normEnsembleXAI",
    "normalization",
    "supervisedXAI",
    "tune",
]
