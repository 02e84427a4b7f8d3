"""What a host must be told, so that the server it starts is the one that this shell would start."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from ...contracts.dates import parse_date
from ...contracts.errors import SettingsError, quoted
from ..configuration import Configuration, configure
from ..native.mount import Mount
from ..native.presets import PRESETS
from ..starting import Options
from .hosts import LocalServer, RemoteServer
from .installation import this_installation

_PATHS = (
    *("CROSSQUOTE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")  # an address may hold a password
_TOKEN = "CROSSQUOTE_TOKEN"


def local_server(options: Options, mount: str | None) -> LocalServer:
    # The sandbox does not read the home's settings.
    configuration = configure(options.config or ({} if options.sandbox else None))
    mounts = configuration.settings.native
    if mount is not None and mount not in mounts:
        raise SettingsError(
            f"No mount named {quoted(mount)} is on in {configuration.settings_origin}. "
            f"Add it under [native.NAME]{', or choose from: ' + ', '.join(mounts) if mounts else ''}."
        )
    installation = this_installation()
    environment = {name: _absolute(os.environ[name]) for name in _PATHS if os.environ.get(name)}
    if any(one.command for one in mounts.values()):  # a desktop application's PATH lacks the likes of node
        environment["PATH"] = os.environ.get("PATH", "")
    command = [*installation.command, *(["serve"] if mount is None else ["mount", mount])]
    return LocalServer(
        mount or "crossquote",
        [*command, *_arguments(options, configuration)],
        installation.environment | environment,
        [name for name in _private_variables(mounts.values()) if name not in environment],
        installation.notes,
    )


def _arguments(options: Options, configuration: Configuration) -> list[str]:
    arguments = []
    if options.config:
        arguments += ["--config", str(configuration.settings_file)]
    if options.snapshot is not None:
        from ..snapshots.snapshot import Snapshot

        arguments += ["--snapshot", str(Snapshot.open(options.snapshot, configuration.snapshots_dir).folder)]
    if options.as_of is not None:
        try:
            arguments += ["--as-of", str(parse_date(options.as_of))]
        except ValueError as error:
            raise SettingsError(f"as_of: {error}") from None
    return arguments + ["--strict"] * options.strict + ["--sandbox"] * bool(options.sandbox)


def _private_variables(mounts: Iterable[Mount]) -> list[str]:
    """Those that are set here, and all that a mount names."""
    keys = [str(preset["token_env"]) for preset in PRESETS.values()]
    usual = (*keys, "CROSSQUOTE_STATE_PASSWORD", *_PROXIES, *map(str.lower, _PROXIES))
    # Not `in os.environ`, which on Windows would find both spellings of one proxy.
    names = {name for name, value in os.environ.items() if value and name in usual}
    for mount in mounts:
        names.update(mount.env, mount.headers_env.values())
        if mount.token_env and (os.environ.get(mount.token_env) or not mount.oauth):
            names.add(mount.token_env)
    return sorted(names)


def _absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path's raises for an unknown user)


def remote_server(url: str) -> RemoteServer:
    """The error leaves the address out, because it may hold a token."""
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
