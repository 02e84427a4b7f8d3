"""Answers as compact text, warnings first: some hosts show the model nothing else."""

import csv
import io
from collections.abc import Iterable

from ....contracts.answer import Rows
from ... import summary
from .tool import MAX_ROWS


def compact(notices: Iterable[str], facts: Iterable[str], rows: Rows | None = None) -> str:
    lines = [*(f"! {notice}" for notice in notices), *facts]
    if rows and (rows.truncated or rows.link):
        whole = f" Whole table: {rows.link}" if rows.link else ""
        lines.append(
            f"rows: {rows.returned} of {rows.total}, from offset {rows.offset}. "
            f"For others, set offset and limit (up to {MAX_ROWS}).{whole}"
        )
    if rows and rows.data:
        table = io.StringIO()
        cells = ([summary.cell_text(cell) for cell in row] for row in rows.data)
        csv.writer(table, lineterminator="\n").writerows([rows.columns, *cells])
        lines.append(table.getvalue().rstrip("\n"))
    return "\n".join(lines)
