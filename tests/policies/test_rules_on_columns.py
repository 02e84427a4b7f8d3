"""A long series adds no Python work, and nothing of numpy shows in results. All the data is made up."""

import sys
from datetime import date, timedelta

import pytest
from crossquote.contracts.arrays import dates_of
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.request import HistoryRequest
from crossquote.contracts.series import Bar, Bars, Series
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.policies.adjusted_series import adjusted_series
from crossquote.policies.answering import compose
from crossquote.policies.assessment import assess
from crossquote.policies.checks import checked
from crossquote.policies.corroboration import standings, still_stands
from crossquote.policies.identity import resolve
from crossquote.policies.planning import make_plan
from hypothesis import given, seed
from hypothesis import strategies as st
from support.clock import Clock
from support.fixed import bar, factors, sessions

END = "2024-09-30"
CODES = ("600519.SH", "510300.SH", "000300.SH", "IBM.US", "161725.OF")


class Case:
    def __init__(self, code, start, **fields):
        basis = "unit_nav" if code.endswith(".OF") else "market_price"
        instrument = resolve(code, basis)
        self.now, self.calendar = Clock()(), packaged_calendar(instrument.market)
        request = HistoryRequest.parse({"code": code, "start": start, "end": END} | fields)
        self.plan = make_plan(request, instrument, basis, self.calendar, self.now)
        days = sessions(self.plan.query.start, END, instrument.market)
        closes = [(day, 100.0 + at % 3) for at, day in enumerate(days)]
        if basis == "unit_nav":
            self.rows = [Bar(day, nav, cumulative_nav=nav + 1, announced=day) for day, nav in closes]
        else:
            self.rows = [bar(day, close) for day, close in closes]

    def assessed(self, replies):
        query, candidates = self.plan.query, []
        for rank, rows in enumerate(replies):
            series = Series(query.instrument.symbol, query.basis, rows, 2)
            source = Source(f"v{rank}", f"v{rank}", 1, rank)
            candidates.append(Candidate(source, checked(series, query, self.calendar, self.now)))
        offered = tuple(SourcedFactors(name, factors()) for name in "fg")
        standings(candidates, query)
        still_stands("v0", candidates, candidates, query)
        adjusted_series(candidates, offered, query)
        reading = Reading(query.start, query.end, self.now, tuple(candidates), offered)
        return assess(self.plan, reading, self.calendar, self.now)


def lines_run(case, replies):
    replies, count = [Bars.of(rows) for rows in replies], 0
    case.assessed(replies)  # the calendar's sessions are built on first use

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        assert case.assessed(replies).choice.primary.complete
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("fields", [{}, {"as_of": END}], ids=["today", "as of"])
@pytest.mark.parametrize("code", CODES)
def test_ten_years_run_no_more_python_than_one(code, fields):
    short, long = (Case(code, start, **fields) for start in ("2023-10-01", "2014-10-01"))
    assert lines_run(long, [long.rows] * 3) < lines_run(short, [short.rows] * 3) + 200


@pytest.mark.parametrize(
    "witness",
    [lambda rows: rows[::2], lambda rows: [bar(one.date, one.close * 1.02) for one in rows]],
    ids=["lacks half the days", "conflicts on every day"],
)
def test_nor_do_they_with_a_bad_witness(witness):
    cases = (Case("600519.SH", start) for start in ("2023-10-01", "2014-10-01"))
    short, long = (lines_run(case, [case.rows, witness(case.rows), case.rows]) for case in cases)
    assert long < short + 200


WILD = st.sampled_from([None, 0, -1.0, 2e-9, 1e-320, 0.001, 9e11, 9e14, 1e308, 10**400, float("nan")])
DAMAGE = st.tuples(st.integers(0, 2), st.integers(-25, -1), st.sampled_from(Bar._fields[1:-1]), WILD)


@seed(1)
@given(st.sampled_from(CODES), st.lists(DAMAGE, max_size=4))
def test_wild_values_are_refused_or_judged_without_a_warning_or_a_numpy_value(code, damage):
    case = Case(code, "2024-09-01")
    replies = [list(case.rows) for _ in range(3)]
    for vendor, at, column, value in damage:
        replies[vendor][at] = replies[vendor][at]._replace(**{column: value})
    try:
        assessment = case.assessed(replies)
    except VendorFailure as failure:
        said = str(failure)
        assert "has the impossible" in said
    else:
        choice = assessment.choice
        outliers = [one.outliers for one in choice.ranked]
        fields = dict(compose(assessment, "live"))  # The answer's own repr shows few of them.
        said = repr((fields, fields["rows"].data, assessment.factors, choice.dissents(), outliers))
    assert "np." not in said


@seed(2)
@given(
    st.sampled_from(["CN", "HK", "US"]), st.dates(date(1985, 1, 1), date(2030, 1, 1)), st.integers(-5, 4000)
)
def test_the_array_of_sessions_has_the_calendars_days(market, start, length):
    calendar, end = packaged_calendar(market), start + timedelta(length)
    assert dates_of(calendar.sessions(start, end)) == calendar.possible_sessions(start, end)
