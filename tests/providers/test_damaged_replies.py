import re
from dataclasses import replace
from datetime import date
from urllib.request import urlopen

import pytest
from crossquote.contracts.request import Query
from crossquote.sandbox import Listing
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bench import closes
from support.direct import direct_provider

SYMBOLS = {"csindex": "000300.SH", "tencent": "600519.SH", "eastmoney": "161725.OF", "yfinance": "00700.HK"}
VALUE = re.compile(rb'(?<=[:,\[])("[^"]*"|[-\d.E]+|null)(?=[,\]}])')
JUNK = [b"null", b'""', b'"x"', b"0", b"-1", b"1e308", b"1e-308", b"NaN", b"true", b"[]", b"{}", b"9" * 30]
DAYS = (date(2024, 5, 16), date(2024, 5, 22))


def list_only_between(bench, symbol, first, last):
    whole = bench.vendors.market.listing(symbol)
    bars = [bar for bar in whole.bars if first <= bar.date <= last]
    events = [event for event in whole.events if first < event.date <= last]
    bench.vendors.market.add(Listing(symbol, whole.kind, whole.name, bars, events))


@pytest.mark.parametrize("provider", SYMBOLS)
def test_any_damaged_value_ends_in_an_answer_and_not_in_a_defect(bench, provider):
    symbol = SYMBOLS[provider]
    list_only_between(bench, symbol, *DAYS)
    assert bench.read(provider, symbol, *DAYS).status == "available"
    with urlopen(bench.vendors.base_urls[provider] + bench.vendors.requests(provider)[-1].target) as reply:
        body = reply.read()
    spans = [found.span() for found in VALUE.finditer(body)]

    @settings(max_examples=25)
    @given(st.sampled_from(spans), st.sampled_from(JUNK))
    def check(span, junk):
        bench.vendors.replay(provider, body[: span[0]] + junk + body[span[1] :])
        answer = bench.read(provider, symbol, *DAYS, metrics=["interval_return"])
        assert all(close > 0 for close in closes(answer).values())

    check()


@pytest.mark.parametrize(
    ("provider", "before", "junk"),
    [
        ("csindex", b'"close":', b"true"),
        ("csindex", b'"low":', b'"1_0"'),
        ("huatai", b'"totalnetvalue":', b"1e17"),
        ("huatai", b'"totalnetvalue":', b"1e-300"),
    ],
)
def test_what_is_no_figure_is_not_served_as_one(bench, provider, before, junk):
    def rewrite(reply):
        return [replace(reply, body=re.sub(before + rb"[^,}]+", before + junk, reply.body)).encode()]

    bench.vendors.rewrite(provider, rewrite)
    answer = bench.read(provider, bench.fresh("000{}.SH" if provider == "csindex" else "510{}.OF"))
    assert (answer.attempts[0].outcome, answer.rows.data) == ("invalid_result", [])


def test_a_row_without_a_code_does_not_hide_rows_of_another_index(bench):
    symbol = bench.fresh("000{}.SH")
    code = b'"indexCode":"%b"' % symbol[:6].encode()

    def rewrite(reply):
        body = reply.body.replace(code, b'"indexCode":""', 1).replace(code, b'"indexCode":"000016"')
        return [replace(reply, body=body).encode()]

    bench.vendors.rewrite("csindex", rewrite)
    answer = bench.read("csindex", symbol)
    assert (answer.attempts[0].outcome, answer.rows.data) == ("invalid_result", [])


def test_a_split_that_yahoo_dates_years_early_is_refused(bench):
    """Believed, it would be undone for no day in the range, and leave these prices halved."""

    def rewrite(reply):
        misdated = re.sub(rb'"date":\d+(?=,"numerator")', b'"date":1500000000', reply.body)
        return [replace(reply, body=misdated).encode()]

    bench.vendors.rewrite("yfinance", rewrite)
    answer = bench.read("yfinance", bench.fresh("00{}.HK"), "2024-05-06", "2024-05-17")
    assert (answer.attempts[0].outcome, answer.rows.data) == ("invalid_result", [])
    assert "a split is filed under another day" in answer.attempts[0].detail


@pytest.mark.anyio
async def test_csindexs_invented_row_is_dropped_on_a_trading_day_too(bench, tmp_path):
    """Asked directly: the gateway starts a read early, so that row would only show in a later read."""
    launch, monday_before = date(2024, 6, 3), date(2024, 5, 27)
    list_only_between(bench, "000928.SH", launch, date.max)
    index = bench.read("csindex", "000928.SH").instrument
    async with direct_provider("csindex", bench.vendors, tmp_path) as (provider, call):
        series = await provider.series(Query(index, "market_price", monday_before, date(2024, 6, 28)), call)
    assert series.bars[0].date == launch
