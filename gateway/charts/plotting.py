"""Rows as the view plots them: in order, with their marks, and thinned if they are many."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ...contracts.answer import Cell, Rows
from ..display.page import Table

Chart = dict[str, Any]

MAX_ROWS = 3000  # twelve years of daily bars
_MAX_CELLS = 60_000


class Mark(NamedTuple):
    day: dt.date
    kind: str
    text: str
    line: str = ""  # the column that it hangs on, where there are several


def listed(table: Table) -> Chart:
    """Return a table of figures as the view lists it below the plot."""
    return {"columns": table.full_headings, "rows": table.lines}


def plotted(rows: Rows, x: str | None, plot: dict[str, Any], marks: Sequence[Mark] = ()) -> Chart:
    columns, data, total = rows.columns, rows.data, rows.total
    limit = min(MAX_ROWS, _MAX_CELLS // max(1, len(columns)))
    notes = [f"This holds {len(data):,} of the answer's {total:,} rows."] if len(data) < total else []
    table = {"columns": columns, "notes": notes}
    at = columns.index(x) if x and data else None
    if at is not None and len({row[at] for row in data} - {None}) < len(data):
        notes.append(f"Not drawn, because {x} is repeated or missing in some rows.")
        at = None
    if at is None:
        if len(data) > limit:
            notes.append(f"The first {limit:,} of {len(data):,} rows are shown.")
        return {**table, "rows": data[:limit], "plot": None}
    data = sorted(data, key=lambda row: (isinstance(row[at], str), row[at]))
    days = [str(row[at]) for row in data]
    # A day with no row of its own is marked on the next row, or else on the last.
    placed = [(min(bisect_left(days, str(mark.day)), len(days) - 1), mark) for mark in marks]
    parts = (
        pane.get(part, ()) for pane in (plot, *plot.get("panes", ())) for part in ("candles", "lines", "bars")
    )
    drawn = [columns.index(name) for part in parts for name in part]
    kept = thinned(data, drawn, limit, {row for row, _ in placed})
    if len(kept) < len(data):
        notes.append(
            f"Thinned to {len(kept):,} of {len(data):,} rows, keeping the highs, lows and marked days. "
            "Figures and averages use every row. A shorter range shows them all."
        )
    shown = [
        {"x": days[row], "kind": mark.kind, "text": mark.text} | ({"line": mark.line} if mark.line else {})
        for row, mark in sorted(placed)
    ]
    return {**table, "rows": kept, "plot": {**plot, "x": x, "marks": shown}}


def thinned(
    rows: Sequence[list[Cell]], drawn: Sequence[int], limit: int, pinned: Collection[int] = ()
) -> list[list[Cell]]:
    """Keep both ends, the `pinned` rows, and each stretch's high, low and first unknown in each column."""
    if len(rows) <= limit:
        return list(rows)
    kept = {0, len(rows) - 1, *pinned}
    columns = [cells for at, cells in enumerate(zip(*rows, strict=True)) if at in drawn]
    stretches = max(1, (limit - len(kept)) // sum(2 + (None in cells) for cells in columns))
    for start, end in pairwise(len(rows) * n // stretches for n in range(stretches + 1)):
        for column in columns:
            cells = column[start:end]
            if known := [cell for cell in cells if cell is not None and not isinstance(cell, str)]:
                kept.update([start + cells.index(min(known)), end - 1 - cells[::-1].index(max(known))])
            if len(known) < len(cells) and None in cells:
                kept.add(start + cells.index(None))
    # Columns often peak together. The room that this leaves goes to evenly spaced rows.
    spare = limit - len(kept)
    kept.update(len(rows) * n // spare for n in range(spare))
    return [rows[at] for at in sorted(kept)]
