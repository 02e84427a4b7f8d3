"""A table answer on stdout, and the exit status that goes with it."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NoReturn

from ...contracts.table import TableAnswer
from ...contracts.text import one_line
from ..display import summary
from ..display.spreadsheets import as_csv
from .output import write_notices, write_text
from .shared import EXIT_STATUS, NO_ANSWER, with_engine

if TYPE_CHECKING:
    from ..engine import Engine

_SHOWN = 40


def show_table(read: Callable[["Engine"], Awaitable[TableAnswer]], output: str) -> NoReturn:
    answer = with_engine(read)
    write_notices(summary.notices(answer))
    if output == "table":
        _print(answer)
    else:
        write_text(answer.model_dump_json() + "\n" if output == "json" else as_csv(answer.rows))
    sys.exit(EXIT_STATUS.get(answer.status, NO_ANSWER))


def _print(answer: TableAnswer) -> None:
    from .tables import facts_table, print_whole, terminal, text_table

    rows, console = answer.rows, terminal()
    console.print(facts_table(summary.table_facts(answer)))
    if data := rows.data[:_SHOWN]:
        numbers = {at for row in data for at, cell in enumerate(row) if isinstance(cell, int | float)}
        lines = [["-" if c is None else one_line(summary.cell_text(c), 400) for c in row] for row in data]
        print_whole(text_table([one_line(name) for name in rows.columns], lines, numbers))
    if len(data) < rows.total:
        console.print(f"{len(data)} of {rows.total} rows shown. For all, use --format csv.", style="dim")
