import json
import os
from itertools import product
from pathlib import Path
from shutil import copy

import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster
from models import Meter, Wrapped, cnn, picture

from xai_widget import evaluate, explain, tune
from xai_widget.tuning.plan import NOISE_LEVELS, SAMPLE_COUNTS, Plan

IMAGES = [picture(seed=seed) for seed in range(4)]
QUICK = {"n_samples": 5, "ig_steps": 4, "progress": False}
GRID = {"noise_levels": [0.05, 0.2, 0.5], "sample_counts": [4, 8], "progress": False}
CHECKPOINT_1 = Path(__file__).parent / "data/checkpoint-v1.jsonl"


def test_tune_scores_as_explain_does_for_a_tenth_of_the_gradients():
    meter = Meter()
    tuning = tune(meter.watch(cnn()), IMAGES, progress=False)
    assert meter.gradients <= len(IMAGES) * len(NOISE_LEVELS) * 3 * sum(SAMPLE_COUNTS) / 10
    scores = pd.Series(explain(cnn(), x, **tuning.best).scores["smoothgrad"]["faithfulness"] for x in IMAGES)
    trial = tuning.trials.set_index(list(tuning.best)).loc[tuple(tuning.best.values())]
    assert (trial.score, trial.standard_error) == pytest.approx((scores.mean(), scores.sem()), abs=1e-5)
    assert [axes.get_title() for axes in tuning.plot().axes] == ["Standard", "Squared", "Variance"]


def test_the_plan_drops_hopeless_levels_and_takes_the_fewest_samples_that_do():
    def score(point, image):
        wobble = 0.004 * (-1) ** image * (point.n_samples == 100)
        samples = {10: -0.05, 25: -0.03, 50: -0.001, 100: 0}[point.n_samples]
        return 0.1 * image - abs(point.noise_level - 0.2) + 0.02 * (point.variant == "var") + samples + wobble

    plan = Plan()
    for round in range(plan.rounds):
        points = plan.points(round)
        for image in range(6):
            plan.record(image, {point: score(point, image) for point in points})
    assert {point.noise_level for point in points} == {0.2} and plan.best().point == (0.2, "var", 50)


def test_tune_uses_masks_and_skips_a_bad_image():
    masks = [image[0] > 0.5 for image in IMAGES]
    with pytest.warns(UserWarning, match="Skipped image 4"):
        tuning = tune(cnn(), [*IMAGES, IMAGES[0] / 0], [*masks, None], **GRID)
    assert list(tuning.errors) == [4]
    pd.testing.assert_frame_equal(tuning.trials, tune(cnn(), IMAGES, masks, **GRID).trials)
    assert not tuning.trials.equals(tune(cnn(), IMAGES, **GRID).trials)


def test_evaluate_gives_a_tidy_table_and_skips_a_bad_image():
    with pytest.warns(UserWarning, match="Skipped image 1: image 1 contains NaN"):
        table = evaluate(cnn(), [IMAGES[0], IMAGES[0] / 0, IMAGES[2]], **QUICK)
    assert list(table.columns[:4]) == ["image", "method", "metric", "score"]
    assert set(table.image) == {"image 0", "image 2"} and table.attrs["errors"][0]["image_index"] == 1
    expected = explain(cnn(), IMAGES[2], n_samples=5, ig_steps=4)
    scores = table[table.image_index == 2].set_index(["method", "metric"]).score
    for method, metric in product(expected.scores, expected.settings.metric_weights):
        assert scores[method, metric] == pytest.approx(expected.scores[method][metric], abs=1e-6)
    assert scores["centre baseline", "faithfulness"] == pytest.approx(
        expected.baselines["centre"]["faithfulness"]
    )


def test_an_interrupted_run_resumes_and_loses_nothing(tmp_path):
    def interrupt(meter):
        if path.read_text().count("\n") == 3:
            raise KeyboardInterrupt

    path, meter, whole = tmp_path / "run.jsonl", Meter(), Meter()
    meter.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        evaluate(meter.watch(cnn()), IMAGES, checkpoint=path, **QUICK)
    with path.open("a") as file:
        file.write('{"index": 2, "dig')
    meter.before, meter.gradients = None, 0
    resumed = evaluate(meter.watch(cnn()), IMAGES, checkpoint=path, **QUICK)
    pd.testing.assert_frame_equal(resumed, evaluate(whole.watch(cnn()), IMAGES, **QUICK))
    assert meter.gradients == whole.gradients / 2


@pytest.mark.parametrize(
    ("model", "images", "changes", "message"),
    [
        (cnn(), IMAGES, {"noise_level": 0.3}, "different noise_level"),
        (cnn(seed=1), IMAGES, {}, "different weights"),
        (cnn(), IMAGES[::-1], {}, "another image"),
    ],
)
def test_a_checkpoint_from_another_run_is_refused_and_kept(tmp_path, model, images, changes, message):
    path = tmp_path / "run.jsonl"
    evaluate(cnn(), IMAGES[:1], checkpoint=path, **QUICK)
    before = path.read_text()
    with pytest.raises(ValueError, match=message):
        evaluate(model, images, checkpoint=path, **QUICK, **changes)
    assert path.read_text() == before


def test_another_file_is_not_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a checkpoint"):
        evaluate(cnn(), IMAGES, checkpoint=tmp_path / "notes.txt", **QUICK)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def exact_evaluation(checkpoint):
    """With no random or rounded input, so that its digests are the same on every machine."""
    ramp = [[[float(row * column) for column in range(6)] for row in range(6)]]
    images = [scale * torch.tensor(ramp) for scale in (1, 2)]
    members = {"same": images, "turned": [image.flip(1) for image in images]}
    return evaluate(None, images, methods=members, checkpoint=checkpoint, progress=False)


def test_checkpoint_version_1_resumes(tmp_path):
    assert CHECKPOINT_1.read_text().count("\n") == 2
    with pytest.warns(UserWarning, match="holds scores from xai-widget 0.1.0"):
        resumed = exact_evaluation(copy(CHECKPOINT_1, tmp_path))
    stored = json.loads(CHECKPOINT_1.read_text().splitlines()[1])["outcome"]["scores"]
    assert resumed.query("image_index == 0").set_index(["method", "metric"]).score.to_dict() == {
        (method, metric): score for method, scores in stored.items() for metric, score in scores.items()
    }
    # The stored ensemble is that of another search.
    comparable = "image_index == 1 or method != 'ensemble'"
    afresh = exact_evaluation(None)
    pd.testing.assert_frame_equal(resumed.query(comparable), afresh.query(comparable), atol=1e-3)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


class Arrival:
    """Notes in a folder each process in which it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / str(os.getpid())).open("a") as file:
            file.write("x")


def test_a_cluster_gives_the_same_numbers_and_gets_the_model_once(client, tmp_path):
    model = cnn()
    model.arrival = Arrival(tmp_path)
    pd.testing.assert_frame_equal(
        evaluate(model, IMAGES * 2, client=client, **QUICK), evaluate(cnn(), IMAGES * 2, **QUICK)
    )
    assert [(tmp_path / str(pid)).read_text() for pid in client.run(os.getpid).values()] == ["x", "x"]
    there, here = tune(model, IMAGES, client=client, **GRID), tune(model, IMAGES, **GRID)
    assert there.best == here.best
    pd.testing.assert_frame_equal(there.trials, here.trials)


def test_a_worker_that_dies_loses_nothing(client, tmp_path):
    home, fuse = os.getpid(), tmp_path / "fuse"
    fuse.touch()

    def forward(model, x):
        if os.getpid() != home and x.requires_grad:
            try:
                fuse.unlink()
            except FileNotFoundError:
                return model(x)
            os._exit(1)
        return model(x)

    table = evaluate(Wrapped(cnn(), forward), IMAGES, client=client, **QUICK)
    assert not fuse.exists()
    pd.testing.assert_frame_equal(table, evaluate(cnn(), IMAGES, **QUICK))
