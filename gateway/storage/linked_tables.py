"""Whole tables that answers point to, kept for a day."""

import hmac
import json
import re
import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Literal

from cachetools import LRUCache

from ...contracts.answer import Cell, Rows
from ...contracts.errors import CrossquoteError, quoted
from ..configuration import Clock
from .store import Records
from .stores import Stores

PREFIX = "data://table/"
LIFETIME = 86400.0
MAX_BYTES = 256 << 20  # of all tables; the oldest make room
MAX_TABLES = 2000
_RENEW_AFTER = 600.0  # a table that is asked for again and again is not written each time
_REMEMBERED = 30 * 86400.0  # how long an expired one can still say so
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
    checksum: str = ""


class LinkedTables:
    def __init__(self, stores: Stores, clock: Clock, scope: str) -> None:
        self._store, self._clock = stores.cache, clock
        # A server under `as_of` or on a snapshot must not open what another server of this home has read.
        self._scope = scope
        self._kept = Records(self._store, "1/table/", _Kept, _Kept(), _REMEMBERED, _later)
        self._sizes = Records[dict[str, int]](self._store, "1/table-sizes", dict[str, int], {}, _REMEMBERED)
        self._keys = Records(stores.state, "1/table-key", str, "", keep_for=3650 * 86400)
        self._key = b""
        # A replica that gives a link needs its own copy, to open it while the store is away.
        self._written: LRUCache[str, None] = LRUCache(MAX_TABLES)

    async def keep(self, rows: Rows, caveats: Caveats = Caveats()) -> str:
        """Store the rows and return their link. Equal tables get an equal one, so a replay stays the same."""
        body = rows.model_dump_json().encode()
        name = await self._name(body, caveats)
        now, kept = self._clock().timestamp(), await self._kept.get(name)
        if name not in self._written or not 0 <= now - kept.at < _RENEW_AFTER:
            await self._store.put(_body_key(name), body, LIFETIME + _RENEW_AFTER)
            self._written[name] = None
            renewed = _Kept(now, self._scope, caveats, _checksum(body, caveats))
            await self._kept.update(name, lambda _: renewed)
            before, after = await self._sizes.update("", lambda sizes: _with(sizes, name, len(body)))
            for dropped in before.keys() - after.keys():
                await self._store.delete(_body_key(dropped))
                await self._due_for_renewal(dropped)
        return PREFIX + name

    async def open(self, link: str) -> Rows:
        """Return the rows behind a link, or behind its id alone."""
        return (await self.with_caveats(link))[0]

    async def with_caveats(self, link: str) -> tuple[Rows, Caveats]:
        name = link.removeprefix(PREFIX)
        kept = await self._kept.get(name) if re.fullmatch(r"[0-9a-f]{32}", name) else _Kept()
        if not kept.at or kept.scope != self._scope:
            self._insist_on_store()
            raise TableError(f"There is no table {quoted(link)} here.", "unknown")
        if self._clock().timestamp() >= kept.at + LIFETIME:
            when = datetime.fromtimestamp(kept.at + LIFETIME, UTC).isoformat(timespec="minutes")
            raise TableError(f"This table expired at {when}: tables last 24 hours.")
        body = await self._store.get(_body_key(name))
        if body is None or _checksum(body, kept.caveats) != kept.checksum:
            self._insist_on_store()
            await self._due_for_renewal(name)
            raise TableError(
                "This table expired early, to make room or with the cache. Or it is still being stored, "
                "or was made while the state store was away."
            )
        return Rows.model_validate_json(body), kept.caveats

    def _insist_on_store(self) -> None:
        if self._store.cut_off:
            raise TableError(
                "The state store is away, and this replica has no copy of the table.", "out_of_reach"
            )

    async def _due_for_renewal(self, name: str) -> None:
        overdue = self._clock().timestamp() - _RENEW_AFTER
        await self._kept.update(name, lambda kept: replace(kept, at=min(kept.at, overdue)))

    async def _name(self, body: bytes, caveats: Caveats) -> str:
        if not self._key:
            _, key = await self._keys.update("", lambda stored: stored or secrets.token_hex(32))
            self._key = key.encode()
        head = json.dumps([self._scope, caveats.status, caveats.notices]).encode()
        return hmac.digest(self._key, head + body, "sha256")[:16].hex()


def _later(one: _Kept, other: _Kept) -> _Kept:
    return max(one, other, key=lambda kept: kept.at)


def _checksum(body: bytes, caveats: Caveats) -> str:
    """Hash a table with no key, since replicas hold different keys after the store has lost its own."""
    return sha256(json.dumps([caveats.status, caveats.notices]).encode() + body).hexdigest()


def _body_key(name: str) -> str:
    return f"1/table-rows/{name}"


def _with(sizes: dict[str, int], name: str, size: int) -> dict[str, int]:
    kept = {other: its for other, its in sizes.items() if other != name} | {name: size}
    while len(kept) > 1 and (len(kept) > MAX_TABLES or sum(kept.values()) > MAX_BYTES):
        del kept[next(iter(kept))]
    return kept


def column_types(rows: Rows) -> dict[str, str]:
    """Return the type of each column: date, integer, number or text."""
    return {
        name: _type([row[at] for row in rows.data if row[at] is not None])
        for at, name in enumerate(rows.columns)
    }


def _type(cells: list[Cell]) -> str:
    kinds = set(map(type, cells))
    if kinds == {str} and all(_DATE.fullmatch(str(cell)) for cell in cells):
        return "date"
    return "text" if str in kinds else "integer" if kinds == {int} else "number"
