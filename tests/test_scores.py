"""The widget's scale-free metrics, against independent computations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import Quadratic, cnn, distance, picture, randn
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

from xai_widget import explain
from xai_widget.model.randomness import normal_noise
from xai_widget.saliency import blurred

IMAGE, MASK = picture(), randn(16, 16, seed=5) > 0.5
MAPS = {name: randn(16, 16, seed=seed).abs() + IMAGE[0] for seed, name in enumerate("abc")}
METRICS = dict.fromkeys(("faithfulness", "consistency", "compactness", "localization"), 1)


def scores(maps, model=None):
    settings = {"metric_weights": METRICS, "ensemble": "avg", "target": 1, "masks": MASK}
    return explain(model or cnn(), IMAGE, methods=maps, **settings).scores


def test_the_blur_is_gaussian_and_keeps_its_edges_bright():
    plane = randn(40, 24).double().numpy()
    smooth, weight = (
        gaussian_filter(each, 2.2, mode="constant", radius=8) for each in (plane, 0 * plane + 1)
    )
    assert distance(blurred(torch.from_numpy(plane), 0.055), smooth / weight) < 1e-6


def test_faithfulness_is_insertion_minus_deletion():
    model, order, faint = cnn(), MAPS["a"].flatten().argsort(descending=True), blurred(IMAGE, 0.05)
    gaps = []
    for count in range(16, 256, 32):
        top = torch.isin(torch.arange(256), order[:count]).view(16, 16)
        kept, removed = model(torch.stack([IMAGE.where(top, faint), faint.where(top, IMAGE)])).softmax(1)[
            :, 1
        ]
        gaps.append((kept - removed).item())
    assert abs(np.mean(gaps)) > 1e-4
    assert scores(MAPS)["a"]["faithfulness"] == pytest.approx((1 + np.mean(gaps)) / 2, abs=1e-6)


def test_the_true_contributions_beat_both_baselines_and_their_reverse_loses():
    model = Quadratic((3, 16, 16))
    model.a.data.zero_()
    model.b.data[[0, 2]] = 0
    truth = (model.b[1].detach() * (IMAGE - blurred(IMAGE, 0.05))).sum(0)
    model.b.data[0] = model.b.data[2] = (model.b[1] * IMAGE).sum().item() / IMAGE.sum()
    members = {"true": truth - truth.min(), "reverse": truth.max() - truth}
    result = explain(model, IMAGE, methods=members, target=1, ensemble="avg")
    chance = [baseline["faithfulness"] for baseline in result.baselines.values()]
    assert list(result.baselines) == ["random", "centre"]
    assert result.scores["reverse"]["faithfulness"] < min(chance)
    assert max(chance) < result.scores["true"]["faithfulness"]
    assert "below true on faithfulness" in result.verdict


def test_consistency_is_the_mean_rank_correlation():
    expected = np.mean([spearmanr(MAPS["a"].flatten(), MAPS[other].flatten())[0] for other in "bc"])
    assert scores(MAPS)["a"]["consistency"] == pytest.approx(expected, abs=1e-6)


def test_compactness_is_the_gini_index():
    values = (MAPS["a"] - MAPS["a"].min()).flatten().double()
    expected = (values[:, None] - values).abs().mean() / (2 * values.mean())
    assert scores(MAPS)["a"]["compactness"] == pytest.approx(float(expected), abs=1e-6)


@pytest.mark.parametrize("values", [MAPS["a"], MAPS["a"].round()], ids=["distinct", "tied"])
def test_localization_is_average_precision(values):
    expected = average_precision_score(MASK.flatten(), values.flatten())
    assert scores({"a": values})["a"]["localization"] == pytest.approx(expected, abs=1e-6)


def test_stability_changes_the_image_and_not_the_sample_noise():
    model, image = Quadratic(), picture(3, 6, 6)
    scale = image.max() - image.min()
    noise = (0.4 * scale * normal_noise(image, 0, "smoothgrad", range(4))).mean(0)
    nudge = 0.02 * scale * normal_noise(image, 0, "nudge", range(1))[0]
    maps = [model.gradient(x + noise, 0).abs().mean(0).flatten() for x in (image, image + nudge)]
    settings = {"variant": "standard", "noise_level": 0.4, "n_samples": 4, "target": 0}
    result = explain(model, image, methods=["smoothgrad"], metric_weights={"stability": 1}, **settings)
    assert result.scores["smoothgrad"]["stability"] == pytest.approx(np.corrcoef(maps)[0, 1], abs=1e-5)


@given(st.integers(-60, 40))
def test_scores_are_scale_free_and_in_range(exponent):
    scaled, plain = scores({**MAPS, "a": MAPS["a"] * 2.0**exponent}), scores(MAPS)
    for name, row in scaled.items():
        assert row == pytest.approx(plain[name], abs=1e-4) and all(0 <= score <= 1 for score in row.values())


@pytest.mark.parametrize(("mask", "note"), [(None, "no mask"), (0 * MASK, "is empty")])
def test_an_image_without_a_usable_mask_has_no_localization(mask, note):
    result = explain(cnn(), [IMAGE, IMAGE], masks=[mask, MASK], metric_weights=METRICS)
    assert note in result.notes["smoothgrad"]["localization"]
    assert list(result.scores["ensemble"]) == ["faithfulness", "consistency", "compactness"]


def test_a_metric_of_one_s_own_steers_the_ensemble():
    def left(model, inputs, target, saliency):
        return saliency[:, :8].sum() / saliency.sum()

    ramp = torch.linspace(0, 1, 16).expand(16, 16)
    settings = {"metrics": {"left": left}, "metric_weights": {"left": 1}, "ensemble": "autoweighted"}
    result = explain(cnn(), IMAGE, methods={"rising": ramp, "falling": 1 - ramp}, **settings)
    assert result.scores["rising"]["left"] == pytest.approx(28 / 120)
    assert result.weights["falling"] == pytest.approx(1 / (1 + np.exp(-2)))
    broken = explain(cnn(), IMAGE, **{**settings, "metrics": {"left": lambda *_: 7}})
    assert "from 0 to 1, not 7" in broken.notes["gradcam"]["left"]
