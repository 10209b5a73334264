"""From an input event to the paint that answers it, in JupyterLab and Chromium."""

import random
import re
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import MODELS, Row

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SHOW = f"""
import timm
from xai_widget.demo import PHOTOGRAPHS
resnet = timm.create_model({MODELS["ResNet-18"]!r}, pretrained=True)
w = Explorer(resnet, PHOTOGRAPHS)
w"""
# The least that any widget takes: a number goes to the kernel and comes back.
ECHO = """
import anywidget, traitlets
class Echo(anywidget.AnyWidget):
    _esm = '''export default { render({ model, el }) {
        el.innerHTML = "<input class=echo><output class=echo></output>";
        el.firstChild.oninput = () => { model.set("asked", el.firstChild.value); model.save_changes() };
        model.on("change:answer", () => { el.lastChild.title = el.lastChild.value = model.get("answer") });
    } }'''
    asked, answer = traitlets.Any().tag(sync=True), traitlets.Any().tag(sync=True)
echo = Echo()
traitlets.dlink((echo, "asked"), (echo, "answer"))
echo"""
# Each redraw sets the canvas's size. The animation frame after it is the one that paints it.
MEASURE = """([selector, value, tile]) => new Promise((resolve, reject) => {
    setTimeout(reject, 20000, `no redraw after ${selector} = ${value}`);
    const control = document.querySelector(selector);
    // While samples are still coming in, the answer is the first map with fewer of them.
    const samples = () => parseInt(document.querySelector(`[data-tile="${tile}"] .xai-badge`)?.textContent);
    const before = samples();
    const observer = new MutationObserver(() => {
        if (before && !(samples() < before)) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - started));
    });
    const answer = document.querySelector(tile ? `[data-tile="${tile}"] canvas` : "output.echo");
    observer.observe(answer, { attributes: true });
    const started = performance.now();
    if (value === null) return control.click();
    control.value = value;
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
})"""
# The times of a drag's start, of each redraw of SmoothGrad's map, and of its end.
DRAG = """async (selector) => {
    const control = document.querySelector(selector), times = [performance.now()];
    const observer = new MutationObserver(() => times.push(performance.now()));
    observer.observe(document.querySelector('[data-tile="smoothgrad"] canvas'), { attributes: true });
    for (let stop = 9; stop <= 20; stop++) {
        control.value = 0.025 * stop;
        control.dispatchEvent(new Event("input", { bubbles: true }));
        await new Promise((resolve) => setTimeout(resolve, 80));
    }
    observer.disconnect();
    control.dispatchEvent(new Event("change", { bubbles: true }));
    return [...times, performance.now()];
}"""
NOISE = '[aria-label="Noise level"]'
CHANGES = {
    "A bare widget's echo": [("input.echo", value, None) for value in (1, 2)],
    "Variant": [(f"[value={name}]", None, "smoothgrad") for name in ("standard", "var", "squared")],
    "Weight": [('[aria-label="Consistency weight"]', value, "ensemble") for value in (0.9, 0.5, 0.2)],
    "Ensemble": [('[aria-label="Ensemble"]', name, "ensemble") for name in ("max", "avg", "optimized")],
    "Cached noise level": [(NOISE, level, "smoothgrad") for level in (0.175, 0.15)],
}


def latency():
    from browser.hosts import chromium, jupyter, open_widget, python, run_cell, settled

    def measure(moves, between):
        times = []
        for move in moves:
            between()
            times.append(page.evaluate(MEASURE, move))
        return times

    with tempfile.TemporaryDirectory() as folder, jupyter(Path(folder)) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        widget = open_widget(page, server, SHOW, ECHO)
        run_cell(page, 2)
        page.locator("input.echo").wait_for()
        widget.get_by_role("button", name="Methods").click()
        python(page, "0", "w.prefetch = False")
        for moves in CHANGES.values():
            measure(moves, lambda: settled(widget))
        settled(widget)
        # A second widget keeps both cores busy, and leaves the maps under test in the cache.
        busy = "other = Explorer(resnet, PHOTOGRAPHS, n_samples=10_000)"
        for state, code in (("idle", ""), ("cores busy", busy)):
            python(page, "0", code)
            time.sleep(4)
            for name, moves in CHANGES.items():
                times = measure(islice(cycle(moves), 42), lambda: time.sleep(0.15))
                work = f"{name}, {state}: 95th percentile (median {np.median(times):.0f} ms)"
                yield Row(work, np.percentile(times, 95), None, 50 if moves[0][2] else None, "ms")
        python(page, "0", "other.close()")

        def sampled():
            # Frames of the last level would count as an answer, so that one must have all its samples.
            widget.locator('[data-tile="smoothgrad"] [data-state="done"]').wait_for()
            time.sleep(0.2)

        def sampling():
            under_way = re.compile(r"^([3-9]|1[0-4])\d of 200")
            widget.locator('[data-tile="smoothgrad"]').get_by_text(under_way).wait_for()
            time.sleep(choose.uniform(0, 0.2))

        def rested():
            settled(widget)
            time.sleep(choose.uniform(0.2, 0.4))

        # Prefetch covers the neighbouring stops, so the hand jumps.
        choose, stops = random.Random(0), [10, 14, 18, 2, 12, 20, 4, 16, 8]
        states = [
            ("idle", rested, ""),
            ("while scoring", sampled, ""),
            ("while prefetching", rested, "w.prefetch = True"),
            ("while sampling", sampling, "w.prefetch, w.n_samples = False, 200"),
        ]
        for seed, (state, pause, code) in enumerate(states, 1):
            # A new seed makes every level new, but for the one that it starts on.
            python(page, "0", f"w.noise_level, w.seed = 0.15, {seed}\n{code}")
            # Until its first frame, the page still shows the last seed's maps as finished.
            time.sleep(0.5)
            times = measure([(NOISE, round(0.025 * stop, 3), "smoothgrad") for stop in stops], pause)
            work = f"New noise level to first partial map, {state}: median (slowest {max(times):.0f} ms)"
            yield Row(work, np.median(times), None, 150, "ms")
        stills = []
        for seed in range(5, 10):
            python(page, "0", f"w.noise_level, w.n_samples, w.seed = 0.15, 50, {seed}")
            time.sleep(0.5)
            rested()
            stills.append(np.diff(page.evaluate(DRAG, NOISE)).max())
        yield Row(
            "A drag over a new level every 80 ms: longest still, median of five", np.median(stills), unit="ms"
        )
