"""Faults that users of other tools have met, on the made-up market through the real adapters."""

from math import prod

import pytest
from crossquote.gateway.sandboxed import Fault
from support.fixed import closes, day, gaps, outcomes, row_on, sessions

SEPTEMBER = ("2024-09-01", "2024-09-30")


def traded(vendors, symbol, start, end):
    return {str(b.date): b.close for b in vendors.market.listing(symbol).bars if start <= str(b.date) <= end}


def test_a_bonus_issue_and_dividends_count_once_over_several_pages(connect, vendors):
    start, end = "2019-01-01", "2024-12-31"
    answer = connect("baostock", "tencent").price_history(
        "600519", start, end, provider="tencent", adjust="forward"
    )
    listing = vendors.market.listing("600519.SH")
    raw = traded(vendors, "600519.SH", "2018-12-28", end)
    previous = dict(zip(list(raw)[1:], raw.values(), strict=False))
    events = [event for event in listing.events if str(event.date) in previous]
    growth = prod(previous[str(e.date)] / e.reference_price(previous[str(e.date)]) for e in events)
    assert len(vendors.requests("tencent")) > 1 and growth > 2
    assert answer.metrics["period_return"].value + 1 == pytest.approx(
        raw[end] / raw["2018-12-28"] * growth, rel=1e-3
    )
    assert closes(answer)["2019-01-02"] == pytest.approx(raw["2019-01-02"] / growth, rel=1e-3)


def test_a_bonus_issue_without_factors_is_not_a_crash(connect):
    answer = connect("tencent").price_history("600519", "2024-05-01", "2024-05-31")
    assert answer.status == "available"
    assert (answer.metrics["period_return"].value, answer.metrics["max_drawdown"].value) == (None, None)


def test_a_negative_close_is_invalid_and_another_source_serves(connect, vendors):
    vendors.set_fault("csindex", Fault("wrong_values", factor=-1, days=(day("2024-09-12"),)))
    answer = connect("csindex", "tencent").price_history("000300.SH", *SEPTEMBER)
    assert (outcomes(answer)["csindex"], answer.source) == ("invalid_result", "tencent")


def test_a_us_price_is_as_traded_despite_later_splits_and_dividends(connect, vendors):
    answer = connect("yfinance").price_history("AAPL", "2023-06-01", "2023-06-30")
    assert answer.status == "available", answer.reason
    assert closes(answer) == pytest.approx(traded(vendors, "AAPL.US", "2023-06-01", "2023-06-30"), abs=0.005)


def test_the_first_days_move_and_the_last_bar_count(connect, vendors):
    metrics = connect("csindex").price_history("000300.SH", *SEPTEMBER).metrics
    raw = traded(vendors, "000300.SH", "2024-08-30", "2024-09-30")
    for name, base in (("period_return", "2024-08-30"), ("interval_return", "2024-09-02")):
        assert metrics[name].value == pytest.approx(raw["2024-09-30"] / raw[base] - 1, abs=1e-6)


def test_a_fallback_serves_the_index_and_not_the_bank(connect, vendors):
    vendors.set_fault("csindex", Fault("error"))
    answer = connect("csindex", "tencent", tencent={"tier": 2}).price_history(
        "000001", *SEPTEMBER, type="index"
    )
    assert (answer.source, closes(answer)) == ("tencent", traded(vendors, "000001.SH", *SEPTEMBER))


def test_a_hong_kong_code_is_not_padded_into_a_mainland_one(connect, vendors):
    answer = connect("baostock", "tencent").price_history("02400", *SEPTEMBER)
    assert (answer.instrument.symbol, closes(answer)) == ("02400.HK", traded(vendors, "02400.HK", *SEPTEMBER))


def test_a_beijing_code_is_not_sent_to_a_source_without_beijing(connect, vendors):
    answer = connect("baostock", "tencent", "yfinance").price_history("920748", *SEPTEMBER)
    assert (answer.instrument.symbol, list(outcomes(answer))) == ("920748.BJ", [])
    assert answer.status != "no_data"
    assert vendors.requests("baostock") == vendors.requests("yfinance") == []


def test_every_source_gives_shares_and_whole_yuan_and_no_bar_for_a_suspended_day(connect, vendors):
    gateway = connect("baostock", "tencent", "yfinance")
    true = next(bar for bar in vendors.market.listing("600519.SH").bars if bar.date == day("2023-03-13"))
    for provider in ("baostock", "tencent", "yfinance", None):
        answer = gateway.price_history("600519", "2023-03-01", "2023-03-31", provider=provider)
        row = row_on(answer, "2023-03-13")
        assert row["volume"] == true.volume, provider
        assert row["amount"] in (None, pytest.approx(true.amount, rel=1e-3)), provider
        assert "2023-03-06" not in closes(answer), provider
    assert (answer.status, gaps(answer)) == ("available", [("2023-03-06", "2023-03-10", "suspended")])


def test_a_long_range_is_whole_or_partial_with_its_gap(connect, vendors):
    gateway, request = connect("csindex", "tencent"), ("000300.SH", "2018-01-01", "2026-06-30")
    whole = gateway.price_history(*request, provider="tencent")
    assert (whole.status, whole.rows.total) == ("available", 2058)
    vendors.set_fault("csindex", Fault("truncated", keep=500))
    cut = gateway.price_history(*request, provider="csindex")
    assert (cut.status, cut.coverage.expected) == ("partial", 2058)
    assert gaps(cut)[0][::2] == ("2018-01-02", "unexplained")


def test_years_missing_inside_are_named_and_the_next_source_is_tried(connect, vendors):
    vendors.set_fault("csindex", Fault("gap", days=tuple(sessions("2019-01-01", "2022-12-31"))))
    gateway, request = (
        connect("csindex", "tencent", tencent={"tier": 2}),
        ("000300.SH", "2018-01-01", "2023-12-31"),
    )
    alone = gateway.price_history(*request, provider="csindex")
    assert (alone.status, gaps(alone)) == ("partial", [("2019-01-02", "2022-12-30", "unexplained")])
    answer = gateway.price_history(*request)
    assert (answer.status, outcomes(answer)) == ("available", {"csindex": "partial", "tencent": "ok"})


def test_a_funds_payout_is_not_a_loss(connect, vendors):
    answer = connect("eastmoney").nav_history("161725", "2024-09-10", "2024-09-10")
    before, after = traded(vendors, "161725.OF", "2024-09-09", "2024-09-10").values()
    cash = next(e.cash for e in vendors.market.listing("161725.OF").events if e.date == day("2024-09-10"))
    assert answer.metrics["period_return"].value == pytest.approx((after + cash) / before - 1, abs=1e-6)
    assert [(str(event.date), event.cash) for event in answer.events] == [("2024-09-10", cash)]


def test_a_money_market_fund_is_unsupported_and_says_why(connect):
    answer = connect("eastmoney").nav_history("000198", *SEPTEMBER)
    assert (answer.status, answer.rows.data) == ("unsupported", [])
    assert "money-market" in answer.reason
