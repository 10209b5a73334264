import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import Meter, cnn, distance, picture, randn
from sklearn.metrics import average_precision_score
from torch.nn import functional as F

from xai_widget import explain, normalization, normEnsembleXAI
from xai_widget.ensemble.recipe import Bands, Recipe
from xai_widget.ensemble.shares import merits, softmax

IMAGE = picture()
MEMBERS = {"signed": randn(3, 16, 16), "faint": 1e-9 * randn(16, 16, seed=1) ** 2, "coarse": picture(1, 4, 4)}
PLANES = torch.stack(
    [
        MEMBERS["signed"].abs().mean(0),
        MEMBERS["faint"],
        F.interpolate(MEMBERS["coarse"][None], 16, mode="bilinear")[0, 0],
    ]
)[:, None]


@pytest.mark.parametrize("scale", ["mean_var", "second_moment", "median_iqr"])
@pytest.mark.parametrize("kind", ["avg", "min", "max", "max_abs"])
def test_members_combine_as_normalized_magnitudes_at_the_image_s_size(kind, scale):
    result = explain(None, IMAGE, methods=MEMBERS, ensemble=kind, normalization=scale)
    expected = normEnsembleXAI(getattr(normalization, f"{scale}_normalize")(PLANES), kind)[0]
    assert distance(result.attributions["ensemble"], expected) < 1e-5
    assert sum(result.weights.values()) == pytest.approx(1)


def test_autoweighted_mixes_by_the_shares_that_it_reports():
    result = explain(None, IMAGE, methods=MEMBERS, ensemble="autoweighted", metric_weights={"compactness": 1})
    values = np.array([result.scores[name]["compactness"] for name in MEMBERS])
    shares = np.exp((values - values.mean()) / values.std())
    shares /= shares.sum()
    assert list(result.weights.values()) == pytest.approx(shares)
    expected = np.tensordot(shares, normalization.mean_var_normalize(PLANES), 1)
    assert distance(result.attributions["ensemble"], expected) < 1e-5


@pytest.mark.parametrize("kind", ["autoweighted", "optimized"])
def test_no_metrics_means_no_scores_and_equal_shares(kind):
    result = explain(None, IMAGE, methods=MEMBERS, ensemble=kind, metric_weights={})
    assert list(result.weights.values()) == pytest.approx([1 / 3] * 3) and not any(result.scores.values())


def test_a_few_hundredths_move_the_shares_visibly():
    scores = [{"a": 0.72, "b": 0.50}, {"a": 0.70, "b": 0.53}]
    assert (
        softmax(merits(scores, {"a": 1, "b": 0}))[0]
        > 0.8
        > 0.2
        > softmax(merits(scores, {"a": 0, "b": 1}))[0]
    )


@given(st.lists(st.floats(0, 1), min_size=2, max_size=6), st.floats(0, 100))
def test_a_better_score_never_has_a_smaller_share(values, weight):
    shares = softmax(merits([{"a": value} for value in values], {"a": weight}))
    assert shares.sum() == pytest.approx(1) and (np.diff(shares[np.argsort(values)]) >= -1e-12).all()


def test_the_search_finds_a_mix_that_beats_every_member():
    mask, halves = torch.zeros(2, 64, 64), torch.zeros(2, 64, 64)
    halves[0, 16:48, 16:32] = halves[1, 16:48, 32:48] = 1
    mask, noise = halves.sum(0), picture(3, 64, 64, seed=3)
    members = {"left": halves[0] + noise[0] / 2, "right": halves[1] + noise[1] / 2, "noise": noise[2]}
    result = explain(
        None, picture(3, 64, 64), masks=mask, methods=members, metric_weights={"localization": 1}
    )
    precision = {
        name: average_precision_score(mask.flatten(), m.flatten()) for name, m in result.maps.items()
    }
    assert precision.pop("ensemble") > 0.95 > 0.75 > max(precision.values())
    assert result.weights["noise"] < min(result.weights["left"], result.weights["right"])
    assert not result.verdict


@given(st.integers(1, 12), st.integers(1, 12), st.floats(0, 1), st.sampled_from([0, 0.03]))
def test_bands_of_one_recipe_are_that_recipe(height, width, share, smoothing):
    planes, recipe = list(randn(2, height, width).round()), Recipe((share, 1 - share), smoothing)
    shift = Bands((recipe,) * 3, (0.25, 0.5)).apply(planes) - recipe.apply(planes)
    assert shift.abs().max() < 1e-5


def test_each_band_is_ordered_by_its_own_recipe():
    first, second = torch.tensor([[[7.0, 6, 5, 4, 3, 2, 1, 0]], [[6, 7, 5, 4, 3, 0, 1, 2]]])
    values = Bands((Recipe((1, 0)), Recipe((0, 1))), (0.5,)).apply([first, second])
    assert values.tolist() == [[7, 6, 5, 4, 3, 0, 1, 2]]


def test_the_search_takes_the_peak_from_one_member_and_the_extent_from_another():
    evidence = torch.linspace(1, 0, 32).expand(32, 32)
    peak, extent = evidence.clone(), evidence.clone()
    peak[:, 6:], extent[:, :20] = evidence[:, 6:].flip(1), evidence[:, :20].flip(1)
    stripes = (torch.arange(32) % 2)[:, None].expand(1, 32, 32).float()

    def model(images):
        sharpness = (images[:, 0, 1::2] - images[:, 0, ::2]).mean(1)
        logit = 8 * (sharpness * evidence[0]).sum(1) / evidence[0].sum() - 4
        return torch.stack([0 * logit, logit], 1)

    result = explain(
        model, stripes, methods={"peak": peak, "extent": extent}, metric_weights={"faithfulness": 1}
    )
    faithfulness = {name: scores["faithfulness"] for name, scores in result.scores.items()}
    assert faithfulness.pop("ensemble") > max(faithfulness.values()) + 0.01
    profile = result.maps["ensemble"][16]
    assert profile.argmax() < 6 and profile[6:20].mean() > profile[20:].mean()


def test_smoothgrad_has_a_head_start_only_where_faithfulness_counts():
    def share(**metric_weights):
        twins = {"other": MEMBERS["signed"], "smoothgrad": MEMBERS["signed"]}
        return explain(cnn(), IMAGE, methods=twins, metric_weights=metric_weights).weights["smoothgrad"]

    # Twins tie, so the shares 0, ½ and 1 are weighed by their head starts alone.
    assert share(faithfulness=1) == pytest.approx(
        softmax(np.array([0, 0.5, 1]) / 0.35) @ [0, 0.5, 1], abs=1e-3
    )
    assert share(compactness=1) == pytest.approx(0.5, abs=1e-3)


def test_the_search_is_bounded_and_never_sees_an_image_that_scores_its_result():
    def forward_passes(kind):
        model, seen = cnn(), []
        model.register_forward_pre_hook(lambda _, inputs: seen.extend(map(bytes, inputs[0].detach().numpy())))
        weights = {"faithfulness": 1}
        result = explain(model, IMAGE, methods=MEMBERS, ensemble=kind, metric_weights=weights)
        return result, seen

    (result, searching), (_, plain) = forward_passes("optimized"), forward_passes("avg")
    assert 0 < len(searching) - len(plain) <= 14 * 6
    afresh = explain(
        cnn(), IMAGE, methods={"same": result.maps["ensemble"]}, metric_weights={"faithfulness": 1}
    )
    assert result.scores["ensemble"] == pytest.approx(afresh.scores["same"], abs=1e-6)
    assert len(set(searching[-16:]) & set(searching[:-16])) == 0


def test_the_search_takes_no_gradients_of_its_own():
    meter = Meter()
    explain(meter.watch(cnn()), IMAGE, n_samples=10, ig_steps=5, layer="inner.3")
    assert meter.gradients == 10 + 5 + 1


def test_the_supervised_ensemble_learns_from_other_images_only():
    masks = torch.zeros(12, 16, 16)
    masks[::2, :8], masks[1::2, 8:] = 1, 1
    images, members = [IMAGE] * 12, {"hint": masks + 0.3 * randn(12, 16, 16).abs()}
    result = explain(None, images, masks=masks, methods=members, ensemble="supervised")
    assert (
        result.scores["ensemble"]["localization"] > 0.99 > 0.6 > result.baselines["mean_mask"]["localization"]
    )
    masks[0] = 1 - masks[0]
    unaware = explain(None, images, masks=masks, methods=members, ensemble="supervised")
    assert np.array_equal(unaware.maps["ensemble"], result.maps["ensemble"])


def test_the_supervised_ensemble_says_what_it_needs():
    with pytest.raises(ValueError, match="needs masks for at least 3 images, and has 1"):
        explain(cnn(), [IMAGE, IMAGE], masks=[IMAGE[0] > 0.5, None], ensemble="supervised")
