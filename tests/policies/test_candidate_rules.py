from math import inf, nan

import pytest
from crossquote.contracts.series import Bar
from support.fixed import bar, bars, closes, day, fixed, gaps, navs, outcomes, row_on

MID = "2024-09-12"


def with_bar(close=100.0, **fields):
    return bars(on={MID: bar(MID, close, **fields)})


FLAWED = {
    "another instrument": (bars(), {"symbol": "600518.SH"}, "600518.SH"),
    "another basis": (bars(), {"basis": "unit_nav"}, "unit_nav"),
    "another type": (bars(), {"type": "index"}, "index"),
    "another currency": (bars(), {"currency": "USD"}, "USD"),
    "adjusted": (bars(), {"adjusted": True}, "adjusted"),
    "newest first": (bars()[::-1], {}, "out of order"),
    "a day twice": ([*bars(), bars()[-1]], {}, "twice"),
    "negative close": (with_bar(-3.0), {}, "impossible price"),
    "zero close": (with_bar(0.0), {}, "impossible price"),
    "close not a number": (with_bar(nan), {}, "impossible price"),
    "endless high": (with_bar(high=inf), {}, "impossible price"),
    "lows and highs swapped": ([b._replace(low=b.high, high=b.low) for b in bars()], {}, "above its high"),
    "negative volume": (with_bar(volume=-1), {}, "impossible quantity"),
    "amount not a number": (with_bar(amount=nan), {}, "impossible quantity"),
}


@pytest.mark.parametrize(("rows", "fields", "cause"), FLAWED.values(), ids=FLAWED)
def test_a_flawed_series_is_invalid_and_another_source_serves(read, rows, fields, cause):
    answer = read(fixed("a", rows, **fields), fixed("b", bars()))
    assert (answer.status, answer.source, outcomes(answer)["a"]) == ("available", "b", "invalid_result")
    assert cause in answer.attempts[0].detail
    assert answer.corroboration.verdict == "single_source"


def test_rows_outside_the_range_or_off_the_calendar_are_dropped(read):
    strays = [bar("2024-09-14", 1.0), bar("2024-09-17", 1.0), bar("2024-10-08", -1.0)]
    answer = read(fixed("a", sorted(bars() + strays)))
    assert (answer.status, answer.rows.total, set(closes(answer).values())) == ("available", 19, {100})


def test_a_period_end_nav_on_a_closed_day_is_real(read):
    rows = [*navs("2024-05-01", "2024-06-28"), Bar(day("2024-06-29"), 7.0), Bar(day("2024-06-30"), 101.0)]
    answer = read(fixed("a", rows), code="161725.OF", start="2024-06-28", end="2024-06-30")
    assert closes(answer) == {"2024-06-28": 100, "2024-06-30": 101}


@pytest.mark.parametrize("fields", [{"volume": 10}, {"amount": 1e8}], ids=["lots", "amount times 1000"])
def test_quantities_in_a_wrong_unit_are_null(read, fields):
    answer = read(fixed("a", with_bar(**fields)))
    assert [row_on(answer, MID)[name] for name in ("close", "volume", "amount")] == [100, None, None]
    assert row_on(answer, "2024-09-13")["volume"] == 1000


@pytest.mark.parametrize("code", ["600519.SH", "000300.SH"])
def test_an_unknown_quantity_is_null_and_never_zero(read, code):
    row = row_on(read(fixed("a", with_bar(volume=0, amount=0.0)), code=code), MID)
    assert (row["volume"], row["amount"]) == (None, None)


@pytest.mark.parametrize(("close", "reason"), [(100.0, "suspended"), (110.0, "unexplained")])
def test_a_row_without_trades_shows_a_suspension_only_if_it_repeats_the_last_close(read, close, reason):
    answer = read(fixed("a", with_bar(close, high=close, low=close, volume=0, amount=0.0)))
    assert gaps(answer) == [(MID, MID, reason)]
    assert MID not in closes(answer)


def test_coverage_ranks_before_priority(read):
    answer = read(fixed("a", bars(without=[MID])), fixed("b", bars()))
    assert (answer.source, outcomes(answer)) == ("b", {"a": "partial", "b": "ok"})


def test_priority_ranks_before_speed(read):
    assert read(fixed("a", bars(), delay=0.1), fixed("b", bars()), fixed("c", bars())).source == "a"


@pytest.mark.parametrize(("priority", "source"), [(1, "a"), (2, "b")])
def test_newest_data_ranks_only_among_equal_priorities(read, clock, priority, source):
    clock.set("2024-09-30T16:00+08:00")
    behind = fixed("a", bars(end="2024-09-27"), priority=priority)
    assert read(behind, fixed("b", bars(), priority=2)).source == source


def test_a_series_with_the_close_before_the_range_ranks_first(read):
    answer = read(fixed("a", bars("2024-09-01")), fixed("b", bars()))
    assert (answer.source, str(answer.metrics["period_return"].start)) == ("b", "2024-08-30")


def test_partial_series_are_never_spliced(read):
    answer = read(fixed("a", bars(end="2024-09-05")), fixed("b", bars("2024-09-06", close=100.01), tier=2))
    assert (answer.status, answer.source, set(closes(answer).values())) == ("partial", "b", {100.01})
    assert gaps(answer) == [("2024-09-02", "2024-09-05", "unexplained")]
