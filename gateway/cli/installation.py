"""The command that starts this installation again, from any folder and with no PATH."""

import json
import os
import re
import shutil
import sys
from importlib.metadata import Distribution, distribution, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ...contracts.errors import SettingsError

_MODULE = ("-P", "-m", "crossquote.gateway")  # -P: a host's working folder must not stand in for a library
_INSTALL_FOR_GOOD = "Install Crossquote with `uv tool install`, and run this again from there."


class Installation(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    notes: list[str]


def this_installation() -> Installation:
    prefix = Path(sys.prefix).resolve()
    cache = prefix.parent.parent
    if re.fullmatch(r"[a-z]+-v\d+", prefix.parent.name) and (cache / "CACHEDIR.TAG").is_file():
        return _through_uvx()
    # The interpreter's link is left unresolved: its target knows nothing of the virtual environment.
    return Installation([sys.executable, *_MODULE], _import_paths(), [])


def _import_paths() -> dict[str, str]:
    """Return the path variables through which this very package was found, and no others."""
    found = {}
    for name in ("PYTHONPATH", "PYTHONUSERBASE"):
        folders = [Path(entry).resolve() for entry in os.environ.get(name, "").split(os.pathsep) if entry]
        if any(Path(__file__).parent.resolve().is_relative_to(folder) for folder in folders):
            found[name] = os.pathsep.join(map(str, folders))
    return found


def _through_uvx() -> Installation:
    """Have the host ask uv for an environment like this one, which uv may delete at any time."""
    uv = os.environ.get("UV") or shutil.which("uv")
    if uv is None:
        raise SettingsError(f"This runs from uv's cache, but uv cannot be found. {_INSTALL_FOR_GOOD}")
    # Only this private name gives the interpreter behind a virtual environment, which uv may delete.
    python = getattr(sys, "_base_executable", sys.executable)
    package = distribution("crossquote")
    # Every extra but `test` is named after the package that it brings.
    offered = package.metadata.get_all("Provides-Extra", [])
    extras = ",".join(extra for extra in offered if extra != "test" and find_spec(extra))
    wanted = ["--from", _requirement(package, f"[{extras}]" if extras else "")]
    plug_ins = {_requirement(one.dist) for one in entry_points(group="crossquote.providers") if one.dist}
    wanted += [word for plug_in in sorted(plug_ins) for word in ("--with", plug_in)]
    environment = {}
    if any(" @ git+" in word for word in wanted):  # uv runs git
        environment["PATH"] = os.environ.get("PATH", "")
    if cache := os.environ.get("UV_CACHE_DIR"):
        environment["UV_CACHE_DIR"] = str(Path(cache).absolute())
    note = (
        "uvx keeps no lasting installation, so the host will run uv, which needs the source to stay where it "
        "is and may need the network. After `uv tool install`, this prints a block that needs neither."
    )
    # The `crossquote` script will not do: in uv's cache, it needs programs from PATH to find its interpreter.
    command = [str(Path(uv).absolute()), "tool", "run", "--python", python, *wanted, "python", *_MODULE]
    return Installation(command, environment, [note])


def _requirement(package: Distribution, extras: str = "") -> str:
    """Name a package by where it came from (PEP 610). On a public index, its name could be a stranger's."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    parts = urlsplit(url := origin.get("url", ""))
    if not url or parts.query or parts.password or (parts.username and parts.scheme != "ssh"):
        raise SettingsError(
            f"uvx keeps no lasting installation, and {package.name} did not come from a path or an address "
            f"that is safe to print. {_INSTALL_FOR_GOOD}"
        )
    if checkout := origin.get("vcs_info"):
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return f"{package.name}{extras} @ {url}"
