"""From an input event to the paint that answers it, in JupyterLab and Chromium."""

import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import Row

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SHOW = "from xai_widget import demo\nw = Explorer(*demo.model_and_images())\nw"
# Each redraw sets the canvas's size. The animation frame after it is the one that paints it.
MEASURE = """([selector, value, tile]) => new Promise((resolve) => {
    const control = document.querySelector(`.xai-widget ${selector}`);
    const observer = new MutationObserver(() => {
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - started));
    });
    observer.observe(document.querySelector(`[data-tile="${tile}"] canvas`), { attributes: true });
    const started = performance.now();
    if (value === null) return control.click();
    control.value = value;
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
})"""
NOISE = '[aria-label="Noise level"]'
CHANGES = {
    "Variant": [(f"[value={name}]", None, "smoothgrad") for name in ("standard", "var", "squared")],
    "Weight": [('[aria-label="Consistency weight"]', value, "ensemble") for value in (0.9, 0.5, 0.2)],
    "Ensemble": [('[aria-label="Ensemble"]', name, "ensemble") for name in ("max", "avg", "optimized")],
    "Cached noise level": [(NOISE, level, "smoothgrad") for level in (0.175, 0.15)],
}


def latency():
    from browser.hosts import chromium, jupyter, open_widget, python, settled

    def measure(moves, between):
        times = []
        for move in moves:
            between()
            times.append(page.evaluate(MEASURE, move))
        return times

    with tempfile.TemporaryDirectory() as folder, jupyter(Path(folder)) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        widget = open_widget(page, server, SHOW)
        widget.get_by_role("button", name="Methods").click()
        python(page, "0", "w.prefetch = False")
        for moves in CHANGES.values():
            measure(moves, lambda: settled(widget))
        settled(widget)
        busy = "other = Explorer(*demo.model_and_images(), n_samples=10_000)"
        for state, code in (("idle", ""), ("while a worker computes", busy)):
            python(page, "0", code)
            time.sleep(4)
            for name, moves in CHANGES.items():
                times = measure(islice(cycle(moves), 42), lambda: time.sleep(0.15))
                yield Row(
                    f"{name} to paint, {state}, 95th percentile", np.percentile(times, 95), None, 50, "ms"
                )
        python(page, "0", "other.close()")
        fresh = [(NOISE, round(0.025 * stop, 3), "smoothgrad") for stop in range(1, 21) if stop not in (6, 7)]

        def moment_with_no_frame():
            # Frames of the last level would count as an answer, so that one must have all its samples.
            widget.locator('[data-tile="smoothgrad"] [data-state="done"]').wait_for()
            time.sleep(0.2)

        times = measure(fresh, moment_with_no_frame)
        for name, value, target in (("median", np.median(times), 150), ("slowest of 18", max(times), 300)):
            yield Row(f"New noise level to first partial map, {name}", value, None, target, "ms")
