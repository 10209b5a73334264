"""The widget's promises, from Python."""

import copy
import signal
import threading
import time

import pytest
import torch
from frames import eventually, finished_frame, record_frames, tile
from models import BARE, assert_same_result, cnn, picture, state_of

from xai_widget import Explorer, explain

IMAGE = picture()
IMAGES = [IMAGE, picture(seed=1), picture(3, 12, 20, seed=2)]


def test_gives_the_numbers_of_explain(explorer):
    widget = explorer(cnn(), IMAGES, prefetch=True)
    assert_same_result(widget.wait(), explain(cnn(), IMAGE))
    widget.noise_level, widget.image_index, widget.metric_weights = 0.3, 2, {"stability": 1}
    assert_same_result(
        widget.wait(), explain(cnn(), IMAGES[2], noise_level=0.3, metric_weights={"stability": 1})
    )


def test_a_hook_may_refer_to_a_widget(explorer):
    model, seen = cnn(), set()
    widget = explorer(model, IMAGE, **BARE)
    first = widget.wait(60)
    model.register_forward_hook(lambda *_: seen.add(widget.model_id))
    widget.refresh()
    assert_same_result(widget.wait(60), first)
    assert seen == {widget.model_id}


def test_the_answer_to_a_change_fills_a_loopback_segment(explorer):
    widget = explorer(cnn(), IMAGE, **BARE)
    finished_frame(widget)
    frames = record_frames(widget)
    widget.noise_level = 0.3
    finished_frame(widget)
    pictures = [picture["data"] for picture in frames[0]["pictures"].values() if picture]
    assert sum(map(len, [*pictures, frames[0]["filler"]])) == 2**16
    assert not any(frame["filler"] for frame in frames[1:])


def test_a_picture_is_sent_once(explorer):
    widget = explorer(cnn(), IMAGE)
    frames = [finished_frame(widget)]
    later = record_frames(widget)
    widget.variant = "var"
    finished_frame(widget)
    sent = [name for frame in later for name, picture in frame["pictures"].items() if picture]
    assert len(sent) == len(set(sent)) and not {
        frames[0]["image"]["photo"],
        tile(frames[0], "gradcam")["map"],
    } & set(sent)
    widget._handle_custom_msg({"type": "ping", "frame": 0}, [])
    assert eventually(lambda: all(widget._frame["pictures"].values()))


def test_it_explains_the_given_weights_until_refresh(explorer):
    model, image = cnn(), IMAGE.clone()
    widget = explorer(model, image)
    model.load_state_dict(cnn(seed=1).state_dict())
    image.zero_()
    widget.noise_level = 0.2
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, noise_level=0.2))
    widget.refresh()
    assert_same_result(widget.wait(), explain(cnn(seed=1), IMAGE, noise_level=0.2))


def test_training_in_another_thread_is_undisturbed(explorer):
    def train(model, between_steps):
        torch.manual_seed(0)
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        for step in range(60):
            between_steps(step)
            optimizer.zero_grad()
            model(torch.randn(4, 3, 16, 16)).square().mean().backward()
            optimizer.step()

    alone = cnn().train()
    watched = copy.deepcopy(alone)
    train(alone, lambda step: None)
    methods = ["smoothgrad", "gradcam", "gradient_shap", "occlusion"]
    widget = explorer(watched, IMAGE, methods=methods, prefetch=True)
    train(watched, lambda step: setattr(widget, "seed", step // 3) or time.sleep(0.005))
    assert all(map(torch.equal, watched.state_dict().values(), alone.state_dict().values(), strict=True))
    assert state_of(watched)[1] == state_of(alone)[1]
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, methods=methods, seed=19))


def test_a_model_that_raises_on_its_fifth_call(explorer, meter):
    def fail(meter):
        if meter.calls == 5:
            raise OSError("the disk is full")

    meter.before = fail
    widget = explorer(meter.watch(cnn()), IMAGE)
    with pytest.raises(OSError, match="the disk is full"):
        widget.wait()
    assert finished_frame(widget)["failure"] == "OSError: the disk is full"
    widget.noise_level = 0.2
    assert_same_result(widget.wait(), explain(cnn(), IMAGE, noise_level=0.2))


def test_an_interrupted_wait_loses_nothing(explorer, meter, request):
    # A shell's background job starts with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    meter.gate.clear()
    widget = explorer(meter.watch(cnn()), IMAGE)
    threading.Timer(0.1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        widget.wait()
    meter.gate.set()
    assert_same_result(widget.wait(), explain(cnn(), IMAGE))


def test_an_unreadable_image_leaves_the_others(explorer):
    widget = explorer(cnn(), [IMAGE / 0, IMAGE])
    frame = finished_frame(widget)
    assert "contains NaN" in frame["failure"] and frame["thumbnails"][1]["photo"]
    widget.image_index = 1
    assert_same_result(widget.wait(), explain(cnn(), IMAGE))


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("noise_level", -1, "from 0 to 10"),
        ("n_samples", 0, "from 1 to 10,000"),
        ("n_samples", 10**7, "from 1 to 10,000"),
        ("variant", "mean", "'standard', 'squared', 'var'"),
        ("methods", ["lime"], "'smoothgrad', 'gradient'"),
        ("metric_weights", {"beauty": 1}, "'faithfulness', 'stability'"),
        ("metric_weights", {"faithfulness": -1}, "from 0 to"),
        ("ensemble", "supervised", "needs masks"),
        ("target", 5, "from 0 to 4"),
        ("image_index", 3, "from 0 to 2"),
    ],
)
def test_bad_values_are_refused_from_python_and_from_the_browser(explorer, name, value, allowed):
    widget, messages = explorer(cnn(), IMAGES, n_samples=5), []
    before = widget.wait()
    with pytest.raises(ValueError, match=allowed):
        setattr(widget, name, value)
    widget.send = messages.append
    widget.set_state({"seed": 7, name: value})
    assert allowed in messages[0]["message"] and widget.wait() is before


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean n_samples"):
        Explorer(cnn(), IMAGE, nsamples=3)
