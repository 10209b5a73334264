"""Skipped unless the `hosts` extra is installed."""

import pytest
from browser.hosts import (
    DRIVEN,
    SETUP,
    SHOW,
    drive_the_four_controls,
    jupyter,
    open_widget,
    python,
    serve,
    settled,
)


def test_notebook_7(page, tmp_path):
    pytest.importorskip("notebook")
    with jupyter(tmp_path, "notebook") as server:
        drive_the_four_controls(open_widget(page, server, route="notebooks"))
        assert python(page, DRIVEN)


def test_voila(page, tmp_path):
    pytest.importorskip("voila")
    with serve(tmp_path, "voila", "--no-browser", "--Voila.ip=127.0.0.1") as server:
        page.goto(f"{server.url}/voila/render/{server.notebook(SETUP, SHOW)}")
        drive_the_four_controls(settled(page.locator(".xai-widget")))


def test_marimo(page, tmp_path):
    pytest.importorskip("marimo")
    cell = "".join(f"    {line}\n" for line in (SETUP + SHOW).splitlines())
    (tmp_path / "app.py").write_text(
        f"import marimo\napp = marimo.App()\n\n@app.cell\ndef _():\n{cell}    return\n"
    )
    with serve(tmp_path, "marimo", "run", "app.py", "--headless", "--host=127.0.0.1") as server:
        page.goto(server.url)
        drive_the_four_controls(settled(page.locator(".xai-widget")))
