"""The faster arithmetic equals torch's own, and is dropped wherever it might not."""

from functools import partial
from itertools import product
from unittest.mock import patch

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import Meter, autograd, cnn, distance, picture, randn, seeded, state_of, with_trained_norms
from torch import nn
from torch.nn import functional as F

from xai_widget import SmoothGrad
from xai_widget.methods.smoothgrad import noisy_copies
from xai_widget.model.fast import direct, layers, rewrite, winograd
from xai_widget.model.fast.ahead import Sequel
from xai_widget.model.fast.direct import PackedGradient
from xai_widget.model.fast.layers import FastConvolution, FastLinear
from xai_widget.model.fast.winograd import WinogradConvolution
from xai_widget.model.network import Network
from xai_widget.model.trace import Trace

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
SIDES = st.integers(1, 19)


def assert_same_values_and_gradients(fast, plain, x):
    x = x.requires_grad_()
    actual, expected = fast(x), plain(x)
    weights = randn(*expected.shape, seed=1)
    assert distance(actual, expected) < 1e-5
    assert distance(*(torch.autograd.grad(y, x, weights)[0] for y in (actual, expected))) < 1e-5


@pytest.fixture(params=[False, True], ids=["AVX2", "AVX-512"])
def avx512(request, monkeypatch):
    """The choices of either kind of processor, whichever this one is."""
    for module in (direct, layers, winograd):
        monkeypatch.setattr(module, "has_avx512", lambda: request.param)
    return request.param


@given(st.integers(1, 3), SIDES, SIDES, st.booleans(), st.sampled_from([(16, 32), (264, 256)]))
def test_winograd_equals_direct_convolution(batch, height, width, biased, channels):
    conv = seeded(lambda: nn.Conv2d(*channels, 3, padding=1, bias=biased)).requires_grad_(False)
    assert_same_values_and_gradients(
        FastConvolution(conv, Sequel(), tiled=True), conv, randn(batch, channels[0], height, width)
    )


def test_winograd_as_batches_grow_and_shrink():
    conv = seeded(lambda: nn.Conv2d(16, 16, 3, padding=1)).requires_grad_(False)
    fast = FastConvolution(conv, Sequel(), tiled=True)
    for batch in (2, 5, 1, 3, 5, 7, 4):
        assert_same_values_and_gradients(fast, conv, randn(batch, 16, 21, 23, seed=batch))


def test_one_layout_is_packed_once_whatever_its_description_is_padded_with(monkeypatch):
    describe, stack_bytes = torch.ops.mkldnn._get_mkldnn_serialized_md, iter(range(256))

    def with_other_padding(packed):
        description = describe(packed).clone()
        description[4:8] = next(stack_bytes)
        return description

    monkeypatch.setattr(torch.ops.mkldnn, "_get_mkldnn_serialized_md", with_other_padding)
    weight = randn(32, 16, 3, 3)
    convolution = direct.PackedConvolution(
        direct.Weights(weight.shape, lambda: weight), None, direct.Geometry()
    )
    for _ in range(3):
        direct._layout.cache_clear()
        convolution(randn(2, 16, 9, 9))
    assert len(convolution._layouts._packed) == 1


def test_winograd_on_a_batch_that_goes_through_in_uneven_parts():
    conv = seeded(lambda: nn.Conv2d(64, 64, 3, padding=1)).requires_grad_(False)
    x = randn(9, 64, 56, 56)
    assert x.nbytes > winograd._PART_BYTES
    assert_same_values_and_gradients(FastConvolution(conv, Sequel(), tiled=True), conv, x)


@given(
    st.sampled_from([1, 3, 8, 64]),
    st.integers(1, 7),
    st.integers(1, 3),
    st.integers(0, 3),
    SIDES,
    SIDES,
    st.booleans(),
)
def test_convolutions(channels, size, stride, padding, height, width, depthwise):
    conv = seeded(
        lambda: nn.Conv2d(
            channels, 64 if channels != 3 else 6, size, stride, padding, groups=channels if depthwise else 1
        )
    )
    conv.requires_grad_(False)
    assert_same_values_and_gradients(
        FastConvolution(conv, Sequel()), conv, randn(2, channels, height + size, width + size)
    )


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("stride", [2, 3, 4, 8])
def test_stems(size, stride, avx512):
    for padding, extra in product(range(4), range(2 * stride)):
        conv = seeded(partial(nn.Conv2d, 3, 8, size, stride, padding)).requires_grad_(False)
        assert_same_values_and_gradients(
            FastConvolution(conv, Sequel()), conv, randn(2, 3, 9 + extra, 10 + extra)
        )


@pytest.mark.parametrize("rows", [(), (3,), (2, 3), (2, 3, 4)])
@pytest.mark.parametrize(("inputs", "outputs"), [(20, 7), (2000, 7), (7, 2000)])
def test_linear_layers(rows, inputs, outputs, avx512):
    linear = seeded(lambda: nn.Linear(inputs, outputs)).requires_grad_(False)
    assert_same_values_and_gradients(FastLinear(linear), linear, randn(*rows, inputs))


@given(st.integers(1, 3), st.integers(2, 9), SIDES, SIDES, st.booleans())
def test_strassen_equals_the_plain_product(batch, tokens, inputs, outputs, biased):
    linear = seeded(lambda: nn.Linear(2 * inputs, 2 * outputs, bias=biased)).requires_grad_(False)
    with patch.object(layers, "suits_strassen", return_value=True):
        assert_same_values_and_gradients(FastLinear(linear), linear, randn(batch, tokens, 2 * inputs))


@pytest.mark.parametrize(("inputs", "outputs"), [(768, 1024), (769, 768)])
def test_linear_layers_of_a_transformers_size(inputs, outputs):
    linear = seeded(lambda: nn.Linear(inputs, outputs)).requires_grad_(False)
    assert_same_values_and_gradients(FastLinear(linear), linear, randn(9, 197, inputs))


def compare_with_autograd(model, size=32, tolerance=1e-4):
    """Returns whether the faster twin was kept."""
    before, network = state_of(model.eval()), Network(model)
    image = picture(3, size, size)
    network.predict(image)
    batch = (image + randn(3, 3, size, size)).requires_grad_()
    gradients, logits = network.gradients(batch, 1)
    expected = torch.cat([model(row[None]) for row in batch])
    assert distance(logits, expected) < 1e-4
    assert distance(gradients, torch.autograd.grad(expected[:, 1].sum(), batch)[0]) < tolerance
    assert state_of(model) == before
    return network._plan(image).runner is not network.model


@pytest.fixture
def always_rewrite(monkeypatch):
    monkeypatch.setattr(rewrite, "_WORTH_A_MODEL", 0)
    monkeypatch.setattr(rewrite, "_WORTH_A_LINEAR", 0)


@pytest.mark.usefixtures("always_rewrite")
@pytest.mark.parametrize(
    "name", ["resnet18", "test_resnet", "test_efficientnet", "test_convnext", "test_nfnet", "test_vit"]
)
def test_timm_models_keep_their_gradients(name):
    model = with_trained_norms(seeded(lambda: timm.create_model(name, num_classes=3)))
    assert compare_with_autograd(model, 160 if name == "test_vit" else 64, tolerance=3e-3)


class Block(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.conv, self.norm, self.other = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.BatchNorm2d(8)
        self.relu, self.pool, self.head, self.body = (
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
            nn.Linear(8, 3),
            body,
        )

    def forward(self, x):
        return self.head(self.body(self, x).tanh().mean((2, 3)))


class GuidedReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return F.relu(x)

    @staticmethod
    def backward(ctx, gradient):
        return gradient.clamp_min(0)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


BODIES = {
    "plain": lambda m, x: m.pool(m.relu(m.norm(m.conv(x)))),
    "output used twice": lambda m, x: m.norm(y := m.conv(x)) + y,
    "two norms": lambda m, x: m.norm(y := m.conv(x)) * m.other(y),
    "convolution shared": lambda m, x: m.norm(m.conv(x)) + m.other(m.conv(-x)),
    "norm shared": lambda m, x: m.norm(m.norm(m.conv(x))),
    "changed in place": lambda m, x: m.norm(m.conv(x).mul_(2)),
    "weight read directly": lambda m, x: m.norm(m.conv(x)) + F.conv2d(x, m.conv.weight),
    "branch on values": lambda m, x: m.norm(m.conv(x)) if x.min() >= 0 else m.conv(x),
    "branch on the batch": lambda m, x: m.norm(m.conv(x)) * len(x),
    "mixes the batch": lambda m, x: m.norm(m.conv(x - x.mean())),
    "zero-valued path": lambda m, x: m.norm(y := m.conv(x)) + (y - y.detach()),
    "activation used twice": lambda m, x: m.pool(y := m.relu(m.norm(m.conv(x)))) + y[..., ::2, ::2],
    "read after an in-place ReLU": lambda m, x: m.pool(m.relu(y := m.norm(m.conv(x)))) + y[..., ::2, ::2],
    "in-place ReLU, result dropped": lambda m, x: (m.relu(y := m.conv(x)), m.pool(y))[1],
    "pool by the batch": lambda m, x: F.max_pool2d(F.relu(m.conv(x)), 1 + len(x)),
    "pool with indices": lambda m, x: F.max_pool2d(F.relu(m.conv(x)), 2, return_indices=True)[0],
    "ReLU with its own gradient": lambda m, x: m.pool(GuidedReLU.apply(m.norm(m.conv(x)))),
    "gradient reversed": lambda m, x: m.pool(F.relu(m.norm(Reversal.apply(m.conv(x))))),
    "norm without a gradient": lambda m, x: torch.no_grad()(m.norm)(m.conv(x)) + x.mean((1, 2, 3), True),
    "pooled twice": lambda m, x: m.pool(y := F.relu(m.conv(x))) + F.max_pool2d(y, 2),
}


@pytest.mark.usefixtures("always_rewrite")
@pytest.mark.parametrize("name", BODIES)
def test_unusual_wiring_never_gives_a_wrong_gradient(name):
    kept = compare_with_autograd(with_trained_norms(seeded(lambda: Block(BODIES[name]))))
    assert kept or name != "plain"


@pytest.mark.usefixtures("always_rewrite")
@pytest.mark.parametrize("name", BODIES)
def test_a_first_batch_that_checks_itself_is_as_safe(name):
    model, image = with_trained_norms(seeded(lambda: Block(BODIES[name]))).eval(), picture()
    samples, _ = noisy_copies(image, 0.15 * float(image.max() - image.min()), 0)(range(8))
    expected = torch.stack([autograd(model, sample, 1) for sample in samples]).mean(0)
    assert distance(SmoothGrad(model, 8, seed=0)(image, 1)[0], expected) < 1e-4


@given(st.integers(1, 4), st.sampled_from([None, 1, 2, 3]), st.booleans(), st.booleans(), st.integers(1, 3))
def test_a_pool_goes_before_its_relu(size, stride, padded, ceil_mode, dilation):
    def body(m, x):
        y = torch.relu(m.conv(x))
        assert y.shape[1:] == (8, 30, 30) and y.size(0) == len(x)
        seen.append(isinstance(y, torch.Tensor))
        return F.max_pool2d(y, size, stride, padded * (size // 2), dilation, ceil_mode)

    seen = []
    with patch.object(rewrite, "_WORTH_A_MODEL", 0), patch.object(layers, "_PART_BYTES", 60_000):
        assert compare_with_autograd(seeded(lambda: Block(body)))
    assert not all(seen)


@pytest.mark.usefixtures("always_rewrite")
def test_a_global_backward_hook_keeps_its_effect():
    def guide(module, inputs, outputs):
        return (inputs[0].clamp_min(0),) if isinstance(module, nn.ReLU) else None

    model = with_trained_norms(seeded(lambda: Block(BODIES["plain"])))
    model.relu.inplace = False
    with nn.modules.module.register_module_full_backward_hook(guide):
        compare_with_autograd(model)


@pytest.mark.parametrize(
    ("passes", "spare", "tiled"),
    [(10, 2**30, [True, False, False]), (50, 2**30, [True, True, False]), (50, 2**20, [True, False, False])],
)
def test_winograd_is_used_where_the_passes_and_the_memory_allow(monkeypatch, passes, spare, tiled):
    monkeypatch.setattr(rewrite, "_MAX_WEIGHT_BYTES", spare)
    stages = [(nn.Conv2d(64, 64, 3, padding=1), nn.AvgPool2d(2)) for _ in range(3)]
    model = nn.Sequential(*sum(stages, ()))
    with Trace(image := randn(1, 64, 14, 14)) as trace:
        model(image)
    twin = rewrite.faster_twin(model, trace, passes)
    assert [isinstance(conv.forward.apply, WinogradConvolution) for conv in twin[::2]] == tiled


def test_avx512_leaves_wide_layers_with_few_pixels_to_direct_convolution(avx512):
    narrow, wide = (nn.Conv2d(channels, channels, 3, padding=1) for channels in (256, 512))
    assert winograd.suits_winograd(narrow, 49, 50) and winograd.suits_winograd(wide, 256, 50)
    assert winograd.suits_winograd(wide, 49, 50) != avx512


def test_a_given_class_costs_one_forward_pass_beside_the_samples():
    meter, rows = Meter(), []
    meter.before = lambda meter: rows.append(meter.rows)
    SmoothGrad(meter.watch(cnn()), 8, seed=0)(picture(), 1)
    assert rows == [1, 8]


class Tokens(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.early, self.late, self.norm, self.read = nn.Linear(32, 8), nn.Linear(8, 8), nn.LayerNorm(8), read

    def forward(self, x):
        tokens = self.early(x.flatten(1, 2))
        tokens = F.scaled_dot_product_attention(tokens, tokens, tokens)
        return self.read(self.norm(tokens + F.gelu(self.late(tokens))))


def overwritten(y):
    other = y.new_zeros(y.shape)
    other[:] = y
    return y[:, 0] + other.mean(1)


@pytest.mark.usefixtures("always_rewrite")
@pytest.mark.parametrize(
    ("read", "computed"),
    [
        (lambda y: y[:, 0], 1),
        (lambda y: y[:, 0, :] + y[:, 1], 2),
        (lambda y: y[:, -1], None),
        (lambda y: y[:, 0] + y[:, 1:].mean(1), None),
        (lambda y: y[:, 0] + (y - y.detach()).sum(1), None),
        (lambda y: F.layer_norm(y, y.shape[1:])[:, 0], None),
        (lambda y: (y + y.flip(1))[:, 0], None),
        (overwritten, None),
    ],
)
def test_only_tokens_that_are_never_read_are_skipped(read, computed):
    model = seeded(lambda: Tokens(read))
    with Trace(image := picture(3, 32, 32)[None]) as trace:
        model(image)
    assert trace.tokens.leading_tokens(model.late.weight) == computed
    assert trace.tokens.leading_tokens(model.early.weight) is None
    assert compare_with_autograd(model)


@pytest.mark.usefixtures("always_rewrite")
def test_tokens_that_only_the_output_function_reads_are_computed():
    model, image = seeded(lambda: Tokens(lambda y: (y[:, 0], y))), picture(3, 32, 32)
    actual = SmoothGrad(model, 8, seed=0, output=lambda output: output[1].mean(1))(image, 1)[0]
    model.read = lambda y: y.mean(1)
    assert distance(actual, SmoothGrad(model, 8, seed=0)(image, 1)[0]) < 1e-5


@pytest.mark.usefixtures("always_rewrite")
@pytest.mark.parametrize("layer", ["conv", "norm", "relu", "pool", "head"])
@pytest.mark.parametrize(
    "hook",
    [
        lambda module: module.register_forward_hook(lambda _, inputs, output: 2 * output),
        lambda module: module.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1),
        lambda module: module.register_full_backward_hook(
            lambda _, inputs, outputs: (inputs[0].clamp_min(0),)
        ),
    ],
)
def test_hooks_keep_their_effect(layer, hook):
    model = with_trained_norms(seeded(lambda: Block(BODIES["plain"])))
    model.relu.inplace = False
    hook(getattr(model, layer))
    compare_with_autograd(model)


@pytest.mark.usefixtures("always_rewrite")
def test_a_layer_with_a_wrong_gradient_is_dropped(monkeypatch):
    pull_back = PackedGradient.__call__
    monkeypatch.setattr(PackedGradient, "__call__", lambda *arguments: pull_back(*arguments).roll(1, 3))
    monkeypatch.setattr(layers, "_checked", set())
    assert not compare_with_autograd(with_trained_norms(seeded(lambda: Block(BODIES["plain"]))))


@pytest.mark.usefixtures("always_rewrite")
def test_a_torch_without_the_private_operators_runs_the_plain_model(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert not compare_with_autograd(with_trained_norms(seeded(lambda: Block(BODIES["plain"]))))


def test_what_a_frozen_linear_layer_lets_go_does_not_shrink_the_batch():
    tokens, model = randn(1, 50, 16), nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16))
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor) or tensor, lambda t: t):
        model.requires_grad_(False)(tokens.clone().requires_grad_())
    with Trace(tokens) as trace:
        model(tokens)
    assert trace.activation_bytes == sum(tensor.nbytes for tensor in kept if tensor.requires_grad) > 0
