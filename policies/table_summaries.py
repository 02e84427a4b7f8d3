"""Summarizes a vendor's table."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import date
from statistics import median
from typing import Any

from ..contracts.datasets import Table
from ..contracts.notices import Notice
from .table_rows import Record, day_in, number, period

_LISTED = 5
_LATE_START = 31  # days, which no holiday explains


def summarized(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    """Return the figures of a table whose records are oldest first."""
    return _ranking(table, records) if table.named_by else percentiles(table, records)


def percentiles(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    """Return the share of days at or below each latest ratio. A loss has no place in that order."""
    figures: dict[str, Any] = {}
    if not table.ranked:
        return figures

    def day_of(record: Record) -> date | None:
        return day_in(period(table.dated_by, record))

    dated = list(filter(day_of, records))
    for column in table.ranked.split() if dated else ():
        numbers = [number(one.get(column)) for one in dated]
        values, latest = sorted([value for value in numbers if value and value > 0]), numbers[-1]
        figure: dict[str, Any] = {
            "latest": latest,
            "start": str(day_of(dated[0])),
            "end": str(day_of(dated[-1])),
        }
        if latest is None or latest <= 0:
            figure |= {"percentile": None, "reason": "the latest value is missing or not positive"}
        else:
            figure |= {
                "percentile": round(100 * bisect_right(values, latest) / len(values), 1),
                "min": values[0],
                "median": round(median(values), 6),
                "max": values[-1],
            }
        figures[column] = figure | {"days": len(values), "days_left_out": len(records) - len(values)}
    return figures


def without_unsure_percentiles(
    table: Table, summary: Mapping[str, Any], missing: Sequence[date]
) -> dict[str, Any]:
    """Withhold each percentile that the days missing since its start could move by over a point."""
    figures = dict(summary)
    for column in filter(summary.__contains__, table.ranked.split()):
        figure = summary[column]
        holes = sum(figure["start"] < str(day) for day in missing)
        if figure["percentile"] is not None and 100 * holes > holes + figure["days"]:
            kept = {name: figure[name] for name in figure if name not in ("min", "median", "max")}
            figures[column] = kept | {"percentile": None, "reason": "too many days of the range are missing"}
    return figures


def short_percentile(table: Table, arguments: Mapping[str, Any], summary: Mapping[str, Any]) -> list[Notice]:
    """Say so if a percentile is of less than the range, as for a young index or a reply that is cut."""
    first = next((day_in(summary[name]["start"]) for name in table.ranked.split() if name in summary), None)
    if first is None or (first - arguments.get("start", first)).days <= _LATE_START:
        return []
    return [Notice("remark", f"The rows begin only on {first}, so the percentile is not of the whole range.")]


def _ranking(table: Table, records: Sequence[Record]) -> dict[str, Any]:
    """Describe the latest date's rows. The preview has the largest, so this names those furthest below 0."""
    column, latest = table.preview.largest if table.preview else "", period(table.dated_by, records[-1])
    rows = (one for one in records if period(table.dated_by, one) == latest)
    ranked = [(value, one) for one in rows if (value := number(one.get(column))) is not None]
    ranked.sort(key=lambda pair: pair[0])
    total = round(sum(value for value, _ in ranked), 4)
    figures = {
        "latest": {"date": str(day_in(latest) or latest), "rows": len(ranked), f"sum_of_{column}": total}
    }
    below = {str(one.get(table.named_by)): value for value, one in ranked[:_LISTED] if value < 0}
    return figures | ({f"lowest_{column}": below} if below else {})


def none_in_range(provider: str, table: Table, records: Sequence[Record]) -> tuple[str, str]:
    """Return the reason and the next step where none of a vendor's records falls on the days asked for."""
    if table.latest_only and records and (day := day_in(period(table.dated_by, records[-1]))):
        step = f"Ask for a range that includes {day}, or enable a provider that keeps earlier lists."
        return f"{provider} keeps only its latest list, of {day}, which is outside these dates.", step
    reason = f"None of {provider}'s rows falls on these dates, which does not prove that none exists."
    return (
        reason,
        "Try a wider range." + (f" It has none before {table.since}." if table.since else ""),
    )
