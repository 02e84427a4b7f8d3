"""A pause or a rate limit holds back only what it is about, and only while it lasts. The data is made up."""

from concurrent.futures import ThreadPoolExecutor

import pytest

JUNE = ("2024-06-03", "2024-06-28")


def period_return(answer):
    return answer.metrics["period_return"].value


def test_a_failure_of_our_own_pacing_is_not_reused_past_its_retry_time(connect, clock):
    paced = connect("yfinance", "tencent", routing={"deadline": 20}, yfinance={"min_interval": 25})
    symbols = [f"TICK{letter}.US" for letter in "ABCDEFGHIJKLMNOP"]
    with ThreadPoolExecutor(len(symbols)) as pool:
        answers = list(
            pool.map(lambda one: paced.price_history(one, *JUNE, metrics=["period_return"]), symbols)
        )
    held = next(answer for answer in answers if any(attempt.retry_at for attempt in answer.attempts))
    assert period_return(held) is None

    # Intervals run in real time, which the test's clock does not move. So this gateway keeps none.
    rested = connect("yfinance", "tencent")
    symbol = held.instrument.symbol
    assert rested.price_history(symbol, *JUNE, metrics=["period_return"]).cache.state == "hit"
    clock.advance(seconds=30)
    again = rested.price_history(symbol, *JUNE, metrics=["period_return"])
    assert (again.status, again.cache.state) == ("available", "miss")
    assert period_return(again) is not None


@pytest.mark.parametrize(("seconds", "state"), [(5, "hit"), (11, "miss")])
def test_a_reading_that_a_short_refusal_cost_its_events_is_reused_until_the_refusal_ends(
    connect, vendors, clock, seconds, state
):
    gateway = connect("tencent", "eastmoney")
    vendors.replay("eastmoney", b"", status=429, headers={"Retry-After": "10"})
    assert period_return(gateway.price_history("510300.SH", *JUNE, metrics=["period_return"])) is None
    vendors.reset()
    clock.advance(seconds=seconds)
    again = gateway.price_history("510300.SH", *JUNE, metrics=["period_return"])
    assert (again.cache.state, period_return(again) is None) == (state, state == "hit")
