"""Tiny seeded models, some with closed-form gradients."""

import threading

import numpy as np
import torch
from torch import nn

#: Only SmoothGrad's map, with nothing scored.
BARE = {"methods": ["smoothgrad"], "metric_weights": {}}


def seeded(build, seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return build()


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def picture(channels=3, height=16, width=16, seed=0):
    return torch.rand(channels, height, width, generator=torch.Generator().manual_seed(seed))


def with_trained_norms(model, seed=0):
    """A fresh batch norm is the identity, which would hide a mistake in folding it."""
    for index, module in enumerate(model.modules()):
        if isinstance(module, nn.BatchNorm2d):
            mean, var, weight, bias = 0.2 * randn(4, module.num_features, seed=seed + index)
            module.running_mean, module.running_var = mean.clone(), var.exp()
            module.weight.data, module.bias.data = weight + 1, bias.clone()
    return model


def cnn(channels=3, classes=5, activation=nn.Softplus, seed=0):
    """Smooth by default, so that rounding cannot flip a unit."""

    def build():
        model = nn.Sequential(
            nn.Conv2d(channels, 6, 3, padding=1),
            nn.BatchNorm2d(6),
            activation(),
            nn.Conv2d(6, 8, 3, stride=2, padding=1),
            activation(),
            nn.Dropout(0.3),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(32, classes),
        )
        for index in (0, 3, 8):
            model[index].weight.data *= 4
        return model

    return with_trained_norms(seeded(build, seed)).eval()


class Quadratic(nn.Module):
    """F_c(x) = Σ a_c x² / 2 + b_c x, whose gradient is a_c x + b_c."""

    def __init__(self, shape=(3, 6, 6), classes=3):
        super().__init__()
        self.a, self.b = (nn.Parameter(randn(classes, *shape, seed=seed)) for seed in (1, 2))

    def forward(self, x):
        return (self.a * x[:, None] ** 2 / 2 + self.b * x[:, None]).sum((2, 3, 4))

    def gradient(self, x, target):
        return (self.a[target] * x + self.b[target]).detach()


class Wrapped(nn.Module):
    """`forward(inner, x)` as a module."""

    def __init__(self, inner, forward):
        super().__init__()
        self.inner, self._forward = inner, forward

    def forward(self, x):
        return self._forward(self.inner, x)


class Meter:
    """Watches a model and all of its copies, which share this object."""

    def __init__(self):
        self.calls = self.gradients = self.largest_batch = 0
        #: Called with the meter before each forward pass.
        self.before = None
        self.gate = threading.Event()
        self.gate.set()

    def watch(self, model):
        return _Metered(model, self).eval()


class _Metered(nn.Module):
    def __init__(self, inner, meter):
        super().__init__()
        self.inner, self.meter = inner, meter

    def forward(self, x):
        meter = self.meter
        assert meter.gate.wait(60)
        meter.calls += 1
        meter.rows = len(x)
        if meter.before:
            meter.before(meter)
        meter.largest_batch = max(meter.largest_batch, len(x))
        meter.gradients += len(x) if x.requires_grad else 0
        return self.inner(x)


def autograd(model, image, target):
    image = image[None].clone().requires_grad_()
    return torch.autograd.grad(model(image)[0, target], image)[0][0]


def distance(actual, expected):
    """Relative L2."""
    actual, expected = (
        np.asarray(each.detach() if torch.is_tensor(each) else each, np.float64)
        for each in (actual, expected)
    )
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_same_result(actual, expected, tolerance=2e-3):
    assert (actual.target, actual.errors) == (expected.target, expected.errors)
    assert list(actual.maps) == list(expected.maps)
    for name, values in expected.maps.items():
        assert distance(actual.maps[name], values) < tolerance, name
        assert actual.scores[name].keys() == expected.scores[name].keys()
        for metric, score in expected.scores[name].items():
            assert abs(actual.scores[name][metric] - score) < 5 * tolerance, (name, metric)


def state_of(model):
    """Everything about a model that explaining it must leave alone."""
    tensors = [*model.parameters(), *model.buffers()]
    return (
        [
            (t.detach().float().numpy().tobytes(), t.stride(), t.requires_grad, t.grad, t._version)
            for t in tensors
        ],
        [
            (m.training, len(m._forward_hooks), len(m._forward_pre_hooks), set(vars(m)))
            for m in model.modules()
        ],
    )
