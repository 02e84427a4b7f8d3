"""Reads vendors' tables, for datasets and statements. One table may take several requests."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from hashlib import sha256
from typing import NamedTuple, cast

from ...bridges.call import Call
from ...contracts.answer import Attempt, CacheInfo
from ...contracts.capability import Pace
from ...contracts.notices import Notice
from ...contracts.outcomes import Outcome
from ...policies.table_rows import Record
from ...providers.tabular import Tabular, VendorTable
from ..storage.cache import CachePolicy
from .read import Read, Sourced, day_of_read
from .registry import ConfiguredProvider

_SETTLES_IN = timedelta(days=1)  # vendors load some of a day's tables on the next morning
_NOT_CACHED = "the cache has no fresh answer, and `cache = only` asks no vendor"


class TableQuery(NamedTuple):
    api: str
    params: Mapping[str, str]
    fields: Sequence[str]
    page_rows: int
    last_day: date | None  # the newest day asked for: a table that reaches the present is reused only briefly
    # It raises `VendorFailure` for rows that are not those asked for, and gives False for rows with a flaw.
    check: Callable[[list[Record]], bool]


@dataclass(frozen=True)
class JoinedTable:
    """All that one provider gave for a table. With a `failure`, rows are stale or some are lacking."""

    columns: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cache: CacheInfo = field(default_factory=CacheInfo)
    failure: Attempt | None = None
    has_hole: bool = False  # a request brought no reply, not even a stale one
    cut: bool = False
    flaws: Sequence[Notice] = ()  # whatever else makes the answer partial


def _worth(table: VendorTable) -> int:
    """Rank a reply, so that an empty one does not replace rows, nor a cut or flawed one a sound table."""
    return 0 if not table.rows else 1 if table.cut or table.flawed else 2


class TableRead(Read[TableQuery, VendorTable]):
    purpose = "table"
    may_be_slow = True
    cache = CachePolicy("3/vendor-table/", VendorTable, worth=_worth)
    after_failure = "probe"  # no other provider has this very table
    in_sequence = True

    def __init__(self, is_enough: Callable[[str, JoinedTable], bool]) -> None:
        """`is_enough` says whether what the named provider gave makes a fallback needless."""
        self._is_enough = is_enough

    async def fetch(self, provider: ConfiguredProvider, query: TableQuery, call: Call) -> VendorTable:
        tabular = cast(Tabular, provider.adapter)
        return await tabular.table(query.api, query.params, query.fields, query.page_rows, call)

    def key(self, query: TableQuery) -> str:
        arguments = json.dumps([sorted(query.params.items()), list(query.fields)])
        return f"{query.api}/{sha256(arguments.encode()).hexdigest()}"

    def pace(self, provider: ConfiguredProvider, query: TableQuery) -> Pace | None:
        return cast(Tabular, provider.adapter).pace_of_table(query.api)

    def check(self, query: TableQuery, value: VendorTable) -> VendorTable:
        return replace(value, flawed=not query.check(value.records()))

    def enough(self, query: TableQuery, got: Sequence[Sourced[TableQuery, VendorTable]]) -> bool:
        return any(self._is_enough(name, table) for name, table in by_provider(got).items())

    def graded(self, value: VendorTable, attempt: Attempt) -> Attempt:
        outcome = Outcome.EMPTY if not value.rows else Outcome.PARTIAL if value.cut else attempt.outcome
        return attempt.with_outcome(outcome, attempt.detail)

    def is_settled(self, query: TableQuery, value: VendorTable, read_at: float) -> bool:
        read_on = day_of_read("CN", read_at)
        return _worth(value) == 2 and (query.last_day is None or query.last_day < read_on - _SETTLES_IN)


def by_provider(got: Sequence[Sourced[TableQuery, VendorTable]]) -> dict[str, JoinedTable]:
    """Join the replies of each provider, in the order in which they were asked."""
    providers = dict.fromkeys(one.provider for one in got)
    return {
        provider.name: _joined([one for one in got if one.provider is provider]) for provider in providers
    }


def _joined(parts: Sequence[Sourced[TableQuery, VendorTable]]) -> JoinedTable:
    tables, provider = [one.value for one in parts if one.value], parts[0].provider
    skipped = Attempt(provider=provider.name, tier=provider.tier, outcome=Outcome.AVOIDED, detail=_NOT_CACHED)
    failed = sorted((one for one in parts if not one.is_fresh), key=lambda one: one.value is not None)
    return JoinedTable(
        columns=list(dict.fromkeys(name for table in tables for name in table.columns)),
        records=[record for table in tables for record in table.records()],
        attempts=[one.attempt for one in parts if one.attempt],
        cache=CacheInfo.of_parts([one.cache for one in parts]),
        failure=(failed[0].attempt or skipped) if failed else None,
        has_hole=len(tables) < len(parts),
        cut=any(table.cut for table in tables),
    )
