from dataclasses import replace
from itertools import combinations, pairwise
from math import inf, nan, sin, sqrt
from statistics import stdev

import pytest
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway import Gateway
from support.fixed import bar, bars, closes, day, factors, fixed, navs, row_on, sessions, warned

EX = "2024-09-12"
SPLIT = factors({EX: 2.0})
ADJUSTED = ("period_return", "interval_return", "max_drawdown", "volatility")


def halved(when):
    return 50.0 if when >= day(EX) else 100.0


def wavy(when):
    return round(halved(when) * (1 + sin(when.toordinal()) / 20), 2)


def span(metric):
    return str(metric.start), str(metric.end)


def test_rows_are_as_traded_and_say_that_they_span_an_event(read):
    answer = read(fixed("a", bars(close=halved), factors=None), fixed("b", [], factors=SPLIT))
    assert (closes(answer)["2024-09-11"], closes(answer)[EX]) == (100, 50)
    assert (answer.source, answer.adjustment.factor_source) == ("a", "b")
    assert [(str(event.date), event.ratio) for event in answer.events] == [(EX, 2)]
    assert warned(answer, "not adjusted")
    assert [answer.metrics[name].value for name in ADJUSTED] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("method", "anchor", "level"), [("forward", "2024-09-30", 50), ("backward", "2024-09-02", 100)]
)
def test_adjustment_is_anchored_inside_the_answer(read, method, anchor, level):
    events = factors({"2024-08-15": 1.1, EX: 2.0, "2024-10-10": 1.3})
    answer = read(fixed("a", bars(close=halved), factors=events), adjust=method)
    assert (answer.adjustment.method, str(answer.adjustment.anchor)) == (method, anchor)
    assert {tuple(row[1:6]) for row in answer.rows.data} == {(level, level * 1.01, level * 0.99, level, 1000)}
    assert not warned(answer, "not adjusted")


def test_each_metric_equals_an_independent_calculation(read):
    names = [*ADJUSTED, "high", "low", "price_change"]
    metrics = read(fixed("a", bars(close=wavy), factors=SPLIT), metrics=names).metrics
    days = sessions("2024-09-01", "2024-09-30")
    held = {when: wavy(when) * (2 if when >= day(EX) else 1) for when in (day("2024-08-30"), *days)}
    fall, peak, trough = min((held[b] / held[a] - 1, a, b) for a, b in combinations(held, 2))
    top, bottom = max(days, key=wavy), min(days, key=wavy)
    assert {name: metric.value for name, metric in metrics.items()} == pytest.approx(
        {
            "period_return": held[days[-1]] / wavy(day("2024-08-30")) - 1,
            "interval_return": held[days[-1]] / held[days[0]] - 1,
            "max_drawdown": fall,
            "volatility": stdev(held[b] / held[a] - 1 for a, b in pairwise(held)) * sqrt(252),
            "high": wavy(top) * 1.01,
            "low": wavy(bottom) * 0.99,
            "price_change": wavy(days[-1]) / wavy(days[0]) - 1,
        },
        abs=1e-6,
    )
    assert span(metrics["period_return"]) == ("2024-08-30", "2024-09-30")
    assert span(metrics["interval_return"]) == ("2024-09-02", "2024-09-30")
    assert (metrics["max_drawdown"].start, metrics["max_drawdown"].end) == (peak, trough)
    assert (metrics["high"].date, metrics["low"].date) == (top, bottom)


@pytest.mark.parametrize(
    ("code", "reinvests", "kind"),
    [
        ("600519", False, "total"),
        ("510300", False, "total"),
        ("161725.OF", False, "total"),
        ("000300.SH", False, "price"),
        ("H00300", True, "total"),
    ],
)
def test_a_return_names_its_kind(read, code, reinvests, kind):
    assert read(fixed("a", bars(), reinvests=reinvests), code=code).metrics["period_return"].kind == kind


@pytest.mark.parametrize("fields", [{"limit": 2, "offset": 3}, {"frequency": "weekly"}])
def test_metrics_cover_every_day_whatever_rows_are_shown(read, fields):
    vendor = fixed("a", bars(close=wavy), factors=SPLIT)
    whole, shown = read(vendor), read(vendor, **fields)
    assert shown.rows.returned < whole.rows.returned
    assert shown.metrics == whole.metrics


@pytest.mark.parametrize(
    "missing", [None, VendorFailure(Outcome.EMPTY, "nothing"), VendorFailure(Outcome.VENDOR_ERROR, "down")]
)
def test_without_factors_returns_are_withheld_and_adjusted_rows_unavailable(read, missing):
    vendor = fixed("a", bars(close=halved), factors=missing)
    answer = read(vendor)
    assert all(
        answer.metrics[n].value is None and "distributions" in answer.metrics[n].reason for n in ADJUSTED
    )
    assert answer.metrics["high"].value == 101
    assert warned(answer, "may jump")
    adjusted = read(vendor, adjust="forward")
    assert (adjusted.status, adjusted.rows.data) == ("unavailable", [])


def test_where_the_factors_end_early_metrics_are_withheld_and_adjusted_rows_end(read):
    vendor = fixed("a", bars(close=halved), factors=factors(end="2024-09-11"))
    metric = read(vendor).metrics["period_return"]
    assert (metric.value, "to 2024-09-11" in metric.reason) == (None, True)
    adjusted = read(vendor, adjust="forward")
    assert (adjusted.status, str(adjusted.actual_end)) == ("partial", "2024-09-11")
    assert "cannot be adjusted" in adjusted.reason
    assert not warned(adjusted, "without explanation")
    assert {metric.value for metric in adjusted.metrics.values()} == {None}


@pytest.mark.parametrize(("now", "end"), [("2024-09-30T16:00", "2024-09-27"), ("2024-10-09T16:00", "None")])
def test_only_the_newest_session_may_wait_for_its_factor(read, clock, now, end):
    clock.set(f"{now}+08:00")
    metric = read(fixed("a", bars(), factors=factors(end="2024-09-27"))).metrics["period_return"]
    assert str(metric.end) == end
    assert metric.value is None or "newest session" in metric.note


def test_a_return_that_starts_before_the_factors_is_withheld(read):
    metrics = read(fixed("a", bars(), factors=factors(start="2024-09-02"))).metrics
    assert (metrics["period_return"].value, metrics["interval_return"].value) == (None, 0)


DOUBTFUL = {
    "unknown size": {"factors": factors({EX: None})},
    "negative": {"factors": factors({EX: -2.0})},
    "not a number": {"factors": factors({EX: nan})},
    "listed twice": {"factors": replace(SPLIT, events=SPLIT.events * 2)},
}


@pytest.mark.parametrize("fields", DOUBTFUL.values(), ids=DOUBTFUL)
def test_no_return_crosses_a_doubtful_event(read, fields):
    vendor = fixed("a", bars(close=halved), **fields)
    answer = read(vendor)
    assert all(answer.metrics[name].value is None and EX in answer.metrics[name].reason for name in ADJUSTED)
    assert [(str(event.date), event.ratio) for event in answer.events] == [(EX, None)]
    assert read(vendor, start="2024-09-13").metrics["period_return"].value == 0


@pytest.mark.parametrize(("listed", "ratio"), [({}, 2.0), ({}, 1.0015), ({EX: 1.5}, 2.0), ({EX: None}, 2.0)])
def test_the_reference_price_adds_or_resizes_an_event(read, listed, ratio):
    rows = bars(close=lambda when: 100.0 / (ratio if when >= day(EX) else 1))
    answer = read(fixed("a", rows, factors=factors(listed), reference_ratios={day(EX): ratio}))
    assert (answer.metrics["period_return"].value, str(answer.metrics["period_return"].end)) == (
        0,
        "2024-09-30",
    )
    assert [(str(event.date), event.ratio) for event in answer.events] == [(EX, ratio)]


@pytest.mark.parametrize(
    ("better", "other", "end"),
    [
        (factors({EX: 2.0}, end="2024-09-27"), factors(), "2024-09-30"),
        (factors({EX: 2.0}, end="2024-09-27"), factors({EX: 1.5}), "2024-09-30"),
        (factors({EX: None}), factors(), "None"),
        (factors({EX: 2.0}, end="2024-09-27"), SPLIT, "2024-09-30"),
        (factors({EX: None}), SPLIT, "2024-09-30"),
    ],
)
def test_factors_that_reach_further_hide_no_known_event(read, better, other, end):
    rows = bars(close=halved)
    metric = read(fixed("a", rows, factors=better), fixed("b", rows, factors=other)).metrics["period_return"]
    assert (metric.value, str(metric.end)) == (None if end == "None" else 0, end)


def test_an_ex_date_inside_a_suspension_counts(read):
    rows = bars(close=halved, without=[EX])
    vendor = fixed("a", rows, factors=SPLIT, suspended=(day(EX),), reference_ratios={day("2024-09-13"): 2.0})
    metric = read(vendor).metrics["period_return"]
    assert (metric.value, str(metric.end)) == (0, "2024-09-30")


@pytest.mark.parametrize("ratio", [inf, nan, 1e-300])
def test_an_impossible_reference_price_is_no_event_and_the_reading_is_reused(clock, ratio):
    vendor = fixed("a", bars(), reference_ratios={day(EX): ratio})
    for state in ("miss", "hit"):  # the second gateway has it from disk
        with Gateway(clock=clock, providers=[vendor]) as gateway:
            answer = gateway.price_history("600519.SH", "2024-09-01", "2024-09-30")
        assert (answer.cache.state, answer.events) == (state, [])
        assert str(answer.metrics["period_return"].end) == "2024-09-30"


def test_period_return_reaches_back_over_a_suspension(read):
    halt = tuple(sessions("2024-08-20", "2024-08-30"))
    metric = read(fixed("a", bars(on={"2024-08-19": 95.0}, without=halt), suspended=halt)).metrics[
        "period_return"
    ]
    assert (metric.value, str(metric.start)) == (round(100 / 95 - 1, 6), "2024-08-19")


@pytest.mark.parametrize(
    ("vendor", "cause"),
    [
        (fixed("a", bars(without=["2024-08-30"])), "could not be read"),
        (fixed("a", bars("2024-09-02"), listed=day("2024-09-02")), "history starts on 2024-09-02"),
        (fixed("a", bars("2024-09-02"), suspended=tuple(sessions("2024-07-01", "2024-08-30"))), "30 days"),
    ],
)
def test_period_return_never_starts_from_another_close(read, vendor, cause):
    metrics = read(vendor).metrics
    assert (metrics["period_return"].value, metrics["interval_return"].value) == (None, 0)
    assert cause in metrics["period_return"].reason


def test_one_close_gives_only_what_runs_from_the_close_before(read):
    metrics = read(fixed("a", bars(on={EX: 110.0})), start=EX, end=EX).metrics
    assert [metrics[name].value for name in ADJUSTED] == [0.1, None, 0, None]


def test_every_metric_is_withheld_when_the_range_is_cut_short(read):
    answer = read(fixed("a", bars(end=EX)), metrics=[*ADJUSTED, "high", "low", "price_change"])
    assert [(m.value, "could not be read" in m.reason) for m in answer.metrics.values()] == [(None, True)] * 7


def test_the_high_is_never_below_a_close(read):
    answer = read(fixed("a", bars(on={EX: bar(EX, 110.0, high=105.0, low=100.0)})))
    assert answer.metrics["high"].value == 110
    assert warned(answer, "outside the day's high and low")


def test_a_high_taken_from_closes_says_so(read):
    assert "Only the close" in read(fixed("a", navs()), code="000300.SH").metrics["high"].note
    assert read(fixed("a", navs()), code="161725.OF").metrics["high"].note is None


def test_weekly_bars_end_on_the_last_trading_day_and_name_a_cut_period(read):
    answer = read(fixed("a", bars(close=lambda when: 100.0 + when.day)), frequency="weekly")
    assert [when[-2:] for when in closes(answer)] == ["06", "13", "20", "27", "30"]
    holiday_week = ["2024-09-20", 118, 120 * 1.01, 118 * 0.99, 120, 3000, 357_000]
    assert list(row_on(answer, "2024-09-20").values()) == holiday_week
    assert not warned(answer, "part of its period")
    cut = read(fixed("a", bars()), frequency="weekly", start="2024-09-04", end=EX)
    assert sum("part of its period" in warning for warning in cut.warnings) == 2


def test_monthly_bars_are_built_from_adjusted_days(read):
    answer = read(fixed("a", bars(close=halved), factors=SPLIT), frequency="monthly", adjust="forward")
    assert [row[:6] for row in answer.rows.data] == [["2024-09-30", 50, 50.5, 49.5, 50, 19_000]]
