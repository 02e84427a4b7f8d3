"""Holds daily values: one day as a row, and many days as columns."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from math import inf, isnan, nan
from typing import Any, NamedTuple, overload

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from .arrays import Days, Floats, Mask, Positions, aligned, dates_of, np, span

_Day = date  # inside Bar, `date` is a field


class Bar(NamedTuple):
    """One day as traded: volume in shares, amount in whole currency units. A NAV is a `close`."""

    date: date
    close: float
    open: float | None = None
    high: float | None = None
    low: float | None = None
    volume: int | None = None
    amount: float | None = None
    cumulative_nav: float | None = None
    announced: _Day | None = None  # when a NAV was made public


COLUMNS = Bar._fields[1:]


class _Column:
    def __set_name__(self, owner: type, name: str) -> None:
        self._at = COLUMNS.index(name)

    def __get__(self, bars: "Bars", owner: type) -> Floats:
        column: Floats = bars.values[self._at]
        return column


class Bars(Sequence[Bar]):
    """Bars as columns, which are never changed in place. Indexing or iterating gives `Bar` rows.

    `days` and `announced` hold ordinals. `values` has a row for each of `COLUMNS`, with NaN for None.
    """

    __slots__ = ("days", "values")
    close, open, high, low, volume, amount, cumulative_nav, announced = (_Column() for _ in COLUMNS)

    def __init__(self, days: Days, values: Floats) -> None:
        self.days, self.values = days, values

    @classmethod
    def of(cls, rows: Iterable[Bar]) -> "Bars":
        if isinstance(rows, Bars):
            return rows
        days, *columns, announced = tuple(zip(*rows, strict=True)) or ((),) * len(Bar._fields)
        if any(getattr(day, "tzinfo", None) for day in days):
            raise TypeError("A bar has a time with a zone, whose day may not be the market's. Give a date.")
        values = [[_cell(value) for value in column] for column in columns]
        values.append([day.toordinal() if day else nan for day in announced])
        return cls(np.array([day.toordinal() for day in days], np.int64), np.array(values, np.float64))

    @classmethod
    def of_columns(cls, days: Days, **columns: Floats) -> "Bars":
        """Build bars from the columns that are known."""
        return cls(days, np.full((len(COLUMNS), len(days)), nan)).replacing(**columns)

    @classmethod
    def joined(cls, *parts: "Bars") -> "Bars":
        days, values = [part.days for part in parts], [part.values for part in parts]
        return cls(np.concatenate(days), np.concatenate(values, axis=1))

    @classmethod
    def from_bytes(cls, stored: bytes | memoryview) -> "Bars":
        table = np.frombuffer(stored, "<f8").reshape(1 + len(COLUMNS), -1)
        return cls(table[0].astype(np.int64), table[1:])

    def to_bytes(self) -> bytes:
        return self.days.astype("<f8").tobytes() + self.values.astype("<f8", copy=False).tobytes()

    @property
    def dates(self) -> list[date]:
        return dates_of(self.days)

    def day(self, at: int) -> date:
        return date.fromordinal(self.days.item(at))

    def column(self, name: str) -> Floats:
        column: Floats = self.values[COLUMNS.index(name)]
        return column

    def replacing(self, **columns: Floats | float) -> "Bars":
        values = self.values.copy()
        for name, column in columns.items():
            values[COLUMNS.index(name)] = column
        return Bars(self.days, values)

    def position(self, day: date) -> int:
        """Return the position of the first bar on or after the day. The bars must be in order."""
        return int(self.days.searchsorted(day.toordinal()))

    def between(self, first: date, last: date) -> "Bars":
        """Return the bars from `first` to `last`, both included. The bars must be in order."""
        return self[span(self.days, first, last)]

    def on(self, day: date) -> Bar | None:
        at = self.position(day)
        return self[at] if at < len(self.days) and self.days[at] == day.toordinal() else None

    def on_days(self, days: Days) -> "Bars":
        """Return a bar for each of these days, all NaN where there is none. The bars must be in order."""
        return Bars(days, aligned(self.values, self.days, days))

    def where(self, chosen: Mask | Positions) -> "Bars":
        if chosen.dtype == bool:
            if np.count_nonzero(chosen) == len(self.days):
                return self
            chosen = chosen.nonzero()[0]
        return Bars(self.days.take(chosen), self.values.take(chosen, axis=1))

    def __len__(self) -> int:
        return len(self.days)

    @overload
    def __getitem__(self, at: int) -> Bar: ...

    @overload
    def __getitem__(self, at: slice) -> "Bars": ...

    def __getitem__(self, at: int | slice) -> "Bar | Bars":
        if isinstance(at, slice):
            return Bars(self.days[at], self.values[:, at])
        return _row(self.day(at), self.values[:, at].tolist())

    def __iter__(self) -> Iterator[Bar]:
        return map(_row, self.dates, self.values.T.tolist())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Bars):
            return isinstance(other, Sequence) and list(self) == list(other)
        same_days = np.array_equal(self.days, other.days)
        return same_days and np.array_equal(self.values, other.values, equal_nan=True)

    def __repr__(self) -> str:
        return f"Bars.of({list(self)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """In JSON, as in a snapshot's readings, bars are a list of rows."""
        rows = handler.generate_schema(list[Bar])
        as_rows = core_schema.plain_serializer_function_ser_schema(list, return_schema=rows)
        return core_schema.no_info_after_validator_function(cls.of, rows, serialization=as_rows)


def _cell(value: float | None) -> float:
    """Return a float. What is no number, or is too large, becomes infinite, which the checks refuse."""
    if value is None:
        return nan
    try:
        return inf if isnan(number := float(value)) else number
    except OverflowError:
        return inf


def _row(day: date, values: list[float]) -> Bar:
    close, *others = values
    open_, high, low, volume, amount, cumulative, announced = [v if v == v else None for v in others]
    shares: Any = int(volume) if volume is not None and volume.is_integer() else volume
    public = None if announced is None else date.fromordinal(int(announced))
    return Bar(day, close, open_, high, low, shares, amount, cumulative, public)
