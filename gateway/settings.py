"""What `config.toml` may hold, and reading it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator

from ..contracts.errors import SettingsError, quoted
from ..contracts.section import Section, folded_keys
from .native.mount import Mount
from .text_decoding import decode_text

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20
MAX_MOUNTS = 200
MAX_CLIENTS = 1000
_YEAR = 366 * 86400

_Section = TypeVar("_Section", bound=Section)


def _number_of(unit: str) -> BeforeValidator:
    def not_a_switch(given: object) -> object:
        if isinstance(given, bool):
            raise ValueError(f"give a number of {unit}")
        return given

    return BeforeValidator(not_a_switch)


Seconds = Annotated[float, _number_of("seconds")]
_Calls = Annotated[int, _number_of("calls"), Field(ge=1, le=1_000_000)]
_Name = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
_Path = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class Routing(Section):
    providers: Annotated[list[_Name], Field(min_length=1)] | None = None
    deadline: Seconds = Field(default=20, gt=0, le=3600)
    grace: Seconds = Field(default=3, ge=0, le=3600)
    avoid_for: Seconds = Field(default=10800, ge=0, le=_YEAR)


class Cache(Section):
    reuse_for: Seconds = Field(default=86400, ge=0, le=_YEAR)
    dir: _Path | None = None


class State(Section):
    url: str | None = Field(default=None, repr=False)  # it may hold a password
    prefix: str = Field(default="crossquote", pattern=r"^[A-Za-z0-9_.-]{1,64}$")

    @field_validator("url")
    @classmethod
    def _redis_address(cls, given: str | None) -> str | None:
        url = given and re.sub(r"(?i)^valkey(?=s?://)", "redis", given.strip())
        if url is not None and not url.lower().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("write it like redis://HOST:6379/0, or with rediss:// for TLS")
        return url


class Server(Section):
    allowed_hosts: list[str] = []
    allowed_origins: list[str] = []
    max_concurrent: int = Field(default=256, ge=1, le=100_000)
    call_log: _Path | None = None


class Client(Section):
    per_minute: _Calls = 60
    per_day: _Calls | None = None


class Settings(Section):
    version: int = FORMAT_VERSION
    routing: Routing = Field(default_factory=Routing)
    cache: Cache = Field(default_factory=Cache)
    state: State = Field(default_factory=State)
    providers: dict[str, dict[str, Any]] = {}  # each provider checks its own table
    server: Server = Field(default_factory=Server)
    clients: dict[str, Client] = Field(default={}, max_length=MAX_CLIENTS)
    native: dict[str, Mount] = Field(default={}, max_length=MAX_MOUNTS)

    @field_validator("native")
    @classmethod
    def _named_and_enabled(cls, mounts: dict[str, Mount]) -> dict[str, Mount]:
        for name in mounts:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
                raise ValueError(f"name a mount with up to 40 letters, digits, _ and -, not {quoted(name)}")
        return {name: one.model_copy(update={"name": name}) for name, one in mounts.items() if one.enabled}

    @field_validator("clients")
    @classmethod
    def _fit_for_a_variable(cls, clients: dict[str, Client]) -> dict[str, Client]:
        for name in clients:
            if not re.fullmatch(r"[a-z0-9_]{1,40}", name):
                raise ValueError(
                    f"name a client with up to 40 ASCII letters, digits and _, not {quoted(name)}"
                )
        return clients

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"this release reads version {FORMAT_VERSION}. Upgrade Crossquote")
        return version

    @field_validator("providers", "clients", mode="before")
    @classmethod
    def _folded_names(cls, tables: object) -> object:
        if not isinstance(tables, dict):
            return tables
        return {
            name: folded_keys(table) if isinstance(table, dict) else table
            for name, table in folded_keys(tables).items()
        }


def checked_section(section: type[_Section], table: Mapping[str, Any], origin: str, *path: str) -> _Section:
    """Validate a table of settings. An error names the key but never its value, which may be a secret."""
    try:
        return section.model_validate(dict(table))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, (*path, *e['loc']))) or 'top level'}: "
            f"{e['msg'].removeprefix('Value error, ').rstrip('.')}."
            for e in error.errors()[:3]
        )
        raise SettingsError(f"Correct {origin}. {' '.join(problems)}") from None


def read_table(file: Path) -> dict[str, Any]:
    import tomllib  # A start without settings does not need it.

    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingsError(
            f"Cannot read the settings in {file}: {error.strerror}. Check the path."
        ) from None
    if len(content) > MAX_FILE_BYTES:
        raise SettingsError(f"{file} is over 1 MiB, the limit for settings. Check that it is the right file.")
    if (text := decode_text(content)) is None:
        raise SettingsError(f"{file} is not text in a known encoding. Save it as UTF-8.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SettingsError(f"{file} nests too deeply. Settings need three levels at most.") from None
    except ValueError as error:
        raise SettingsError(
            f"{file} is not valid TOML: {error}. Text needs straight quotes, a Windows path single ones "
            "('C:\\data'), and true and false are in lower case."
        ) from None
