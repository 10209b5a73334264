"""The built-in metrics, by the name that `metric_weights` takes."""

from xai_widget.metrics.agreement import CONSISTENCY
from xai_widget.metrics.compactness import COMPACTNESS
from xai_widget.metrics.faithfulness import FAITHFULNESS
from xai_widget.metrics.localization import LOCALIZATION
from xai_widget.metrics.steadiness import STABILITY

METRICS = {
    "faithfulness": FAITHFULNESS,
    "stability": STABILITY,
    "consistency": CONSISTENCY,
    "compactness": COMPACTNESS,
    "localization": LOCALIZATION,
}
