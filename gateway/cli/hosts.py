"""How each MCP host wants a server written down. Blocks are ASCII, so that any console or pipe keeps them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...contracts.errors import SettingsError

Printed = tuple[str, list[str]]  # a block, and notes on it


class LocalServer(NamedTuple):
    command: Sequence[str]
    environment: Mapping[str, str]
    private: Sequence[str] = ()  # variables that the server needs, and whose values must not be printed
    notes: Sequence[str] = ()
    name: str = "crossquote"


class RemoteServer(NamedTuple):
    url: str
    token_variable: str | None
    name: str = "crossquote"


class _ClaudeDesktop:
    place = (
        "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart.\n"
        "  macOS:   ~/Library/Application Support/Claude/claude_desktop_config.json\n"
        "  Windows: %APPDATA%\\Claude\\claude_desktop_config.json\n"
        "  Windows, from the MSIX installer or the Store (Edit Config may open the other file):\n"
        "           %LOCALAPPDATA%\\Packages\\Claude_pzs8sxrjxfjjc\\LocalCache\\Roaming\\Claude\\"
        "claude_desktop_config.json"
    )

    def local(self, server: LocalServer) -> Printed:
        names = ", ".join(server.private) or "any key, such as TUSHARE_TOKEN,"
        note = f'Claude Desktop does not see your shell\'s variables. Add {names} under "env" yourself.'
        return _json({"mcpServers": {server.name: _process(server, {})}}), [note, *server.notes]

    def remote(self, server: RemoteServer) -> Printed:
        raise SettingsError(
            "Claude Desktop's file takes commands only. Put the server's `url`, `token_env` and "
            'tools = ["*"] under [native.team] in config.toml, then run '
            "`crossquote host-config claude-desktop --mount team`."
        )


class _ExpandingHost:
    """A host whose JSON can refer to a variable of its own environment."""

    def __init__(self, title: str, place: str, servers: str, reference: str) -> None:
        self.place, self._title, self._servers, self._reference = place, title, servers, reference

    def local(self, server: LocalServer) -> Printed:
        entry = _process(server, {name: self._reference % name for name in server.private})
        block = _json({self._servers: {server.name: {"type": "stdio", **entry}}})
        return block, [_passed_by_name(self._title, server.private), *server.notes]

    def remote(self, server: RemoteServer) -> Printed:
        entry: dict[str, Any] = {"type": "http", "url": server.url}
        if server.token_variable:
            entry["headers"] = {"Authorization": f"Bearer {self._reference % server.token_variable}"}
        return _json({self._servers: {server.name: entry}}), _token_notes(self._title, server)


class _Codex:
    place = "Add this to ~/.codex/config.toml."

    def local(self, server: LocalServer) -> Printed:
        entry = _process(server, {}) | ({"env_vars": list(server.private)} if server.private else {})
        entry["startup_timeout_sec"] = 60  # a first start, which compiles, can outlast the default
        return _toml_table(server.name, entry), [_passed_by_name("Codex", server.private), *server.notes]

    def remote(self, server: RemoteServer) -> Printed:
        token = {"bearer_token_env_var": server.token_variable} if server.token_variable else {}
        return _toml_table(server.name, {"url": server.url, **token}), _token_notes("Codex", server)


def _process(server: LocalServer, references: Mapping[str, str]) -> dict[str, Any]:
    environment = {**server.environment, **references}
    entry = {"command": server.command[0], "args": list(server.command[1:])}
    return entry | ({"env": environment} if environment else {})


def _passed_by_name(host: str, variables: Sequence[str]) -> str:
    if not variables:
        return "No key is set here. To pass one on, such as TUSHARE_TOKEN, set it and run this again."
    return (
        f"Passed on by name: {', '.join(variables)}. Start {host} from a shell that has them, "
        "or set them for your whole account."
    )


def _token_notes(host: str, server: RemoteServer) -> list[str]:
    if server.token_variable is None:
        return ["It sends no token. If the server has one, set CROSSQUOTE_TOKEN and run this again."]
    return [f"Set {server.token_variable} to your token in the environment that {host} starts from."]


def _json(block: object) -> str:
    return json.dumps(block, indent=2)


def _toml_table(name: str, entry: Mapping[str, Any]) -> str:
    return "\n".join([f"[mcp_servers.{name}]", *(f"{key} = {_toml(value)}" for key, value in entry.items())])


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    # TOML's strings and arrays are JSON's, except that it has no surrogate pairs.
    return re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08X}", json.dumps(value, ensure_ascii=False))


HOSTS: dict[str, _ClaudeDesktop | _ExpandingHost | _Codex] = {
    "claude-desktop": _ClaudeDesktop(),
    "claude-code": _ExpandingHost(
        "Claude Code",
        "Merge this into .mcp.json in your project, or into ~/.claude.json for every project.",
        "mcpServers",
        "${%s:-}",  # with no default, an unset variable arrives as this very text
    ),
    "cursor": _ExpandingHost(
        "Cursor",
        "Merge this into ~/.cursor/mcp.json, or into .cursor/mcp.json in one project.",
        "mcpServers",
        "${env:%s}",
    ),
    "vscode": _ExpandingHost(
        "VS Code",
        'Merge this into the file that "MCP: Open User Configuration" opens, or into .vscode/mcp.json in '
        "one project.",
        "servers",
        "${env:%s}",
    ),
    "codex": _Codex(),
}
