import numpy as np
import pytest
import torch
from captum.attr import NoiseTunnel, Saliency
from hypothesis import given
from hypothesis import strategies as st
from models import BARE, Meter, Quadratic, Wrapped, autograd, cnn, distance, picture, randn, state_of

from xai_widget import SmoothGrad, VanillaGradients, explain
from xai_widget.methods.moments import Moments
from xai_widget.model import plan
from xai_widget.model.randomness import normal_noise

VARIANTS = ("standard", "squared", "var")


@pytest.mark.parametrize("variant", VARIANTS)
def test_converges_to_the_quadratic_model_s_closed_form(variant):
    model, image = Quadratic(), 4 * picture(3, 6, 6) - 1
    mean = model.gradient(image, 1)
    variance = (model.a[1].detach() * 0.2 * (image.max() - image.min())) ** 2
    expected = {"standard": mean, "squared": mean**2 + variance, "var": variance}[variant]
    assert distance(SmoothGrad(model, 8000, 0.2, variant, seed=0)(image, 1)[0], expected) < 0.03


@given(st.integers(2, 40), st.floats(0.01, 1), st.sampled_from(VARIANTS), st.integers(0, 2**40))
def test_equals_the_moments_of_its_own_samples(count, level, variant, seed):
    model, image = Quadratic(), picture(3, 6, 6)
    noise = normal_noise(image, seed, "smoothgrad", range(count)) * level * (image.max() - image.min())
    gradients = model.gradient((image + noise).double(), 2)
    expected = {"standard": gradients.mean(0), "squared": gradients.square().mean(0), "var": gradients.var(0)}
    attribution, heatmap = SmoothGrad(model, count, level, variant, seed=seed)(image, 2)
    assert distance(attribution, expected[variant]) < 1e-4
    size = expected[variant].abs().mean(0)
    assert distance(heatmap, (size - size.min()) / (size.max() - size.min())) < 1e-4


@pytest.mark.parametrize(
    ("variant", "kind"), list(zip(VARIANTS, ("smoothgrad", "smoothgrad_sq", "vargrad"), strict=True))
)
def test_agrees_with_captum(variant, kind):
    model, image = cnn(), picture(3, 8, 8)
    torch.manual_seed(0)
    expected = NoiseTunnel(Saliency(model)).attribute(
        image[None], kind, 4000, stdevs=0.3 * float(image.max() - image.min()), target=1, abs=False
    )
    assert distance(SmoothGrad(model, 4000, 0.3, variant, seed=0)(image, 1)[0], expected[0]) < 0.06


def test_one_noiseless_sample_is_the_gradient_of_the_prediction():
    model, image = cnn(), picture()
    expected = autograd(model, image, int(model(image[None]).argmax()))
    assert distance(VanillaGradients(model)(image)[0], expected) < 1e-6
    assert distance(SmoothGrad(model, 1, 0)(image[None])[0], expected) < 1e-6


def test_batch_size_does_not_matter_and_bounds_what_is_held(monkeypatch):
    expected, meter = SmoothGrad(cnn(), 30, seed=4)(picture())[0], Meter()
    monkeypatch.setattr(plan, "_MAX_BATCH", 7)
    assert distance(SmoothGrad(meter.watch(cnn()), 30, seed=4)(picture())[0], expected) < 1e-5
    assert meter.gradients == 30 and meter.largest_batch <= 7


def test_a_batch_gives_one_result_for_each_image():
    explainer, images = SmoothGrad(cnn(), 5, seed=0), torch.stack([picture(), 3 * picture(seed=1)])
    attributions, maps = explainer(images, [1, 3])
    assert maps.shape == (2, 16, 16)
    assert distance(attributions, [explainer(images[0], 1)[0], explainer(images[1], 3)[0]]) < 1e-6


def test_without_a_seed_torch_s_own_seed_decides():
    explainer = SmoothGrad(cnn(), 3)
    torch.manual_seed(1)
    first, second = explainer(picture())[0], explainer(picture())[0]
    torch.manual_seed(1)
    assert np.array_equal(explainer(picture())[0], first) and not np.array_equal(first, second)


def test_uses_the_current_weights():
    model = Quadratic()
    explainer = VanillaGradients(model)
    explainer(picture(3, 6, 6), 0)
    model.b.data += 1
    assert distance(explainer(picture(3, 6, 6), 0)[0], model.gradient(picture(3, 6, 6), 0)) < 1e-6


def test_a_faint_map_is_not_blank():
    faint = Wrapped(cnn(), lambda model, x: 1e-9 * model(x))
    maps = [SmoothGrad(model, 5, variant="squared", seed=0)(picture(), 0)[1] for model in (faint, cnn())]
    assert distance(*maps) < 1e-4


def test_nothing_of_the_caller_s_changes(smoothgrad):
    def everything():
        flags = torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.mkldnn.enabled
        random = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return state_of(model), image.tolist(), image.requires_grad, flags, random

    model, image = cnn().train(), picture()
    before = everything()
    smoothgrad(model, image, noise_level=0.1)
    assert everything() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "squares"}, "'standard', 'squared', 'var'"),
        ({"variant": "var", "n_samples": 1}, "at least 2"),
        ({"n_samples": 0}, "from 1 to 10,000"),
        ({"n_samples": 10**9}, "from 1 to 10,000"),
        ({"noise_level": -0.1}, "from 0 to 10"),
        ({"noise_level": float("nan")}, "from 0 to 10"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        SmoothGrad(cnn(), **settings)
    with pytest.raises(ValueError, match=message):
        explain(cnn(), picture(), **settings)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=6), st.floats(0, 1e3))
def test_running_moments_equal_those_of_all_samples(sizes, offset):
    gradients, moments = randn(sum(sizes), 1, 3, 3) + offset, None
    for part in gradients.split(sizes):
        moments = Moments.extended(moments, part)
    assert distance(moments.variant("standard"), gradients.double().mean(0)) < 1e-5
    assert distance(moments.variant("var"), gradients.double().var(0)) < 1e-3


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("count", [15, 60])
def test_the_error_estimate_matches_repeated_seeds(variant, count):
    model, image = cnn(activation=torch.nn.ReLU), picture()
    limit = SmoothGrad(model, 4000, variant=variant, seed=99)(image)[0]
    results = [
        explain(model, image, **BARE, variant=variant, n_samples=count, seed=seed) for seed in range(10)
    ]
    actual = np.sqrt(np.mean([distance(each.attributions["smoothgrad"], limit) ** 2 for each in results]))
    assert np.mean([each.sampling_error for each in results]) == pytest.approx(actual, rel=0.15)


def test_noisy_confidence_is_the_mean_probability_on_the_copies():
    model, image = cnn(), picture()
    copies = image + normal_noise(image, 0, "smoothgrad", range(20)) * 0.5 * (image.max() - image.min())
    result = explain(model, image, **BARE, n_samples=20, noise_level=0.5, target=2)
    assert result.noisy_confidence == pytest.approx(model(copies).softmax(1)[:, 2].mean().item(), rel=1e-4)
    assert result.confidence == pytest.approx(model(image[None]).softmax(1)[0, 2].item(), rel=1e-4)
