"""The chart of one instrument over time."""

import datetime as dt
from collections.abc import Iterator
from math import isnan, nan
from typing import Any

from ...contracts.answer import Answer, Cell
from ...contracts.arrays import days_of, np
from ...contracts.indicators import Indicator, indicators_in
from ...policies.indicators import values_of
from ...policies.messages import span
from ...policies.resampling import period_of
from ..display import summary
from ..display.page import words
from .plotting import Chart, Mark, plotted

_AVERAGES = (5, 20, 60)
_LEVELS = {"rsi": [30, 70], "kdj": [20, 80]}  # the customary guide lines
_CANDLE = ["open", "high", "low", "close"]


def history_chart(answer: Answer) -> Chart:
    """Draw candlesticks with volume, or a line of NAVs, and the indicators or else moving averages."""
    rows = answer.rows
    plot: dict[str, Any] = {"lines": ["nav"]}
    if answer.indicators:
        plot = {"candles": _CANDLE, "bars": ["volume"]} if answer.basis == "market_price" else plot
        plot |= _drawn_indicators(answer)
    elif answer.basis == "market_price":
        averages = _averages(answer)
        data = [[*row, *more] for row, *more in zip(rows.data, *averages.values(), strict=True)]
        rows = rows.model_copy(update={"columns": [*rows.columns, *averages], "data": data})
        plot = {"candles": _CANDLE, "averages": list(averages), "bars": ["volume"]}
    check = answer.corroboration
    facts = summary.facts(answer, readable=True)
    for name in answer.metrics:  # They stand above the plot.
        facts.pop(words(name), None)
    if check and check.disputes:
        days = ", ".join(sorted(str(dispute.date) for dispute in check.disputes))
        facts["disputed"] = f"{days} ({check.dispute_count} in all)"
    checks = summary.checks(check.verdict if check else None, answer.adjustment.verdict)
    figures = answer.metrics if answer.actual_start else {}
    return {
        "title": summary.title(answer),
        "badges": list(filter(None, (facts.pop("status"), answer.source, *checks))),
        "warnings": summary.notices(answer),
        "facts": summary.as_lines(facts),
        "figures": [_figure(answer, name) for name in figures],
        "red_up": answer.instrument.market == "CN",
        **plotted(rows, "date", plot, list(marks_of(answer, _first_day_drawn(answer)))),
    }


def _drawn_indicators(answer: Answer) -> dict[str, Any]:
    """Lay averages and bands over the prices, and give each other kind of indicator a pane."""
    averages: list[str] = []
    bands: list[list[str]] = []
    panes: dict[str, dict[str, Any]] = {}
    for one in indicators_in(answer.indicators):
        if one.kind in ("ma", "ema"):
            averages += one.columns
        elif one.kind == "boll":
            bands.append(one.columns)
        elif one.kind == "macd":
            panes[one.name] = {"title": one.name, "lines": one.columns[:2], "bars": one.columns[2:]}
        else:
            title = one.name if one.kind == "kdj" else one.kind
            pane = panes.setdefault(title, {"title": title, "lines": [], "levels": _LEVELS.get(one.kind, [])})
            pane["lines"] += one.columns
    return {"averages": averages, "bands": bands, "panes": list(panes.values())}


def _first_day_drawn(answer: Answer) -> dt.date:
    """`last` can leave the rows of only a part of the range."""
    if not (answer.rows.length and answer.actual_start):
        return answer.requested_start
    opens, _ = period_of(dt.date.fromordinal(answer.rows.days()[0]), answer.frequency)
    return opens if opens > answer.actual_start else answer.requested_start


def _averages(answer: Answer) -> dict[str, list[Cell]]:
    """Average the closes with the listed events undone, on each row's own scale, as an indicator is."""
    days, closes = answer.rows.days(), answer.rows.numbers("close")
    events = answer.events if answer.adjustment.method == "none" else []
    passed = days_of([event.date for event in events]).searchsorted(days, "right")
    multipliers = np.cumprod([1.0, *(event.ratio or 1.0 for event in events)])[passed]
    # Two rows compare only if they are in one stretch, which an event without a size ends.
    stretches = np.cumsum([0.0, *(event.ratio is None for event in events)])[passed]
    if events and answer.event_count > len(events):  # the earliest are not listed
        stretches[passed == 0] = nan
    averages: dict[str, list[Cell]] = {}
    for length in (one for one in _AVERAGES if one <= len(days)):
        (means,) = values_of(Indicator("ma", (length,)), (closes * multipliers)[None]) / multipliers
        means[length - 1 :][stretches[length - 1 :] != stretches[: len(days) - length + 1]] = nan
        averages[f"MA{length}"] = [None if isnan(mean) else round(mean, 4) for mean in means.tolist()]
    return averages


def marks_of(answer: Answer, since: dt.date) -> Iterator[Mark]:
    for gap in answer.coverage.gaps:
        if gap.end >= since:
            yield Mark(gap.start, "gap", f"gap {span(gap.start, gap.end)}: {words(gap.reason)}")
    for event in answer.events:
        sizes = {"cash": event.cash, "split": event.split, "ratio": event.ratio}
        size = ", ".join(f"{name} {value:g}" for name, value in sizes.items() if value)
        sources = f" ({', '.join(event.sources)})" if event.sources else ""
        if event.date >= since:
            yield Mark(event.date, "event", f"event {event.date}: {size or 'size unknown'}{sources}")
    for dispute in answer.corroboration.disputes if answer.corroboration else ():
        if dispute.date >= since:  # the close before the range is checked, but not drawn
            values = ", ".join(f"{name} {summary.cell_text(v)}" for name, v in dispute.values.items())
            yield Mark(dispute.date, "disputed", f"disputed {dispute.date}: {values}")


def _figure(answer: Answer, name: str) -> dict[str, str]:
    metric = answer.metrics[name]
    when = str(metric.date or summary.metric_period(metric, readable=True))
    detail = metric.reason if metric.value is None else ". ".join(filter(None, (when, metric.note)))
    return {"name": name, "value": summary.metric_value(answer, name), "detail": detail or ""}
