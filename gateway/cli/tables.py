"""An answer as tables for a person."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...contracts.answer import Answer, Cell, Rows
from .. import summary

_WHOLE_UP_TO = 40
_ENDS = 10
_COLOURS = {
    "green": ("available", "confirmed", "ok"),
    "yellow": ("partial", "majority", "minor_difference", "partly_checked", "single_source", "withheld"),
    "red": ("conflict", "unavailable", "unsupported", "unreachable", "timeout", "auth_failed", "defect"),
}


def terminal() -> Console:
    # No markup: a vendor's text stays text.
    return Console(markup=False, emoji=False, highlight=False)


def print_answer(answer: Answer, *, abridge: bool) -> None:
    console, rows = terminal(), answer.rows
    console.print(summary.title(answer), style="bold")
    console.print(facts_table(summary.facts(answer)))
    if not rows.data:
        return
    abridged = abridge and len(rows.data) > _WHOLE_UP_TO
    table = rows_table(rows, abridged)
    # Wider than the terminal if need be: a cut number would look like another.
    table.width = console.measure(table, options=console.options.update_width(1000)).maximum
    console.print(table, crop=False)
    if abridged:
        console.print(f"{2 * _ENDS} of {rows.total} rows shown. For all, use --format csv.", style="dim")
    elif rows.truncated:
        console.print(f"{rows.returned} of {rows.total} rows shown, from offset {rows.offset}.", style="dim")


def facts_table(facts: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        table.add_row(name, coloured(fact))
    return table


def coloured(fact: str) -> Text:
    text = Text(fact)
    for colour, words in _COLOURS.items():
        text.highlight_regex(rf"^({'|'.join(words)})\b", colour)
    return text


def rows_table(rows: Rows, abridged: bool = False) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in rows.columns:
        table.add_column(name, justify="left" if name == "date" else "right", no_wrap=True)
    data = [*rows.data[:_ENDS], *rows.data[-_ENDS:]] if abridged else rows.data
    lines = list(zip(*map(_aligned, rows.columns, zip(*data, strict=True)), strict=True))
    if abridged:
        lines.insert(_ENDS, ("...",))
    for line in lines:
        table.add_row(*line)
    return table


def _aligned(column: str, cells: Sequence[Cell]) -> list[str]:
    whole = column in ("volume", "amount")
    decimals = 0 if whole else max(len(summary.cell_text(cell).partition(".")[2]) for cell in cells)
    form = ",.0f" if whole else f".{min(max(decimals, 2), 6)}f"
    return [cell if isinstance(cell, str) else "-" if cell is None else format(cell, form) for cell in cells]
