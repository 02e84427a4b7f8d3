"""`[native.NAME]`: where a vendor's MCP server is, how to get in, and which of its tools are admitted."""

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import Field, field_validator, model_validator

from ...bridges.secrets import Secrets
from ...bridges.wire import rebased
from ...contracts.errors import unknown_name
from ...contracts.section import Section, folded_keys
from .pasted_keys import keys_in_address, keys_in_command, keys_in_setting
from .presets import PRESETS

_TOKEN = "{token}"
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
_HeaderValue = Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$")]
_NAMES_A_SECRET = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)


class NotSetUp(Exception):
    """A mount lacks a key. The message is the step that the user must take."""


@dataclass(frozen=True)
class Access:
    """Holds what is needed to reach a mounted server. Any of it may be secret."""

    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)  # for a command, beyond the harmless basics
    uses_login: bool


class Mount(Section):
    name: str = ""  # from the table's heading
    preset: str | None = None
    enabled: bool = True
    url: str | None = None
    base_url: str | None = None
    transport: Literal["http", "sse"] = "http"
    command: Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)] | None = None
    cwd: str | None = None
    env: list[_Variable] = []
    token_env: _Variable | None = None
    oauth: bool = False
    headers: dict[_HeaderName, _HeaderValue] = {}
    headers_env: dict[_HeaderName, _Variable] = {}
    tools: list[str]
    redact: list[str] = []
    timeout: float = Field(default=600, gt=0, le=86400)

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        own = folded_keys(table)
        if (preset := own.get("preset")) is not None:
            if (known := PRESETS.get(str(preset).lower())) is None:
                raise ValueError(unknown_name("preset", preset, PRESETS))
            own = known | own
        if "tools" not in own and own.keys() <= cls.model_fields.keys():
            raise ValueError('list the tools to admit, as in tools = ["get_*"], or ["*"] for all')
        return own

    @field_validator("url", "base_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url := url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("give an address that starts with https:// or http://")
            if "@" in parts.netloc or _TOKEN in parts.netloc:
                raise ValueError("give credentials through `token_env` or `headers_env`, not before the host")
        return url

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either `url` or `command`")
        if self.command and (self.oauth or self.headers or self.headers_env or self.base_url):
            raise ValueError("a command gets its keys through `env`; `oauth` and headers are for a `url`")
        if self.url and (self.env or self.cwd):
            raise ValueError("`env` and `cwd` are for a `command`")
        if self.url and _TOKEN in self.url and not self.token_env:
            raise ValueError("name the variable that fills {token} in `token_env`")
        return self

    @property
    def address(self) -> str:
        """Return the server's address as configured, which is what a login belongs to."""
        return rebased(self.url or "", self.base_url)

    def admits(self, tool: str) -> bool:
        """Tell whether `tools` admits this one. A pattern that starts with ! shuts out what others admit."""
        if any(fnmatchcase(tool, pattern[1:]) for pattern in self.tools if pattern.startswith("!")):
            return False
        return any(fnmatchcase(tool, pattern) for pattern in self.tools if not pattern.startswith("!"))

    def access(self, secrets: Secrets) -> Access:
        """Read the mount's keys, or raise `NotSetUp`. A ready token takes precedence over a login."""
        url, headers = self.address, dict(self.headers)
        for header, variable in self.headers_env.items():
            headers[header] = _needed(variable, secrets)
            secrets.add(headers[header].rpartition(" ")[2])  # the key without its scheme, such as Bearer
        if self.command:
            keys = {self.token_env: _needed(self.token_env, secrets)} if self.token_env else {}
            return Access("", {}, {name: _passed_on(name, secrets) for name in self.env} | keys, False)
        if self.token_env is None or (self.oauth and not secrets.get(self.token_env)):
            return Access(url, headers, {}, self.oauth)
        token = _needed(self.token_env, secrets)
        if _TOKEN in url:
            return Access(url.replace(_TOKEN, quote(token, safe="")), headers, {}, False)
        return Access(url, headers | {"Authorization": f"Bearer {token}"}, {}, False)

    def register_pasted_keys(self, secrets: Secrets) -> None:
        """Register as secrets the keys that were pasted into the address, a header or the command."""
        keys = keys_in_address(self.address) + keys_in_command(self.command or ())
        keys += [key for name, value in self.headers.items() for key in keys_in_setting(name, value)]
        for key in keys:
            secrets.add(key)


def _needed(variable: str, secrets: Secrets) -> str:
    if step := secrets.problem(variable):
        raise NotSetUp(step)
    return secrets.get(variable) or ""


def _passed_on(variable: str, secrets: Secrets) -> str:
    """Read a variable for a command. Only a key is scrubbed, since a path or port may stand in a reply."""
    value = _needed(variable, secrets) if _NAMES_A_SECRET.search(variable) else os.environ.get(variable)
    if value is None:
        raise NotSetUp(f"set {variable}")
    for key in keys_in_setting(variable, value):  # such as the password in a database's address
        secrets.add(key)
    return value
