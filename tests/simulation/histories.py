"""Judges what is cut from a history or read off it: the last rows, four more metrics, and a panel's column.

Each history behind an answer is first judged as any other is. None of this uses the policies.
"""

from collections import Counter
from datetime import date, timedelta
from math import isnan, prod
from typing import NamedTuple

from .evidence import near
from .oracle import Judgement

FURTHER_METRICS = ("annualized_return", "price_return", "highest_close", "lowest_close")
LOOKBACK = timedelta(days=30)


class History(NamedTuple):
    """One of the histories behind an answer."""

    world: object
    answer: object
    judgement: Judgement

    @classmethod
    def judged(cls, world, request, answer, began):
        days = {"start": answer.requested_start, "end": answer.requested_end}
        return cls(world, answer, Judgement(world, request.model_copy(update=days), answer, began))

    @property
    def days(self):
        return self.answer.requested_start, self.answer.requested_end


class Verdicts:
    """What was found in one answer, beginning with what was found in the histories behind it."""

    def __init__(self, histories):
        self.histories, self.violations, self.checked = histories, [], Counter()
        self.excused = {name: 1 for one in histories for name in one.judgement.excused}
        for one in histories:
            self.violations += one.judgement.violations
        self.checked["histories behind answers"] = len(histories)

    def insist(self, holds, promise, detail):
        if not holds:
            self.violations.append((promise, detail))

    def insist_on_no_trade(self, world, first, last, now, subject):
        """Only a day that did not trade, or is not yet due, may be said to have no value."""
        kind, read = world.truth.kind, [one for one in self.histories if one.world is world]
        for day in (day for day in world.truth.bars if first <= day <= last):
            due = kind.bell(kind.shifted(day, 2 * (kind.type == "fund"))) + timedelta(hours=3, minutes=6)
            is_excused = any(one.judgement.evidence.why_taken_as_suspended(day) for one in read)
            self.insist(due > now or is_excused, "no_data", f"{subject}, though {day} was traded")


def check_last_rows(verdicts, world, request, answer, now):
    """They are the end of one judged history. Only a listing, or a status that says so, makes them fewer."""
    verdicts.checked["last rows"] += 1
    rows = [row[: len(verdicts.histories[0].answer.rows.columns)] for row in answer.rows.data]
    is_its_end = (
        (one.answer.status, one.days, one.answer.rows.data[-request.last :])
        == (answer.status, (answer.requested_start, request.end), rows)
        for one in verdicts.histories
    )
    verdicts.insist(any(is_its_end), "last", "the rows are not the last of a history that was read")
    if len(rows) < request.last and answer.status in ("available", "no_data") and not request.start:
        subject = f"{len(rows)} of the last {request.last} rows are {answer.status}"
        verdicts.insist_on_no_trade(world, date.min, answer.requested_start - timedelta(days=1), now, subject)


def check_further_metrics(verdicts, history):
    """Each follows from figures or rows that have been judged."""
    answer, rows, truth = history.answer, history.judgement.rows, history.world.truth
    total = answer.metrics["period_return"]
    for name in FURTHER_METRICS:
        if (metric := answer.metrics[name]).value is None:
            continue
        verdicts.checked["further metrics"] += 1
        if name.endswith("_close"):
            closes = {day: bar.close for day, bar in rows.items()}
            lost = [gap for gap in answer.coverage.gaps if gap.reason == "unexplained"]
            is_whole = not lost and closes.keys().isdisjoint(answer.doubtful_days)
            best = (max if name == "highest_close" else min)(closes.values())
            is_right = is_whole and metric.value == closes.get(metric.date) == best
        elif total.value is None or (metric.start, metric.end) != (total.start, total.end):
            is_right = False
        elif name == "annualized_return":
            # The rate is rounded, so each end of its rounding is compounded back.
            years = (total.end - total.start).days / 365.25
            low, high = (max(0, 1 + metric.value + slack) ** years for slack in (-1e-6, 1e-6))
            is_right = low - 1e-5 <= 1 + total.value <= high + 1e-5
        else:
            events = [event for event in truth.events if total.start < event.date <= total.end]
            paid = prod(event.ratio for event in events if event.cash)
            # A source can list a payout as a split of the same value, and nothing else shows which it is.
            may_be_misfiled = any(conduct.factors for *_, conduct in history.world.sent_lists)
            is_right = near((1 + metric.value) * paid, 1 + total.value) or may_be_misfiled or verdicts.excused
        verdicts.insist(is_right, "further metric", f"{name} is {metric.value}")


def check_panel_column(verdicts, world, request, grid, status, now):
    """The cells are those of a judged history, each on its own day, and all others are blank."""
    verdicts.checked["panel columns"] += 1
    history = next(one for one in verdicts.histories if one.world is world)
    symbol, rows = world.truth.kind.symbol, history.judgement.rows
    for field in request.fields:
        cells = zip(grid.days.tolist(), grid.fields[field][grid.places[symbol]].tolist(), strict=True)
        given = {date.fromordinal(day): cell for day, cell in cells if not isnan(cell)}
        judged = {day: value for day, bar in rows.items() if (value := getattr(bar, field)) is not None}
        verdicts.insist(given == judged, "panel", f"the {field} of {symbol} is not that of its history")
    if status == "no_data":
        verdicts.insist_on_no_trade(world, request.start, request.end, now, f"{symbol} is no_data")
    elif status == "available":
        verdicts.insist(history.answer.status == status, "panel", f"{symbol} is {history.answer.status}")
