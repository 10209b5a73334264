"""What the tabs compute, and the pictures that carry it."""

import numpy as np
import pytest
from frames import finished_frame, show
from hypothesis import given
from hypothesis import strategies as st
from models import BARE, Meter, cnn, distance, picture, randn, state_of

from xai_widget import explain, tune
from xai_widget.widget.pictures import quantized

IMAGE = picture()


def decoded(plane):
    codes = np.frombuffer(plane["data"], np.uint8).reshape(plane["height"], plane["width"]).astype(float)
    if plane["signed"]:
        return np.sign(codes - 128) * plane["high"] * (abs(codes - 128) / 127) ** plane["power"]
    return plane["low"] + (plane["high"] - plane["low"]) * (codes / 255) ** plane["power"]


@given(st.integers(1, 4), st.integers(-12, 6), st.booleans())
def test_one_byte_a_pixel_keeps_a_heavy_tailed_map(power, exponent, signed):
    values = randn(40, 30) ** power * 10.0**exponent
    values = values if signed else values.abs()
    assert distance(decoded(quantized(values, 512, signed)), values) < 0.02


def test_a_sweep_s_row_costs_one_stream(explorer):
    meter = Meter()
    widget = explorer(meter.watch(cnn()), IMAGE, methods=["smoothgrad"], metric_weights={"faithfulness": 1})
    rows = show(widget, tab="sweep")["panel"]["sheet"]["rows"]
    show(widget, across="variant")
    assert meter.gradients == 100 * len(rows)
    cell = rows[3]["cells"][1]
    expected = explain(cnn(), IMAGE, **cell["settings"]).scores["smoothgrad"]["faithfulness"]
    assert cell["tile"]["scores"]["faithfulness"] == pytest.approx(expected, abs=1e-5)


def test_a_page_of_a_thousand_images_costs_only_its_own(explorer):
    meter, images = Meter(), [IMAGE] * 1000
    images[13] = IMAGE / 0
    widget = explorer(meter.watch(cnn()), images, **BARE, n_samples=5)
    rows = show(widget, tab="images", page=2)["panel"]["sheet"]["rows"]
    assert [row["label"] for row in rows] == [f"image {index}" for index in range(12, 18)]
    assert "NaN" in rows[1]["cells"][0]["tile"]["error"] and meter.gradients == 5 * (1 + 5)


def test_the_sanity_check_exposes_a_method_that_ignores_the_weights(explorer):
    model = cnn()
    before = state_of(model)
    widget = explorer(
        model, IMAGE, methods=["gradient", {"edges": lambda model, inputs, target: inputs.diff()}]
    )
    result = widget.wait()
    gradient, edges = show(widget, tab="trust", sanity="on")["panel"]["sheet"]["rows"][-1]["cells"]
    assert gradient["tile"]["scores"]["similarity"] < 0.6
    assert edges["tile"]["scores"]["similarity"] == pytest.approx(1)
    widget.seed = 1
    assert (
        state_of(model) == before and distance(widget.wait().maps["gradient"], result.maps["gradient"]) == 0
    )


def test_disagreement_is_the_spread_of_the_normalized_members(explorer):
    members = {"a": randn(16, 16).abs(), "b": randn(16, 16, seed=1).abs()}
    widget = explorer(None, IMAGE, methods=members)
    frame = show(widget, tab="trust")
    widget._painter.resend()
    while not (plane := widget._frame["pictures"][frame["disagreement"]["map"]]):
        finished_frame(widget)
    a, b = ((each - each.mean()) / each.std() for each in members.values())
    assert distance(decoded(plane), (a - b).abs() / 2) < 0.01


def test_the_tune_tab_agrees_with_tune_and_can_be_cancelled(explorer):
    images, weights = [IMAGE, picture(seed=1)], {"faithfulness": 1}
    widget = explorer(cnn(), images, metric_weights=weights)
    stopped = show(widget, tab="tune", scope="all", tuning="stopped")["panel"]["tuning"]
    assert (stopped["best"], stopped["trials"]) == (None, [])
    tuning = show(widget, tuning="running")["panel"]["tuning"]
    assert tuning["best"] == tune(cnn(), images, metric_weights=weights, progress=False).best


def test_all_of_21843_classes_can_be_searched(explorer):
    labels = [f"thing {index}" for index in range(21_842)] + ["<b>$rare$</b>"]
    widget, replies = explorer(cnn(classes=21_843), IMAGE, labels=labels, **BARE), []
    widget.send = lambda reply, buffers: replies.append(reply["classes"])
    widget.wait()
    for query in ("RARE", "20000", "thing"):
        widget._handle_custom_msg({"type": "classes", "query": query, "id": "0"}, [])
    assert [(found[0]["index"], len(found)) for found in replies] == [(21_842, 1), (20_000, 1), (0, 30)]
    assert replies[0][0]["label"] == labels[-1] and "thing 999" not in str(widget._schema)
