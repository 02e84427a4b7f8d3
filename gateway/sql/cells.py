"""Turns a query's result into cells: numbers, text and null."""

import json
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import duckdb

from ...contracts.errors import RequestError, quoted
from ..snapshots.database import streamed
from . import limits

_WHOLE = {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}
_NESTED = {"list", "array", "struct", "map"}


def _decimal(text: str) -> float | str:
    """Return a decimal as a float, or as text where a float would lose digits."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text


_FROM_TEXT: dict[str, Callable[[str], Any]] = {"decimal": _decimal, "float": float}


def result_of(database: duckdb.DuckDBPyConnection, query: str) -> dict[str, Any]:
    relation = database.sql(_without_semicolons(query))
    columns, kinds = _distinct(relation.columns), [kind.id for kind in relation.types]
    most = min(limits.MAX_ROWS, limits.MAX_CELLS // len(columns))
    plain = ", ".join(f"{_plain(f'#{at + 1}', kind)} AS c{at}" for at, kind in enumerate(kinds))
    data: list[list[Any]] = []
    not_finite: set[str] = set()
    size, cut = 0, False
    for row in streamed(database.execute(relation.limit(most + 1).project(plain).sql_query()), 256):
        cells = list(row)
        for at, cell in enumerate(row):
            if isinstance(cell, str) and len(cell) > limits.MAX_CELL_CHARACTERS:
                raise RequestError(
                    f"A value of {quoted(columns[at])} has more than {limits.MAX_CELL_CHARACTERS:,} "
                    "characters. Return it as rows, or shorten it."
                )
            if cell is not None and kinds[at] in _FROM_TEXT:
                cells[at] = cell = _FROM_TEXT[kinds[at]](cell)
            if isinstance(cell, float) and not math.isfinite(cell):
                cells[at] = None
                not_finite.add(columns[at])
        size += len(json.dumps(cells))
        if cut := len(data) == most or size > limits.MAX_RESULT_BYTES:
            break
        data.append(cells)
    return {"columns": columns, "data": data, "cut": cut, "not_finite": sorted(not_finite)}


def _without_semicolons(query: str) -> str:
    """Blank out the semicolons, so that the query can stand as a subquery."""
    text = bytearray(query.encode())
    for at, _ in duckdb.tokenize(query):
        if text[at : at + 1] == b";":
            text[at] = ord(" ")
    return text.decode()


def _plain(column: str, kind: str) -> str:
    if kind in _WHOLE or kind == "double":
        return column
    text = f"to_json({column})" if kind in _NESTED else column
    return f"left({text}::VARCHAR, {limits.MAX_CELL_CHARACTERS + 1})"


def _distinct(names: list[str]) -> list[str]:
    """Number the repeated names, ignoring case as DuckDB does, so that the result can be queried again."""
    given, taken, found = {name.lower() for name in names}, set[str](), []
    for name in names:
        new, number = name, 0
        while new.lower() in taken or (number and new.lower() in given):
            number += 1
            new = f"{name}_{number}"
        taken.add(new.lower())
        found.append(new)
    return found
