"""One field of many symbols, aligned on dates."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from importlib import import_module
from itertools import zip_longest
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import anyio
import numpy as np
import pandas

from ...contracts.answer import Answer
from ...contracts.errors import PanelWarning, RequestError, StrictError, unknown_name
from ...contracts.instrument import Basis, Instrument
from ...contracts.request import Frequency, HistoryRequest, code_text, listed
from ...policies import messages
from ...policies.resampling import period_of
from ..packaged_calendars import packaged_calendar
from .freezing import basis_of
from .listings import is_before_listing
from .panel_scan import Days, Values, scan
from .symbol_files import read_symbols, resolve_symbol

if TYPE_CHECKING:
    from ..engine import Engine

Panel: TypeAlias = pandas.DataFrame  # or a Polars frame or an Arrow table, where `output` asks for one

MAX_SYMBOLS = 20_000

# Few enough that the slowest host's queue starts each read well inside its deadline.
_AT_ONCE = 3
_MAX_NAMED = 5
_COLUMNS: dict[Basis, dict[str, str]] = {
    "market_price": {name: name for name in ("open", "high", "low", "close", "volume", "amount")},
    "unit_nav": {"close": "nav", "nav": "nav", "cumulative_nav": "cumulative_nav"},
}
_OUTPUTS = {"pandas": "pandas", "polars": "polars", "arrow": "pyarrow"}
_NO_DAYS, _NO_VALUES = np.array([], "datetime64[D]"), np.array([], float)


@dataclass(frozen=True)
class _Column:
    days: Days
    values: Values
    status: str = "available"
    problem: str | None = None


async def read_panel(
    engine: "Engine", symbols: Iterable[str] | str | PathLike[str], field: str, fields: Mapping[str, Any]
) -> Panel:
    """`symbols` are codes, or the `Path` of a symbol file. `fields` are a request's, with `output`."""
    given = dict(fields)
    output = given.pop("output", None) or "pandas"
    _check(field, output, given)
    # Without metrics, a panel as traded waits for no factors.
    request = HistoryRequest.parse({**given, "code": "panel", "metrics": ()})
    instruments = _instruments(symbols, request)
    columns: dict[str, _Column] = {}
    # Only a replay builds weeks, or checks a read against these.
    checked = request.provider or request.strict or engine.strict or request.cache == "refresh"
    if engine.snapshot and request.frequency == "daily" and not checked:
        columns = await anyio.to_thread.run_sync(_scanned, engine, instruments, field, request)
    await _read_each(
        engine, [one for one in instruments if one.symbol not in columns], field, request, columns
    )
    frame = _aligned(engine, instruments, columns, request)
    problems = {one.symbol: problem for one in instruments if (problem := columns[one.symbol].problem)}
    frame.attrs = {
        "field": field,
        "adjust": request.adjust,
        "origin": "snapshot" if engine.snapshot else engine.configuration.origin,
        "snapshot": engine.snapshot and engine.snapshot.id,
        "made_up": engine.snapshot.made_up if engine.snapshot else engine.configuration.origin == "sandbox",
        "status": {one.symbol: columns[one.symbol].status for one in instruments},
        "problems": problems,
    }
    if problems:
        named = [f"{symbol} ({columns[symbol].status}): {why}" for symbol, why in problems.items()]
        head = f"{len(named)} of {len(instruments)} symbols are not complete; attrs['problems'] has each."
        warnings.warn("\n".join([head, *named[:_MAX_NAMED]]), PanelWarning, stacklevel=1)
    return _converted(frame, output)  # type: ignore[no-any-return]


def _check(field: str, output: str, given: Mapping[str, Any]) -> None:
    known = dict.fromkeys(name for names in _COLUMNS.values() for name in names)
    if not isinstance(field, str) or field not in known:
        raise RequestError(unknown_name("field", field, known))
    if not isinstance(output, str) or output not in _OUTPUTS:
        raise RequestError(unknown_name("output", output, _OUTPUTS))
    for name in ("code", "metrics", "limit", "offset"):
        if given.get(name) is not None:
            raise RequestError(f"'{name}' does not apply to a panel. Leave it out.")
    try:
        import_module(package := _OUTPUTS[output])
    except ImportError:
        raise RequestError(f"output='{output}' needs {package}. Run `pip install {package}`.") from None


def _instruments(symbols: Iterable[str] | str | PathLike[str], request: HistoryRequest) -> list[Instrument]:
    if isinstance(symbols, PathLike):
        found = read_symbols(symbols)
    else:
        found = [resolve_symbol(code_text(code), request.market, request.type) for code in listed(symbols)]
    found = list({one.symbol: one for one in found}.values())
    if not 0 < len(found) <= MAX_SYMBOLS:
        raise RequestError(f"A panel takes 1 to {MAX_SYMBOLS:,} symbols, not {len(found):,}.")
    return found


def _scanned(
    engine: "Engine", instruments: Sequence[Instrument], field: str, request: HistoryRequest
) -> dict[str, _Column]:
    """What is left out here is replayed symbol by symbol, which also words the reason."""
    snapshot = engine.snapshot
    assert snapshot
    as_of = min(filter(None, (request.as_of, engine.as_of)), default=None)
    start, end = request.start or snapshot.start, min(request.end or snapshot.end, as_of or date.max)
    if not snapshot.start <= start <= end <= snapshot.end:
        return {}
    columns: dict[str, _Column] = {}
    for basis, names in _COLUMNS.items():
        symbols = [one.symbol for one in instruments if basis_of(one) == basis]
        # When a NAV became public is for the replay's rules to say.
        if symbols and field in names and not (basis == "unit_nav" and as_of):
            table = "navs" if basis == "unit_nav" else "bars"
            found = scan(snapshot, table, names[field], symbols, start, end, request.adjust)
            columns |= {symbol: _Column(*arrays) for symbol, arrays in found.items()}
    return columns


async def _read_each(
    engine: "Engine",
    instruments: Sequence[Instrument],
    field: str,
    request: HistoryRequest,
    columns: dict[str, _Column],
) -> None:
    waiting = iter(instruments)

    async def work() -> None:
        for instrument in waiting:
            columns[instrument.symbol] = await _read(engine, instrument, field, request)

    try:
        async with anyio.create_task_group() as tasks:
            for _ in range(_AT_ONCE):
                tasks.start_soon(work)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


async def _read(engine: "Engine", instrument: Instrument, field: str, request: HistoryRequest) -> _Column:
    basis = basis_of(instrument)
    lacking = None
    if field not in _COLUMNS[basis]:
        lacking = "unsupported", f"{instrument.symbol} has no '{field}', only {', '.join(_COLUMNS[basis])}."
    elif engine.snapshot and instrument.symbol not in engine.snapshot.symbols:
        lacking = "unavailable", f"{instrument.symbol} is not in the snapshot. Create one that holds it."
    if lacking and (request.strict or engine.strict):
        raise RequestError(lacking[1])
    if lacking:
        return _Column(_NO_DAYS, _NO_VALUES, *lacking)
    kind = "index" if instrument.type == "index" else request.type
    request = request.model_copy(update={"code": instrument.symbol, "type": kind})
    try:
        answer, refusal = await engine.history(basis, request), None
    except StrictError as error:
        assert isinstance(error.answer, Answer)
        answer, refusal = error.answer, error
    # A symbol that is known to have had no value on these days is no hole in the data.
    if (answer.status == "no_data" and answer.coverage.gaps) or (
        answer.status == "unavailable" and await is_before_listing(engine, request, answer)
    ):
        return _Column(_NO_DAYS, _NO_VALUES, "no_data")
    if refusal:
        raise refusal
    rows, position = answer.rows.data, answer.rows.columns.index(_COLUMNS[basis][field])
    days = np.array([row[0] for row in rows], "datetime64[D]")
    return _Column(days, np.array([row[position] for row in rows], float), answer.status, _problem(answer))


def _problem(answer: Answer) -> str | None:
    if answer.status in ("available", "no_data"):
        return None
    labels = (messages.SANDBOX, messages.MADE_UP_SNAPSHOT)
    said = (answer.reason, *(warning for warning in answer.warnings if warning not in labels))
    return " ".join(dict.fromkeys(filter(None, said)))


def _aligned(
    engine: "Engine",
    instruments: Sequence[Instrument],
    columns: Mapping[str, _Column],
    request: HistoryRequest,
) -> pandas.DataFrame:
    ordered = [columns[one.symbol] for one in instruments]
    filled = [column.days for column in ordered if len(column.days)]
    first = min((days[0] for days in filled), default=np.datetime64(0, "D"))
    every = np.arange(first, max((days[-1] for days in filled), default=first - 1) + 1)
    shown = np.zeros(len(every), bool)
    offsets = [(column.days - first).view(np.int64) for column in ordered]
    for own in offsets:
        shown[own] = True
    # A day or a period in which every symbol was suspended is still a row.
    for market in {one.market for one in instruments}:
        calendar = engine.snapshot.calendar(market) if engine.snapshot else packaged_calendar(market)
        shown |= np.array([calendar.knows(day) and calendar.may_trade(day) for day in every.tolist()], bool)
    shown[shown] = _ends_its_period(every[shown], request.frequency)
    row_of = shown.cumsum() - shown  # the first row that is not before the day
    values = np.full((len(ordered), shown.sum()), np.nan)
    for place, (column, own) in enumerate(zip(ordered, offsets, strict=True)):
        values[place, row_of[own]] = column.values
    index = pandas.DatetimeIndex(every[shown].astype("datetime64[us]"), name="date")
    names = pandas.Index([one.symbol for one in instruments], name="symbol")
    return pandas.DataFrame(values.T, index, names, copy=False)


def _ends_its_period(days: Days, frequency: Frequency) -> list[bool]:
    """A row is dated by its period's last day, so that none of its values comes from after its date."""
    periods = [period_of(day, frequency) for day in days.tolist()]
    return [own != following for own, following in zip_longest(periods, periods[1:])]


def _converted(frame: pandas.DataFrame, output: str) -> Any:
    if output == "pandas":
        return frame
    library = import_module(_OUTPUTS[output])
    days = frame.index.to_numpy().astype("datetime64[D]")
    columns = dict(zip(frame.columns, frame.to_numpy().T, strict=True))
    if output == "polars":
        converted = library.DataFrame({"date": days, **columns}, nan_to_null=True)
        converted.attrs = frame.attrs
        return converted
    arrays = {name: library.array(values, from_pandas=True) for name, values in columns.items()}
    return library.table({"date": days, **arrays}, metadata={"crossquote": json.dumps(frame.attrs)})
