"""What the browser needs to build the controls. It knows no method or metric by name."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from xai_widget.engine.session import Session
from xai_widget.engine.settings import METRIC_WEIGHT, OPTIONS
from xai_widget.engine.sheets import IMAGES_PER_PAGE
from xai_widget.export.look import COLOUR_MAPS, SIGNED_COLOUR_MAP
from xai_widget.methods.case import Method
from xai_widget.metrics.faithfulness import SHOWN
from xai_widget.options import Choice, Number, Option


def schema(session: Session, model_id: str) -> dict[str, Any]:
    lacks = session.supervision_lacks()
    return {
        "modelId": model_id,
        "controls": {name: _control(option) for name, option in {**OPTIONS, "weight": METRIC_WEIGHT}.items()},
        "unavailable": {"supervised": lacks} if lacks else {},
        "methods": [
            {
                "name": name,
                "label": member.label,
                "options": [option.name for option in member.options] if isinstance(member, Method) else [],
            }
            for name, member in session.members.items()
        ],
        "metrics": [
            {"name": name, "label": metric.label, "description": metric.description}
            for name, metric in session.metrics.items()
        ],
        "hasModel": session.network is not None,
        "imageCount": len(session.images),
        "imagesPerPage": IMAGES_PER_PAGE,
        "curveFractions": SHOWN.fractions,
        "colourMaps": {name: _colour_table(name) for name in COLOUR_MAPS},
        "signedColours": _colour_table(SIGNED_COLOUR_MAP),
    }


def _control(option: Option) -> dict[str, Any]:
    if isinstance(option, Number):
        return {
            "kind": "number",
            "label": option.label,
            "low": option.low,
            "high": option.high,
            "slider": option.slider,
        }
    if isinstance(option, Choice):
        return {"kind": "choice", "label": option.label, "choices": list(option.choices.items())}
    return {"kind": "layer", "label": option.label}


def _colour_table(name: str) -> bytes:
    return colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3].tobytes()
