"""Holds an answer's dated rows while they are still columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, TypeVar

from .arrays import Days, Floats, np

Cell = str | int | float | None
_Array = TypeVar("_Array", Days, Floats)

_MOST_CELLS_KEPT = 3000  # two years of bars; as Python values they take five times the memory


class LazyRows(ABC):
    """Columns that stand in for a list of rows until someone reads it. They compare and print as it."""

    __slots__ = ()

    @abstractmethod
    def rows(self) -> list[list[Cell]]:
        """Return new rows of plain values."""

    @abstractmethod
    def __len__(self) -> int: ...

    def __eq__(self, other: object) -> bool:
        return other is self or self.rows() == (other.rows() if isinstance(other, LazyRows) else other)

    def __repr__(self) -> str:
        return repr(self.rows())


class DayTable(LazyRows):
    """Numbers by day, which never change.

    `values` has a row for each of `names`. The table pickles as its list of rows.
    """

    __slots__ = ("_kept", "days", "names", "values")

    def __init__(self, days: Days, names: Sequence[str], values: Floats) -> None:
        self.days, self.names, self.values = _read_only(days), tuple(names), _read_only(values)
        self._kept: list[list[Cell]] | None = None

    def rows(self) -> list[list[Cell]]:
        """Return new rows of plain values. Each starts with its date as ISO text."""
        rows = self._kept or list(map(list, zip(*map(self.cells, ("date", *self.names)), strict=True)))
        if self.values.size > _MOST_CELLS_KEPT:
            return rows
        self._kept = rows  # a cached answer is read again and again, and copying is five times as fast
        return list(map(list.copy, rows))

    @property
    def weight(self) -> int:
        """Its memory, counted in rows of columns, once a short table also keeps its rows."""
        return len(self) * (1 if self.values.size > _MOST_CELLS_KEPT else 6)

    def cells(self, name: str) -> list[Cell]:
        """Return one column as plain values."""
        if name == "date":
            return list(map(_iso, self.days.tolist()))
        column = self.values[self.names.index(name)]
        if name == "announced":
            return [_iso(int(day)) if day == day else None for day in column.tolist()]
        return _plain(column, are_counts=name == "volume")

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, part: slice) -> "DayTable":
        days = self.days[part]
        return self if len(days) == len(self) else DayTable(days, self.names, self.values[:, part])

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.rows(),)


def _read_only(array: _Array) -> _Array:
    """Return a view that cannot be written to, since the cache and other callers share the array."""
    view = array.view()
    view.flags.writeable = False
    return view


def _plain(column: Floats, *, are_counts: bool = False) -> list[Any]:
    """Return a column as floats, with None for NaN. Counts that are whole become integers."""
    if (unknown := np.isnan(column)).all():
        return [None] * len(column)
    if are_counts:
        odd = (column != np.floor(column)) | (np.abs(column) >= 2.0**63)
        values: list[Any] = np.where(odd, 0, column).astype(np.int64).tolist()
    else:
        odd, values = unknown, column.tolist()
    for at, value in zip(np.flatnonzero(odd).tolist(), column[odd].tolist(), strict=True):
        values[at] = None if value != value else int(value) if value.is_integer() else value
    return values


@cache
def _iso(day: int) -> str:
    """Return the day as text. That costs more than the rest of its row, and answers share their days."""
    return date.fromordinal(day).isoformat()
