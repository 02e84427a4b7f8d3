"""What must hold for any made-up replies."""

from itertools import pairwise
from math import prod

import pytest
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.request import HistoryRequest
from crossquote.contracts.series import Series
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.policies.answering import compose
from crossquote.policies.assessment import assess
from crossquote.policies.identity import resolve
from crossquote.policies.planning import make_plan
from hypothesis import given
from hypothesis import strategies as st
from support.clock import Clock
from support.fixed import bar, closes, factors, sessions

# Over a new year, which a week straddles.
START, END = "2024-12-23", "2025-01-10"
DAYS, READ = sessions(START, END), sessions("2024-12-19", END)


def answer_to(candidates, events=(), **fields):
    now, calendar = Clock()(), packaged_calendar("CN")
    # A code without price limits, which random prices would break.
    request = HistoryRequest.parse({"code": "00700.HK", "start": START, "end": END} | fields)
    plan = make_plan(request, resolve(request.code, "market_price"), "market_price", calendar, now)
    # Two sources of events, which bear out a random move that looks like a split.
    offered = tuple(SourcedFactors(name, factors(events)) for name in "fg")
    reading = Reading(plan.start, plan.end, now, tuple(candidates), offered)
    return compose(assess(plan, reading, calendar, now), "live")


def candidate(name, values, upstream=None, priority=1):
    rows = tuple(bar(day, close) for day, close in zip(READ, values, strict=True) if close)
    return Candidate(Source(name, upstream or name, 1, priority), Series("00700.HK", "market_price", rows, 2))


@st.composite
def rivals(draw):
    """Vendors that each lack or misstate a few days, often the same ones."""
    flaws = st.dictionaries(
        st.sampled_from([*READ[1:4], READ[-1]]), st.sampled_from([None, 100.2, 103.0, 110.0]), max_size=2
    )
    found = []
    for name in "abcd"[: draw(st.integers(1, 4))]:
        own = draw(flaws)
        values = [own.get(day, 100.0) for day in READ]
        found.append(candidate(name, values, draw(st.sampled_from("wxyz")), draw(st.integers(1, 2))))
    return found


PRICES = st.lists(
    st.integers(100, 99_999).map(lambda cents: cents / 100), min_size=len(READ), max_size=len(READ)
)
RATIOS = st.floats(0.1, 10)
EVENTS = st.dictionaries(st.sampled_from(READ), RATIOS, max_size=3)
METHODS = st.sampled_from(["forward", "backward"])


@given(rivals(), st.data())
def test_the_order_of_arrival_never_matters(candidates, data):
    assert answer_to(data.draw(st.permutations(candidates))) == answer_to(candidates)


@given(rivals())
def test_the_rows_are_one_vendors_and_the_verdict_is_earned(candidates):
    answer = answer_to(candidates)
    held = {one.source: {str(b.date): b.close for b in one.series.bars} for one in candidates}
    primary = next(source for source in held if source.name == answer.source)
    assert closes(answer) == {day: close for day, close in held[primary].items() if day >= START}
    for day, close in closes(answer).items():
        distances = [(source, abs(own[day] / close - 1)) for source, own in held.items() if day in own]
        backed = any(source.upstream != primary.upstream and far <= 0.005 for source, far in distances)
        worst = max(far for _, far in distances)
        if answer.corroboration.verdict == "confirmed":
            assert backed and worst <= 0.0005
        if worst > 0.005:
            assert answer.corroboration.verdict in ("conflict", "majority")
            assert backed or (answer.status, answer.metrics["volatility"].value) == ("partial", None)


@given(rivals())
def test_every_trading_day_is_a_row_or_in_one_gap(candidates):
    answer = answer_to(candidates)
    in_gaps = {day: gap.reason for gap in answer.coverage.gaps for day in sessions(gap.start, gap.end)}
    assert sorted([*closes(answer), *map(str, in_gaps)]) == [str(day) for day in DAYS]
    assert (answer.coverage.expected, answer.coverage.present) == (len(DAYS), answer.rows.total)
    traded = {row.date for one in candidates for row in one.series.bars}
    assert all(reason == "unexplained" for day, reason in in_gaps.items() if day in traded)
    flawed = "unexplained" in in_gaps.values() or answer.corroboration.verdict == "conflict"
    assert answer.status == ("partial" if flawed else "available")


@given(PRICES, EVENTS, METHODS, st.sampled_from(sessions("2025-01-11", "2025-02-28")), RATIOS | st.none())
def test_a_later_dividend_never_changes_an_answer(prices, events, method, later, ratio):
    before, after = (
        answer_to([candidate("a", prices)], e, adjust=method) for e in (events, events | {later: ratio})
    )
    assert (before.rows, before.metrics, before.events) == (after.rows, after.metrics, after.events)


@given(st.lists(st.floats(95, 105), min_size=len(READ), max_size=len(READ)), EVENTS, METHODS)
def test_adjustment_keeps_the_anchor_and_each_days_true_move(values, events, method):
    undone = (prod(ratio for when, ratio in events.items() if when <= day) for day in READ)
    prices = [value / ratio for value, ratio in zip(values, undone, strict=True)]
    answer, traded = (
        answer_to([candidate("a", prices), candidate("b", prices)], events, adjust=method),
        dict(zip(READ, prices, strict=True)),
    )
    shown = dict(zip(DAYS, closes(answer).values(), strict=True))
    assert shown[answer.adjustment.anchor] == traded[DAYS[-1 if method == "forward" else 0]]
    for before, day in pairwise(DAYS):
        assert shown[day] / shown[before] == pytest.approx(traded[day] * events.get(day, 1) / traded[before])


@given(
    PRICES,
    st.sets(st.sampled_from(READ), max_size=8),
    st.sampled_from([("weekly", "%G%V"), ("monthly", "%Y%m")]),
)
def test_a_longer_bar_sums_up_its_days(prices, absent, period):
    frequency, label = period
    vendor = candidate("a", [None if day in absent else p for day, p in zip(READ, prices, strict=True)])
    groups = {}
    for row in vendor.series.bars:
        if row.date in DAYS:
            groups.setdefault(row.date.strftime(label), []).append(row)
    assert answer_to([vendor], frequency=frequency).rows.data == [
        [
            str(days[-1].date),
            days[0].open,
            max(day.high for day in days),
            min(day.low for day in days),
            days[-1].close,
            1000 * len(days),
            pytest.approx(sum(day.amount for day in days)),
        ]
        for days in groups.values()
    ]
