import numpy as np
import pytest
import torch
from captum import attr
from models import Meter, Quadratic, autograd, cnn, distance, picture, randn, state_of

from xai_widget import explain
from xai_widget.saliency import blurred

IMAGE = picture()


def attribution(method, model=None, image=IMAGE, **settings):
    result = explain(model or cnn(), image, methods=method, metric_weights={}, target=1, **settings)
    return next(iter(result.attributions.values()))


def by_captum(kind, *arguments, **keywords):
    return kind(*arguments).attribute(IMAGE[None].requires_grad_(), target=1, **keywords)[0]


def test_gradient():
    assert distance(attribution("gradient"), by_captum(attr.Saliency, cnn(), abs=False)) < 1e-5


def test_input_x_gradient_shares_the_gradient_s_pass():
    meter = Meter()
    actual = attribution(["input_x_gradient", "gradient"], meter.watch(cnn()))
    assert distance(actual, by_captum(attr.InputXGradient, cnn())) < 1e-5 and meter.gradients == 1


@pytest.mark.parametrize(
    ("kind", "baseline"),
    [
        ("zero", 0 * IMAGE),
        ("blur", blurred(IMAGE, 0.05)),
        ("darkest", IMAGE.amin((1, 2), True).expand(3, 16, 16)),
    ],
)
def test_integrated_gradients(kind, baseline):
    model, actual = cnn(), attribution("integrated_gradients", ig_steps=13, ig_baseline=kind)
    expected = by_captum(attr.IntegratedGradients, model, n_steps=13, baselines=baseline[None])
    assert distance(actual, expected) < 1e-4
    assert actual.sum() == pytest.approx((model(IMAGE[None]) - model(baseline[None]))[0, 1].item(), abs=1e-4)


def test_gradient_shap_converges_to_the_path_integral():
    model, image = Quadratic(), picture(3, 6, 6)
    actual = attribution("gradient_shap", model, image, shap_samples=4000, shap_baseline="zero")
    assert distance(actual, image * model.gradient(image / 2, 1)) < 0.01


@pytest.mark.parametrize(("layer", "index"), [("4", 4), ("3", 3), ("module", 0)])
def test_gradcam(layer, index):
    model = cnn()
    model[8].weight.data.abs_()
    actual = attribution("gradcam", model, layer=model[index] if layer == "module" else layer)
    assert distance(actual, by_captum(attr.LayerGradCam, model, model[index], relu_attributions=True)) < 1e-5


def test_gradcam_refuses_a_layer_with_no_grid():
    result = explain(cnn(), IMAGE, layer="8", metric_weights={})
    assert "'8' has no spatial grid" in result.errors["gradcam"] and "ensemble" in result.maps
    with pytest.raises(ValueError, match="layer must name one of the model's modules"):
        explain(cnn(), IMAGE, layer="conv9")


def test_occlusion_of_a_linear_model_is_each_window_s_contribution():
    model, image = Quadratic(), picture(3, 6, 6)
    model.a.data.zero_()
    actual = attribution("occlusion", model, image, occlusion_window=1 / 6)
    assert distance(actual, (model.b[1] * image).sum(0).expand(3, 6, 6)) < 1e-4


def test_captum_objects_run_on_a_private_copy():
    model = cnn().train()
    before = state_of(model)
    members = {"deeplift": attr.DeepLift(model), "cam": attr.LayerGradCam(model, model[3])}
    result = explain(model, IMAGE, methods=members, target=1)
    assert state_of(model) == before
    model.eval()
    assert distance(result.attributions["deeplift"], by_captum(attr.DeepLift, model)) < 1e-5
    assert distance(result.attributions["cam"], by_captum(attr.LayerGradCam, model, model[3])) < 1e-5
    assert result.maps["cam"].shape == (16, 16)


def test_a_random_explainer_follows_the_seed_and_leaves_the_global_generator():
    model = cnn()
    before = torch.get_rng_state()
    members = {"tunnel": attr.NoiseTunnel(attr.Saliency(model))}
    first, again, other = (attribution(members, model, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_function_may_call_backward():
    def own(model, inputs, target):
        model(inputs)[0, target].backward()
        return inputs.grad[0].permute(1, 2, 0).numpy()

    model = cnn()
    assert distance(attribution({"own": own}, model), autograd(model, IMAGE, 1)) < 1e-6
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (lambda model, inputs, target: inputs * float("nan"), "NaN or infinity"),
        (lambda model, inputs, target: inputs / 0, "NaN or infinity"),
        (lambda model, inputs, target: inputs * 0, "zero everywhere"),
        (lambda model, inputs, target: torch.ones(3, 3), "the same everywhere"),
        (lambda model, inputs, target: inputs.flatten(), "must give shape"),
        (lambda model, inputs, target: {}["key"], "KeyError"),
        (attr.Occlusion(cnn()), "also needs sliding_window_shapes"),
    ],
)
def test_a_failure_stays_in_its_tile(member, message):
    result = explain(cnn(), IMAGE, methods=["gradient", {"own": member}, "gradcam"])
    assert message in result.errors["own"]
    expected = explain(cnn(), IMAGE, methods=["gradient", "gradcam"])
    assert distance(result.maps["ensemble"], expected.maps["ensemble"]) < 1e-5


def test_attributions_from_elsewhere_need_no_model(tmp_path):
    images, first, second = torch.stack([IMAGE, picture(seed=1)]), randn(2, 3, 16, 16), randn(2, 4, 4, seed=1)
    np.save(tmp_path / "second.npy", second)
    members = {"first": first, "second": tmp_path / "second.npy"}
    result = explain(None, images, methods=members, image_index=1)
    assert np.array_equal(result.attributions["second"][0], second[1])
    assert list(result.scores["ensemble"]) == ["consistency", "compactness"]
    with pytest.raises(ValueError, match="needs a model"):
        explain(None, images, methods=members, metric_weights={"faithfulness": 1})
    with pytest.raises(ValueError, match="has 1 attributions for 2 images"):
        explain(None, images, methods={"first": first[:1]})
