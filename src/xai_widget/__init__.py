"""Tune SmoothGrad and ensemble saliency explanations live in a notebook."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xai_widget import metrics, normalization
    from xai_widget.ensemble.autoweighted import autoweighted
    from xai_widget.ensemble.norm import normEnsembleXAI
    from xai_widget.ensemble.supervised import supervisedXAI
    from xai_widget.explainers import SmoothGrad, VanillaGradients
    from xai_widget.explanation import explain
    from xai_widget.export.result import Result
    from xai_widget.tuning.evaluation import evaluate
    from xai_widget.tuning.tuning import tune
    from xai_widget.widget.explorer import Explorer

__version__ = "0.2.3"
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

# Imported on first use, so that a script which wants one function does not load Jupyter or pandas.
_MODULES = {
    "Explorer": "widget.explorer",
    "Result": "export.result",
    "SmoothGrad": "explainers",
    "VanillaGradients": "explainers",
    "autoweighted": "ensemble.autoweighted",
    "evaluate": "tuning.evaluation",
    "explain": "explanation",
    "normEnsembleXAI": "ensemble.norm",
    "supervisedXAI": "ensemble.supervised",
    "tune": "tuning.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_MODULES.get(name, name)}")
    return getattr(module, name) if name in _MODULES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
