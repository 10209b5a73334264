"""Real notebook servers on the loopback interface, and a Chromium to drive them."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

TESTS = Path(__file__).parents[1]
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)
SETUP = """
from models import Meter, cnn, picture
from xai_widget import Explorer
meter = Meter()
model, images = meter.watch(cnn()), [picture(3, 24, 32, seed) for seed in range(3)]
labels = ["ant", "bee", "<img src=x onerror=alert(1)>", "dog", "eel"]
"""
SHOW = "w = Explorer(model, images, labels=labels, prefetch=False)\nw"
DRIVEN = (
    "[w.noise_level, w.n_samples, w.variant, w.metric_weights['faithfulness']] == [0.175, 10, 'standard', 0]"
)


@contextmanager
def chromium():
    found = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=["--disable-quic"])
        yield browser
        browser.close()


@dataclass
class Server:
    url: str
    token: str
    folder: Path

    def notebook(self, *cells):
        name = f"n{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        notebook = nbformat.v4.new_notebook(
            cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel
        )
        nbformat.write(notebook, self.folder / name)
        return name

    def api(self, path, method="GET", body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"token {self.token}"}
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.url}/api/{path}", data, headers, method=method)
        ) as reply:
            return json.loads(reply.read() or "null")

    def stop_kernels(self):
        for session in self.api("sessions"):
            self.api(f"sessions/{session['id']}", "DELETE")
        for kernel in self.api("kernels"):
            self.api(f"kernels/{kernel['id']}", "DELETE")


@contextmanager
def serve(folder, module, *arguments, python=sys.executable):
    """Runs `python -m module` in `folder`, with none of the user's Jupyter settings."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    private = {
        name: str(folder / ".home" / name)
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR", "XDG_CONFIG_HOME")
    }
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {
        **os.environ,
        **private,
        "JUPYTER_TOKEN": token,
        "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1",
        "PYTHONPATH": str(TESTS),
        "PATH": path,
    }
    with (folder / "server.log").open("w") as log:
        command = [python, "-m", module, *arguments, f"--port={port}"]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while True:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, (folder / "server.log").read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}", token, folder)
    finally:
        process.terminate()
        process.wait(30)


def jupyter(folder, module="jupyterlab", **options):
    quiet = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    quiet.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    common = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    return serve(folder, module, *common, *(quiet if module == "jupyterlab" else []), **options)


def open_notebook(page, server, name, subshells=True, route="lab/tree"):
    """Opens a notebook in JupyterLab or Notebook 7, and waits for its kernel."""
    settings = {
        "apputils-extension/kernels-settings": {
            "commsOverSubshells": "perCommTarget" if subshells else "disabled"
        },
        "apputils-extension/notification": {"fetchNews": "false"},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }
    for plugin, values in settings.items():
        file = (
            server.folder
            / ".home/JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab"
            / f"{plugin}.jupyterlab-settings"
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    page.goto(f"{server.url}/{route}/{name}?token={server.token}&reset")
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


def command(page, name, **arguments):
    """Starts one of JupyterLab's commands."""
    page.evaluate("([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments])


def run_cell(page, index):
    page.evaluate("index => { jupyterapp.shell.currentWidget.content.activeCellIndex = index }", index)
    command(page, "notebook:run-cell")


def python(page, expression, setup=""):
    """The value of an expression in the open notebook's kernel, through JSON."""
    script = """async ([code, value]) => {
        const kernel = window.kernel ?? jupyterapp.shell.currentWidget.sessionContext.session.kernel;
        const request = { code, store_history: false, user_expressions: { value } };
        return (await kernel.requestExecute(request).done).content;
    }"""
    reply = page.evaluate(script, [setup, f"__import__('json').dumps({expression}).encode().hex()"])
    value = reply.get("user_expressions", {}).get("value", reply)
    assert value["status"] == "ok", value
    return json.loads(bytes.fromhex(value["data"]["text/plain"].strip("'")))


def settled(widget):
    expect(widget).to_have_attribute("aria-busy", "false")
    return widget


def pixels(widget, tile):
    """What one tile's canvas shows."""
    return widget.locator(f'[data-tile="{tile}"] canvas').first.evaluate("canvas => canvas.toDataURL()")


def open_widget(page, server, *cells, prelude="", **options):
    """Runs the first two of the cells: `SETUP`, then one that shows a widget."""
    open_notebook(page, server, server.notebook(prelude + SETUP, *(cells or [SHOW])), **options)
    run_cell(page, 0)
    run_cell(page, 1)
    return settled(page.locator(".xai-widget").first)


def redraws(widget, tile, action):
    before = pixels(widget, tile)
    action()
    settled(widget)
    return pixels(widget, tile) != before


def drive_the_four_controls(widget):
    """Leaves the widget at `DRIVEN`."""
    slider = partial(widget.get_by_role, "slider")
    assert redraws(widget, "smoothgrad", lambda: slider(name="Noise level").press("ArrowRight"))
    assert redraws(widget, "smoothgrad", lambda: slider(name="Samples").fill("10"))
    assert redraws(widget, "smoothgrad", widget.get_by_role("radio", name="Standard").check)
    assert redraws(widget, "ensemble", lambda: slider(name="Faithfulness weight").press("Home"))


def serious_findings(page):
    page.evaluate((TESTS.parent / "node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("async () => (await axe.run('.xai-widget')).violations")
    return [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
