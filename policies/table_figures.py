"""Figures over all of a dataset's rows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from ..contracts.datasets import Table
from .table_rows import Record, day_in, number, period

_EXTREMES = 5
_BANDS = ("0 to 2", "2 to 5", "5 to 9", "9 or more")
_EDGES = (2, 5, 9)


def percentiles(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    """Return the share of days at or below each latest ratio. A loss has no place in that order."""
    figures: dict[str, Any] = {}
    dated = [(day, one) for one in records if (day := day_in(period(table.dated_by, one)))]
    for column in table.ranked.split() if dated else ():
        values = [value for _, one in dated if (value := number(one.get(column))) and value > 0]
        latest = number(dated[-1][1].get(column))
        figure: dict[str, Any] = {"latest": latest, "start": str(dated[0][0]), "end": str(dated[-1][0])}
        if latest is None or latest <= 0:
            figure |= {"percentile": None, "reason": "the latest value is missing or not positive"}
        else:
            figure |= {
                "percentile": round(100 * sum(value <= latest for value in values) / len(values), 1),
                "min": min(values),
                "median": round(median(values), 6),
                "max": max(values),
            }
        figures[column] = figure | {"days": len(values), "days_left_out": len(records) - len(values)}
    return figures


def breadth(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    moves = [(move, one) for one in records if (move := number(one.get(table.change_column))) is not None]
    if not moves:
        return {}
    moves.sort(key=lambda pair: pair[0])
    changes = [move for move, _ in moves]
    bands = Counter(_band(move) for move in changes)

    def named(some: list[tuple[float, Record]]) -> list[Record]:
        return [
            {table.code_column: one.get(table.code_column), table.change_column: move}
            for move, one in some[:_EXTREMES]
        ]

    return {
        "breadth": {
            "advancers": sum(move > 0 for move in changes),
            "decliners": sum(move < 0 for move in changes),
            "unchanged": changes.count(0),
            "unknown": len(records) - len(changes),
            "median_pct_chg": round(median(changes), 4),
        },
        "stocks_by_pct_chg": dict(bands),
        "top_gainers": named([pair for pair in reversed(moves) if pair[0] > 0]),
        "top_losers": named([pair for pair in moves if pair[0] < 0]),
    }


def _band(move: float) -> str:
    return f"{'up' if move > 0 else 'down'} {_BANDS[bisect_right(_EDGES, abs(move))]}" if move else "flat"
