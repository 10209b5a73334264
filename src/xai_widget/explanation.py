"""`explain`: the widget's numbers, with no widget and no thread."""

from typing import Any

from xai_widget.engine.job import Job
from xai_widget.engine.request import Request
from xai_widget.engine.session import Session
from xai_widget.export.code import references
from xai_widget.export.result import Result, result_of
from xai_widget.steps import finish


def explain(model: Any, image: Any, **settings: Any) -> Result:
    """Explain one image with several methods, score the maps and combine them.

    Takes the keywords of `Explorer`. Given several images, `image_index` chooses among them.
    """
    # A request holds what it needs, and no later one could use a cache.
    session = Session(model, image, {"cache_bytes": 0, **settings}, share_weights=True)
    request = Request(Job(session, session.settings))
    finish(request.complete)
    return result_of(request, references(model, image, settings, session))
