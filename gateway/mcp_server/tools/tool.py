"""What one of our tools is. Schemas are flat: some hosts reject `$ref`, `anyOf` and `const`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from ....contracts.answer import Rows
from ....contracts.errors import RequestError, quoted, unknown_name
from ...engine import Engine
from ...storage.linked_tables import Caveats, Tables

MAX_ROWS = 2000
INLINE_ROWS = 200
LAST_ROWS = 5

Schema = dict[str, Any]


def choice(choices: Any) -> Schema:
    return {"type": "string", "enum": list(get_args(choices))}


def text(description: str | None = None) -> Schema:
    return {"type": "string"} | ({"description": description} if description else {})


def texts(description: str) -> Schema:
    return {"type": "array", "items": {"type": "string"}, "description": description}


# The server's instructions explain these once, for all tools.
PAGING: dict[str, Schema] = {
    "limit": {"type": "integer", "maximum": MAX_ROWS},
    "offset": {"type": "integer"},
    "as_file": {"type": "boolean"},
}


@dataclass
class Invocation:
    engine: Engine
    arguments: dict[str, object]
    done: int = 0  # of `total` steps, which the host is told while it waits
    total: int | None = None

    def take(self, *names: str) -> dict[str, object]:
        """The arguments, which must be among these."""
        for name in self.arguments:
            if name not in names:
                raise RequestError(unknown_name("argument", name, names))
        return {name: value for name, value in self.arguments.items() if value is not None}

    def switch(self, name: str, default: bool) -> bool:
        given = self.arguments.pop(name, None)
        if given is not None and str(given).lower() not in ("true", "false"):
            raise RequestError(f"{name}: give true or false, not {quoted(given)}.")
        return default if given is None else str(given).lower() == "true"

    def paging(self) -> "Paging":
        """Takes the arguments of PAGING out of the rest."""
        limit, offset = self._count("limit"), self._count("offset")
        if (limit or 0) > MAX_ROWS:
            raise RequestError(f"limit: a page has {MAX_ROWS} rows at most. Use offset to read on.")
        return Paging(self.engine, limit, offset, self.switch("as_file", False))

    def _count(self, name: str) -> int | None:
        given = self.arguments.pop(name, None)
        if given in (None, ""):
            return None
        digits = str(given).strip().removesuffix(".0")
        if not (digits.isascii() and digits.isdecimal() and len(digits) < 16):
            raise RequestError(f"{name}: give a whole number from 0, not {quoted(given)}.")
        return int(digits)


@dataclass(frozen=True)
class Paging:
    engine: Engine
    limit: int | None
    offset: int | None
    as_file: bool

    async def of(self, rows: Rows, caveats: Caveats, *, first: bool = False) -> Rows:
        """The rows to show, with a link where some are left out. `first`: the first matter most."""
        if self.limit is not None or self.offset is not None:
            page = rows.page(self.offset or 0, INLINE_ROWS if self.limit is None else self.limit)
        elif self.as_file or len(rows.data) > INLINE_ROWS:
            page = rows.page(0 if first else max(0, len(rows.data) - LAST_ROWS), LAST_ROWS)
        else:
            return rows
        if rows.data and (self.as_file or page.truncated):
            return page.model_copy(update={"link": await self.engine.part(Tables).keep(rows, caveats)})
        return page


@dataclass(frozen=True)
class Reply:
    text: str
    structured: Mapping[str, Any] | None = None
    is_error: bool = False
    link: str | None = None
    chart: Callable[[], dict[str, Any]] | None = None  # called only for a host that can show it


@dataclass(frozen=True)
class OwnTool:
    name: str
    description: str
    properties: Mapping[str, Schema]
    run: Callable[[Invocation], Awaitable[Reply]]
    required: tuple[str, ...] = ()
    to_enable: Callable[[Engine], str | None] = field(default=lambda _: None)  # a step; then it is not listed
    counts_as: Callable[[Mapping[str, object]], int] = field(default=lambda _: 1)  # in a client's allowance
    has_chart: bool = False
    guide: str = ""  # what `describe` says of it, on request
