"""The saved form of a result: an .npz of plain arrays, one of which is a JSON header."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xai_widget.export.atomic import replacing

FORMAT_VERSION = 1
_FORMAT = "xai-widget result"
_ARRAYS = ("image", "mask")
_ARRAY_TABLES = ("maps", "attributions")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    OSError,
)


def write_fields(path: str | os.PathLike[str], fields: Mapping[str, Any]) -> None:
    # Arrays are numbered, since a method's name may be no valid file name.
    arrays = {
        f"{table}/{n}": array for table in _ARRAY_TABLES for n, array in enumerate(fields[table].values())
    }
    arrays |= {name: fields[name] for name in _ARRAYS if fields[name] is not None}
    header = {
        **fields,
        **{table: list(fields[table]) for table in _ARRAY_TABLES},
        **{name: name in arrays for name in _ARRAYS},
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
    }
    with replacing(path) as file:
        np.savez_compressed(file, header=np.array(json.dumps(header)), **arrays)


def read_fields(path: str | os.PathLike[str], names: Sequence[str]) -> dict[str, Any]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                # NumPy trusts an array's own header, and stops reading before the checksum if that is wrong.
                if archive.zip is not None and (broken := archive.zip.testzip()):
                    raise ValueError(f"the checksum of {broken} is wrong")
                header = json.loads(archive["header"].item())
                if header["format"] != _FORMAT:
                    raise ValueError("its header is of another kind")
                if header["format_version"] <= FORMAT_VERSION:
                    return {name: _field(name, header[name], archive) for name in names}
        except _DAMAGE as error:
            raise ValueError(
                f"{os.fspath(path)} is damaged, or is not a saved xai-widget result: {error}"
            ) from error
    raise ValueError(
        f"{os.fspath(path)} has format version {header['format_version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade xai-widget to open it."
    )


def _field(name: str, entry: Any, archive: Mapping[str, Any]) -> Any:
    if name in _ARRAY_TABLES:
        return {key: archive[f"{name}/{n}"] for n, key in enumerate(entry)}
    if name in _ARRAYS:
        return archive[name] if entry else None
    return entry
