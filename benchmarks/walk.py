"""Twenty moves of a hand on the default widget, against rerunning a Captum cell for each."""

import threading
import time
from functools import partial

import peers
from timing import Row, load_image, load_model, seconds

from xai_widget import Explorer


def weights(faithfulness, consistency, compactness):
    return {"faithfulness": faithfulness, "consistency": consistency, "compactness": compactness}


MOVES = [
    *(("noise_level", level) for level in (0.175, 0.2, 0.3)),
    *(("variant", variant) for variant in ("standard", "var", "squared")),
    *(("noise_level", level) for level in (0.15, 0.125, 0.1)),
    *(("n_samples", count) for count in (75, 100, 30, 50)),
    *(("metric_weights", weights(*each)) for each in ((0.5, 0.2, 0), (0.5, 0.2, 0.5), (1, 0.2, 0))),
    *(("noise_level", level) for level in (0.2, 0.1, 0.075, 0.1)),
]


def waits(model, image, thought):
    """The total wait for the methods' maps, and for the ensemble too. Each move awaits both."""
    widget, changed, totals = Explorer(model, image), threading.Condition(), [0, 0]

    def notify(change):
        with changed:
            changed.notify()

    def shows(name, value, tiles):
        frame = widget._frame
        return frame["settings"][name] == value and all(
            tile["state"] == "done" for tile in frame["tiles"][tiles]
        )

    widget.observe(notify, "_frame")
    widget.wait()
    for name, value in MOVES:
        time.sleep(thought)
        started = time.perf_counter()
        setattr(widget, name, value)
        for index, tiles in enumerate((slice(-1), slice(None))):
            with changed:
                assert changed.wait_for(partial(shows, name, value, tiles), 120)
            totals[index] += time.perf_counter() - started
    widget.close()
    return totals


def walk():
    model, image = load_model("ResNet-18"), load_image()
    batch, settings, peer = peers.best_batch(model, image, 50), {}, 0
    for name, value in MOVES:
        settings |= {} if name == "metric_weights" else {name: value}
        peer += seconds(partial(peers.rerun_cell, model, image, batch, **settings))
    for thought, target in ((2, 10), (0, 4)):
        for what, total in zip(
            ("methods' maps", "optimized ensemble too"), waits(model, image, thought), strict=True
        ):
            yield Row(f"Walk with {thought} s of thought: wait for the {what}", total, peer, target)
