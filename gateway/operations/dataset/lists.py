"""The datasets whose rows come from a provider's list of every stock, or of an index's members."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from ....contracts.answer import TableAnswer
from ....contracts.market import MemberList
from ....contracts.notices import Notice
from ....policies.calendar import DAY
from ....policies.membership import CODE_CHANGES, LONGEST_WITHOUT_LIST, a_shares
from ....policies.table_rows import Record
from ....providers.tabular import table_of
from ...names.stock_list import stock_list_within
from ...routing.market_reads import MembersQuery, MembersRead, StockList
from ...routing.read import Sourced
from ...routing.registry import ConfiguredProvider
from ...routing.tables import JoinedTable, by_provider
from ...storage.cache import CachePolicy
from .builder import Builder, DatasetCall
from .request import Arguments
from .vendors import calendar_for, filled, first_with_rows, with_default_day

_Rows = tuple[list[Record], list[Notice]]


class _CachedMembersRead(MembersRead):
    cache = CachePolicy("1/members/", MemberList)


async def _read(call: DatasetCall) -> TableAnswer:
    """A list holds on closed days too, so any day may be asked for."""
    arguments = filled(call, await calendar_for(call))
    answer = await first_with_rows(call, arguments, _from_lists)
    return with_default_day(call, answer, arguments["date"]) if "date" in arguments else answer


BUILDER = Builder(_read)


async def _from_lists(
    call: DatasetCall, providers: Sequence[ConfiguredProvider], arguments: Arguments
) -> dict[str, JoinedTable]:
    """Return what each provider gave for the dataset. They are asked in turn until one has fresh rows."""
    context, name, budget, wait = call.context, call.dataset.name, call.budget, call.request.wait
    call.refuse_future(day := arguments.get("date", context.today - DAY))
    if name == "index_members":
        route = [[(provider, MembersQuery(arguments["code"], day))] for provider in providers]
        lists = await context.router.ask(_CachedMembersRead(), route, budget)
        return dict(_table(one, _members(one.value, day) if one.value else None) for one in lists)
    tables = []
    for provider in providers:
        share = call.slow_budget if wait else call.tier_share(later_tier=provider is not providers[-1])
        slow = context.names.slow_download(provider)
        got = await stock_list_within(context.router, provider, slow, day, share)
        rows = None
        if got.value:
            rows = _listed(got.value, day) if name == "listed_stocks" else _delisted(got.value, context.today)
        tables.append(_table(got, rows))
        if got.is_fresh:
            break
    return dict(tables)


def _table(got: Sourced[Any, Any], rows: _Rows | None) -> tuple[str, JoinedTable]:
    as_table = replace(got, value=table_of(rows[0]) if rows else None)
    return got.provider.name, replace(
        by_provider([as_table])[got.provider.name], flaws=rows[1] if rows else ()
    )


def _members(members: MemberList, day: date) -> _Rows:
    flaws = [] if members.is_whole else [Notice("incomplete", "The vendor's list lacks a few members.")]
    if day - members.day > LONGEST_WITHOUT_LIST:
        flaws.append(Notice("stale", f"The vendor's last list up to {day} is that of {members.day}."))
    dates = {"date": str(day), "list_date": str(members.day)}
    return [
        {**dates, "symbol": symbol, "name": name} for symbol, name in sorted(members.names.items())
    ], flaws


def _listed(stocks: StockList, day: date) -> _Rows:
    records: list[Record] = [
        {"date": str(day), "symbol": symbol, "name": name, "listed": str(listed), "delisted": _text(delisted)}
        for symbol, name, listed, delisted in a_shares(stocks.stocks)
        if listed <= day < (delisted or date.max)
    ]
    return records, _undated(stocks)


def _delisted(stocks: StockList, today: date) -> _Rows:
    renamed = {old: new for old, (new, _) in CODE_CHANGES.items()}
    records: list[Record] = [
        {
            "symbol": symbol,
            "name": name,
            "listed": str(listed),
            "delisted": str(delisted),
            "new_symbol": renamed.get(symbol),
        }
        for symbol, name, listed, delisted in a_shares(stocks.stocks)
        if delisted and delisted <= today
    ]
    return records, _undated(stocks)


def _undated(stocks: StockList) -> list[Notice]:
    """The stocks are not named, since under `as_of` their names could show what happened later."""
    text = "The vendor's list lacks the dates of a few stocks, which may be missing here or out of place."
    return [Notice("incomplete", text)] if stocks.undated else []


def _text(day: date | None) -> str | None:
    return None if day is None else str(day)
