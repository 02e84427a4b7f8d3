"""Reads every stock on one day: from a vendor's table, or else quotes, or else a slow whole-market read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial

import anyio

from ....contracts.answer import Attempt, TableAnswer
from ....contracts.datasets import Table
from ....contracts.instrument import market_today
from ....contracts.market import TradedDay
from ....contracts.notices import Notice
from ....contracts.outcomes import Outcome, VendorFailure
from ....policies.breadth import is_representative
from ....policies.calendar import Calendar
from ....policies.market_quotes import quoted_symbols, quotes_show
from ....policies.selection import tier_budget
from ....providers.market import DayReader
from ...names.name_list import NameList
from ...names.stock_list import mainland_names
from ...routing.market_quotes import quoted_day, sweepers
from ...routing.market_reads import check_every_board
from ...routing.market_slow import ASK_AGAIN_IN, day_within
from ...routing.read import Budget, Sourced
from ...routing.registry import ConfiguredProvider, how_to_enable, ranked
from ..operation import Context
from .answer import changed, not_enabled, shown, without_rows
from .builder import Builder, DatasetCall
from .market_rows import TABLE, annotated_tables, answer_of, replayed, todays_names, with_finality
from .vendors import calendar_for, filled, first_with_rows, if_closed, is_yet_to_load, with_default_day


def _with_tables(context: Context) -> list[ConfiguredProvider]:
    return context.providers.named(context.catalog.tables(TABLE.dataset.name))


def _day_readers(context: Context) -> list[ConfiguredProvider]:
    return ranked(context.providers.having(DayReader), "CN")


def sources(context: Context) -> dict[str, Table]:
    """Return the providers of a day by name, in the order in which they are asked."""
    tables = {
        name: one._replace(columns=f"{one.columns} name limit") if "ts_code" in one.columns.split() else one
        for name, one in context.catalog.tables(TABLE.dataset.name).items()
    }
    others = (one.name for one in (*sweepers(context.providers), *_day_readers(context)))
    return tables | {name: TABLE for name in others if name not in tables}


def to_enable(context: Context) -> str | None:
    usable = sweepers(context.providers) if context.names.mainland_stock_lists() else []
    return how_to_enable([*_day_readers(context), *usable, *_with_tables(context)])


def _chosen(call: DatasetCall, providers: Sequence[ConfiguredProvider]) -> list[ConfiguredProvider]:
    return [one for one in providers if one.enabled and call.given.get("provider", one.name) == one.name]


def _quoters(call: DatasetCall) -> list[ConfiguredProvider]:
    """Quotes are asked for by code, so they are of use only with a list of the stocks."""
    return (
        _chosen(call, sweepers(call.context.providers)) if call.context.names.mainland_stock_lists() else []
    )


def first_day(call: DatasetCall, calendar: Calendar) -> date:
    """Return the day asked for. Without one, the session under way where only quotes are quick enough."""
    context = call.context
    day: date = filled(call, calendar)["date"]
    call.refuse_future(day)
    has_opened = calendar.may_trade(context.today) and context.now >= calendar.opening(context.today)
    is_open_ended = "date" not in call.given and call.base.as_of is None
    if is_open_ended and has_opened and _quoters(call) and not _chosen(call, _with_tables(context)):
        return context.today
    return day


async def read_market(call: DatasetCall) -> TableAnswer:
    calendar = await calendar_for(call)
    day = first_day(call, calendar)
    answer = await _on_day(call, calendar, day)
    if is_yet_to_load(call, calendar, day, answer):
        earlier = await _on_day(call, calendar, before := calendar.session_before(day))
        answer, day = (earlier, before) if earlier.rows.data or earlier.attempts else (answer, day)
    return with_default_day(call, answer, day)


async def _on_day(call: DatasetCall, calendar: Calendar, day: date) -> TableAnswer:
    context, arguments = call.context, {"date": day} | call.given
    base = changed(call.base, arguments=shown(arguments))
    if closed := if_closed(base, calendar, arguments):
        return closed
    is_final, is_shown = day <= calendar.final_through(context.now), quotes_show(day, calendar, context.now)
    if not (is_final or is_shown):
        reason, step = f"The market has yet to open on {day}.", f"Ask for {calendar.session_before(day)}."
        return changed(base, reason=reason, next_step=step)
    quoters = _quoters(call)
    with_tables, readers = (
        _chosen(call, some(context)) if is_final else [] for some in (_with_tables, _day_readers)
    )
    attempts, from_table = list[Attempt](), None
    if with_tables:
        share = call.tier_share(later_tier=bool(readers or (quoters and is_shown)))
        fetch = partial(annotated_tables, calendar)
        from_table = await first_with_rows(replace(call, budget=share), arguments, fetch)
        if from_table.rows.data:
            return changed(
                from_table, preview=TABLE.preview, summary=with_finality(from_table.summary, is_final=True)
            )
        attempts += from_table.attempts
    share, no_list = call.tier_share(later_tier=bool(readers)), list[Attempt]()
    symbols = partial(_symbols, context, share, no_list)
    got = await quoted_day(context.router, quoters, symbols, day, calendar, share)
    for reader in readers:
        if not any(map(_is_enough, got)):
            got.append(await day_within(context.router, reader, day, call.slow_budget))
    attempts += [*no_list, *(one.attempt for one in got if one.attempt)]
    base = changed(base, attempts=attempts)
    if (served := max(got, key=_worth, default=None)) and (traded := served.value) and traded.stocks:
        is_quoted = served.provider in quoters
        names = {} if is_quoted else await todays_names(call)
        if is_quoted:
            base = base.with_notices(after=_if_outdated(context, calendar.session_before(day)))
        return await anyio.to_thread.run_sync(answer_of, call, base, calendar, served, traded, names)
    if attempts or got or with_tables or (quoters and is_shown):
        answer = without_rows(base, attempts, call.budget.cache)
        if not attempts and call.budget.cache == "only":
            return changed(
                answer, reason="The cache does not hold this day, and `cache = only` asks no vendor."
            )
        return answer
    return _unsupported(call, base, is_final)


def _unsupported(call: DatasetCall, base: TableAnswer, is_final: bool) -> TableAnswer:
    context = call.context
    able = [*_day_readers(context), *_with_tables(context)] if is_final else sweepers(context.providers)
    reason = f"No enabled provider has every stock on {base.arguments['date']}"
    reason += "." if is_final else " before that day is final. That takes quotes and a list of the stocks."
    if steps := how_to_enable(able):
        return not_enabled(base, reason, steps)
    if "provider" in call.given and not _chosen(call, able):
        step = "Leave out `provider`."
    else:
        step = "Enable a provider of stock names, or ask for an earlier day."
    return changed(base, status="unsupported", reason=reason, next_step=step)


def _list_in_use(lists: Sequence[NameList]) -> NameList | None:
    return next((one for one in lists if one.entries), None)


def _if_outdated(context: Context, last_session: date) -> list[Notice]:
    """Say so if the list of stocks is from before the session that preceded the day."""
    if (used := _list_in_use(context.names.mainland_stock_lists())) is None:
        return []
    read_on = market_today("CN", datetime.fromtimestamp(used.read_at, UTC))
    text = f"The list of stocks is that of {read_on}, so stocks that were listed since may be missing."
    return [Notice("stale", text)] if read_on < last_session else []


def _is_enough(got: Sourced[date, TradedDay]) -> bool:
    return got.value is not None and is_representative(len(got.value.stocks), got.value.unknown)


def _worth(got: Sourced[date, TradedDay]) -> tuple[bool, bool, int]:
    return _is_enough(got), got.value is not None, -got.value.unknown if got.value else 0


async def _newest_names(lists: Sequence[NameList], budget: Budget) -> dict[str, str]:
    """Wait for a list that is being renewed. The old one lacks the new listings, which move the most."""
    names = await mainland_names(lists, budget, slow_too=True)
    if (used := _list_in_use(lists)) is None or used.slow or not used.state.loading:
        return names
    with anyio.move_on_after(tier_budget(budget.seconds_left, later_tier=True)):
        await used.wait_for_renewal()
    return await mainland_names([used], budget, slow_too=False)


async def _symbols(context: Context, budget: Budget, failures: list[Attempt]) -> list[str]:
    """Return the stocks to quote, or none after adding to `failures` why their list is lacking."""
    lists = context.names.mainland_stock_lists()
    symbols = quoted_symbols(await _newest_names(lists, budget))
    try:
        check_every_board(symbols, context.today)
    except VendorFailure as failure:
        for one in lists:
            state, provider = one.state, one.provider
            attempt = Attempt(provider=provider.name, tier=provider.tier, outcome=Outcome.INVALID_RESULT)
            if state.entries:
                failures.append(attempt.with_outcome(failure.outcome, failure.detail))
            elif state.loading:
                late = attempt.with_outcome(Outcome.LATE, "its list of stocks is still loading")
                failures.append(late.model_copy(update={"retry_at": context.now + ASK_AGAIN_IN}))
            elif state.failure:
                failures.append(
                    attempt.with_outcome(Outcome.VENDOR_ERROR, f"no list of stocks ({state.failure})")
                )
        return []
    return symbols


BUILDER = Builder(read_market, to_enable, replay=replayed, sources=sources)
