import dataclasses
import json
import pickle
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import assert_same_result, cnn, picture
from PIL import Image
from torchvision.transforms.functional import to_tensor

from xai_widget import Result, explain

VERSION_1 = Path(__file__).parent / "data/result-v1.npz"
MARKUP = "</script><b>$\\x$ \"'\n"
IMAGE = picture(3, 12, 20)


@pytest.fixture(scope="module")
def result():
    methods = ["smoothgrad", "gradient", {MARKUP: IMAGE, "blank": 0 * IMAGE}]
    return explain(cnn(), IMAGE, masks=IMAGE[0] > 0.5, methods=methods, labels=["a", MARKUP], target=MARKUP)


def assert_identical(actual, expected):
    for field in dataclasses.fields(Result):
        np.testing.assert_equal(getattr(actual, field.name), getattr(expected, field.name), field.name)


def test_a_result_is_immutable_and_pickles(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.target = 0
    with pytest.raises(TypeError):
        result.scores["gradient"]["faithfulness"] = 1
    with pytest.raises(ValueError, match="read-only"):
        result.maps["ensemble"][0, 0] = 1
    assert_identical(pickle.loads(pickle.dumps(result)), result)


def test_saving_keeps_everything_and_needs_no_pickle(result, tmp_path):
    result.save(tmp_path / "maps.npz")
    assert_identical(Result.load(tmp_path / "maps.npz"), result)
    assert all(array.dtype != object for array in np.load(tmp_path / "maps.npz").values())
    assert result.versions.keys() == {"xai-widget", "torch", "numpy"}


def test_format_version_1_opens_whole():
    result = Result.load(VERSION_1)
    assert list(result.maps) == ["smoothgrad", "gradcam", "integrated_gradients", "ensemble"]
    scope = {"model": cnn(), "image": IMAGE, "masks": IMAGE[0] > 0.5}
    exec(result.to_code(), scope)
    assert result.to_code().startswith("# Made with xai-widget '0.1.0'")
    # The stored ensemble is that of another search, so it is compared with the file.
    assert_same_result(
        *(replace(each, maps=dict(list(each.maps.items())[:3])) for each in (scope["result"], result))
    )
    with np.load(VERSION_1) as stored:
        assert np.array_equal(result.maps["ensemble"], stored["maps/3"])
        assert result.scores == json.loads(stored["header"].item())["scores"]
    assert np.array_equal(result.mask, scope["masks"]) and result.plot().encoded("png", 30)


def test_a_failed_save_keeps_the_old_file(result, tmp_path, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    (tmp_path / "maps.npz").write_text("old")
    monkeypatch.setattr(np, "savez_compressed", fail)
    with pytest.raises(OSError, match="no space"):
        result.save(tmp_path / "maps.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@given(position=st.floats(0, 0.999), cut=st.booleans())
def test_a_damaged_file_is_refused_or_whole(tmp_path, position, cut):
    data = bytearray(VERSION_1.read_bytes())
    data[int(position * len(data))] ^= 0xFF
    (tmp_path / "damaged.npz").write_bytes(data[: int(position * len(data))] if cut else data)
    try:
        assert_identical(Result.load(tmp_path / "damaged.npz"), Result.load(VERSION_1))
    except ValueError as error:
        assert "damaged.npz is damaged" in str(error)


def test_newer_and_foreign_files_are_refused(tmp_path):
    header = {"format": "xai-widget result", "format_version": 2}
    np.savez(tmp_path / "newer.npz", header=json.dumps(header))
    np.savez(tmp_path / "foreign.npz", header=np.array([{}]))
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        Result.load(tmp_path / "newer.npz")
    with pytest.raises(ValueError, match="not a saved xai-widget result"):
        Result.load(tmp_path / "foreign.npz")


def test_code_reproduces_the_widget_s_maps_in_the_user_s_own_names(tmp_path):
    for seed in range(2):
        Image.fromarray((255 * picture(seed=seed)).byte().permute(1, 2, 0).numpy()).save(
            tmp_path / f"it's {seed}.png"
        )
    scope = {"net": cnn(), "prepare": to_tensor, "folder": tmp_path, "names": ["a", MARKUP], "text": MARKUP}
    exec(
        "from xai_widget import Explorer\n"
        "mine = {text: lambda model, inputs, target: inputs}\n"
        "w = Explorer(net, folder, None, names, prepare, methods=mine)\n"
        "w.methods, w.target, w.image_index, w.noise_level = [text, 'smoothgrad'], text, 1, 0.3\n",
        scope,
    )
    expected = scope["w"].wait()
    exec(scope["w"].to_code(), scope)
    scope["w"].close()
    assert_same_result(scope["result"], expected)


def test_a_saved_file_cannot_smuggle_code(result):
    references = {**result.references, "model": {"variable": "print('hello')"}}
    with pytest.raises(ValueError, match="not a Python name"):
        dataclasses.replace(result, references=references).to_code()


@pytest.mark.parametrize("options", [{}, {"signed": True, "shared_scale": True, "columns": 2}, {"top": 10}])
def test_the_figure_shows_each_map_and_keeps_text_as_text(result, options):
    figure = result.plot(**options)
    panels = [axes for axes in figure.axes if axes.get_title()]
    assert [axes.get_title() for axes in panels][:3] == ["Input", "SmoothGrad", "Gradient"]
    assert np.array_equal(panels[0].images[0].get_array(), result.image) and panels[1].get_aspect() == 1
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        svg = figure.encoded("svg").decode()
    assert "&lt;/script&gt;&lt;b&gt;$\\x$" in svg and "zero" in svg


def test_the_figure_s_colours_stop_at_the_percentile(result):
    drawn = result.plot(["gradient"], cmap="gray", opacity=1, percentile=90).axes[1].images[0].get_array()
    values = result.maps["gradient"]
    assert np.abs(drawn[..., 0] - 255 * (values / np.percentile(values, 90)).clip(0, 1)).max() <= 2


def test_a_figure_without_the_ensemble_does_not_mention_it(result):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        whole, part = (result.plot(names).encoded("svg").decode() for names in (None, ["gradient"]))
    assert all(words in whole and words not in part for words in ("share ", "Ensemble", "SmoothGrad"))
