"""The ways in which the yfinance library fails without saying so."""

from urllib.parse import urlsplit

import pytest
from crossquote.bridges.programs.messages import Route
from crossquote.bridges.programs.yahoo_chart import RequestGuard
from crossquote.contracts.outcomes import VendorFailure
from crossquote.sandbox import Fault
from curl_cffi.requests.exceptions import RequestException
from support.bench import closes, outcome


@pytest.mark.parametrize(("kind", "expected"), [("error", "vendor_error"), ("malformed", "invalid_result")])
def test_an_error_is_neither_an_empty_frame_nor_remembered(bench, kind, expected):
    symbol = bench.fresh("00{}.HK")
    bench.vendors.set_fault("yfinance", Fault(kind, times=1))
    assert outcome(bench.read("yfinance", symbol)) == expected
    assert closes(bench.read("yfinance", symbol)) == bench.true_closes(symbol)


def test_the_librarys_reply_cache_is_never_used(bench):
    """It keeps replies for ranges that have ended by the computer's clock, as this one has."""
    now = bench.clock.now
    bench.clock.set("2025-01-04T12:00+08:00")
    try:
        symbol = bench.fresh("00{}.HK")
        bench.vendors.set_fault("yfinance", Fault("malformed", times=1))
        outcomes = [outcome(bench.read("yfinance", symbol)) for _ in range(3)]
    finally:
        bench.clock.now = now
    assert outcomes == ["invalid_result", "ok", "ok"]
    assert bench.operations("yfinance").count("chart") == 3


def test_a_refusal_is_not_repeated_and_pauses_the_host(bench):
    bench.vendors.set_fault("yfinance", Fault("blocked"))
    answers = [bench.read("yfinance", bench.fresh("00{}.HK")) for _ in range(2)]
    assert [outcome(answer) for answer in answers] == ["rate_limited"] * 2
    assert bench.operations("yfinance").count("chart") == 1


@pytest.mark.parametrize("symbol", ["NOSUCH.US", "600998.SH"], ids=["unknown", "delisted"])
def test_not_found_is_no_evidence(bench, symbol):
    answer = bench.read("yfinance", symbol, "2021-03-01", "2021-03-31")
    assert (answer.status, outcome(answer)) == ("unavailable", "empty")


def test_a_split_after_the_range_is_undone(bench):
    answer = bench.read("yfinance", "MSFT.US", "2023-01-03", "2023-01-31")
    assert closes(answer) == bench.true_closes("MSFT.US", "2023-01-03", "2023-01-31")


def test_the_chart_is_read_when_only_the_cookie_hosts_fail(connect, vendors):
    vendors.set_fault("yfinance", *(Fault("closed", only=step) for step in ("cookie", "consent", "crumb")))
    assert connect("yfinance").price_history("AAPL", "2024-05-06", "2024-06-28").status == "available"


def test_an_unreachable_yahoo_is_named_by_its_data_host():
    """Without a stand-in's address in the way, and without a connection: `send` only fails."""
    tried = []

    def send(method, url, **options):
        tried.append(urlsplit(url).hostname)
        raise RequestException("made-up failure")

    guard = RequestGuard(Route(base_url=None, proxy=None, seconds=1))
    for url in ("https://fc.yahoo.com", "https://guce.yahoo.com/consent"):
        with pytest.raises(RequestException):
            guard.request(send, "GET", url, {})
    with pytest.raises(VendorFailure, match=r"query2\.finance\.yahoo\.com: could not connect"):
        guard.request(send, "GET", "https://query2.finance.yahoo.com/v8/finance/chart/AAPL", {})
    assert tried == ["fc.yahoo.com", "query2.finance.yahoo.com"]
