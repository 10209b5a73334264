"""Python that reproduces a result.

A reference leads code to an argument: {"value": literal}, or {"variable": name} with an optional "key".
References are data, so nothing in a label, a path or a saved file can become code.
"""

import keyword
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from xai_widget.engine.members import method_entries
from xai_widget.engine.session import SOURCES, Session
from xai_widget.engine.settings import DEFAULTS
from xai_widget.methods.registry import METHODS

Reference = dict[str, Any]
_LONGEST_LITERAL = 20


def references(model: Any, images: Any, keywords: Mapping[str, Any], session: Session) -> dict[str, Any]:
    """Refers to each argument by the name that it has in the caller's notebook or module."""
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("xai_widget."):
        frame = frame.f_back
    names = {
        id(value): name for name, value in list(frame.f_globals.items())[::-1] if not name.startswith("_")
    }
    methods = keywords.get("methods")

    def refer(value: Any, fallback: str) -> Reference:
        if _is_literal(value):
            return {"value": _literal(value)}
        return (
            {"variable": names[id(value)]}
            if id(value) in names
            else {"variable": fallback, "undefined": True}
        )

    def member(name: str, value: Any) -> Reference:
        if id(value) not in names and isinstance(methods, Mapping) and id(methods) in names:
            return {"variable": names[id(methods)], "key": name}
        return refer(value, re.sub(r"\W", "_", f"explainer_{name}", flags=re.ASCII))

    given = [name for name in SOURCES if name != "cache_bytes" and keywords.get(name) is not None]
    entries = () if methods is None else method_entries(methods)
    return {
        "model": refer(model, "model"),
        "images": refer(images, "image" if len(session.images) == 1 else "images"),
        "keywords": {name: refer(keywords[name], name) for name in given},
        "members": {name: member(name, value) for name, value in entries if value is not None},
    }


def reproduction(settings: Mapping[str, Any], references: Mapping[str, Any]) -> str:
    undefined: list[str] = []

    def source(reference: Reference) -> str:
        if "value" in reference:
            value = reference["value"]
            return repr(list(value) if isinstance(value, tuple) else value)
        name = _identifier(reference["variable"])
        if reference.get("undefined"):
            undefined.append(name)
        return f"{name}[{reference['key']!r}]" if "key" in reference else name

    members, chosen = references["members"], settings["methods"]
    methods = [f"{{{name!r}: {source(members[name])}}}" if name in members else repr(name) for name in chosen]
    unused = {
        option.name for name, method in METHODS.items() if name not in chosen for option in method.options
    }
    arguments = [
        source(references["model"]),
        source(references["images"]),
        *(f"{_identifier(name)}={source(reference)}" for name, reference in references["keywords"].items()),
        f"methods=[{', '.join(methods)}]",
        # Defaults are written out too, since a later release may choose others.
        *(
            f"{name}={settings[name]!r}"
            for name in DEFAULTS
            if name in settings and name not in {"methods", *unused}
        ),
    ]
    note = (
        [f"# Needs the arguments that had no name of their own: {', '.join(undefined)}"] if undefined else []
    )
    lines = [
        "from xai_widget import explain",
        "",
        *note,
        "result = explain(",
        *(f"    {a}," for a in arguments),
        ")",
    ]
    return "\n".join(lines) + "\n"


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is not a Python name")
    return name


def _is_literal(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        flat = len(value) <= _LONGEST_LITERAL and not any(isinstance(item, (list, tuple)) for item in value)
        return flat and all(map(_is_literal, value))
    return value is None or type(value) in (int, str) or isinstance(value, os.PathLike)


def _literal(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_literal, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
