"""An evaluation's progress on disk: a JSON header line, then one line for each finished image."""

import hashlib
import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

import xai_widget
from xai_widget.engine.members import Given, method_entries
from xai_widget.engine.session import Session
from xai_widget.export.atomic import replacing
from xai_widget.inputs.arrays import to_tensor
from xai_widget.methods.custom import is_explainer
from xai_widget.model.snapshot import add_to_digest, fingerprint

FORMAT_VERSION = 1
_FORMAT = "xai-widget evaluation"


class Checkpoint:
    def __init__(
        self, path: str | os.PathLike[str], session: Session, model: Any, keywords: Mapping[str, Any]
    ) -> None:
        self._path, self._session = Path(path).expanduser(), session
        identity = json.loads(json.dumps(_identity(session, model, keywords)))
        #: By image index.
        self.finished: dict[int, Any] = {}
        if self._path.exists() and self._path.stat().st_size:
            self._resume(identity)
        else:
            with replacing(self._path) as file:
                file.write(_line({"format": _FORMAT, "format_version": FORMAT_VERSION, "identity": identity}))

    def add(self, index: int, outcome: Any) -> None:
        record = {"index": index, "digest": self._digest(index), "release": xai_widget.__version__}
        with self._path.open("ab") as file:
            file.write(_line({**record, "outcome": outcome}))
            file.flush()
            os.fsync(file.fileno())

    def _resume(self, identity: dict[str, Any]) -> None:
        with self._path.open("rb") as file:
            self._check_header(file.readline(2**24), identity)
            whole, releases = file.tell(), set[str]()
            for number, line in enumerate(file, 2):
                if not line.endswith(b"\n"):
                    break
                try:
                    record = json.loads(line)
                    index, digest, outcome = record["index"], record["digest"], record["outcome"]
                except (ValueError, LookupError, TypeError) as error:
                    raise ValueError(
                        f"Line {number} of {self._path} is damaged. Delete that line to go on."
                    ) from error
                if index >= len(self._session.images) or digest != self._digest(index):
                    raise self._refusal(f"another image, mask or transform at index {index}")
                self.finished[index] = outcome
                releases.add(str(record.get("release", "0.1.0")))
                whole += len(line)
        # A line that an interruption cut short is computed again.
        os.truncate(self._path, whole)
        if others := sorted(releases - {xai_widget.__version__}):
            warnings.warn(
                f"{self._path} holds scores from xai-widget {', '.join(others)}, which are kept as they are. "
                "The changelog lists the maps that differ since.",
                stacklevel=4,
            )

    def _check_header(self, line: bytes, identity: dict[str, Any]) -> None:
        try:
            header = json.loads(line)
            is_ours, version, theirs = (
                header["format"] == _FORMAT,
                header["format_version"],
                header["identity"],
            )
        except ValueError, LookupError, TypeError:
            is_ours = False
        if not is_ours:
            raise ValueError(f"{self._path} exists and is not a checkpoint of evaluate. Choose another path.")
        if version > FORMAT_VERSION:
            raise ValueError(f"{self._path} has format version {version}. Upgrade xai-widget to resume it.")
        if differing := [name for name in theirs if theirs[name] != identity.get(name)]:
            raise self._refusal(f"different {', '.join(differing)}")

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} was made with {cause}. Restore that, or choose another path."
        )

    def _digest(self, index: int) -> str:
        sample, digest = self._session.images.load(index), hashlib.sha256()
        given = [
            member.per_image[index] for member in self._session.members.values() if isinstance(member, Given)
        ]
        for values in (sample.tensor, sample.mask, *given):
            add_to_digest(digest, torch.empty(0) if values is None else to_tensor(values))
        return digest.hexdigest()[:24]


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _identity(session: Session, model: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    members = method_entries(keywords.get("methods") or ())
    # Each image's score depends on all the others only when the ensemble learns from them.
    teachers = session.images.masked if session.settings.ensemble == "supervised" else None
    return {
        **session.settings,
        "weights": fingerprint(model),
        "model": _signature(model),
        "output": _signature(keywords.get("output")),
        "task": keywords.get("task"),
        "explainers": {
            name: [_signature(each), fingerprint(each)] for name, each in members if is_explainer(each)
        },
        "metrics": {name: _signature(function) for name, function in (keywords.get("metrics") or {}).items()},
        "images with masks": teachers,
    }


def _signature(value: Any) -> Any:
    """What tells one function or object from another, and stays the same from one process to the next."""
    if not (callable(value) or is_explainer(value)):
        return value
    code = getattr(value, "__code__", None)
    if code is None:
        return type(value).__qualname__
    constants = [constant for constant in code.co_consts if isinstance(constant, (int, float, str))]
    return hashlib.sha256(code.co_code + repr((code.co_names, constants)).encode()).hexdigest()[:24]
