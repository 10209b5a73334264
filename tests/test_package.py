"""What is committed and shipped."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from frames import show
from models import cnn, picture

import xai_widget
from xai_widget.export.page import state_as_json

ROOT = Path(__file__).parents[1]


def test_the_committed_bundle_is_small_and_equals_a_rebuild(tmp_path):
    subprocess.run(["npm", "run", "--silent", "build", "--", f"--outdir={tmp_path}"], cwd=ROOT, check=True)
    built = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    committed = {path.name: path.read_bytes() for path in (ROOT / "src/xai_widget/widget/static").iterdir()}
    assert [name for name in built if built[name] != committed[name]] == [], "run `make bundle`"
    assert sum(map(len, built.values())) < 200_000


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys; from xai_widget import SmoothGrad, explain; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"anywidget", "captum", "matplotlib", "pandas", "scipy", "sklearn"} & set(loaded)


def test_every_public_name_loads_on_first_use():
    code = "import xai_widget as x; print(*(getattr(x, name).__name__.split('.')[-1] for name in x.__all__))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == xai_widget.__all__


def test_the_state_that_python_produces_has_the_types_of_protocol_ts(explorer, tmp_path):
    images = [picture(), picture(seed=1)]
    widget = explorer(
        cnn(), images, [images[0][0] > 0.5, None], methods=["smoothgrad", {"blank": [0 * images[0]] * 2}]
    )
    views = [{"tab": tab} for tab in ("maps", "sweep", "images")]
    views += [{"tab": "trust", "sanity": "on"}, {"tab": "tune", "tuning": "running"}]
    states = [{"_frame": show(widget, **view), "_view": widget._view} for view in views]
    states = [{**widget._settings(), "_schema": widget._schema, **state} for state in states]

    def literal(state):
        marked = json.loads(state_as_json(state), object_hook=lambda item: "@" if "base64" in item else item)
        return json.dumps(marked).replace('"@"', "bytes")

    shutil.copy(ROOT / "js/protocol.ts", tmp_path)
    (tmp_path / "state.ts").write_text(
        'import type { State } from "./protocol"; declare const bytes: DataView;\n'
        f"export const states: State[] = [{', '.join(map(literal, states))}];"
    )
    command = [ROOT / "node_modules/.bin/tsc", "--noEmit", "--strict", "state.ts"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout[:2000]
