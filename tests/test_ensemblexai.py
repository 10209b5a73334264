"""EnsembleXAI's functions, against values that EnsembleXAI (commit e9b8b19) computed."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import distance, randn
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold

from xai_widget import autoweighted, metrics, normalization, normEnsembleXAI, supervisedXAI

RECORDED = dict(np.load(Path(__file__).parent / "data/ensemblexai-values.npz"))
INPUTS = {key.removeprefix("input:"): value for key, value in RECORDED.items() if key.startswith("input:")}
CALLS = [key.removeprefix("call:") for key in RECORDED if key.startswith("call:")]
FUNCTIONS = {
    **{name: getattr(module, name) for module in (metrics, normalization) for name in module.__all__},
    **{function.__name__: function for function in (autoweighted, normEnsembleXAI, supervisedXAI)},
    "predictor": lambda z: torch.softmax(z.flatten(1) @ torch.from_numpy(INPUTS["W"]), 1),
    "explainer": lambda z: z**2,
    "torch": torch,
}
FORMS = {
    "tensor": torch.tensor,
    "requires_grad": lambda array: torch.tensor(array, requires_grad=array.dtype.kind == "f"),
    "array": np.array,
}
STACK, SCORES = randn(4, 3, 2, 5, 6), randn(4, 3, 2, seed=1).abs()
MASKS = (randn(4, 5, 6, seed=2) > 0).float()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
def test_matches_recorded_value_and_leaves_its_input(call, form):
    inputs = {name: FORMS[form](array) for name, array in INPUTS.items()}
    value = eval(call.replace(".numpy()", ""), {**FUNCTIONS, **inputs})
    np.testing.assert_allclose(np.asarray(value), RECORDED[f"call:{call}"], rtol=1e-5, atol=1e-5)
    for name, array in INPUTS.items():
        assert np.array_equal(torch.as_tensor(inputs[name]).detach(), array)


@pytest.mark.parametrize("form", [list, tuple, lambda stack: [list(row.numpy()) for row in stack]])
def test_sequences_are_stacked(form):
    assert torch.equal(normEnsembleXAI(form(STACK), "max"), STACK.amax(1))
    assert torch.equal(supervisedXAI(form(STACK), form(MASKS), 2), supervisedXAI(STACK, MASKS, 2))


@given(st.integers(-18, 12))
def test_results_do_not_depend_on_a_method_s_scale(exponent):
    scaled = STACK * torch.tensor([1, 10.0**exponent, 1]).view(3, 1, 1, 1)
    for name in normalization.__all__:
        assert distance(getattr(normalization, name)(scaled), getattr(normalization, name)(STACK)) < 1e-5
    assert (
        distance(autoweighted(scaled, [1, 2], None, SCORES), autoweighted(STACK, [1, 2], None, SCORES)) < 1e-5
    )


def test_a_constant_method_adds_zeros():
    stack = STACK[:, :2].clone()
    stack[:, 1] = 0.1
    first = (stack[:, 0] - stack[:, 0].mean()) / stack[:, 0].std()
    assert distance(autoweighted(stack, [1], None, torch.ones(4, 2, 1)), first / 2) < 1e-6


def test_median_iqr_pools_observations_and_keeps_the_shape():
    low, median, high = np.quantile(STACK.transpose(0, 1).flatten(1), [0.25, 0.5, 0.75], 1)[
        ..., None, None, None
    ]
    assert distance(normalization.median_iqr_normalize(STACK), (STACK.numpy() - median) / (high - low)) < 1e-6


@given(st.integers(2, 7), st.booleans(), st.booleans())
def test_supervised_equals_refitting_each_fold(folds, shuffle, weighted):
    stack, masks = randn(7, 2, 1, 4, 4), (randn(7, 4, 4, seed=1) > 0).float()
    weights = np.linspace(0.5, 2, 7) if weighted else np.ones(7)
    x, y, expected = stack.flatten(1).numpy(), masks.flatten(1).numpy(), np.zeros((7, 16))
    for train, test in KFold(folds, shuffle=shuffle, random_state=3 if shuffle else None).split(x):
        expected[test] = (
            KernelRidge(kernel="polynomial").fit(x[train], y[train], weights[train]).predict(x[test])
        )
    actual = supervisedXAI(stack, masks, folds, weights if weighted else None, shuffle, 3)
    assert distance(actual.flatten(1), expected) < 1e-4


def test_an_observation_with_no_overlap_counts_as_zero():
    masks = torch.tensor([[[1.0, 0]], [[1.0, 0]]])
    assert metrics.F1_score(torch.tensor([[[[1.0, 0]]], [[[0, 1.0]]]]), masks) == 0.5


def test_stability_image_keeps_a_float_image_s_range():
    image = randn(3, 8, 8).sigmoid()
    value, copies = metrics.stability_image(lambda z: 0 * z, image, random_seed=0, return_noised_images=True)
    noise = torch.stack(copies) - image
    assert float(noise.std()) == pytest.approx(0.01 * float(image.std()), rel=0.1)
    assert value == pytest.approx(float(torch.linalg.matrix_norm(noise, 2).norm(dim=1).max()), rel=1e-4)


def test_stability_image_rounds_and_clamps_bytes():
    image = (randn(3, 8, 8) * 200 + 128).clamp(0, 255).round()
    _, copies = metrics.stability_image(lambda z: z, image, sigma=9, random_seed=0, return_noised_images=True)
    assert all(
        torch.equal(copy, copy.round().clamp(0, 255)) and not torch.equal(copy, image) for copy in copies
    )


def test_consistency_image_compares_the_models_explanations():
    image = randn(1, 2, 4, 4)
    value = metrics.consistency_image([1, 3], [abs, abs], image, lambda x, model, by: x * model * by, by=2)
    assert value == pytest.approx(metrics.consistency(torch.cat([2 * image.abs(), 6 * image.abs()])))


def spoiled(value):
    stack = STACK.clone()
    stack[2, 1, 0, 0, 0] = value
    return stack


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: normEnsembleXAI(STACK, "median"), "aggregating_func .* avg, min"),
        (lambda: normEnsembleXAI(STACK[0, 0, 0], "avg"), "inputs must have shape"),
        (lambda: normEnsembleXAI([STACK[0], STACK[0, :2]], "avg"), "inputs must hold entries of one shape"),
        (lambda: normEnsembleXAI(spoiled(np.nan), "avg"), "inputs contains NaN"),
        (lambda: normEnsembleXAI(spoiled(np.inf), "min"), "inputs contains NaN or infinity"),
        (lambda: autoweighted(spoiled(np.nan), [1, 1], None, SCORES), "inputs contains NaN"),
        (lambda: autoweighted(STACK, [1, 1, 1], None, SCORES), "metric_weights has 3 entries for 2"),
        (lambda: autoweighted(STACK, [0, 0], None, SCORES), "sum to zero"),
        (lambda: autoweighted(STACK, [1, 1], None, SCORES[:2]), "precomputed_metrics must have shape"),
        (lambda: autoweighted(STACK, [1]), "Pass metrics"),
        (lambda: autoweighted(STACK, [1], [torch.sum]), r"metrics\[0\] must have a value for each of 4"),
        (lambda: supervisedXAI(STACK, MASKS[:3]), r"masks must have shape \(4, 5, 6\)"),
        (lambda: supervisedXAI(STACK, MASKS, 5), "n_folds .* 2 to the 4"),
        (lambda: supervisedXAI(STACK, 0 * MASKS, 2, "auto"), r"masks\[0\] is empty"),
        (lambda: supervisedXAI(spoiled(np.nan), MASKS), "inputs contains NaN"),
        (lambda: normalization.second_moment_normalize(spoiled(np.nan)), "explanation_tensor contains NaN"),
        (lambda: metrics.ensemble_score([1, 2], [1, 2, 3]), "metrics_scores must have one entry"),
        (lambda: metrics.accordance_recall(STACK[:, 0], MASKS[:, :4]), "masks must have shape"),
        (lambda: metrics.consistency(STACK[0, :1]), "at least 2"),
        (lambda: metrics.stability(abs, STACK[0, 0], STACK[1], 1e-3), "within epsilon"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
