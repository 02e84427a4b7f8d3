"""What a confirmed close does not vouch for."""

import pytest
from support.fixed import bar, bars, closes, day, factors, fixed, navs, row_on, warned
from support.recorded_listings import saved_rows
from support.samples import needs_samples

MID = "2024-09-12"


def odd(name, **cells):
    return fixed(name, bars(on={MID: bar(MID, 100.0, **cells)}))


@pytest.mark.parametrize(
    ("cells", "withheld"),
    [
        ({"volume": 100_000, "amount": None}, set()),
        ({"open": 100.9}, set()),
        ({"high": 110.0}, {"high"}),
        ({"low": 90.0}, {"low"}),
    ],
)
@pytest.mark.parametrize("wrong", ["a", "b"])
def test_a_column_that_a_witness_contradicts_is_named(read, cells, withheld, wrong):
    answer = read(*(odd(name, **cells if name == wrong else {}) for name in "ab"))
    assert answer.corroboration.verdict == "confirmed"
    assert warned(answer, f"disagree on the {next(iter(cells))} of 1 day, most on {MID}")
    assert {name for name, metric in answer.metrics.items() if metric.value is None} == withheld


def test_a_disputed_high_that_cannot_be_the_highest_leaves_the_metric(read):
    def vendor(name, high):
        return fixed(name, bars(on={MID: bar(MID, 100.0, high=high), "2024-09-20": 105.0}))

    answer = read(vendor("a", 101.0), vendor("b", 103.0))
    assert warned(answer, "disagree on the high")
    assert answer.metrics["high"].value == 105.0 * 1.01


def test_a_lone_dissenter_is_outvoted(read):
    answer = read(odd("a", high=110.0), odd("b"), odd("c", high=110.0))
    assert (answer.warnings, answer.metrics["high"].value) == ([], 110)


def test_a_fall_on_the_first_day_counts_whichever_metrics_are_asked_for(read):
    vendor = fixed("a", bars(close=lambda when: 100.0 if when.month == 8 else 92.0))
    together = read(vendor).metrics
    assert together["max_drawdown"].value == together["period_return"].value == -0.08
    for name in ("max_drawdown", "volatility"):
        assert str(together[name].start) == "2024-08-30"
        assert read(vendor, metrics=[name], cache="refresh").metrics[name] == together[name]


def test_without_a_close_before_the_range_only_a_new_listing_has_a_drawdown(read):
    assert read(fixed("a", bars("2024-09-01"))).metrics["max_drawdown"].value is None
    metric = read(fixed("a", bars("2024-09-01"), listed=day("2024-09-02"))).metrics["max_drawdown"]
    assert (metric.value, "first close, on 2024-09-02" in metric.note) == (0, True)


@pytest.mark.parametrize("announced", ["2024-09-11", "9999-12-31"])
def test_an_impossible_announcement_date_is_unknown(read, announced):
    rows = [one._replace(announced=day(announced)) if one.date == day(MID) else one for one in navs()]
    assert row_on(read(fixed("a", rows), code="161725.OF"), MID)["announced"] is None
    assert MID not in closes(read(fixed("a", rows), code="161725.OF", as_of=MID))


def recorded(name, table, shares):
    rows = (
        {column.lower(): cell for column, cell in row.items()} for row in saved_rows(f"truth/{table}.csv")
    )
    found = [
        bar(
            row.get("date") or row["trade_date"],
            float(row["close"]),
            **{column: float(row[column]) for column in ("open", "high", "low")},
            volume=round(float(row.get("volume") or row.get("vol") or 0) * shares),
            amount=None,
        )
        for row in rows
    ]
    return fixed(name, sorted(found), factors=factors())


@needs_samples
@pytest.mark.parametrize(
    ("code", "in_shares", "in_lots", "start", "end"),
    [
        ("000001.SH", "sina", "tushare", "2013-02-01", "2020-03-31"),
        ("000300.SH", "sina", "eastmoney", "2020-02-01", "2025-06-30"),
        ("600519.SH", "raw_baostock", "raw_tushare", "2010-02-01", "2020-03-31"),
    ],
)
def test_real_vendors_raise_no_alarm(read, code, in_shares, in_lots, start, end):
    vendors = recorded("a", f"{code}_{in_shares}", 1), recorded("b", f"{code}_{in_lots}", 100)
    answer = read(*vendors, code=code, start=start, end=end, metrics=["high", "low"])
    assert answer.corroboration.days_compared > 1000
    assert not warned(answer, "disagree")
    assert all(metric.value for metric in answer.metrics.values())
