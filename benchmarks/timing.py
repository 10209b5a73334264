"""What the rows of the speed table share."""

import gc
import statistics
import time
from dataclasses import dataclass

import timm
import torch
from PIL import Image
from torch import nn

from xai_widget.demo import PHOTOGRAPHS

MODELS = {"ResNet-18": "resnet18.a1_in1k", "ResNet-50": "resnet50.a1_in1k"}
# Time does not depend on the weights, so these need no download.
UNTRAINED = {
    "ViT-B/16": "vit_base_patch16_224",
    "MobileNetV3": "mobilenetv3_large_100",
    "EfficientNet-B0": "efficientnet_b0",
    "DenseNet-121": "densenet121",
    "ConvNeXt-T": "convnext_tiny",
    "Swin-T": "swin_tiny_patch4_window7_224",
}


@dataclass
class Row:
    work: str
    ours: float
    peer: float | None = None
    #: The least peer / ours or, without a peer, the most that ours may be.
    target: float | None = None
    unit: str = "s"

    def __str__(self):
        if self.peer is None:
            peer = ratio = ""
            target, met = f"≤ {self.target or 0:g} {self.unit}", self.ours <= (self.target or 0)
        else:
            peer, ratio = f"{self.peer:.3g} {self.unit}", f"{self.peer / self.ours:.2f}×"
            target, met = f"{self.target or 0:.3g}×", self.peer / self.ours >= (self.target or 0)
        verdict = "" if self.target is None else f"{target}, {'met' if met else '**missed**'}"
        ours = f"{self.ours:.0f}" if self.ours >= 100 else f"{self.ours:.3g}"
        return f"| {self.work} | {ours} {self.unit} | {peer} | {ratio} | {verdict} |"


def seconds(call):
    gc.collect()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def medians(*calls, repeats=3, timer=seconds):
    """The calls take turns, so that a busy moment on the machine slows all of them."""
    rounds = [[timer(call) for call in calls] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def load_model(name):
    if name in MODELS:
        return timm.create_model(MODELS[name], pretrained=True).eval()
    torch.manual_seed(0)
    if name in UNTRAINED:
        return timm.create_model(UNTRAINED[name]).eval()
    blocks = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((3, 16), (16, 32))]
    return nn.Sequential(
        *blocks[0], *blocks[1], nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(512, 10)
    ).eval()


def load_image(size=224):
    """(1, 3, size, size)"""
    return timm.data.create_transform(size)(Image.open(PHOTOGRAPHS / "cat.jpg"))[None]
