"""One HTML file that holds the widget's own front end and its state."""

import base64
import html
import json
import os
from collections.abc import Mapping
from typing import Any

from xai_widget.export.atomic import replacing

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>body {{ max-width: 1500px; margin: 16px auto; padding: 0 12px }} {css}</style>
<main></main>
<script type="application/json" id="state">{state}</script>
<script type="module">
import {{ showOffline }} from "data:text/javascript;base64,{script}";
showOffline(document.querySelector("main"), document.getElementById("state").textContent);
</script>
</html>
"""


def state_as_json(state: Mapping[str, Any]) -> str:
    """Bytes become {"base64": text}. No label can end the script element that holds it."""
    return json.dumps(state, default=lambda data: {"base64": base64.b64encode(data).decode()}).replace(
        "<", "\\u003c"
    )


def write_page(
    path: str | os.PathLike[str], title: str, script: str, css: str, state: Mapping[str, Any]
) -> None:
    encoded = base64.b64encode(script.encode()).decode()
    with replacing(path) as file:
        file.write(
            _PAGE.format(
                title=html.escape(title), css=css, state=state_as_json(state), script=encoded
            ).encode()
        )
