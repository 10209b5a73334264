"""Installed outside the checkout and without Node, the widget runs."""

import shutil
import subprocess
import sys
from pathlib import Path

from browser.hosts import DRIVEN, TESTS, drive_the_four_controls, open_widget, python


def test_from_a_git_url_and_from_a_wheel(page, lab, tmp_path):
    def run(*command, **options):
        subprocess.run(command, check=True, **options)

    clone, tools = tmp_path / "clone", tmp_path / "bin"
    shutil.copytree(TESTS.parent / "src", clone / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", "CHANGELOG.md", ".gitignore"):
        shutil.copy(TESTS.parent / name, clone)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Snapshot"]):
        run("git", *step, cwd=clone)
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    without_node = {"env": {"PATH": str(tools)}}

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone, **without_node)
    files = {}
    for name, source in {"git": f"git+{clone.as_uri()}", "wheel": next(tmp_path.glob("*.whl"))}.items():
        options = [
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
            "--no-compile",
            "--target",
            tmp_path / name,
        ]
        run(sys.executable, "-m", "pip", "install", "--quiet", *options, source, **without_node)
        package = tmp_path / name / "xai_widget"
        files[name] = {path.relative_to(package): path.read_bytes() for path in package.rglob("*.*")}
    assert files["git"] == files["wheel"] and Path("demo/photographs/cat.jpg") in files["git"]

    first = f"import os, sys; os.environ['PATH'] = ''; sys.path.insert(0, {str(tmp_path / 'wheel')!r})"
    drive_the_four_controls(open_widget(page, lab, prelude=first))
    assert python(page, DRIVEN)
    assert python(page, "sys.modules['xai_widget.widget.explorer'].__file__").startswith(str(tmp_path))
