"""Reads Sina's factor files, which are scripts, as data. Each of their kinds has its own arithmetic."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator

from ..contracts.instrument import Instrument
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.series import Event, Factors
from .parsing import Day, ListOf, Number, Shape, between, parse, parse_rows
from .quoting import line_key

# Earlier US ex-dates are mostly a day or more off, and an earlier Hong Kong split is reported missing.
US_SINCE, HK_SINCE = date(1996, 1, 1), date(2000, 1, 1)

_DAY = timedelta(days=1)
_BASE_DAYS = (date(1900, 1, 1), date(1970, 1, 1))  # the oldest row has one of these, and is no event
_DECLARATION = re.compile(rb"\s*var\s+([\w.$-]{1,40})\s*=")
_HK_LAST_DIGIT = 1e-10
_NOISE = 1e-9
# From the record day of a fund's split to the first day on which the new units trade, across a holiday.
_RECORD_TO_EX_DATE = timedelta(days=10)
_ANNOUNCED_WITHIN = timedelta(days=90)  # a row further ahead has a wrong date, and may be a past event


def _not_vanishing(cash: float) -> float:
    if 0 < abs(cash) < 1e-30:
        raise ValueError("too small for an amount of cash")
    return cash


_Factor = Annotated[float, between(1e-15, 1e15)]
_Cash = Annotated[Number, AfterValidator(_not_vanishing)]


class _File(Shape):
    total: Number
    data: ListOf[Any]


class _Row(Shape):
    """A row holds from its day until the next newer row."""

    d: Day
    f: _Factor


class _RatioRow(_Row):
    # A file with either column keeps its payouts there, so `f` alone would lose them.
    u: None = None
    c: None = None


class _FundRow(_Row):
    s: _Factor  # the units that one unit of this row's days has become since
    u: _Cash  # the cash paid after this row began


class _UsRow(_Row):
    c: _Cash  # minus the cash paid after this row began, for one of today's shares


_AnyRow = TypeVar("_AnyRow", bound=_Row)


class _Step(NamedTuple):
    """A step is what changed on one day, in a file that keeps cash and splits apart."""

    day: date
    split: float
    cash: float
    unit_known: bool = True


def file_path(instrument: Instrument) -> str:
    if instrument.market == "US":
        return f"/us_stock/company/reinstatement/{instrument.code}_qfq.js"
    if instrument.market == "HK":
        return f"/stock/hkstock/{instrument.code}/qfq.js"
    return f"/realstock/company/{line_key(instrument)}/qfq.js"


def read_factors(body: bytes, instrument: Instrument, today: date) -> Factors:
    """Return every event that the file vouches for, up to the market's `today`."""
    cells = _cells(body, instrument)
    if instrument.market == "US":
        factors = _of_us_security(_oldest_first(_UsRow, cells, today))
    elif instrument.market == "HK":
        factors = _of_hk_stock(_oldest_first(_RatioRow, cells, today))
    elif instrument.type == "etf":
        factors = _of_fund(_oldest_first(_FundRow, cells, today))
    else:
        factors = _of_mainland_stock(_oldest_first(_RatioRow, cells, today))
    # A file does not say how current it is, so it speaks for today only by listing today's event.
    return factors.up_to(today if any(event.date == today for event in factors.events) else today - _DAY)


def _cells(body: bytes, instrument: Instrument) -> list[Any]:
    if not (declaration := _DECLARATION.match(body)):
        raise invalid("the reply is no factor file")
    # How the name spells the dot of a share class is not known, so only its letters and digits count.
    name = declaration[1].decode()
    asked = instrument.code if instrument.market == "US" else line_key(instrument)
    if _letters(name) != _letters(f"{asked}qfq"):
        raise invalid(f"answered with the factors {name}, not those of {asked}")
    value = body[declaration.end() :].partition(b"/*")[0].strip().removesuffix(b";")
    file = parse(_File, value)
    if file.total != len(file.data):
        raise invalid(f"the factor file holds {len(file.data)} of the {file.total:g} rows that it counts")
    if not file.data:
        raise no_factors()
    return file.data


def no_factors() -> VendorFailure:
    return VendorFailure(Outcome.EMPTY, "has no factors for this code, which does not mean no events")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _oldest_first(shape: type[_AnyRow], cells: list[Any], today: date) -> list[_AnyRow]:
    rows = parse_rows(shape, cells)[::-1]
    for old, new in pairwise(rows):
        if new.d <= old.d and new != old:
            raise invalid(f"the factor of {new.d} is out of order")
    if rows[-1].d > today + _ANNOUNCED_WITHIN:
        raise invalid(f"the factor of {rows[-1].d} lies too far ahead")
    return rows


def _check_anchor(factor: float, cash: float = 0.0) -> None:
    """Refuse a file whose newest row adjusts prices. It has lost newer rows, or runs the other way."""
    if abs(factor - 1) > _NOISE or abs(cash) > _NOISE:
        raise invalid("the newest factor does not leave today's prices as they are")


def _start(rows: Sequence[_Row], since: date = _BASE_DAYS[0]) -> date:
    """Return the day after which the file has every event. Without its base row, older ones may be lost."""
    return since - _DAY if rows[0].d in _BASE_DAYS else max(since - _DAY, rows[0].d)


def _after(start: date, events: Iterator[Event]) -> tuple[Event, ...]:
    return tuple(event for event in events if event.date > start)


def _of_mainland_stock(rows: Sequence[_RatioRow]) -> Factors:
    """An old price is divided by its factor. The row after the base is the listing day."""
    _check_anchor(rows[-1].f)
    dated = [row for row in rows if row.d not in _BASE_DAYS]
    if not dated:
        raise no_factors()
    events = (Event(new.d, old.f / new.f) for old, new in pairwise(dated) if _differ(old.f, new.f))
    return Factors(dated[0].d, date.max, tuple(events), has_compensation=True)


def _of_hk_stock(rows: Sequence[_RatioRow]) -> Factors:
    """An old price is multiplied by its factor, which also counts distributions in kind."""
    _check_anchor(rows[-1].f)
    start = _start(rows, HK_SINCE)
    events = (Event(new.d, new.f / old.f) for old, new in pairwise(rows) if _differ(old.f, new.f))
    return Factors(start, date.max, _after(start, events), rounding=_HK_LAST_DIGIT / min(r.f for r in rows))


def _of_us_security(rows: Sequence[_UsRow]) -> Factors:
    """An old price is multiplied by `f`, which counts splits alone, and `c` is added."""
    _check_anchor(rows[-1].f, rows[-1].c)
    start = _start(rows, US_SINCE)
    steps = [_Step(new.d, new.f / old.f, (new.c - old.c) / new.f) for old, new in pairwise(rows)]
    return Factors(start, date.max, _after(start, _events(steps)), in_cash=True)


def _of_fund(rows: Sequence[_FundRow]) -> Factors:
    """An old price is divided by `s`, and `u` is subtracted."""
    _check_anchor(rows[-1].s, rows[-1].u)
    if any(row.f != 1 for row in rows):
        raise invalid("the fund's factors have a ratio beside their splits and payouts")
    rows = _without_record_days(rows)
    last_split = max((new.d for old, new in pairwise(rows) if _differ(old.s, new.s)), default=date.min)
    steps = [
        _Step(new.d, old.s / new.s, old.u - new.u, unit_known=new.d > last_split)
        for old, new in pairwise(rows)
    ]
    return Factors(_start(rows), date.max, tuple(_events(steps)), in_cash=True)


def _without_record_days(rows: Sequence[_FundRow]) -> list[_FundRow]:
    """Drop each row that only announces a split. The new units trade from the row that follows it.

    Such a row can have a `u` of 0, which would read as a payout that the next row takes back.
    """

    def announces(before: _FundRow, row: _FundRow, after: _FundRow) -> bool:
        is_repeated = row.s == after.s and after.d - row.d <= _RECORD_TO_EX_DATE
        return before.u == after.u and row.u in (0, before.u) and (is_repeated or row.s == before.s)

    kept = [rows[0]]
    for row, after in pairwise(rows[1:]):
        if not announces(kept[-1], row, after):
            kept.append(row)
    return [*kept, *rows[1:][-1:]]


def _differ(one: float, other: float) -> bool:
    return abs(one / other - 1) > _NOISE


def _events(steps: Sequence[_Step]) -> Iterator[Event]:
    # Either row of a negative payout may be the wrong one, and each also sizes the step on its other side.
    negative = {at for at, step in enumerate(steps) if round(step.cash, 6) < 0}
    for at, step in enumerate(steps):
        cash = round(step.cash, 6) or None
        split = float(f"{step.split:.10g}") if _differ(step.split, 1) else None
        if at in negative:
            yield Event(step.day, None, cause="its payout is negative")
        elif negative & {at - 1, at + 1}:
            yield Event(step.day, None, cause="it rests on a row that gives a negative payout")
        elif cash and split:
            cause = "its payout may be for each share before its split, or after"
            yield Event(step.day, None, split=split, cause=cause)
        elif cash and not step.unit_known:
            yield Event(step.day, None, cause="its payout may have been restated for a later split")
        elif cash or split:
            yield Event(step.day, split or 1.0, cash, split)
