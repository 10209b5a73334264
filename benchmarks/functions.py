"""Rows that time one call."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import peers
import torch
from timing import UNTRAINED, Row, load_image, load_model, medians, seconds

from xai_widget import Explorer, SmoothGrad, autoweighted, explain, normEnsembleXAI, supervisedXAI

COLD = [
    ("ResNet-18", 224, 50, 2),
    ("ResNet-18", 96, 50, 1),
    ("ResNet-18", 512, 10, 1),
    ("ResNet-50", 224, 10, 1.3),
    ("ResNet-50", 224, 50, 1.3),
    ("ResNet-50", 384, 10, 1),
    ("ViT-B/16", 224, 10, 1.15),
    ("ViT-B/16", 224, 50, 1),
    ("Tiny CNN", 32, 50, 1),
    ("Tiny CNN", 32, 1000, 1),
    ("Tiny CNN", 256, 50, 1),
]
ONLY_SMOOTHGRAD = {"methods": ["smoothgrad"], "metric_weights": {}, "target": 1}


def in_a_widget(model, image, **settings):
    widget = Explorer(model, image, prefetch=False, **settings)
    widget.wait()
    widget.close()


def cold(cases=COLD):
    for name, size, count, target in cases:
        model, image = load_model(name), load_image(size)
        settings = {**ONLY_SMOOTHGRAD, "n_samples": count}
        calls = {"`SmoothGrad`": partial(SmoothGrad(model, count, variant="squared"), image, 1)}
        if (name, size, count, target) == COLD[0]:
            calls["`explain`"] = partial(explain, model, image, **settings)
            calls["`Explorer`"] = partial(in_a_widget, model, image, **settings)
        captum = partial(peers.noise_tunnel, model, image, peers.best_batch(model, image, count), count)
        # As many turns as fit in about a minute, and enough to tell 5% from the host's noise.
        repeats = max(7, min(41, round(25 / seconds(captum))))
        peer, *ours = medians(captum, *calls.values(), repeats=repeats)
        for interface, time in zip(calls, ours, strict=True):
            yield Row(f"Cold {interface}, {name}, {size} px, {count} samples", time, peer, target)


def others():
    return cold([(name, 224, 25, 1) for name in UNTRAINED if name != "ViT-B/16"])


def first():
    """The first call of a process also pays for fresh memory and for oneDNN's code generation."""
    start = "from functions import *; model, image = load_model('ResNet-18'), load_image()"
    batch = peers.best_batch(load_model("ResNet-18"), load_image(), 50)

    def in_a_process(call):
        code = f"{start}; print(seconds(lambda: {call}))"
        return float(
            subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], cwd=Path(__file__).parent)
        )

    captum = f"peers.noise_tunnel(model, image, {batch})"
    calls = {
        "`SmoothGrad`": "SmoothGrad(model, variant='squared')(image, 1)",
        "`explain`": "explain(model, image, **ONLY_SMOOTHGRAD)",
        "`Explorer`": "in_a_widget(model, image, **ONLY_SMOOTHGRAD)",
    }
    peer, *ours = medians(captum, *calls.values(), repeats=5, timer=in_a_process)
    for interface, time in zip(calls, ours, strict=True):
        yield Row(f"A process's first {interface}, ResNet-18, 224 px, 50 samples", time, peer, 2)


def grid():
    model, image = load_model("ResNet-18"), load_image()
    by_hand = partial(peers.default_grid, model, image, peers.best_batch(model, image, 50))
    calls = (partial(each, model, image) for each in (explain, in_a_widget))
    peer, *ours = medians(by_hand, *calls, repeats=7)
    for interface, time in zip(("`explain`", "`Explorer`"), ours, strict=True):
        yield Row(f"The default grid with scores, {interface}", time, peer, 2)


def stacks():
    torch.manual_seed(0)
    stack, scores = torch.randn(100, 5, 3, 224, 224), torch.rand(100, 5, 2)
    masks = (torch.rand(100, 224, 224) > 0.5).float()
    calls = {
        f'`normEnsembleXAI`, "{kind}"': partial(normEnsembleXAI, stack, kind)
        for kind in ("avg", "max", "max_abs")
    }
    calls["`autoweighted`"] = partial(autoweighted, stack, [1, 1], None, scores)
    one_mean, *ours = medians(partial(stack.mean, 1), *calls.values(), repeats=7)
    for name, time in zip(calls, ours, strict=True):
        yield Row(name, time / one_mean, None, 4 if "auto" in name else 1.5, "× `mean(1)`")
    for folds, target in ((3, 3), (20, 10)):
        times = medians(
            *(partial(each, stack, masks, folds) for each in (supervisedXAI, peers.refit_each_fold))
        )
        yield Row(f"`supervisedXAI`, {folds} folds", *times, target)


def imports():
    for statement, target in [
        ("import xai_widget", 0.2),
        ("from xai_widget import explain", None),
        ("from xai_widget import Explorer", None),
    ]:
        code = f"import time, torch; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        times = sorted(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))
        yield Row(f"`{statement}`, beyond torch", times[1], None, target)
