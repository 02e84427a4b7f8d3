"""Builds a snapshot: settles its range and symbols, has them read, and publishes it if they are whole."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

from ....contracts.arguments import settled_day
from ....contracts.errors import RequestError
from ....contracts.instrument import Instrument, Market, market_today
from ....contracts.market import Membership, Universe
from ....policies.calendar import DAY
from ....policies.identity import not_served
from ....policies.membership import INDEX_OF
from ....policies.planning import Plan
from ...packaged_calendars import packaged_calendar
from ...routing.market import MarketUnread, read_stocks
from ...snapshots.layout import FrozenUniverse
from ...snapshots.snapshot import Snapshot, SnapshotError
from ...snapshots.symbol_rows import SymbolReport
from ...snapshots.writer import Writer, building, unfinished_end
from ..operation import Context
from .by_date import DailyUpdate
from .by_symbol import add_by_symbol, first_read
from .contents import Contents, instrument_for, plan_for
from .reading import BulkReader
from .tables import add_tables, check_tables, statements_left_out
from .universe import read_universe
from .vendor_queues import BuildStopped
from .vendor_roles import MANY

_STILL_TO_COME = """reason = 'not_published' AND "end" > ?"""
_LATEST_NAV = 14 * DAY  # two sessions, across the longest holiday


@dataclass
class Created:
    """What came of a build, whether or not it was published."""

    start: date
    end: date
    snapshot: Snapshot | None = None  # None if something held it back
    symbols: list[SymbolReport] = field(default_factory=list)
    resumed: int = 0
    read_in_full: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # the symbols that the parent lacks
    notes: list[str] = field(default_factory=list)
    unread: str | None = None  # why a list, a whole day, a statement or a dataset held it back
    is_stopped: bool = False  # a vendor is out, as `unread` says, and the finished symbols are kept
    is_unchanged: bool = False  # no session after the parent's end is due


async def create(
    context: Context, folder: Path, contents: Contents, *, allow_partial: bool = False
) -> Created:
    base, made_up = contents.base, context.origin == "sandbox"
    if not (contents.instruments or contents.universe):
        raise RequestError("No symbols were given. Name some codes, or give --symbols-file or --universe.")
    if other := next((one for one in contents.instruments if one.type == "other"), None):
        raise RequestError(f"{not_served(other)} Leave it out.")
    if base and base.made_up != made_up:
        step = "Add --sandbox" if base.made_up else "Leave out --sandbox"
        raise SnapshotError(f"Made-up and real data cannot share a snapshot. {step} to update {base.name}.")
    end = settled_day("end", contents.end, context.today) or await _default_end(context, folder, contents)
    if end > context.today:
        raise RequestError(f"The end, {end}, is still to come. Leave it out to end on the last finished day.")
    if base and end < base.end:
        raise RequestError(f"The end, {end}, is before that of {base.name}, {base.end}. Give a later one.")
    first = instrument_for(INDEX_OF[contents.universe]) if contents.universe else contents.instruments[0]
    start = settled_day("start", contents.start, context.today, end)
    created = Created(plan_for(context, first, start, end).start, end)
    await check_tables(context, contents, created.start, end)
    created.notes += statements_left_out(contents)
    with building(folder, created.start, end, made_up=made_up, base=base, terms=contents.universe) as writer:
        if base and _has_nothing_new(base, contents, end):
            return Created(base.start, base.end, writer.publish_parent(), is_unchanged=True)
        try:
            await _build(context, writer, contents, created, allow_partial)
        except MarketUnread as error:
            created.unread = str(error)
        except BuildStopped as error:
            created.unread, created.is_stopped = str(error), True
    return created


async def _default_end(context: Context, folder: Path, contents: Contents) -> date:
    """Return the last day that is over in every market, or a universe's last session that is due in all."""
    base = contents.base
    is_daily = contents.universe and base and base.is_current
    if not is_daily and (unfinished := unfinished_end(folder)):
        return unfinished
    end = market_today("US", context.now) - DAY
    if contents.universe:
        markets: set[Market] = {"CN", *(one.market for one in contents.instruments)}
        calendars = [await context.calendars.current(market, context.budget()) for market in markets]
        due = min(calendar.due_through("market_price", context.now) for calendar in calendars)
        end = max(calendar.session_before(due + DAY) for calendar in calendars)
    return max(end, base.end) if base else end


def _has_nothing_new(base: Snapshot, contents: Contents, end: date) -> bool:
    """An end that is given is kept to, and tables can change on any day."""
    manifest, named = base.manifest, base.manifest.universe.named if base.manifest.universe else base.symbols
    if contents.end or manifest.incomplete or manifest.borrowed or contents.statements or contents.datasets:
        return False
    calendars = [*manifest.calendars.values(), *map(packaged_calendar, manifest.calendars)]
    return (
        base.is_current
        and {one.symbol for one in contents.instruments}.issubset(named)
        and not any(calendar.possible_sessions(base.end + DAY, end) for calendar in calendars)
        and not base.select(f"FROM {base.table('gaps')} WHERE {_STILL_TO_COME}", base.end - _LATEST_NAV)
    )


async def _build(
    context: Context, writer: Writer, contents: Contents, created: Created, allow_partial: bool
) -> None:
    base, universe = contents.base, await _universe(context, writer, contents)
    wanted = {one.symbol: one for one in contents.instruments}
    if universe:
        writer.universe = FrozenUniverse(name=universe.name, index=universe.index, named=sorted(wanted))
        writer.append("members", universe.members)
        members = sorted({stay.symbol for stay in universe.members})
        wanted |= {symbol: instrument_for(symbol) for symbol in (universe.index, *members)}
        created.notes += universe.notes
    created.added = sorted(wanted.keys() - set(base.symbols)) if base else []
    reports = await _read(context, writer, base, wanted, universe, created)
    created.symbols = [reports[symbol] for symbol in wanted]
    has_data = any(one.source for one in created.symbols)
    if all(one.complete for one in created.symbols) or (allow_partial and has_data):
        whole = replace(contents, instruments=list(wanted.values()))
        created.unread = await add_tables(context, writer, whole, writer.end, allow_partial)
        created.notes += (
            f"{one.label} is partial. {one.warnings[0]}" for one in writer.datasets if one.has_gaps
        )
        created.snapshot = None if created.unread else writer.publish(reports, context.now)


async def _universe(context: Context, writer: Writer, contents: Contents) -> Universe | None:
    if contents.universe is None:
        return None
    frozen = None
    if base := contents.base:
        frozen = base.end, [Membership(*row) for row in base.select(f"FROM {base.table('members')}")]
    return await read_universe(context, contents.universe, writer.start, writer.end, frozen)


async def _read(
    context: Context,
    writer: Writer,
    base: Snapshot | None,
    wanted: dict[str, Instrument],
    universe: Universe | None,
    created: Created,
) -> dict[str, SymbolReport]:
    """Add every symbol that an earlier run has not finished: by date where that will do, else by symbol."""
    reports = {symbol: r for symbol in wanted if (r := writer.finished(symbol)) and r.complete}
    created.resumed, stocks = len(reports), universe.stocks if universe else None
    reader = BulkReader(context, stocks, is_universe=universe is not None, instruments=wanted.values())
    if base and base.is_current and "CN" in base.manifest.calendars:
        calendar = await context.calendars.current("CN", context.budget())
        daily = DailyUpdate(context, reader, writer, calendar, stocks)
        reports |= await daily.add(base, wanted.keys() - reports.keys())
    left = [one for symbol, one in wanted.items() if symbol not in reports]
    if not universe and sum(one.is_mainland_stock for one in left) > MANY:
        with suppress(MarketUnread):  # each symbol's own request then gives its dates
            reader = BulkReader(context, await read_stocks(context.router), instruments=wanted.values())

    anew: set[str] = set()

    async def add(plan: Plan) -> None:
        symbol = plan.instrument.symbol
        reports[symbol], is_anew = await add_by_symbol(context, reader, writer, base, plan)
        if is_anew:
            anew.add(symbol)

    plans = [plan_for(context, one, writer.start, writer.end) for one in left]
    await reader.each(plans, add, partial(first_read, context, base))
    created.read_in_full = [symbol for symbol in wanted if symbol in anew]
    return reports
