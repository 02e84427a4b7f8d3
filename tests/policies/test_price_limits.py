"""A move past the board's limit, and an ETF's events taken from its NAV. All the data is made up."""

from datetime import date

import pytest
from crossquote.contracts.series import Event, Factors
from support.fixed import bars, factors, fixed, warned

STEP_DAY = date(2024, 9, 18)


def stepping(size, day=STEP_DAY, start="2024-08-01", end="2024-09-30", **options):
    return bars(start, end, close=lambda when: 100.0 * (size if when >= day else 1), **options)


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("600519.SH", 0.1),
        ("000001.SZ", 0.1),
        ("300750.SZ", 0.2),
        ("688981.SH", 0.2),
        ("920748.BJ", 0.3),
        ("510300.SH", 0.1),
        ("588000.SH", 0.2),
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_move_at_the_limit_counts_and_one_past_it_withholds(read, code, limit, direction):
    at_limit = read(fixed("a", stepping(1 + direction * limit)), code=code)
    past = read(fixed("a", stepping(1 + direction * (limit + 0.01))), code=code)
    assert at_limit.metrics["period_return"].value == pytest.approx(direction * limit)
    for name in ("period_return", "interval_return", "max_drawdown", "volatility"):
        assert past.metrics[name].value is None
        assert "2024-09-18 moves past the daily price limit" in past.metrics[name].reason
    assert warned(past, "price limit")
    assert past.rows.total == 19


def test_chinext_had_the_narrow_limit_until_august_2020(read):
    rows = stepping(1.15, date(2020, 7, 15), "2020-06-01", "2020-07-31")
    answer = read(fixed("a", rows), code="300750.SZ", start="2020-07-01", end="2020-07-31")
    assert answer.metrics["period_return"].value is None


@pytest.mark.parametrize(("code", "market"), [("AAPL", "US"), ("000300.SH", "CN")])
def test_where_there_is_no_limit_a_crash_counts_once_two_upstreams_vouch_for_it(read, code, market):
    rows = stepping(0.5, market=market)
    assert read(fixed("a", rows), code=code).metrics["period_return"].value is None
    assert read(fixed("a", rows), fixed("b", rows), code=code).metrics["period_return"].value == -0.5


def test_a_source_that_knows_the_event_is_preferred(read):
    rows = stepping(0.5)
    answer = read(fixed("a", rows), fixed("b", rows, factors=factors({STEP_DAY: 2})))
    assert (answer.metrics["period_return"].value, answer.adjustment.factor_source) == (0, "b")


def test_a_split_that_the_prices_do_not_show_is_caught_too(read):
    answer = read(fixed("a", bars(), factors=factors({STEP_DAY: 2})))
    assert answer.metrics["period_return"].value is None


def test_adjusted_rows_stop_before_the_jump(read):
    answer = read(fixed("a", stepping(0.5)), adjust="forward")
    assert (answer.status, str(answer.actual_end)) == ("partial", "2024-09-13")


def test_a_new_listing_has_no_limit_for_five_days(read):
    def jump_on(day):
        provider = fixed("a", stepping(2, day, start="2024-09-02"), listed=date(2024, 9, 2))
        return read(provider, code="301999.SZ").metrics["interval_return"].value

    assert (jump_on(date(2024, 9, 6)), jump_on(date(2024, 9, 9))) == (1, None)


def test_unread_days_widen_the_limit_but_a_suspension_does_not(read):
    away = (date(2024, 9, 12), date(2024, 9, 13))
    rows = stepping(1.25, without=away)
    assert read(fixed("a", rows)).metrics["period_return"].value == 0.25
    assert read(fixed("a", rows, suspended=away)).metrics["period_return"].value is None


def from_nav(rows, event):
    provider = fixed("a", rows, factors=Factors(date(2020, 1, 1), date(2025, 1, 1), (event,)))
    provider.factors_from_nav = True
    return provider


def test_an_etfs_payout_is_measured_against_its_price_and_not_its_nav(read):
    answer = read(from_nav(stepping(0.98), Event(STEP_DAY, 1.05, cash=2.0)), code="513100.SH")
    assert answer.metrics["period_return"].value == 0


@pytest.mark.parametrize("in_nav", [date(2024, 9, 13), STEP_DAY])
def test_an_etfs_split_falls_on_the_day_that_its_price_shows_it(read, in_nav):
    answer = read(from_nav(stepping(0.2), Event(in_nav, 5, split=5)), code="513100.SH")
    assert (answer.metrics["period_return"].value, answer.metrics["max_drawdown"].value) == (0, 0)
    assert [event.date for event in answer.events] == [STEP_DAY]


def test_no_return_crosses_a_split_too_small_to_find(read):
    answer = read(from_nav(stepping(1 / 1.03), Event(date(2024, 9, 13), 1.03, split=1.03)), code="513100.SH")
    assert answer.metrics["period_return"].value is None
