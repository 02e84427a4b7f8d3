"""What a person is shown, as blocks of text. A terminal and a notebook each lay the same blocks out."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...contracts.answer import Rows
from ...contracts.errors import one_line
from .numbers import column_text, unit_text

_WHOLE_UP_TO = 40  # rows
_EACH_END = 10


class Title(NamedTuple):
    text: str


class Note(NamedTuple):
    text: str


class Table(NamedTuple):
    headings: Sequence[str]
    lines: Sequence[Sequence[str]]
    numbers: Container[int] = ()  # the columns that hold them
    units: Mapping[int, str] = {}  # by column

    @property
    def full_headings(self) -> list[str]:
        """Each heading with its unit, for a layout that has one line for both."""
        return [
            f"{name} ({self.units[at]})" if at in self.units else name
            for at, name in enumerate(self.headings)
        ]


class LeftOut(NamedTuple):
    """This says that the table before it was cut. Each layout adds how to get all the rows."""

    text: str


Facts = Mapping[str, str]
Block = Title | Facts | Table | Note | LeftOut


class Column(NamedTuple):
    """How a column of `Rows` is shown. The decimals are the limits that `column_text` takes."""

    heading: str | None = None
    unit: str | None = None
    least_decimals: int = 0
    most_decimals: int = 6


def words(name: str) -> str:
    return name.replace("_", " ")


def rows_page(
    rows: Rows, columns: Mapping[str, Column], *, abridge: bool = True, first: bool = False
) -> Iterator[Block]:
    """Yield the rows as a table. Of many, it has both ends, or with `first` only the first."""
    if not rows.length:
        return
    is_cut = abridge and rows.length > _WHOLE_UP_TO
    if is_cut and not first:
        data = [*rows.page(0, _EACH_END).data, *rows.page(rows.length - _EACH_END, None).data]
    else:
        data = rows.page(0, _WHOLE_UP_TO if is_cut else None).data
    shown, cells = [columns.get(name, Column()) for name in rows.columns], list(zip(*data, strict=True))
    texts = (
        column_text(own, one.unit, least=one.least_decimals, most=one.most_decimals)
        for one, own in zip(shown, cells, strict=True)
    )
    lines: list[Sequence[str]] = list(zip(*texts, strict=True))
    if is_cut and not first:
        lines.insert(_EACH_END, ["..."] * len(shown))
    yield Table(
        [one.heading or one_line(name) for name, one in zip(rows.columns, shown, strict=True)],
        lines,
        {
            at
            for at, own in enumerate(cells)
            if shown[at].unit or any(isinstance(c, int | float) for c in own)
        },
        {at: unit_text(one.unit) for at, one in enumerate(shown) if one.unit},
    )
    if is_cut:
        yield LeftOut(f"{len(data):,} of {rows.total:,} rows shown.")
    elif rows.truncated and rows.length < rows.total:
        yield Note(f"{rows.length:,} of {rows.total:,} rows shown, from offset {rows.offset}.")
