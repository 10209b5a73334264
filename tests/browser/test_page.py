"""The offline page, and with it every control that needs no kernel."""

import base64
import io

import numpy as np
import pytest
from browser.hosts import pixels, redraws, serious_findings, settled
from models import cnn, picture
from PIL import Image
from playwright.sync_api import expect

from xai_widget import Explorer

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path, image = tmp_path_factory.mktemp("page") / "maps.html", picture(3, 24, 36)
    ramp = np.linspace(1, 3, 36)[None].repeat(24, 0)
    widget = Explorer(cnn(), image, labels=[MARKUP] * 5, methods=["smoothgrad", "gradient", {"ramp": ramp}])
    widget.to_html(path)
    widget.close()
    return path


@pytest.fixture
def widget(page, exported):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(exported.as_uri())
    widget = settled(page.locator(".xai-widget"))
    page.wait_for_function(
        "document.querySelector('canvas').getContext('2d').getImageData(5, 5, 1, 1).data[3]"
    )
    widget.get_by_role("button", name="Display").click()
    yield widget
    assert [url for url in requests if not url.startswith("data:")] == [exported.as_uri()]


def drawn(widget, tile):
    return np.array(Image.open(io.BytesIO(base64.b64decode(pixels(widget, tile).split(",")[1]))))


def test_it_says_what_needs_a_kernel_and_keeps_text_as_text(page, widget):
    expect(widget.get_by_role("status")).to_contain_text("need a kernel")
    expect(widget.get_by_role("slider", name="Noise level")).to_be_disabled()
    assert "<img" in widget.inner_text() and page.locator("img").count() == 0
    assert serious_findings(page) == []
    widget.get_by_role("tab", name="Sweep").click()
    expect(widget.get_by_role("tabpanel")).to_contain_text("needs a kernel")


def test_each_display_control_redraws(widget):
    for action in [
        lambda: widget.get_by_label("Colour map").select_option("viridis"),
        lambda: widget.get_by_label("Opacity").fill("0.5"),
        lambda: widget.get_by_label("Percentile cap").fill("90"),
        widget.get_by_label("Signed").check,
        widget.get_by_label("Shared scale").check,
        lambda: widget.get_by_label("Cut out the top").fill("20"),
    ]:
        assert redraws(widget, "gradient", action)


def test_the_canvas_shows_the_values_in_the_photograph_s_aspect(widget):
    widget.get_by_label("Colour map").select_option("gray")
    widget.get_by_label("Opacity").fill("1")
    widget.get_by_label("Percentile cap").fill("100")
    grey = drawn(widget, "ramp")[..., 0]
    assert grey.shape[1] / grey.shape[0] == pytest.approx(1.5, abs=0.02)
    assert np.abs(grey[len(grey) // 2] - np.linspace(0, 255, grey.shape[1])).max() < 10
    assert list(map(float, widget.locator('[data-tile="ramp"] .xai-colour-bar span').all_inner_texts())) == [
        1,
        3,
    ]


def test_hover_zoom_and_pan_are_linked(page, widget):
    canvas = widget.locator('[data-tile="gradient"] canvas')
    canvas.hover()
    assert float(widget.locator('[data-tile="ramp"] .xai-value').inner_text()) == pytest.approx(2, abs=0.06)
    assert redraws(widget, "ramp", canvas.dblclick)

    def drag():
        box = canvas.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + 10, box["y"] + 10, steps=3)
        page.mouse.up()

    assert redraws(widget, "ramp", drag) and redraws(widget, "input", lambda: canvas.press("0"))
