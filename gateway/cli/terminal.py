"""Lays a page out as text. It fits a terminal, or `COLUMNS`; in a pipe, each row stays on one line.

A number is never cut or folded, since it would read as another. A table that is too wide goes on below.
"""

import re
import shutil
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ...contracts.errors import one_line
from ..display.page import Block, Facts, LeftOut, Note, Table, Title

_GAP = "  "
_NARROWEST_TEXT = 32  # a column of text is not wrapped to less
_WIDEST_UNIT = 20  # a longer one is wrapped, unless its column is wider
_COLOURS = {
    "green": "available confirmed ok",
    "yellow": "partial majority minor_difference partly_checked single_source withheld stale",
    "red": "conflict unavailable unsupported unreachable timeout auth_failed defect CHANGED",
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words.split()}
_OUTCOME = re.compile(rf"(?:^|(?<=  ))(?:{'|'.join(_COLOUR_OF)})\b")  # at the start of a cell


def print_page(blocks: Iterable[Block]) -> None:
    layout, last = _Layout(), None
    for block in blocks:
        if lines := list(layout.lines(block)):
            if last is not None and (isinstance(block, Table | Title) or isinstance(last, Table)):
                lines.insert(0, Text())
            layout.console.print(Text("\n").join(lines))
            last = block


def print_notices(notices: Iterable[str], *, stderr: bool = True) -> None:
    layout = _Layout(stderr=stderr)
    for notice in notices:
        layout.console.print("\n".join(layout.wrapped(notice, layout.width)), style="yellow")


class _Layout:
    def __init__(self, *, stderr: bool = False) -> None:
        # There is no markup, so a vendor's text stays text.
        self.console = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns

    def lines(self, block: Block) -> Iterable[Text]:
        match block:
            case Title(text):
                return (Text(line, "bold") for line in self.wrapped(text, self.width))
            case Note(text):
                return (Text(line, "dim") for line in self.wrapped(text, self.width))
            case LeftOut(text):
                return self.lines(Note(f"{text} For all, use --format csv."))
            case Table():
                return self._table(block)
        return self._facts(block)

    def wrapped(self, text: str, width: int) -> list[str]:
        """Break text between its words, and drop any character that could drive the terminal."""
        if not text.isprintable():
            lines = (one_line(line, len(text)) for line in text.split("\n"))
            return [part for line in lines for part in self.wrapped(line, width)]
        if cell_len(text) <= width:
            return [text]
        return [line.plain.rstrip() for line in Text(text).wrap(self.console, width, overflow="fold")]

    def _facts(self, facts: Facts) -> Iterator[Text]:
        labels = max(map(cell_len, facts), default=0)
        is_narrow = self.width - labels - len(_GAP) < _NARROWEST_TEXT
        indent = len(_GAP) + (0 if is_narrow else labels)
        for label, fact in facts.items():
            if is_narrow:
                yield Text(label, "dim")
            for at, line in enumerate(self.wrapped(fact, max(1, self.width - indent))):
                lead = "" if at or is_narrow else label
                yield Text.assemble((_padded(lead, indent), "dim"), _coloured(line))

    def _table(self, table: Table) -> Iterator[Text]:
        units = [f"({table.units[at]})" if at in table.units else "" for at in range(len(table.headings))]
        widths = [
            max(min(cell_len(unit), _WIDEST_UNIT), *map(_widest_line, cells))
            for unit, *cells in zip(units, table.headings, *table.lines, strict=True)
        ]
        least = [
            width if at in table.numbers else min(width, _NARROWEST_TEXT) for at, width in enumerate(widths)
        ]
        for count, part in enumerate(self._parts(least, _naming_column(table))):
            fitted, spare = {}, self.width - _span(least[at] for at in part)
            for at in part:
                fitted[at] = min(widths[at], least[at] + max(0, spare))
                spare -= fitted[at] - least[at]
            if count:
                yield Text()
            yield from (Text(line, "bold") for line in self._row(table.headings, fitted, table.numbers))
            yield from (Text(line, "dim") for line in self._row(units, fitted, table.numbers) if line)
            yield Text(("-" if self.console.options.ascii_only else "─") * _span(fitted.values()), "dim")
            for cells in table.lines:
                yield from map(_coloured, self._row(cells, fitted, table.numbers))

    def _parts(self, widths: Sequence[int], repeated: int) -> Iterator[list[int]]:
        """Yield as many columns at a time as fit. Each later part starts with the `repeated` one."""
        part: list[int] = []
        for at, width in enumerate(widths):
            if part and _span(widths[one] for one in (*part, at)) > self.width:
                yield part
                has_room = at != repeated and _span([widths[repeated], width]) <= self.width
                part = [repeated] if has_room else []
            if at not in part:
                part.append(at)
        yield part

    def _row(self, cells: Sequence[str], widths: dict[int, int], numbers: Container[int]) -> Iterator[str]:
        for line in zip_longest(*(self.wrapped(cells[at], widths[at]) for at in widths), fillvalue=""):
            parts = (_padded(text, widths[at], at in numbers) for at, text in zip(widths, line, strict=True))
            yield _GAP.join(parts).rstrip()


def _naming_column(table: Table) -> int:
    """Return the first column of text that tells the rows apart, or else the first."""
    texts = (at for at in range(len(table.headings)) if at not in table.numbers)
    return next((at for at in texts if len({line[at] for line in table.lines}) == len(table.lines)), 0)


def _widest_line(cell: str) -> int:
    return max(map(cell_len, cell.split("\n")))


def _span(widths: Iterable[int]) -> int:
    return sum(width + len(_GAP) for width in widths) - len(_GAP)


def _padded(text: str, width: int, to_right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if to_right else text + space


def _coloured(line: str) -> Text:
    text = Text(line)
    for word in _OUTCOME.finditer(line):
        text.stylize(_COLOUR_OF[word[0]], *word.span())
    return text
