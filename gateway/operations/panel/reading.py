"""Reads a panel: from a snapshot in one scan, and otherwise symbol by symbol."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from typing import Any

import anyio

from ....contracts.arguments import code_text, listed
from ....contracts.arrays import days_of, union
from ....contracts.by_symbol import BySymbol
from ....contracts.errors import PanelWarning, RequestError
from ....contracts.frames import optional_library
from ....contracts.instrument import Instrument, Market
from ....policies.calendar import Calendar
from ...packaged_calendars import packaged_calendar
from ...snapshots.snapshot import Snapshot
from ...snapshots.symbol_files import read_symbols, resolve_symbol
from ...tasks import task_group
from ..operation import Context
from .columns import Column, needs_fresh_read, read_column
from .fields import OFFERED
from .frames import frame_of
from .frozen import FrozenPanel, Held, check_fields, held_instruments
from .grid import Grid
from .request import PanelRequest

MAX_SYMBOLS = 20_000

# Few enough that the slowest host's queue starts each read well inside its deadline.
_AT_ONCE = 3
_MAX_NAMED = 5


async def read_panel(request: PanelRequest, context: Context) -> Any:
    """Return a pandas or Polars frame, or an Arrow table."""
    _check(request, context)
    snapshot, in_thread = context.snapshot, anyio.to_thread.run_sync
    grid, statuses, problems = await read_grid(request, context)
    symbols = list(grid.places)
    attrs: dict[str, Any] = {
        "field": request.field,
        "adjust": request.adjust,
        "origin": context.origin,
        "snapshot": snapshot and snapshot.id,
        "made_up": bool(context.made_up),
        "status": BySymbol((symbol, statuses[symbol]) for symbol in symbols),
        "problems": BySymbol((symbol, said) for symbol in symbols if (said := problems.get(symbol))),
    }
    _warn(attrs["status"], attrs["problems"])
    days, values = await in_thread(grid.rows, _calendars(context, grid.instruments), request.frequency)
    return await in_thread(frame_of, request, symbols, days, values, attrs)


async def read_grid(
    request: PanelRequest, context: Context
) -> tuple[Grid, dict[str, str], dict[str, str | None]]:
    """Return the daily values, each symbol's status, and what falls short in some."""
    snapshot, in_thread = context.snapshot, anyio.to_thread.run_sync
    held = await in_thread(held_instruments, snapshot, request.as_of) if snapshot else {}
    instruments = await in_thread(_instruments, request, context, held)
    lacking = _lacking(instruments, request, snapshot)
    if lacking and context.strict:
        raise RequestError(next(iter(lacking.values()))[1])
    wanted = [one for one in instruments if one.symbol not in lacking or lacking[one.symbol][0] == "partial"]
    if snapshot:
        own = {one.symbol: held[one.symbol] for one in wanted}
        frozen = await in_thread(FrozenPanel, snapshot, request, instruments, own)
        grid, statuses = frozen.grid, await in_thread(partial(frozen.fill, strict=context.strict))
        columns: dict[str, Column] = {}
        batches = snapshot.preloaded(own.keys() - statuses)
        while batch := await in_thread(next, batches, None):
            some = [instruments[grid.places[symbol]] for symbol in batch[1]]
            columns |= await _columns(replace(context, snapshot=batch[0]), some, request)
    else:
        columns, statuses = await _columns(context, wanted, request), {}
        grid = _grid_for(columns.values(), instruments, request.fields, _calendars(context, instruments))
    problems = {}
    for symbol, column in columns.items():
        column.put(grid, symbol)
        statuses[symbol], problems[symbol] = column.status, column.problem
    for symbol, (status, why) in lacking.items():
        if not problems.get(symbol):
            statuses[symbol], problems[symbol] = status, why
    return grid, statuses, problems


def _calendars(context: Context, instruments: Sequence[Instrument]) -> dict[Market, Calendar]:
    calendar_of = context.snapshot.calendar if context.snapshot else packaged_calendar
    return {market: calendar_of(market) for market in {one.market for one in instruments}}


def _check(request: PanelRequest, context: Context) -> None:
    if request.output == "polars":
        optional_library("polars", "output='polars'")
    if context.snapshot:
        check_fields(context.snapshot, request.fields)
    elif "member" in request.fields:
        raise RequestError(
            "Only a snapshot of a universe knows 'member'. Run `crossquote snapshot create NAME --universe "
            "csi300`, and read from `Gateway(snapshot=NAME)`."
        )
    elif needs_fresh_read(request.fields) and (request.provider or context.cache == "only"):
        raise RequestError(
            "Factors, suspensions and daily facts are read past the cache, from any provider that has them. "
            f"Leave out `{'provider' if request.provider else 'cache'}`, or read from a snapshot."
        )


def _instruments(request: PanelRequest, context: Context, held: Mapping[str, Held]) -> list[Instrument]:
    def known(code: str) -> Instrument:
        # Resolving every symbol of a whole market would take as long as the scan.
        if code in held and (request.symbols is None or not (request.market or request.type)):
            return Instrument(symbol=code, market=held[code].market, type=held[code].type)
        return resolve_symbol(code, request.market, request.type)

    if isinstance(symbols := request.symbols, PathLike):
        found = read_symbols(symbols)
    elif symbols is not None:
        found = [known(code_text(code)) for code in listed(symbols)]
    elif context.snapshot:
        if found := list(map(known, context.snapshot.symbols_on(request.as_of))):
            return found
        raise RequestError(
            f"None of the snapshot's symbols was listed by {request.as_of}. Give a later as_of."
        )
    else:
        raise RequestError("Give `symbols`, such as ['600519.SH']. Only a snapshot has symbols of its own.")
    found = list({one.symbol: one for one in found}.values())
    if not 0 < len(found) <= MAX_SYMBOLS:
        raise RequestError(f"A panel takes 1 to {MAX_SYMBOLS:,} symbols, not {len(found):,}.")
    return found


def _lacking(
    instruments: Sequence[Instrument], request: PanelRequest, snapshot: Snapshot | None
) -> dict[str, tuple[str, str]]:
    """Return the status and problem of each symbol that cannot have some field, or is not in the snapshot."""
    fields, as_of = request.fields, request.as_of
    absent = {basis: [name for name in fields if name not in names] for basis, names in OFFERED.items()}
    lacking = {}
    for one in instruments:
        if names := absent[one.basis]:
            why = (
                f"{one.symbol} has no {' or '.join(map(repr, names))}, only {', '.join(OFFERED[one.basis])}."
            )
            lacking[one.symbol] = "unsupported" if len(names) == len(fields) else "partial", why
        if snapshot and not snapshot.holds(one.symbol, as_of) and len(names) < len(fields):
            lacking[one.symbol] = "unavailable", snapshot.why_absent(one.symbol, as_of)
    return lacking


async def _columns(
    context: Context, instruments: Sequence[Instrument], request: PanelRequest
) -> dict[str, Column]:
    columns, waiting = {}, iter(instruments)

    async def read_each() -> None:
        for instrument in waiting:
            columns[instrument.symbol] = await read_column(context, instrument, request)

    async with task_group() as tasks:
        for _ in range(_AT_ONCE):
            tasks.start_soon(read_each)
    return columns


def _grid_for(
    columns: Collection[Column],
    instruments: Sequence[Instrument],
    fields: Sequence[str],
    calendars: Mapping[Market, Calendar],
) -> Grid:
    """Return an empty grid that has the columns' days, and every trading day between them."""
    of_fields = (days for column in columns for days, _ in column.values.values())
    days = union(days_of(()), *(column.days for column in columns), *of_fields)
    if len(days):
        first, last = date.fromordinal(days[0]), date.fromordinal(days[-1])
        days = union(days, *(calendar.sessions(first, last) for calendar in calendars.values()))
    return Grid(instruments, fields, days)


def _warn(statuses: Mapping[str, str], problems: Mapping[str, str]) -> None:
    if problems:
        named = [f"{symbol} ({statuses[symbol]}): {why}" for symbol, why in problems.items()]
        head = f"{len(named)} of {len(statuses)} symbols are not complete; attrs['problems'] has each."
        warnings.warn("\n".join([head, *named[:_MAX_NAMED]]), PanelWarning, stacklevel=1)
