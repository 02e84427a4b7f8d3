"""The chart of a comparison."""

import datetime as dt

from ...contracts.answer import Cell
from ...contracts.comparison import Compared, Comparison
from ..display.comparison import RELATIVE, basis_text, figure_text, further_tables, return_dates
from ..display.comparison_notes import footnotes, reasons
from ..display.page import words
from .history import marks_of
from .plotting import Chart, Mark, listed, plotted

REBASED = "each is at 100 on the close that its return starts from"


def comparison_chart(comparison: Comparison) -> Chart:
    """Draw lines rebased to 100, and list each instrument's figures and the correlations."""
    rows, instruments = comparison.rows, comparison.everyone
    metrics = list(dict.fromkeys(name for one in instruments for name in one.metrics if name not in RELATIVE))
    # Markets close on different days, which is no break in either line.
    plot = {"lines": rows.columns[1:], "joined": True, "baseline": 100}
    marks = [
        Mark(mark.day, mark.kind, f"{symbol} {mark.text}", symbol)
        for history in comparison.histories
        if (symbol := history.instrument.symbol) in rows.columns
        for mark in marks_of(history, since=dt.date.fromordinal(rows.days()[0]))
    ]
    currency = f" in {comparison.currency}" if comparison.currency else ""
    snapshot = f" {comparison.snapshot_id}" if comparison.snapshot_id else ""
    return {
        "title": f"Performance{currency}, rebased to 100",
        "badges": [comparison.status],
        "warnings": comparison.warnings,
        "facts": [
            f"lines: {REBASED}",
            f"origin: {comparison.origin}{snapshot}",
        ],
        "names": {one.symbol: one.name for one in instruments if one.symbol and one.name},
        "instruments": {
            "columns": [
                "symbol",
                "name",
                "status",
                "closes",
                "events",
                "source",
                *metrics,
                "basis",
                "return dates",
            ],
            "rows": [_compared(one, metrics) for one in instruments],
            "tables": list(map(listed, further_tables(comparison))),
            "notes": [*reasons(comparison, words), *footnotes(comparison, words)],
        },
        "correlation": comparison.correlation and comparison.correlation.model_dump(mode="json"),
        **plotted(rows, "date", plot, marks),
    }


def _compared(one: Compared, metrics: list[str]) -> list[Cell]:
    return [
        one.symbol or one.code,
        one.name,
        one.status,
        one.verdict,
        one.events_verdict,
        one.source,
        *(figure_text(name, one.metrics[name]) if name in one.metrics else None for name in metrics),
        basis_text(one),
        return_dates(one),
    ]
