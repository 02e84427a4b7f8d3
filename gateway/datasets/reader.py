"""Reading one table from one provider, through the cache, the pacing and the deadline."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from hashlib import sha256

import anyio

from ...bridges.call import Call
from ...contracts.answer import Attempt, CacheInfo, Cell
from ...contracts.errors import RequestError, unknown_name
from ...contracts.instrument import market_today
from ...contracts.outcomes import Outcome
from ...providers.tabular import Tabular, VendorTable
from ..engine import Engine
from ..engine.handover import Handover
from ..engine.roster import Member
from ..engine.shared_reads import SharedReads
from ..storage.store import Records

CACHE_MODES = ("auto", "refresh", "only")
_BRIEF_REUSE = 300.0
_KEEP_FOR = 30 * 86400.0
_SETTLES_IN = timedelta(days=1)  # vendors load some of a day's tables on the next morning

# Raises `VendorFailure` for rows that are not those asked for, and gives False for rows with a flaw.
Check = Callable[[list[dict[str, Cell]]], bool]


@dataclass(frozen=True)
class TableRead:
    """With a `failure` there are rows only if the cache is `stale`. With neither, the reply was empty."""

    columns: list[str] = field(default_factory=list)
    rows: list[list[Cell]] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cache: CacheInfo = field(default_factory=CacheInfo)
    failure: Attempt | None = None
    cut: bool = False

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class _Kept:
    table: VendorTable | None = None
    read_at: float = 0.0
    settled: bool = False
    sound: bool = False

    @property
    def worth(self) -> tuple[bool, bool]:
        return bool(self.table and self.table.rows), self.sound


class TableReader:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept = Records(engine.cache, "2/vendor-table/", _Kept, _Kept(), _KEEP_FOR, _newer)
        self._shared = SharedReads[TableRead](engine.spawn)
        self._handover = Handover(engine.cache, "2/vendor-table-handover/", TableRead)

    def to_enable(self, provider: str) -> str | None:
        member = next((member for member in self._engine.roster if member.name == provider), None)
        return member.to_enable if member else "install it"

    async def read(
        self,
        provider: str,
        api: str,
        params: Mapping[str, str],
        *,
        fields: Sequence[str] = (),
        page_rows: int = 2000,
        cache: str = "auto",
        last_day: date | None = None,
        deadline: float | None = None,
        check: Check = lambda records: True,
    ) -> TableRead:
        """`last_day` is the newest day asked for: a table that reaches the present is reused only briefly.

        `deadline`, on anyio's clock, lets several reads share one. `check` sees a reply before it is stored.
        """
        if cache not in CACHE_MODES:
            raise RequestError(unknown_name("cache mode", cache, CACHE_MODES))
        if step := self.to_enable(provider):
            off = Attempt(provider=provider, tier=1, outcome=Outcome.UNSUPPORTED, detail=f"is off: {step}")
            return TableRead(failure=off)
        configuration, member = self._engine.configuration, self._engine.roster[provider]
        arguments = json.dumps([sorted(params.items()), list(fields)])
        key = f"{member.identity}/{api}/{sha256(arguments.encode()).hexdigest()}"
        now, kept = configuration.clock(), await self._kept.get(key)
        age, reuse_for = now.timestamp() - kept.read_at, configuration.settings.cache.reuse_for
        fresh = 0 <= age < (reuse_for if kept.settled else min(reuse_for, _BRIEF_REUSE))
        if kept.table and fresh and cache != "refresh":
            return _holding(kept.table, TableRead(cache=CacheInfo(state="hit", age_seconds=int(age))))
        if cache == "only":
            detail = "the cache has no fresh answer, and `cache = only` asks no vendor"
            skipped = Attempt(provider=provider, tier=member.tier, outcome=Outcome.AVOIDED, detail=detail)
            return TableRead(failure=skipped)
        settled = last_day is None or last_day < market_today("CN", now) - _SETTLES_IN
        until = deadline or anyio.current_time() + configuration.settings.routing.deadline
        ask = partial(self._ask, member, key, api, params, fields, page_rows, check, settled, until)
        since = max(kept.read_at, now.timestamp() - configuration.settings.routing.deadline)
        read = await self._shared.get(key, partial(self._ask_once, key, since, until, ask))
        if not read.rows and kept.table and kept.table.rows:
            stale = CacheInfo(state="stale", age_seconds=max(0, int(age)))
            return _holding(kept.table, replace(read, cache=stale, failure=read.attempts[-1]))
        return read

    async def _ask_once(
        self, key: str, since: float, deadline: float, ask: Callable[[], Awaitable[TableRead]]
    ) -> TableRead:
        """Among all processes. A table read after `since` has arrived since the cache was looked at."""
        async with self._handover.turn(key, deadline) as turn:
            if turn.result is not None:
                return turn.result
            if (kept := await self._kept.get(key)).table and kept.read_at > since:
                return _holding(kept.table, TableRead(cache=CacheInfo(state="hit")))
            turn.result = await ask()
            return turn.result

    async def _ask(
        self,
        member: Member,
        key: str,
        api: str,
        params: Mapping[str, str],
        fields: Sequence[str],
        page_rows: int,
        check: Check,
        settled: bool,
        deadline: float,
    ) -> TableRead:
        asker, provider = self._engine.asker, member.provider
        assert isinstance(provider, Tabular), f"{member.name} has no tables"
        hold = await asker.hold(member, key)
        # No other provider has this very table, so one that failed earlier is probed.
        if hold and (hold.kind == "refused" or not await asker.claim_probe(member, key)):
            return TableRead(attempts=[hold.attempt], failure=hold.attempt)
        now = self._engine.configuration.clock().timestamp()

        async def checked_table(call: Call) -> tuple[VendorTable, bool]:
            table = await provider.table(api, params, fields, page_rows, call)
            return table, check(_holding(table, TableRead()).records())

        job = asker.start(member, key, checked_table, deadline, set())
        await job.wait()
        attempt = job.report()
        if job.value is None:
            return TableRead(attempts=[attempt], failure=attempt)
        table, passed = job.value
        if not table.rows or table.cut:
            attempt = attempt.model_copy(update={"outcome": Outcome.PARTIAL if table.rows else Outcome.EMPTY})
        sound = passed and attempt.outcome is Outcome.OK
        new = _Kept(table, now, settled and sound, sound)

        def keep(old: _Kept) -> _Kept:
            overtaken = now < old.read_at <= self._engine.configuration.clock().timestamp()
            return _newer(old, new) if overtaken else _after(old, new)

        with anyio.CancelScope(deadline=deadline):
            await self._kept.update(key, keep)
        return _holding(table, TableRead(attempts=[attempt]))


def _after(old: _Kept, new: _Kept) -> _Kept:
    """An empty reply does not replace rows, nor a cut or flawed one a sound table."""
    return old if old.worth > new.worth else new


def _newer(one: _Kept, other: _Kept) -> _Kept:
    return _after(*sorted((one, other), key=lambda kept: kept.read_at))


def _holding(table: VendorTable, read: TableRead) -> TableRead:
    return replace(read, columns=table.columns, rows=table.rows, cut=table.cut)
