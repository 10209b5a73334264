"""The notebooks run, and what is saved of a widget is a picture."""

import base64
import io
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from PIL import Image

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run(name, folder):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    return NotebookClient(notebook, timeout=200, resources={"metadata": {"path": folder}}).execute()


def printed(notebook):
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))


def widget_picture(notebook):
    (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and "Explorer(" in cell.source)
    (picture,) = (
        output.data["image/png"] for output in cell.outputs if "image/png" in output.get("data", ())
    )
    return picture


@pytest.fixture
def without_hub(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


def test_the_quickstart_saves_a_small_notebook_with_the_finished_grid(tmp_path):
    notebook = run("quickstart", tmp_path)
    picture = widget_picture(notebook)
    assert len(Image.open(io.BytesIO(base64.b64decode(picture))).getcolors(2**24)) > 1000
    assert picture.strip()[:2000] in HTMLExporter().from_notebook_node(notebook)[0]
    assert len(nbformat.writes(notebook)) < 800_000 and "noise_level=0.1," in printed(notebook)


@pytest.mark.usefixtures("without_hub")
def test_without_the_hub_the_smoothgrad_notebook_says_so_and_exports(tmp_path):
    assert "The model hub cannot be reached" in printed(run("smoothgrad", tmp_path))
    assert {path.suffix for path in tmp_path.glob("smoothgrad.*")} == {".pdf", ".npz", ".html"}


@pytest.mark.usefixtures("without_hub")
@pytest.mark.parametrize(("name", "words"), [("ensembles", "mean_mask"), ("datasets", "'noise_level'")])
def test_the_offline_notebooks(name, words, tmp_path):
    notebook = run(name, tmp_path)
    assert words in printed(notebook) and widget_picture(notebook)
