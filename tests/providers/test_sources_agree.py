"""Whichever vendor serves, the user gets the same numbers."""

from datetime import date

import pytest
from crossquote.gateway import Gateway
from crossquote.sandbox import Fault
from support.bench import rows

SPRING = ("2024-05-06", "2024-06-28")  # stocks split, and stocks and ETFs pay out


def true_return(listing):
    """By reinvesting at each ex-date's reference price, from the last close before the range."""
    bars = [bar for bar in listing.bars if bar.date <= date.fromisoformat(SPRING[1])]
    first = max(index for index, bar in enumerate(bars) if str(bar.date) < SPRING[0])
    events, growth = {event.date: event for event in listing.events}, 1.0
    for before, bar in zip(bars[first:], bars[first + 1 :], strict=False):
        growth *= bar.close / (
            events[bar.date].reference_price(before.close) if bar.date in events else before.close
        )
    return pytest.approx(growth - 1, abs=2e-4)


def test_each_pinned_source_gives_the_same_dates_prices_volumes_and_return(vendors, clock):
    sources = ["westock", "baostock", "tushare", "tencent", "yfinance", "wind"]
    with Gateway({"routing": {"grace": 30, "deadline": 60}}, sandbox=vendors, clock=clock) as gateway:
        answers = [gateway.price_history("600519.SH", *SPRING, provider=name) for name in sources]

    def essentials(answer):
        columns = ("open", "high", "low", "close", "volume")
        return {day: [row[column] for column in columns] for day, row in rows(answer).items()}

    assert [(answer.source, answer.status) for answer in answers] == [(name, "available") for name in sources]
    for answer in answers:
        assert essentials(answer) == essentials(answers[0])
        assert answer.metrics == answers[0].metrics
        assert answer.event_count == 2
    assert answers[0].metrics["period_return"].value == true_return(vendors.market.listing("600519.SH"))


@pytest.mark.parametrize(
    ("symbol", "providers", "factor_source"),
    [
        ("510300.SH", ["tencent", "eastmoney"], "eastmoney"),
        ("159915.SZ", ["tencent", "eastmoney"], "eastmoney"),
        ("00700.HK", ["tencent", "yfinance"], "yfinance"),
        ("920748.BJ", ["tushare"], "tushare"),
    ],
)
def test_every_market_has_total_returns(vendors, clock, symbol, providers, factor_source):
    with Gateway({"routing": {"providers": providers, "grace": 30}}, sandbox=vendors, clock=clock) as gateway:
        answer = gateway.price_history(symbol, *SPRING)
    assert (answer.adjustment.factor_source, bool(answer.events)) == (factor_source, True)
    assert answer.metrics["period_return"].value == true_return(vendors.market.listing(symbol))


def test_another_funds_events_are_never_an_etfs(connect, vendors):
    vendors.set_fault("eastmoney", Fault("wrong_instrument"))
    answer = connect("tencent", "eastmoney").price_history("510300.SH", *SPRING)
    assert answer.metrics["period_return"].value is None
    assert [attempt.outcome for attempt in answer.supporting_attempts] == ["invalid_result"]
