"""The engine, through the real adapters and libraries, on made-up data."""

import time
from datetime import date

import pytest
from crossquote.sandbox import Fault
from crossquote.sandbox.listing import Bar, Listing
from support.scripted import (
    INDEX,
    MID_SEPTEMBER,
    OTHER_INDEX,
    SEPTEMBER,
    STOCK,
    eventually,
    outcomes,
    sessions,
)


def test_a_confirmed_index_read_with_a_silent_third_source_spares_tier_2(vendors, connect):
    days = sessions(date(2026, 9, 1), date(2026, 9, 30))
    closes = [round(4000 + 80 * step / (len(days) - 1), 2) for step in range(len(days))]
    bars = [Bar(day, close, close, close, close, 1e10, 2e11) for day, close in zip(days, closes, strict=True)]
    vendors.market.add(Listing(INDEX, "index", "Made-up 000300", bars))
    vendors.set_fault("tencent", Fault("wrong_values", factor=4081.2 / 4080, days=(days[-1],)))
    vendors.set_fault("baostock", Fault("silent"))
    request = {
        "code": "000300",
        "market": "CN",
        "type": "index",
        "from": "2026-09-01",
        "to": "2026-09-30",
        "frequency": "daily",
        "metrics": ["interval_return"],
    }

    answer = connect(yfinance={"tier": 2}).price_history(**request)

    assert (answer.status, answer.source, answer.cache.state) == ("available", "csindex", "miss")
    assert answer.metrics["interval_return"].value == pytest.approx(0.02)
    assert answer.corroboration.verdict == "confirmed"
    assert answer.corroboration.worst_difference == pytest.approx(1.2 / 4080, abs=1e-6)
    assert outcomes(answer.attempts) == {"csindex": "ok", "baostock": "late", "tencent": "ok"}
    assert vendors.connections("yfinance") == 0


def test_a_slower_better_ranked_source_wins(vendors, connect):
    vendors.set_fault("csindex", Fault("slow", seconds=0.3))
    assert connect("csindex", "tencent").price_history(INDEX, *SEPTEMBER).source == "csindex"


def test_a_hung_tier_leaves_time_for_the_next(vendors, connect):
    vendors.set_fault("csindex", Fault("silent"))
    gw = connect("csindex", "tencent", tencent={"tier": 2}, routing={"deadline": 3})
    assert outcomes(gw.price_history(INDEX, *SEPTEMBER).attempts) == {"csindex": "timeout", "tencent": "ok"}


def test_one_instruments_failure_never_affects_another(vendors, connect):
    vendors.set_fault("csindex", Fault("error", symbol=INDEX))
    gw = connect("csindex", "tencent")
    reads = [gw.price_history(code, *SEPTEMBER, cache="refresh") for code in (INDEX, INDEX, OTHER_INDEX)]
    assert [outcomes(one.attempts)["csindex"] for one in reads] == ["vendor_error", "avoided", "ok"]


def test_a_wrong_value_in_mid_range_is_a_conflict(vendors, connect):
    vendors.set_fault("tencent", Fault("wrong_values", days=(MID_SEPTEMBER,)))
    answer = connect("csindex", "tencent").price_history(INDEX, *SEPTEMBER)
    assert (answer.status, answer.corroboration.verdict) == ("partial", "conflict")
    assert [dispute.date for dispute in answer.corroboration.disputes] == [MID_SEPTEMBER]
    assert answer.metrics["max_drawdown"].value is None


@pytest.mark.parametrize(("provider", "known"), [("baostock", True), ("tencent", False)])
def test_dates_in_2027_are_served(connect, clock, provider, known):
    clock.set("2027-01-16T12:00+08:00")
    answer = connect(provider).price_history(STOCK, "2026-12-28", "2027-01-15")
    assert (answer.status, answer.actual_end, answer.rows.total) == ("available", date(2027, 1, 15), 14)
    assert answer.coverage.calendar_provisional is not known


def test_a_morning_price_is_not_kept_as_the_close(vendors, connect, clock):
    gw, friday = connect("tencent"), date(2026, 10, 16)
    clock.set("2026-10-16T10:30+08:00")
    assert gw.price_history(INDEX, "2026-10-12", friday).actual_end == date(2026, 10, 15)
    clock.set("2026-10-16T16:00+08:00")
    final = next(bar for bar in vendors.market.listing(INDEX).bars if bar.date == friday)
    day, *_, close, _, _ = gw.price_history(INDEX, "2026-10-12", friday).rows.data[-1]
    assert (day, close) == ("2026-10-16", final.close)


def test_yahoo_refusing_the_client_is_rate_limited_with_when_to_retry(vendors, connect, clock):
    vendors.set_fault("yfinance", Fault("blocked"))
    gw = connect("yfinance")
    first = gw.price_history("AAPL", *SEPTEMBER)
    asked = len(vendors.requests("yfinance"))
    for answer in (first, gw.price_history("MSFT", *SEPTEMBER)):
        assert (answer.status, outcomes(answer.attempts)) == ("unavailable", {"yfinance": "rate_limited"})
        assert answer.attempts[0].retry_at > clock()
    assert len(vendors.requests("yfinance")) == asked


def test_baostock_closing_or_going_silent_ends_in_an_answer_and_frees_the_connection(vendors, connect):
    gw = connect("baostock", routing={"deadline": 3})
    eventually(lambda: gw.price_history(INDEX, *SEPTEMBER).status == "available")  # its worker has started
    for fault, code in (("closed", OTHER_INDEX), ("silent", "000016.SH")):
        vendors.set_fault("baostock", Fault(fault))
        began = time.monotonic()
        answer = gw.price_history(code, *SEPTEMBER)
        assert (answer.status, time.monotonic() - began < 10) == ("unavailable", True)
    vendors.set_fault("baostock")
    gw.close()
    assert connect("baostock").price_history("000852.SH", *SEPTEMBER).status == "available"


def test_a_row_that_one_vendor_skips_is_not_taken_for_an_ex_date(connect, vendors):
    vendors.set_fault("baostock", Fault("gap", days=(date(2024, 9, 11),)))
    with connect("baostock", "tencent") as gateway:
        answer = gateway.price_history("600519.SH", "2024-09-01", "2024-09-30")
    # Nothing rules out an event on the day that has no reference price.
    assert (answer.events, answer.metrics["period_return"].value) == ([], None)
    gateway = connect("baostock", "tencent", "yfinance")
    answer = gateway.price_history("600519.SH", "2024-09-01", "2024-09-30")
    close = {bar.date: bar.close for bar in vendors.market.listing("600519.SH").bars}
    assert (answer.status, answer.source, answer.events) == ("available", "tencent", [])
    assert answer.metrics["period_return"].value == pytest.approx(
        close[date(2024, 9, 30)] / close[date(2024, 8, 30)] - 1, abs=1e-6
    )
