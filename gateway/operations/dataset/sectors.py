"""Each industry's move on one day, from that day's stocks and the list of industries that held then."""

from dataclasses import replace
from datetime import date

import anyio

from ....contracts.answer import CacheInfo, Plot, Preview, Rows, TableAnswer
from ....contracts.datasets import Table
from ....contracts.market import IndustryList
from ....contracts.notices import Notice, coded
from ....policies.membership import LONGEST_WITHOUT_LIST
from ....policies.sectors import COLUMNS, sector_notices, sector_rows, sector_summary
from ....policies.table_rows import Record
from ....providers.datasets import STANDARD
from ....providers.market import IndustryLister
from ...routing.market_slow import industries_within, week_of
from ...routing.read import Sourced
from ...routing.registry import ConfiguredProvider, how_to_enable, ranked
from ...tasks import task_group
from ..operation import Context
from . import market_day, market_rows
from .answer import changed, not_enabled, without_rows
from .builder import Builder, DatasetCall
from .request import Arguments
from .vendors import calendar_for

_Listed = Sourced[date, IndustryList]

_NAMES = ("leader_name", "laggard_name")
_MOST_WITHOUT_INDUSTRY = 0.25  # Beijing and the newest listings are about 7%
_TABLE = Table(
    STANDARD["sector_performance"],
    "the day of market_day, and a list of industries",
    {},
    COLUMNS,
    {"%": "pct_chg median_pct_chg leader_pct_chg laggard_pct_chg"},
    note="pct_chg is the plain mean of a sector's stocks. The row without a sector has all the others.",
)


def _listers(context: Context) -> list[ConfiguredProvider]:
    return ranked(context.providers.having(IndustryLister), "CN")


def _to_enable(context: Context) -> str | None:
    return how_to_enable(_listers(context)) or market_day.to_enable(context)


async def _read(call: DatasetCall) -> TableAnswer:
    context = call.context
    if steps := how_to_enable(_listers(context)):
        return not_enabled(call.base, "No enabled provider lists the stocks' industries.", steps)
    lister = next(one for one in _listers(context) if one.enabled)
    calendar, lists = await calendar_for(call), dict[date, _Listed]()

    async def list_for(day: date) -> _Listed:
        if week_of(day) not in lists:
            got = await industries_within(context.router, lister, day, call.slow_budget)
            lists[week_of(day)] = got
        return lists[week_of(day)]

    base = changed(call.base, name="market_day")
    of_stocks = replace(
        call,
        dataset=STANDARD["market_day"],
        base=base,
        request=call.request.model_copy(update={"fields": ()}),
    )
    async with task_group() as tasks:
        # The list is slow, so it starts at once. It goes on loading even if the stocks fail.
        if calendar.may_trade(likely := market_day.first_day(of_stocks, calendar)):
            tasks.start_soon(list_for, likely)
        stocks = await market_day.read_market(of_stocks)
        if "breadth" not in stocks.summary:
            tasks.cancel_scope.cancel()
    base = changed(call.base, arguments=stocks.arguments, attempts=stocks.attempts)
    if "breadth" not in stocks.summary:
        if stocks.rows.data:
            reason = "Too many stocks could not be read for the others to speak for their sectors."
            return changed(base, reason=reason, next_step="Try again later.")
        return changed(base, status=stocks.status, reason=stocks.reason, next_step=stocks.next_step)
    day = date.fromisoformat(stocks.arguments["date"])
    got = await list_for(day)
    attempts = [got.attempt] if got.attempt else []
    base = changed(base, attempts=[*stocks.attempts, *attempts])
    if got.value is None:
        return without_rows(base, attempts, call.budget.cache)
    with_names = market_rows.shows_names(call)
    rows = await anyio.to_thread.run_sync(_rows, stocks.rows, got.value, day, with_names)
    cache = CacheInfo.of_parts([stocks.cache, got.cache], stocks.cache.age_seconds)  # the prices' age
    base = changed(base, source=stocks.source, cache=cache)
    notices = (
        one
        for one in stocks.notices
        if one not in (*base.notices, *coded("remark", [market_rows.TABLE.note]))
    )
    base = base.with_notices(after=list(notices))
    answer = _answer(base, rows, with_names)
    flaws = _flaws(got, got.value, day, answer.summary["counts"])
    classification = f"{answer.summary['classification']} by {lister.name}"
    summary = {"is_final": stocks.summary["is_final"], **answer.summary, "classification": classification}
    status = "partial" if flaws else stocks.status
    return changed(answer, status=status, summary=summary).with_notices(before=flaws)


def _rows(stocks: Rows, listed: IndustryList, day: date, with_names: bool) -> list[Record]:
    records = stocks.records()
    for one in records if with_names else ():
        one["name"] = one.get("name") or listed.names.get(str(one.get("ts_code")))
    return sector_rows(records, listed, day)


def _flaws(got: _Listed, listed: IndustryList, day: date, counts: dict[str, int]) -> list[Notice]:
    is_old = not got.is_fresh or day - listed.day > LONGEST_WITHOUT_LIST
    is_sparse = counts["without_industry"] > _MOST_WITHOUT_INDUSTRY * (
        counts["stocks"] + counts["without_industry"]
    )
    old = f"The industries are those of {listed.day}: no later list has come from {got.provider.name}."
    sparse = (
        f"The list has no industry for {counts['without_industry']:,} stocks, so sectors may lack members."
    )
    return [*coded("stale", [old if is_old else None]), *coded("incomplete", [sparse if is_sparse else None])]


def _answer(base: TableAnswer, rows: list[Record], with_names: bool) -> TableAnswer:
    columns = [name for name in COLUMNS.split() if with_names or name not in _NAMES]
    table = Rows.of_records(columns, rows)
    return changed(
        base,
        status="available",
        units=_TABLE.unit_of,
        summary=sector_summary(table.records()),
        rows=table,
        plot=Plot("date rank sector", "", ""),
        preview=Preview(rows=1, first=True, whole_up_to=4),
    ).with_notices(after=sector_notices(rows))


def _replayed(base: TableAnswer, given: Arguments, rows: Rows) -> TableAnswer:
    if not rows.data:
        return market_rows.replayed(base, given, rows)
    if base.as_of and str(rows.cells("date")[0]) > str(base.as_of):
        return changed(base, reason=f"The frozen day is after {base.as_of}.", next_step="Leave out `as_of`.")
    answer = _answer(base, rows.records(), with_names=base.as_of is None)
    return changed(answer, summary=market_rows.with_finality(answer.summary, is_final=True))


BUILDER = Builder(
    _read,
    _to_enable,
    point_in_time=True,
    replay=_replayed,
    sources=lambda context: dict.fromkeys(market_day.sources(context), _TABLE),
)
