"""Rows as CSV, in which text stays text."""

import csv
import io
import re

from ...contracts.answer import Cell, Rows
from .summary import cell_text

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_csv(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, rows.columns))
    writer.writerows(map(_inert, row) for row in rows.data)
    return text.getvalue()


def _inert(cell: Cell) -> str:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell_text(cell)
