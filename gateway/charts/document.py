"""The view as one HTML document, which may load nothing from anywhere."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from ...contracts.errors import RequestError
from .views import Chart


@cache
def page() -> str:
    """The view with no data: an MCP host sends it a tool's result."""
    return _document(None)


def write_chart(chart: Chart, path: str | PathLike[str]) -> None:
    """Writes the view with `chart` inside it, for any browser."""
    document = _document(chart)
    try:
        Path(path).write_text(document, encoding="utf-8", newline="\n")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RequestError(
            f"Cannot write the chart to {path}: {cause}. Name a file in a folder that you can write to."
        ) from error


def _document(chart: Chart | None) -> str:
    script = "\n".join(map(_read, ("lightweight-charts.js", "plot.js", "view.js", "host.js")))
    return Template(_read("page.html")).substitute(
        licence=_read("lightweight-charts.LICENSE.txt"),
        style=_read("view.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no "<" in it, no text can end the element that holds it.
        chart=json.dumps(chart, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
