"""The `host-config` command, which tells an MCP host how to start the server that this shell would."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, distribution, entry_points
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import click

from ...contracts.errors import SettingsError, quoted
from ..configuration import Configuration, absolute, configure
from ..native.mount import PRESETS, Mount
from ..snapshots.snapshot import Snapshot
from ..starting import Options
from .hosts import HOSTS, LocalServer, RemoteServer
from .shared import ceiling_option, gateway_options, options, snapshot_option, strict_option

_PATHS = (
    *("CROSSQUOTE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")  # an address may hold a password
_TOKEN = "CROSSQUOTE_TOKEN"
_MODULE = ("-P", "-m", "crossquote.gateway")  # -P: a host's working folder must not stand in for a library
_INSTALL_FOR_GOOD = "Install Crossquote with `uv tool install`, and run this again from there."


@click.command()
@click.argument("host", type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--url", metavar="URL", help="Connect to a running `crossquote serve --http` instead.")
@click.option("--mount", metavar="NAME", help="Serve only the vendor under [native.NAME].")
@snapshot_option
@ceiling_option
@strict_option
@gateway_options
def host_config(host: str, url: str | None, mount: str | None) -> None:
    """Print the block that adds this installation to an MCP host.

    The server gets the options given here. The block goes to stdout, and where it belongs to stderr. It
    never holds a key.
    """
    given, target = options(), HOSTS[host]
    limits = given.strict or given.snapshot is not None or given.as_of is not None
    if url is not None and (limits or given.config or given.sandbox or mount is not None):
        raise click.UsageError("--url takes no other option. Give those to the server, where it starts.")
    if mount is not None and limits:
        raise click.UsageError("A mount cannot keep to --snapshot, --as-of or --strict. Leave them out.")
    block, notes = (
        target.local(_local_server(given, mount)) if url is None else target.remote(_remote_server(url))
    )
    click.echo(block)
    click.echo("\n".join(["", target.place, *notes]), err=True)


def _local_server(given: Options, mount: str | None) -> LocalServer:
    # The sandbox does not read the home's settings.
    configuration = configure(given.config or ({} if given.sandbox else None))
    mounts = configuration.settings.native
    if mount is not None and mount not in mounts:
        raise SettingsError(
            f"No mount named {quoted(mount)} is on in {configuration.settings_origin}. "
            f"Add it under [native.NAME]{', or choose from: ' + ', '.join(mounts) if mounts else ''}."
        )
    installation = _this_installation()
    environment = {name: str(absolute(os.environ[name])) for name in _PATHS if os.environ.get(name)}
    if any(one.command for one in mounts.values()):  # a desktop application's PATH lacks the likes of node
        environment["PATH"] = os.environ.get("PATH", "")
    command = [*installation.command, *(["serve"] if mount is None else ["mount", mount])]
    return installation._replace(
        name=mount or "crossquote",
        command=[*command, *_arguments(given, configuration)],
        environment={**installation.environment, **environment},
        private=[name for name in _private_variables(mounts.values()) if name not in environment],
    )


def _arguments(given: Options, configuration: Configuration) -> list[str]:
    arguments = []
    if given.config:
        arguments += ["--config", str(configuration.settings_file)]
    if given.snapshot is not None:
        arguments += ["--snapshot", str(Snapshot.open(given.snapshot, configuration.snapshots_dir).folder)]
    if as_of := given.ceiling():
        arguments += ["--as-of", str(as_of)]
    return arguments + ["--strict"] * given.strict + ["--sandbox"] * bool(given.sandbox)


def _private_variables(mounts: Iterable[Mount]) -> list[str]:
    """Return the variables to pass on by name: the usual ones that are set, and all that a mount names."""
    keys = [str(preset["token_env"]) for preset in PRESETS.values()]
    usual = (*keys, "CROSSQUOTE_STATE_PASSWORD", *_PROXIES, *map(str.lower, _PROXIES))
    # On Windows, `name in os.environ` would find both spellings of one proxy.
    names = {name for name, value in os.environ.items() if value and name in usual}
    for mount in mounts:
        names.update(mount.env, mount.headers_env.values())
        if mount.token_env and (os.environ.get(mount.token_env) or not mount.oauth):
            names.add(mount.token_env)
    return sorted(names)


def _remote_server(url: str) -> RemoteServer:
    """Check the address of a running server. The error leaves it out, because it may hold a token."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s@?#]", url.strip()):
        raise SettingsError(
            "Write --url like https://quotes.example.com/mcp, with no password or query. "
            f"The token goes in {_TOKEN}."
        )
    needs_token = os.environ.get(_TOKEN) or parts.hostname not in ("localhost", "127.0.0.1", "::1")
    address = parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl()
    return RemoteServer(address, _TOKEN if needs_token else None)


def _this_installation() -> LocalServer:
    """Return how to start this installation again, from any folder and with no PATH."""
    prefix = Path(sys.prefix).resolve()
    cache = prefix.parent.parent
    if re.fullmatch(r"[a-z]+-v\d+", prefix.parent.name) and (cache / "CACHEDIR.TAG").is_file():
        return _through_uvx()
    # The interpreter's link is left unresolved: its target knows nothing of the virtual environment.
    return LocalServer([sys.executable, *_MODULE], _import_paths())


def _import_paths() -> dict[str, str]:
    """Return the path variables through which this very package was found, and no others."""
    found = {}
    for name in ("PYTHONPATH", "PYTHONUSERBASE"):
        folders = [Path(entry).resolve() for entry in os.environ.get(name, "").split(os.pathsep) if entry]
        if any(Path(__file__).parent.resolve().is_relative_to(folder) for folder in folders):
            found[name] = os.pathsep.join(map(str, folders))
    return found


def _through_uvx() -> LocalServer:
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
    return LocalServer(command, environment, notes=[note])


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
