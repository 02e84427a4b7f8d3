"""What the view draws for each kind of answer, as plain JSON."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from math import fsum
from typing import Any, NamedTuple

from ...contracts.answer import Answer, Cell, Metric, Rows
from ...contracts.comparison import Compared, Comparison
from ...policies.messages import span
from ..display import summary
from .thinning import thinned

Chart = dict[str, Any]

MAX_ROWS = 3000  # twelve years of daily bars
_MAX_CELLS = 60_000
_AVERAGES = (5, 20, 60)
_CANDLE = ["open", "high", "low", "close"]


class _Mark(NamedTuple):
    day: dt.date
    kind: str
    text: str
    line: str = ""  # the column that it hangs on, where there are several


def history_chart(answer: Answer) -> Chart:
    """Candlesticks with volume and moving averages, or a line of NAVs."""
    columns, data = answer.rows.columns, answer.rows.data
    plot: dict[str, Any] = {"lines": ["nav"]}
    if answer.basis == "market_price":
        closes = [row[columns.index("close")] for row in data]
        averages = {f"MA{bars}": _average(closes, bars) for bars in _AVERAGES if bars <= len(data)}
        columns = [*columns, *averages]
        data = [[*row, *more] for row, *more in zip(data, *averages.values(), strict=True)]
        plot = {"candles": _CANDLE, "averages": list(averages), "bars": ["volume"]}
    check = answer.corroboration
    facts = {name: fact for name, fact in summary.facts(answer).items() if name not in answer.metrics}
    if check and check.disputes:
        days = ", ".join(sorted(str(dispute.date) for dispute in check.disputes))
        facts["disputed"] = f"{days} ({check.dispute_count} in all)"
    figures = answer.metrics if answer.actual_start else {}
    return {
        "title": summary.title(answer),
        "badges": [word for word in (facts.pop("status"), answer.source, check and check.verdict) if word],
        "warnings": summary.notices(answer),
        "facts": [f"{name}: {fact}" for name, fact in facts.items()],
        "figures": [_figure(name, metric) for name, metric in figures.items()],
        "red_up": answer.instrument.market == "CN",
        **_series(
            columns, data, answer.rows.total, "date", plot, list(_marks(answer, answer.requested_start))
        ),
    }


def comparison_chart(comparison: Comparison) -> Chart:
    """Lines rebased to 100, each instrument's figures, and the correlations."""
    rows, instruments = comparison.rows, comparison.instruments
    metrics = list(dict.fromkeys(name for one in instruments for name in one.metrics))
    # Markets close on different days, which is no break in either line.
    plot = {"lines": rows.columns[1:], "joined": True, "baseline": 100}
    marks = [
        _Mark(mark.day, mark.kind, f"{symbol} {mark.text}", symbol)
        for history in comparison.histories
        if (symbol := history.instrument.symbol) in rows.columns
        for mark in _marks(history, since=dt.date.fromisoformat(str(rows.data[0][0])))
    ]
    snapshot = f" {comparison.snapshot_id}" if comparison.snapshot_id else ""
    return {
        "title": "Performance, rebased to 100",
        "badges": [comparison.status],
        "warnings": comparison.warnings,
        "facts": [
            "lines: each is at 100 on the close that its return starts from",
            f"origin: {comparison.origin}{snapshot}",
        ],
        "names": {one.symbol: one.name for one in instruments if one.symbol and one.name},
        "instruments": {
            "columns": ["symbol", "name", "status", "check", "source", *metrics, "basis", "return dates"],
            "rows": [_compared(one, metrics) for one in instruments],
            "notes": [note for one in instruments for note in _notes(one)],
        },
        "correlation": comparison.correlation and comparison.correlation.model_dump(mode="json"),
        **_series(rows.columns, rows.data, rows.total, "date", plot, marks),
    }


def table_chart(
    title: str,
    rows: Rows,
    *,
    facts: Iterable[str] = (),
    warnings: Iterable[str] = (),
    x: str | None = None,
    lines: Sequence[str] = (),
    bars: Sequence[str] = (),
) -> Chart:
    """A table, drawn too where columns are named. Each of `facts` reads "name: value"."""
    plot = {"lines": list(lines), "bars": list(bars)}
    return {
        "title": title,
        "warnings": list(warnings),
        "facts": list(facts),
        "red_up": True,
        **_series(rows.columns, rows.data, rows.total, x if lines or bars else None, plot),
    }


def _series(
    columns: list[str],
    data: list[list[Cell]],
    total: int,
    x: str | None,
    plot: dict[str, Any],
    marks: Sequence[_Mark] = (),
) -> Chart:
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
    drawn = [columns.index(name) for part in ("candles", "lines", "bars") for name in plot.get(part, ())]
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


def _average(closes: Sequence[Cell], bars: int) -> list[Cell]:
    averages: list[Cell] = []
    for end in range(1, len(closes) + 1):
        known = [close for close in closes[max(0, end - bars) : end] if isinstance(close, int | float)]
        averages.append(round(fsum(known) / bars, 4) if len(known) == bars else None)
    return averages


def _marks(answer: Answer, since: dt.date) -> Iterator[_Mark]:
    for gap in answer.coverage.gaps:
        if gap.end >= since:
            yield _Mark(gap.start, "gap", f"gap {span(gap.start, gap.end)}: {gap.reason}")
    for event in answer.events:
        sizes = {"cash": event.cash, "split": event.split, "ratio": event.ratio}
        size = ", ".join(f"{name} {value:g}" for name, value in sizes.items() if value)
        if event.date >= since:
            yield _Mark(event.date, "event", f"event {event.date}: {size or 'size unknown'}")
    for dispute in answer.corroboration.disputes if answer.corroboration else ():
        if dispute.date >= since:  # the close before the range is checked, but not drawn
            values = ", ".join(f"{name} {summary.cell_text(v)}" for name, v in dispute.values.items())
            yield _Mark(dispute.date, "disputed", f"disputed {dispute.date}: {values}")


def _figure(name: str, metric: Metric) -> dict[str, str]:
    when = str(metric.date) if metric.date else f"{metric.kind}, {metric.start} to {metric.end}"
    detail = metric.reason if metric.value is None else ". ".join(filter(None, (when, metric.note)))
    return {"name": name, "value": _value(name, metric), "detail": detail or ""}


def _value(name: str, metric: Metric) -> str:
    if metric.value is None:
        return "withheld"
    if metric.date:
        return summary.cell_text(metric.value)
    return f"{metric.value:.2%} a year" if name == "volatility" else f"{metric.value:+.2%}"


def _compared(one: Compared, metrics: list[str]) -> list[Cell]:
    kinds = dict.fromkeys(f"{metric.kind} return" for metric in one.metrics.values() if metric.kind)
    return [
        one.symbol or one.code,
        one.name,
        one.status,
        one.verdict,
        one.source,
        *(_value(name, one.metrics[name]) if name in one.metrics else None for name in metrics),
        ", ".join(filter(None, (one.currency, "NAV" if one.basis == "unit_nav" else None, *kinds))) or None,
        next(
            (f"{m.start} to {m.end}" for name, m in one.metrics.items() if "return" in name and m.start), None
        ),
    ]


def _notes(one: Compared) -> list[str]:
    notes = [one.reason, *(metric.reason or metric.note for metric in one.metrics.values())]
    return [f"{one.symbol or one.code}: {note}" for note in dict.fromkeys(notes) if note]
