"""What the widget computes, in what order, and what it reuses."""

import base64
import math
import threading
import time

import pytest
from frames import eventually, finished_frame, idle, record_frames, tile
from models import BARE, Meter, assert_same_result, cnn, distance, picture

from xai_widget import explain
from xai_widget.breaks import at_breaks
from xai_widget.cache import Cache
from xai_widget.methods.case import Pace
from xai_widget.metrics import faithfulness
from xai_widget.model.fast import rewrite
from xai_widget.steps import Cancelled
from xai_widget.widget.still import picture_of

IMAGE = picture()
IMAGES = [IMAGE, picture(seed=1), picture(3, 12, 20, seed=2)]


@pytest.mark.parametrize("size", [16, 224])
def test_the_walk_50_100_30_costs_100_gradients(explorer, meter, size):
    image = picture(3, size, size)
    widget = explorer(meter.watch(cnn()), image, **BARE)
    for count, variant in [(50, "squared"), (50, "var"), (100, "standard"), (30, "var"), (30, "squared")]:
        widget.n_samples, widget.variant = count, variant
        result = widget.wait()
    assert meter.gradients == 100
    assert_same_result(result, explain(cnn(), image, **BARE, n_samples=30))


def test_going_back_costs_nothing(explorer, meter):
    widget = explorer(meter.watch(cnn()), IMAGES)
    first = widget.wait()
    widget.noise_level, widget.image_index = 0.3, 1
    widget.wait()
    calls = meter.calls
    widget.set_state({"noise_level": 0.15, "image_index": 0})
    assert_same_result(widget.wait(), first, 1e-9)
    assert meter.calls == calls


@pytest.mark.parametrize(
    "change",
    [{"variant": "var"}, {"metric_weights": {"faithfulness": 0.1, "compactness": 1}}, {"ensemble": "max"}],
)
def test_some_changes_redraw_while_the_model_is_blocked(explorer, meter, change):
    widget = explorer(meter.watch(cnn()), IMAGE)
    before, gradients = finished_frame(widget), meter.gradients
    meter.gate.clear()
    widget.set_state(change)
    # Only a new member needs the model to finish the ensemble's map.
    state = "partial" if "variant" in change else "done"

    def redrawn():
        ensemble = tile(frame := widget._frame, "ensemble")
        return ensemble["map"] != tile(before, "ensemble")["map"] and ensemble["state"] == state and frame

    frame = eventually(redrawn)
    meter.gate.set()
    assert [each["state"] for each in frame["tiles"][:-1]] == ["done"] * 3
    assert frame["busy"] and "faithfulness" in tile(frame, "ensemble")["pending"]
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, **change))
    assert meter.gradients == gradients


def test_the_newest_request_wins_and_old_maps_are_marked(explorer, meter):
    widget = explorer(meter.watch(cnn()), IMAGE, **BARE, n_samples=400)
    finished_frame(widget)
    meter.gate.clear()
    for step in range(1, 30):
        widget.noise_level = 0.2 + step / 100
    frame = eventually(lambda: (f := widget._frame)["settings"]["noise_level"] == widget.noise_level and f)
    assert tile(frame, "smoothgrad")["state"] == "outdated" and frame["busy"]
    meter.gate.set()
    widget.wait()
    assert meter.gradients <= 2 * 400 + meter.largest_batch


def test_a_drag_that_outruns_the_model_shows_the_levels_that_it_passed(explorer, meter):
    widget = explorer(meter.watch(cnn()), IMAGE, **BARE, n_samples=1)
    shown = [tile(finished_frame(widget), "smoothgrad")["map"]]
    levels, turn = iter([0.3, 0.4, 0.5]), threading.Semaphore(0)

    def moved_on(meter):
        widget.noise_level = next(levels, 0.5)
        assert turn.acquire(timeout=60)

    meter.before = moved_on
    widget.noise_level = 0.2
    for passed in (0.2, 0.3, 0.4):
        turn.release()
        frame = eventually(lambda: tile(f := widget._frame, "smoothgrad")["map"] not in shown and f)
        new = tile(frame, "smoothgrad")
        # A frame that was begun before the slider moved on has that level's own map.
        assert new["state"] == ("done" if frame["settings"]["noise_level"] == passed else "outdated")
        shown.append(new["map"])
    meter.before = None
    turn.release()
    widget.wait(60)
    widget.noise_level = 0.4
    assert tile(finished_frame(widget), "smoothgrad")["map"] == shown[-1]


def test_maps_sharpen_before_any_score_arrives(explorer, meter):
    meter.gate.clear()
    meter.before = lambda meter: time.sleep(0.02 * min(meter.rows, 5))
    widget = explorer(meter.watch(cnn()), IMAGE, methods=["smoothgrad"], n_samples=30, ensemble="avg")
    frames = record_frames(widget)
    meter.gate.set()
    finished_frame(widget)
    partial = [each for frame in frames if (each := tile(frame, "smoothgrad"))["state"] == "partial"]
    counts = [each["progress"][0] for each in partial]
    assert len(set(counts)) > 1 and counts == sorted(counts) and not any(each["scores"] for each in partial)


@pytest.mark.parametrize(("change", "dropped"), [({"noise_level": 0.3}, True), ({"variant": "var"}, False)])
def test_scoring_gives_way_inside_a_pass_to_a_missing_map(explorer, monkeypatch, change, dropped):
    monkeypatch.setattr(rewrite, "_WORTH_A_MODEL", 0)
    model, passes, changes = cnn(), [], []

    def entered(_, inputs):
        passes.append(False)
        if changes and not inputs[0].requires_grad:
            changes.pop()()

    model.register_forward_pre_hook(entered)
    model.register_forward_hook(lambda *_: passes.__setitem__(-1, True))
    widget = explorer(model, IMAGE, **BARE, n_samples=6, ensemble="avg")
    widget.wait(60)
    changes.append(lambda: widget.set_state(change))
    widget.metric_weights = {"faithfulness": 1}
    eventually(lambda: not changes)
    result = widget.wait(60)
    assert passes.count(False) == dropped
    assert_same_result(result, explain(cnn(), IMAGE, **result.settings))


@pytest.mark.parametrize(
    ("change", "in_step", "dropped"),
    [
        ({"noise_level": 0.4}, 1, False),
        ({"noise_level": 0.4}, 2, True),
        ({"variant": "var"}, 2, False),
        ({"n_samples": 700}, 2, False),
    ],
)
def test_sampling_gives_way_inside_a_pass_once_it_has_a_map(explorer, monkeypatch, change, in_step, dropped):
    monkeypatch.setattr(rewrite, "_WORTH_A_MODEL", 0)
    model, passes, changed_in, changed = cnn(), [], [], threading.Event()

    def entered(_, inputs):
        passes.append(False)
        if [len(passes)] == changed_in:
            widget.set_state(change)
            changed.set()

    model.register_forward_pre_hook(entered)
    model.register_forward_hook(lambda *_: passes.__setitem__(-1, True))
    widget = explorer(model, IMAGE, **BARE, n_samples=600, ensemble="avg")
    widget.wait(60)
    changed_in.append(len(passes) + in_step)
    widget.noise_level = 0.3
    assert changed.wait(60)
    result = widget.wait(60)
    assert passes.count(False) == dropped
    assert_same_result(result, explain(cnn(), IMAGE, **result.settings))


@pytest.mark.parametrize("has_twin", [True, False])
def test_steps_grow_only_where_they_can_be_broken_off(explorer, monkeypatch, has_twin):
    monkeypatch.setattr(rewrite, "_WORTH_A_MODEL", 0 if has_twin else math.inf)
    monkeypatch.setattr(Pace, "rows", lambda pace, kind, most, seconds=None: min(most, 24 if seconds else 4))
    model, batches = cnn(), []
    model.register_forward_pre_hook(lambda _, x: batches.extend([len(x[0])] * x[0].requires_grad))
    explorer(model, IMAGE, **BARE, n_samples=73).wait(60)
    assert batches == ([1, 4, *[8] * 8, 4] if has_twin else [1] + [4] * 18)


@pytest.mark.parametrize(
    ("change", "dropped"),
    [({"noise_level": 0.4}, True), ({"noise_level": 0.175}, False), ({"variant": "var"}, True)],
)
def test_a_guess_gives_way_inside_a_pass_unless_it_was_right(explorer, monkeypatch, change, dropped):
    monkeypatch.setattr(rewrite, "_WORTH_A_MODEL", 0)
    model, passes, guessed = cnn(), [], []

    def entered(_, inputs):
        passes.append(False)
        if guessed:
            guessed.append(True)
        if len(guessed) == 3:
            widget.set_state(change)

    model.register_forward_pre_hook(entered)
    model.register_forward_hook(lambda *_: passes.__setitem__(-1, True))
    widget = explorer(model, IMAGE, **BARE, n_samples=600, ensemble="avg")
    widget.wait(60)
    guessed.append(True)
    widget.prefetch = True
    eventually(lambda: all(getattr(widget, name) == value for name, value in change.items()))
    result = widget.wait(60)
    idle()
    assert passes.count(False) == dropped
    assert_same_result(result, explain(cnn(), IMAGE, **result.settings))


def test_the_saved_picture_can_be_broken_off():
    def cancel():
        raise Cancelled

    result = explain(cnn(), IMAGE, **BARE)
    with pytest.raises(Cancelled), at_breaks(cancel):
        picture_of(result)
    assert base64.b64decode(picture_of(result)["image/png"]) == result.plot()._repr_png_()


def test_a_long_stream_does_not_search_its_whole_length_at_each_step(monkeypatch):
    lookups, get = [], Cache.get
    monkeypatch.setattr(Cache, "get", lambda cache, key: lookups.append(key) or get(cache, key))
    explain(cnn(), IMAGE, **BARE, n_samples=5000)
    assert len(lookups) < 1000


def test_prefetch_is_bounded_and_answers_the_next_move(explorer, meter):
    widget = explorer(meter.watch(cnn()), IMAGE, **BARE, prefetch=True)
    widget.wait()
    idle()
    assert meter.gradients == 50 + 4 * 50 + 50
    widget.prefetch = False
    widget.noise_level = 0.175
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, **BARE, noise_level=0.175))
    assert meter.gradients == 300


def test_a_finished_map_outlasts_the_checkpoints_of_later_ones(explorer, meter):
    def walk(widget):
        for level in (0.15, 0.2, 0.25, 0.3, 0.35, 0.4):
            widget.noise_level = level
            widget.wait()
        return widget

    image = picture(3, 64, 64)
    everything = walk(explorer(cnn(), image, **BARE))._session.cache.nbytes
    widget = walk(explorer(meter.watch(cnn()), image, **BARE, cache_bytes=4 * 2**20))
    assert everything > 6 * 2**20 and meter.gradients == 300
    widget.noise_level = 0.15
    widget.wait()
    assert meter.gradients == 300


def test_a_given_target_costs_no_further_model_call(explorer):
    predicted, given, in_a_widget = Meter(), Meter(), Meter()
    settings = {**BARE, "n_samples": 1}
    target = explain(predicted.watch(cnn()), IMAGE, **settings).target
    explain(given.watch(cnn()), IMAGE, **settings, target=target)
    explorer(in_a_widget.watch(cnn()), IMAGE, **settings, target=target).wait()
    assert predicted.calls == given.calls == in_a_widget.calls


def test_the_ensemble_does_not_wait_for_the_shown_scores(monkeypatch):
    asked, images = [], faithfulness._Probe.images
    monkeypatch.setattr(
        faithfulness._Probe,
        "images",
        lambda probe, count: asked.append(probe.removal) or images(probe, count),
    )
    explain(cnn(), IMAGE)
    searched = [removal is faithfulness.SEARCHED for removal in asked]
    assert 0 < sum(searched) < len(searched) and searched == sorted(searched, reverse=True)


@pytest.mark.parametrize("capacity", [0, 100_000])
def test_the_cache_is_bounded(explorer, capacity):
    widget = explorer(cnn(), IMAGE, cache_bytes=capacity, n_samples=500)
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, n_samples=500))
    assert widget._session.cache.nbytes <= capacity


def test_a_slow_member_does_not_hold_up_the_others(explorer):
    release = threading.Event()

    def slow(model, inputs, target):
        assert release.wait(60)
        return inputs

    widget = explorer(cnn(), IMAGE, methods=[{"slow": slow}, "smoothgrad"])
    widget.noise_level = 0.3
    frame = eventually(
        lambda: (f := widget._frame) and tile(f, "smoothgrad")["scores"].get("faithfulness") and f
    )
    assert tile(frame, "slow")["state"] == "waiting" and tile(frame, "ensemble")["state"] == "partial"
    with pytest.raises(TimeoutError):
        widget.wait(0.01)
    release.set()
    assert distance(widget.wait().attributions["slow"], IMAGE) == 0
