"""A real JupyterLab with a real kernel."""

import json

import pytest
from browser.hosts import (
    DRIVEN,
    SHOW,
    command,
    drive_the_four_controls,
    open_widget,
    pixels,
    python,
    redraws,
    run_cell,
    serious_findings,
    settled,
)
from playwright.sync_api import expect


def press(widget, name, role="button"):
    widget.get_by_role(role, name=name, exact=True).click()
    return settled(widget)


@pytest.mark.parametrize("subshells", [True, False])
def test_controls_and_a_running_cell(page, lab, subshells):
    blocking = "import os, time\nwhile not os.path.exists(flag): time.sleep(0.05)"
    widget = open_widget(page, lab, SHOW, blocking, subshells=subshells)
    drive_the_four_controls(widget)
    assert python(page, DRIVEN)
    noise = widget.get_by_role("slider", name="Noise level")
    python(page, "0", f"w.noise_level = 0.3; flag = 'flag-{subshells}'")
    expect(noise).to_have_value("0.3")
    assert "σ 0.30" in noise.get_attribute("aria-valuetext")

    before = pixels(settled(widget), "smoothgrad")
    run_cell(page, 2)
    page.wait_for_function("jupyterapp.shell.currentWidget.sessionContext.session.kernel.status === 'busy'")
    noise.fill("0.05")
    if subshells:
        settled(widget)
    else:
        expect(widget.get_by_role("status")).to_contain_text("Waiting for the kernel")
    (lab.folder / f"flag-{subshells}").touch()
    assert pixels(settled(widget), "smoothgrad") != before and python(page, "w.noise_level") == 0.05


def test_a_working_session(page, lab):
    widget = open_widget(page, lab)
    noise = widget.get_by_role("slider", name="Noise level")

    box = noise.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 20, box["y"] + box["height"] / 2, steps=40)
    page.mouse.up()
    settled(widget)
    assert python(page, "w.noise_level") == 0.5

    for key in "xdd":
        noise.press(key)
    assert page.locator(".jp-Cell").count() == 2

    widget.get_by_label("Search classes").fill("img")
    assert redraws(widget, "smoothgrad", widget.get_by_role("button", name="<img src=x").first.click)
    assert python(page, "w.target") == 2 and widget.locator("img").count() == 0
    assert redraws(widget, "input", widget.get_by_role("button", name="image 1").click)

    press(widget, "Pin")
    assert redraws(widget, "smoothgrad difference", lambda: noise.fill("0.1"))
    press(widget, "Restore")
    press(widget, "Unpin")
    assert python(page, "w.noise_level") == 0.5

    press(widget, "Sweep", "tab").get_by_role("button", name="Noise 0.25, 25 samples").click()
    settled(widget)
    assert python(page, "[w.noise_level, w.n_samples]") == [0.25, 25]
    press(widget, "Images", "tab").get_by_role("button", name="image 2, SmoothGrad").click()
    settled(widget)
    assert python(page, "w.image_index") == 2
    expect(press(widget, "Scores", "tab").get_by_role("row")).to_have_count(1 + 4 + 2)
    press(press(widget, "Trust", "tab"), "Run the sanity check")
    expect(widget.get_by_role("row", name="All layers random")).to_contain_text("similarity")
    press(press(widget, "Tune", "tab"), "Tune").get_by_role("button", name="Adopt").first.click()
    settled(widget)
    tuned = "__import__('xai_widget').tune(model, images[2], None, w.metric_weights, progress=False).best"
    assert python(page, f"all(getattr(w, name) == value for name, value in {tuned}.items())")

    press(press(widget, "Maps", "tab"), "Methods").get_by_role("checkbox", name="Occlusion").check()
    widget.get_by_role("combobox", name="Ensemble").select_option("max")
    expect(settled(widget).locator('[data-tile="occlusion"] .xai-map')).to_have_attribute(
        "data-state", "done"
    )

    press(press(widget, "Export"), "Copy as Python")
    code = page.evaluate("navigator.clipboard.readText()")
    assert python(page, "float(abs(result.maps['ensemble'] - w.wait().maps['ensemble']).max())", code) < 1e-3
    for kind, start in (("PNG", b"\x89PNG"), ("SVG", b"<?xml")):
        with page.expect_download() as download:
            press(widget, f"Download {kind}")
        assert download.value.path().read_bytes().startswith(start)

    python(page, "0", "meter.before = lambda meter: 1 / 0")
    noise.fill("0.45")
    expect(widget.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    python(page, "0", "meter.before = None")
    widget.get_by_role("button", name="Try again").click()
    expect(widget.get_by_role("alert")).to_have_count(0)


def test_themes_widths_and_accessibility(page, lab):
    widget = open_widget(page, lab)
    for theme, width, drawer in (("Light", 1700, "Methods"), ("Dark", 740, "Display")):
        command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(widget).to_have_attribute("data-xai-theme", theme.lower())
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        page.set_viewport_size({"width": width, "height": 1400})
        if width < 1000:
            command(page, "application:toggle-left-area")
        press(widget, drawer)
        for tab in ("Maps", "Sweep", "Images", "Scores", "Trust", "Tune"):
            press(widget, tab, "tab")
            assert serious_findings(page) == []
            assert widget.evaluate("root => root.scrollWidth <= root.clientWidth")
    command(page, "apputils:change-theme", theme="JupyterLab Light")
    expect(widget).to_have_attribute("data-xai-theme", "light")


def test_two_views_reruns_saving_and_a_restart(page, lab):
    first = open_widget(page, lab, SHOW, "w", "Explorer(model, images)")
    run_cell(page, 2)
    second = settled(page.locator(".xai-widget").nth(1))
    assert redraws(second, "smoothgrad", lambda: first.get_by_role("slider", name="Noise level").fill("0.4"))
    assert pixels(settled(first), "smoothgrad") == pixels(second, "smoothgrad")

    for _ in range(50):
        run_cell(page, 3)
        python(page, "0")
    settled(page.locator(".xai-widget").nth(2))
    living = (
        "sum(type(each) is type(model) for each in gc.get_objects() if type(each) is not weakref.ProxyType)"
    )
    # The user's own, and for each of two widgets a private copy and one for hooks.
    assert python(page, living, "import frames, gc, weakref; frames.idle(); gc.collect()") <= 5

    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = (lab.folder / page.evaluate("jupyterapp.shell.currentWidget.context.path")).read_text()
    assert any("image/png" in output["data"] for output in json.loads(saved)["cells"][3]["outputs"])
    assert len(saved) < 400_000

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(first.get_by_role("status")).to_contain_text("Disconnected")
    expect(first.get_by_role("slider", name="Noise level")).to_be_disabled()
