"""Memory, large folders and long use."""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from timing import Row, load_image, load_model

from xai_widget import Explorer, explain
from xai_widget.demo import PHOTOGRAPHS


def peak_gigabytes(size, call):
    code = (
        "from timing import *; from xai_widget import *\n"
        f"model, image = load_model('ResNet-18'), load_image({size}); {call}\n"
        # ru_maxrss would include what this process held when it forked.
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)) / 1e6


def memory():
    large = peak_gigabytes(1024, "Explorer(model, image, n_samples=200).wait()")
    yield Row("Peak of the process: default widget, 1,024 px, 200 samples", large, None, 3, "GB")
    for count in (50, 500):
        peak = peak_gigabytes(224, f"SmoothGrad(model, {count})(image)")
        yield Row(f"Peak of the process: `SmoothGrad`, 224 px, {count} samples", peak, unit="GB")


def folder():
    model = load_model("ResNet-18")
    with tempfile.TemporaryDirectory() as path:
        for index in range(10_000):
            os.symlink(PHOTOGRAPHS / "cat.jpg", f"{path}/{index}.jpg")
        started = time.perf_counter()
        widget = Explorer(model, path)
        while not (widget._frame and widget._frame["predictions"]):
            time.sleep(0.005)
        yield Row(
            "A folder of 10,000 images, to the first prediction", time.perf_counter() - started, None, 1
        )
        widget.close()


def soak():
    model, images, choose = (
        load_model("ResNet-18"),
        [load_image(96), load_image(96).flip(3)],
        random.Random(0),
    )
    widget = Explorer(model, images, cache_bytes=32 * 2**20)
    values = {
        "noise_level": [stop / 40 for stop in range(1, 21)],
        "n_samples": range(5, 60),
        "variant": ["standard", "squared", "var"],
        "ensemble": ["optimized", "autoweighted", "max"],
        "metric_weights": [{"faithfulness": 1, "compactness": weight / 10} for weight in range(10)],
        "image_index": [0, 1],
    }
    resident = []
    for change in range(2000):
        name = choose.choice(list(values))
        setattr(widget, name, choose.choice(values[name]))
        time.sleep(choose.choice([0, 0.002, 0.05]))
        if change % 500 == 499:
            result = widget.wait(60)
            resident.append(psutil.Process().memory_info().rss / 1e6)
    expected = explain(model, images, **result.settings)
    for name, values in expected.maps.items():
        assert np.linalg.norm(result.maps[name] - values) < 0.02 * np.linalg.norm(values), name
    assert widget._frame["settings"] == result.settings and not widget._frame["busy"]
    widget.close()
    assert not any(thread.name.startswith("xai-widget") for thread in threading.enumerate())
    yield Row("Soak: growth from change 500 to change 2,000", resident[-1] - resident[0], None, 32, "MB")
