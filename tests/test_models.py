"""Models that are unlike the tutorial's. The `smoothgrad` fixture goes through all three interfaces."""

import copy
import sys
import threading
from collections import namedtuple
from contextlib import nullcontext
from functools import partial
from types import MethodType, SimpleNamespace

import numpy as np
import pytest
import torch
from captum.attr import LayerGradCam
from models import (
    BARE,
    Meter,
    Wrapped,
    assert_same_result,
    autograd,
    cnn,
    distance,
    picture,
    seeded,
    state_of,
)
from torch import nn

from xai_widget import SmoothGrad, explain

IMAGE = picture()
GRADIENT = autograd(cnn(), IMAGE, 1)
NOISY = SmoothGrad(cnn(), 6, 0.2, seed=0)(IMAGE, 1)[0]
Pair = namedtuple("Pair", "logits features")


def returning(wrap, model=None):
    return Wrapped(model or cnn(), lambda inner, x: wrap(inner(x)))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: SimpleNamespace(logits=z, other=-z),
        lambda z: {"aux": -z, "logits": z},
        lambda z: {"scores": z},
        lambda z: (z, None),
        lambda z: (torch.zeros(len(z), 2, 3, 3), z),
        lambda z: Pair(z, -z),
        lambda z: z[..., None, None],
        lambda z: z.squeeze(),
    ],
)
def test_logits_are_found_in_the_output(smoothgrad, wrap):
    assert distance(smoothgrad(returning(wrap), IMAGE, 1, noise_level=0.2), NOISY) < 1e-5


@pytest.mark.parametrize("output", [1, lambda pair: pair[1]])
def test_an_ambiguous_output_needs_a_choice(smoothgrad, output):
    model = returning(lambda z: (-z, z))
    with pytest.raises(ValueError, match=r"Pass output= .* 0 of shape \(1, 5\), 1 of shape"):
        smoothgrad(model, IMAGE)
    assert distance(smoothgrad(model, IMAGE, 1, output=output), GRADIENT) < 1e-5


@pytest.mark.parametrize("wrap", [lambda z: z[:, 1], lambda z: z[:, 1:2], lambda z: (z[:, 1] + 80).sigmoid()])
def test_one_logit_can_be_explained_in_both_directions(smoothgrad, wrap):
    assert distance(smoothgrad(returning(wrap), IMAGE, 1), GRADIENT) < 1e-5
    assert distance(smoothgrad(returning(wrap), IMAGE, 0), -GRADIENT) < 1e-5


def test_confidence_suits_the_task():
    logits = cnn()(IMAGE[None])[0].detach()
    for model, task, expected in [
        (returning(lambda z: z[:, 1]), None, logits[1].sigmoid()),
        (returning(torch.sigmoid), None, logits[1].sigmoid()),
        (cnn(), "multilabel", logits[1].sigmoid()),
        (cnn(), "regression", logits[1]),
        (returning(lambda z: z.softmax(1)), None, logits.softmax(0)[1]),
        (returning(lambda z: z.log_softmax(1)), None, logits.softmax(0)[1]),
    ]:
        assert explain(model, IMAGE, **BARE, target=1, task=task).confidence == pytest.approx(
            float(expected), 1e-4
        )


def test_a_regression_s_scores_do_not_depend_on_its_units():
    results = [explain(returning(lambda z, k=k: k * (z[:, 1] + 3)), IMAGE, target=1) for k in (1, 1000)]
    small, large = (result.scores["integrated_gradients"]["faithfulness"] for result in results)
    assert small == pytest.approx(large, abs=1e-3) and small != pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("squash", [nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_very_confident_softmax_still_gives_a_map(smoothgrad, squash):
    model = nn.Sequential(cnn(), squash)
    model[0][8].bias.data[1] += 200
    assert not autograd(model, IMAGE, 1).any()
    assert distance(smoothgrad(model, IMAGE), GRADIENT) < 1e-5


def test_train_mode_gives_the_eval_map(smoothgrad):
    model = cnn().train()
    before = state_of(model)
    assert distance(smoothgrad(model, IMAGE, 1, noise_level=0.2), NOISY) < 1e-5
    assert state_of(model) == before


class Awkward(nn.Module):
    """Frozen, with one in-place ReLU and one convolution that are each used twice."""

    def __init__(self, inplace):
        super().__init__()
        self.stem, self.shared = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3)
        self.relu, self.head = nn.ReLU(inplace), nn.Linear(4, 3)
        self.head.weight.data.abs_()
        self.requires_grad_(False)

    def forward(self, x):
        x = self.shared(self.relu(self.shared(self.relu(self.stem(x)))))
        return self.head(self.relu(x).mean((2, 3)))


def test_in_place_shared_and_frozen_layers(smoothgrad):
    model, plain = seeded(partial(Awkward, True)), seeded(partial(Awkward, False))
    assert distance(smoothgrad(model, IMAGE, 1), autograd(plain, IMAGE, 1)) < 1e-5
    for layer in ("stem", "shared", "relu"):
        maps = [explain(m, IMAGE, methods=["gradcam"], layer=layer, target=1) for m in (model, plain)]
        assert maps[0].errors == maps[1].errors and maps[0].maps.keys() == maps[1].maps.keys()
        assert all(distance(maps[0].maps[name], values) < 1e-5 for name, values in maps[1].maps.items())
    expected = LayerGradCam(plain, plain.relu).attribute(
        IMAGE[None].requires_grad_(), 1, relu_attributions=True
    )
    assert distance(explain(model, IMAGE, target=1).attributions["gradcam"], expected[0]) < 1e-5


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode, partial(torch.autocast, "cpu")])
def test_the_caller_s_autograd_mode_plays_no_part(smoothgrad, context):
    with context():
        model, image = cnn(), IMAGE.clone()
        assert distance(smoothgrad(model, image, 1, noise_level=0.2), NOISY) < 1e-5
        assert not explain(model, image).errors
    assert distance(smoothgrad(model, image, 1), GRADIENT) < 1e-5


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.05), (torch.float64, 1e-5)]
)
def test_other_precisions(smoothgrad, dtype, tolerance):
    actual = smoothgrad(cnn().to(dtype), IMAGE, 1, noise_level=0.2)
    assert distance(actual, NOISY) < tolerance and actual.dtype.itemsize >= 4
    assert not explain(cnn().to(dtype), IMAGE).errors


def test_half_precision_squares_do_not_underflow():
    model = returning(lambda z: z / 256).half()
    squared = SmoothGrad(model, 6, 0.2, "squared", seed=0)(IMAGE, 1)[0]
    assert np.median(squared) < 6e-8
    assert distance(squared * 256**2, SmoothGrad(cnn(), 6, 0.2, "squared", seed=0)(IMAGE, 1)[0]) < 0.05


def uncopyable():
    model = cnn()
    model.lock, model.activation = threading.Lock(), model[0].weight * 2
    with pytest.raises((TypeError, RuntimeError)):
        copy.deepcopy(model)
    return model


def as_function(model):
    return lambda x: model(x)


def exported(model):
    return torch.export.export(model, (IMAGE[None],)).module()


def unflattened(model):
    return torch.export.unflatten(torch.export.export(model, (IMAGE[None],)))


def with_a_frozen_table():
    model = Wrapped(cnn().train(), None)
    table = frozendict(net=model.inner)
    model.table, model.forward = table, MethodType(lambda self, x: self.table["net"](x), model)
    return model


WRAPPERS = {
    "DataParallel": lambda: nn.DataParallel(cnn()),
    "compiled": lambda: torch.compile(cnn()),
    "exported": lambda: exported(cnn()),
    "exported inside a module": lambda: nn.Sequential(exported(cnn())),
    "unflattened": lambda: unflattened(cnn()),
    # torch still runs TorchScript, but no longer names these two in public.
    "scripted": lambda: torch.jit._script.script(cnn()),
    "traced": lambda: torch.jit._trace.trace(cnn(), IMAGE[None]),
    "function": lambda: as_function(cnn().train()),
    "method": lambda: cnn().forward,
    "function of a frozendict": lambda: partial(lambda nets, x: nets["a"](x), frozendict(a=cnn().train())),
    "module with a frozendict": with_a_frozen_table,
    "uncopyable": uncopyable,
    "branching": lambda: Wrapped(cnn(), lambda model, x: model(x) if x.sum() < 500 else -model(x)),
    "raises on a batch": lambda: Wrapped(cnn(), lambda model, x: model(x.view(1, 3, 16, 16))),
    "ignores a batch": lambda: Wrapped(cnn(), lambda model, x: model(x[:1]).expand(len(x), -1)),
    "overwrites its input": lambda: Wrapped(cnn(), lambda model, x: model(x.mul_(2) / 2)),
}


@pytest.mark.filterwarnings("ignore:`torch.jit")
@pytest.mark.parametrize("kind", WRAPPERS)
def test_wrappers_and_oddities(smoothgrad, kind):
    assert distance(smoothgrad(WRAPPERS[kind](), IMAGE, 1, noise_level=0.2), NOISY) < 1e-5


@pytest.mark.filterwarnings("ignore:`torch.jit")
@pytest.mark.parametrize("kind", WRAPPERS)
def test_gradcam_works_or_says_why_not(kind):
    result = explain(WRAPPERS[kind](), IMAGE, n_samples=2, ig_steps=2, metric_weights={})
    if kind.startswith(("exported", "scripted", "traced")):
        assert list(result.errors) == ["gradcam"] and "TorchScript" in result.errors["gradcam"]
    else:
        assert distance(result.maps["gradcam"], explain(cnn(), IMAGE).maps["gradcam"]) < 1e-5


def test_a_lazily_imported_model_is_copied_too(smoothgrad, monkeypatch, tmp_path):
    (tmp_path / "my_models.py").write_text("from models import cnn\nnet = cnn().train()")
    monkeypatch.syspath_prepend(tmp_path)
    scope = {}
    exec("lazy from my_models import net\nlazy import absent", scope)
    exec("forward = lambda x: net(x) if x.ndim else absent", scope)
    try:
        assert distance(smoothgrad(scope["forward"], IMAGE, 1, noise_level=0.2), NOISY) < 1e-5
    finally:
        library = sys.modules.pop("my_models")
    assert library.net.training


def test_settings_may_be_frozendicts(explorer):
    plain = {"methods": {"mine": IMAGE}, "metric_weights": {"compactness": 1}, "labels": {1: "one"}}
    frozen = {name: frozendict(value) for name, value in plain.items()}
    expected = explain(cnn(), IMAGE, target="one", **plain)
    assert_same_result(explain(cnn(), IMAGE, target="one", **frozen), expected)
    assert_same_result(explorer(cnn(), IMAGE, target="one", **frozen).wait(), expected)


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm2d(3)], ids=["dropout", "batch norm"])
@pytest.mark.parametrize("export", [exported, unflattened])
def test_a_model_exported_in_training_mode_is_refused(smoothgrad, layer, export):
    with pytest.raises(ValueError, match="exported in training mode"):
        smoothgrad(export(nn.Sequential(layer, cnn())), IMAGE)


def test_an_exported_norm_without_running_statistics(smoothgrad):
    model = nn.Sequential(nn.BatchNorm2d(3, track_running_stats=False), cnn()).eval()
    assert distance(smoothgrad(exported(model), IMAGE, 1), autograd(model, IMAGE, 1)) < 1e-5


@pytest.mark.parametrize("context", [nullcontext, torch.no_grad])
def test_a_forward_pass_without_gradients_is_named(smoothgrad, context):
    def forward(model, x):
        with context():
            return model(x.detach() if context is nullcontext else x)

    with pytest.raises(ValueError, match="no gradient with respect to the image: its forward pass detaches"):
        smoothgrad(Wrapped(cnn(), forward), IMAGE)


@pytest.mark.filterwarnings("ignore")
def test_a_quantized_model_is_named(smoothgrad):
    with pytest.raises(ValueError, match="quantized"):
        smoothgrad(torch.ao.quantization.quantize_dynamic(cnn(), {nn.Linear}), IMAGE)


def test_out_of_memory_halves_the_batch(smoothgrad):
    def small_memory(meter):
        if meter.rows > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")

    meter = Meter()
    meter.before = small_memory
    actual = smoothgrad(meter.watch(cnn()), IMAGE, 1, noise_level=0.2, n_samples=40)
    assert distance(actual, SmoothGrad(cnn(), 40, 0.2, seed=0)(IMAGE, 1)[0]) < 1e-5 and meter.gradients == 40


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_on_the_gpu_takes_an_image_from_the_cpu(smoothgrad):
    assert distance(smoothgrad(cnn().cuda(), IMAGE, 1, noise_level=0.2), NOISY) < 5e-3
    assert not explain(cnn().cuda(), IMAGE).errors


def test_blank_maps_say_so():
    result = explain(cnn(), torch.full((3, 16, 16), 0.5), methods=["smoothgrad", "gradient"])
    assert "constant" in result.errors["smoothgrad"] and list(result.maps) == ["gradient", "ensemble"]
    dead = explain(returning(lambda z: 0 * z), IMAGE)
    assert all("zero everywhere" in dead.errors[name] for name in dead.settings.methods) and not dead.maps


def test_a_target_out_of_range_is_refused(smoothgrad):
    with pytest.raises(ValueError, match="from 0 to 4"):
        smoothgrad(cnn(), IMAGE, 5)
