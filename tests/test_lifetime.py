"""What the widget lets go of, and when."""

import gc
import weakref

import pytest
from frames import eventually, idle, show
from models import assert_same_result, cnn, picture

from xai_widget import Explorer, explain

IMAGE = picture()
IMAGES = [IMAGE, picture(seed=1), picture(3, 12, 20, seed=2)]


def test_a_closed_widget_leaves_nothing():
    widget = Explorer(cnn(), IMAGE, n_samples=10_000)
    private = weakref.ref(widget._session.network.model)
    widget.close()
    idle()
    gc.collect()
    assert private() is None
    with pytest.raises(RuntimeError, match="closed"):
        widget.wait()


@pytest.mark.parametrize("tab", ["maps", "sweep", "images", "scores", "trust"])
def test_an_earlier_request_is_freed_without_the_garbage_collector(explorer, request, tab):
    widget, stores = explorer(cnn(), IMAGES, n_samples=4, prefetch=True), []
    request.addfinalizer(gc.enable)
    gc.disable()
    for level in (0.1, 0.2, 0.3, 0.4):
        widget.noise_level = level
        show(widget, tab=tab, sanity="on")
        stores.append(weakref.ref(widget._worker.agenda.request.job.store))
    assert eventually(lambda: not any(store() for store in stores[:2]), 10)


def test_fifty_dropped_widgets_leave_no_threads_or_model_copies():
    model, copies = cnn(), []
    for _ in range(50):
        widget = Explorer(model, IMAGE)
        copies.append(weakref.ref(widget._session.network.model))
    assert_same_result(widget.wait(), explain(model, IMAGE))
    assert eventually(lambda: gc.collect() is not None and sum(each() is not None for each in copies) == 1)
    idle()
    widget.close()
