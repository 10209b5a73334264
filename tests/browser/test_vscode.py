"""Under the widget manager and CSS that VS Code's Jupyter extension ships."""

import shutil
import subprocess
from importlib.resources import files

from browser.hosts import (
    DRIVEN,
    SETUP,
    SHOW,
    TESTS,
    drive_the_four_controls,
    python,
    serious_findings,
    settled,
)
from playwright.sync_api import expect

MODULES = TESTS.parent / "node_modules"
PAGE = """<!doctype html><html lang="en"><title>VS Code</title>
<body class="vscode-light" data-vscode-theme-kind="vscode-light">
<main class="cell-output-ipywidget-background" style="background: white; padding: 0 8px"></main>"""


def open_in_vscode(page, server, code):
    shutil.copy(MODULES / "@vscode/jupyter-ipywidgets8/dist/ipywidgets.js", server.folder)
    shutil.copy(files("anywidget") / "nbextension/index.js", server.folder / "anywidget.js")
    harness = subprocess.check_output(
        [MODULES / ".bin/esbuild", "--bundle", TESTS / "browser/vscode.js"], text=True
    )
    # Any page of the server signs in and gives the right origin.
    page.goto(f"{server.url}/blank?token={server.token}")
    page.set_content(PAGE)
    page.add_script_tag(content=harness)
    page.add_script_tag(path=MODULES / "requirejs/require.js")
    page.evaluate("([token, code]) => void runInVsCode(token, code)", [server.token, code])
    return settled(page.locator(".xai-widget"))


def test_controls_and_both_themes(page, lab):
    widget = open_in_vscode(page, lab, SETUP + SHOW)
    drive_the_four_controls(widget)
    assert python(page, DRIVEN)
    backgrounds = []
    for theme in ("light", "dark"):
        page.evaluate(
            "kind => { document.body.className = document.body.dataset.vscodeThemeKind = kind }",
            f"vscode-{theme}",
        )
        expect(widget).to_have_attribute("data-xai-theme", theme)
        backgrounds.append(
            widget.evaluate("root => +getComputedStyle(root).backgroundColor.match(/\\d+/)[0]")
        )
        assert serious_findings(page) == []
    assert backgrounds[0] > 200 > 60 > backgrounds[1]
