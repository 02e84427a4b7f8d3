"""Keeps the whole tables that answers point to for a day, in pieces that are quick to write and to read."""

import hmac
import re
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import Literal, NamedTuple

import anyio
from cachetools import LRUCache
from pydantic import PositiveInt
from pydantic_core import from_json, to_json

from ...contracts.answer import Cell, Rows
from ...contracts.errors import CrossquoteError, quoted
from ..configuration import Clock
from ..tasks import task_group
from .store import Records
from .stores import Stores

PREFIX = "data://table/"
LIFETIME = 86400.0
MAX_BYTES = 256 << 20  # of all tables; the oldest make room
MAX_TABLES = 2000
# Every answer makes a table, so those of one piece have room of their own, and never push a large one out.
# They are counted in parts, by their ids' first two digits, which keeps each part's record quick to write.
_SMALL_PARTS = 256
_SMALL_TABLES_IN_A_PART = 64
_RENEW_AFTER = 600.0  # a table that is asked for again and again is not written each time
_REMEMBERED = 30 * 86400.0  # how long an expired one can still say so
_UPLOAD_WAIT = 0.25  # A longer upload goes on behind the answer.
_PIECE_CELLS = 4000
_DIGEST_BYTES = 32
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class TableError(CrossquoteError):
    """The table has expired, there never was one, or the store that would know is away."""

    def __init__(self, cause: str, kind: Literal["expired", "unknown", "out_of_reach"] = "expired") -> None:
        super().__init__(f"{cause} Repeat the call that gave the link.")
        self.kind = kind


@dataclass(frozen=True)
class Caveats:
    """What the answer said of its rows, which holds for whatever is worked out from them."""

    status: str = "available"
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Kept:
    at: float = 0.0
    scope: str = ""
    caveats: Caveats = Caveats()
    outline: str = ""  # the `Rows` without their data, as JSON
    types: tuple[str, ...] = ()
    length: int = 0  # in rows
    piece_length: PositiveInt = 1

    @property
    def pieces(self) -> int:
        return -(-self.length // self.piece_length)

    def checksum(self, name: str, number: int, body: bytes) -> bytes:
        """Hash a piece with no key, since replicas hold different keys after the store has lost its own."""
        return sha256(to_json([name, number, replace(self, at=0.0)]) + body).digest()


class LinkedTable(NamedTuple):
    """A table that has been found. Its rows are read on demand, which can still raise `TableError`."""

    outline: Rows  # without its data
    caveats: Caveats
    types: dict[str, str]
    length: int
    piece_length: int
    read: Callable[[range], Awaitable[list[bytes]]]

    async def pieces(self, at_once: int, first: int = 0, end: int | None = None) -> AsyncGenerator[bytes]:
        """Yield the pieces that hold the rows from `first` up to `end`, each as a JSON list of rows."""
        end = self.length if end is None else min(end, self.length)
        numbers = range(first // self.piece_length, -(-end // self.piece_length))
        for at in range(0, len(numbers), at_once):
            for piece in await self.read(numbers[at : at + at_once]):
                yield piece

    async def data(self, offset: int = 0, limit: int | None = None) -> list[list[Cell]]:
        data: list[list[Cell]] = []
        async for piece in self.pieces(64, offset, None if limit is None else offset + limit):
            data += from_json(piece)
            await anyio.lowlevel.checkpoint()
        return data[offset % self.piece_length :][:limit]


class LinkedTables:
    def __init__(self, stores: Stores, clock: Clock, scope: str) -> None:
        self._store, self._clock = stores.cache, clock
        # A server under `as_of` or on a snapshot must not open what another server of this home has read.
        self._scope = scope
        self._kept = Records(self._store, "2/table/", _Kept, _Kept(), _REMEMBERED, _later)
        self._sizes = Records[dict[str, int]](self._store, "2/table-sizes", dict[str, int], {}, _REMEMBERED)
        self._keys = Records(stores.state, "1/table-key", str, "", keep_for=3650 * 86400)
        self._key = b""
        # A replica that gives a link needs its own copy, to open it while the store is away.
        self._written: LRUCache[str, None] = LRUCache(MAX_TABLES)

    async def keep(self, rows: Rows, caveats: Caveats = Caveats()) -> str:
        """Store the rows and return their link. Equal tables get an equal one, so a replay stays the same."""
        length = max(1, _PIECE_CELLS // max(1, len(rows.columns)))
        outline = rows.model_copy(update={"data": []}).model_dump_json()
        kept = _Kept(0.0, self._scope, caveats, outline, (), rows.length, length)
        named = hmac.new(await self._naming_key(), to_json(kept), "sha256")
        if table := rows.unbuilt:  # A table that is stored already then needs no rows to be built.
            named.update(table.days.tobytes() + table.values.tobytes())
        else:
            async for data in _in_pieces(rows, length):
                named.update(_as_json(data))
        name, now = named.hexdigest()[:32], self._clock().timestamp()
        if name not in self._written or not 0 <= now - (await self._kept.get(name)).at < _RENEW_AFTER:
            bodies, kinds = [], [set[str]() for _ in rows.columns]
            async for data in _in_pieces(rows, length):
                bodies.append(_as_json(data))
                _note_kinds(kinds, data)
            await self._write(name, replace(kept, at=now, types=tuple(map(_type, kinds))), bodies)
        return PREFIX + name

    async def open(self, link: str) -> Rows:
        """Return the rows behind a link, or behind its id alone."""
        return (await self.with_caveats(link))[0]

    async def with_caveats(self, link: str) -> tuple[Rows, Caveats]:
        table = await self.find(link)
        return table.outline.model_copy(update={"data": await table.data()}), table.caveats

    async def find(self, link: str) -> LinkedTable:
        name = link.removeprefix(PREFIX)
        kept = await self._kept.get(name) if re.fullmatch(r"[0-9a-f]{32}", name) else _Kept()
        if not kept.at or kept.scope != self._scope:
            self._insist_on_store()
            raise TableError(f"There is no table {quoted(link)} here.", "unknown")
        if self._clock().timestamp() >= kept.at + LIFETIME:
            when = datetime.fromtimestamp(kept.at + LIFETIME, UTC).isoformat(timespec="minutes")
            raise TableError(f"This table expired at {when}: tables last 24 hours.")
        try:
            outline = Rows.model_validate_json(kept.outline)
            types = dict(zip(outline.columns, kept.types, strict=True))
        except ValueError:
            raise await self._lost(name) from None
        return LinkedTable(
            outline, kept.caveats, types, kept.length, kept.piece_length, partial(self._read, name, kept)
        )

    async def _write(self, name: str, kept: _Kept, bodies: list[bytes]) -> None:
        for number, body in enumerate(bodies):
            piece = kept.checksum(name, number, body) + body
            await self._store.put(_piece_key(name, number), piece, LIFETIME + _RENEW_AFTER)
            if number % 8 == 7:
                await anyio.lowlevel.checkpoint()
        async with task_group() as tasks:
            tasks.start_soon(self._kept.update, name, lambda _: kept)
            tasks.start_soon(self._make_room, name, bodies)
            with anyio.move_on_after(_UPLOAD_WAIT):
                await self._store.flush()
        self._written[name] = None

    async def _make_room(self, name: str, bodies: list[bytes]) -> None:
        part, room = "", (MAX_TABLES, MAX_BYTES)
        if len(bodies) == 1:
            part, room = f"/{name[:2]}", (_SMALL_TABLES_IN_A_PART, MAX_BYTES // _SMALL_PARTS)
        size = sum(map(len, bodies))
        before, after = await self._sizes.update(part, lambda sizes: _with(sizes, name, size, *room))
        for dropped in before.keys() - after.keys():
            for number in range((await self._due_for_renewal(dropped)).pieces):
                await self._store.delete(_piece_key(dropped, number))
                await anyio.lowlevel.checkpoint()

    async def _read(self, name: str, kept: _Kept, numbers: range) -> list[bytes]:
        pieces = await self._store.get_many([(_piece_key(name, number), None) for number in numbers])
        bodies = []
        for number, piece in zip(numbers, pieces, strict=True):
            if not piece or piece[:_DIGEST_BYTES] != kept.checksum(name, number, piece[_DIGEST_BYTES:]):
                raise await self._lost(name)
            bodies.append(piece[_DIGEST_BYTES:])
        return bodies

    async def _lost(self, name: str) -> TableError:
        self._insist_on_store()
        await self._due_for_renewal(name)
        return TableError(
            "This table expired early, to make room or with the cache. Or it is still being stored, "
            "or was made while the state store was away."
        )

    def _insist_on_store(self) -> None:
        if self._store.cut_off:
            raise TableError(
                "The state store is away, and this replica has no copy of the table.", "out_of_reach"
            )

    async def _due_for_renewal(self, name: str) -> _Kept:
        overdue = self._clock().timestamp() - _RENEW_AFTER
        return (await self._kept.update(name, lambda kept: replace(kept, at=min(kept.at, overdue))))[1]

    async def _naming_key(self) -> bytes:
        if not self._key:
            _, key = await self._keys.update("", lambda stored: stored or secrets.token_hex(32))
            self._key = key.encode()
        return self._key


async def _in_pieces(rows: Rows, length: int) -> AsyncGenerator[list[list[Cell]]]:
    for at in range(0, rows.length, length):
        if at:
            await anyio.lowlevel.checkpoint()
        yield rows.page(at, length).data


def _as_json(data: list[list[Cell]]) -> bytes:
    return to_json(data, inf_nan_mode="null")


def _later(one: _Kept, other: _Kept) -> _Kept:
    return max(one, other, key=lambda kept: kept.at)


def _piece_key(name: str, number: int) -> str:
    return f"2/table-rows/{name}/{number}"


def _with(sizes: dict[str, int], name: str, size: int, most: int, most_bytes: int) -> dict[str, int]:
    kept = {other: its for other, its in sizes.items() if other != name} | {name: size}
    while len(kept) > 1 and (len(kept) > most or sum(kept.values()) > most_bytes):
        del kept[next(iter(kept))]
    return kept


def column_types(rows: Rows) -> dict[str, str]:
    """Return the type of each column: date, integer, number or text."""
    kinds = [set[str]() for _ in rows.columns]
    _note_kinds(kinds, rows.data)
    return dict(zip(rows.columns, map(_type, kinds), strict=True))


def _note_kinds(kinds: list[set[str]], data: Iterable[list[Cell]]) -> None:
    """Add the kinds of cell in these rows to those that each column is known to have."""
    for known, cells in zip(kinds, zip(*data, strict=True), strict=False):
        types = set(map(type, cells))
        known.update(name for kind, name in ((int, "integer"), (float, "number")) if kind in types)
        if str in types and "text" not in known:
            are_dates = all(_DATE.fullmatch(cell) for cell in cells if isinstance(cell, str))
            known.add("date" if are_dates else "text")


def _type(kinds: set[str]) -> str:
    if len(kinds) == 1:
        return next(iter(kinds))
    return "text" if kinds & {"date", "text"} else "number"
