import json

import pytest
from crossquote.contracts.errors import RequestError
from crossquote.gateway.starting import Options, started
from crossquote.sandbox import Fault
from support.loopback import loopback_settings
from support.operations import run
from support.samples import SAMPLES, needs_samples

pytestmark = pytest.mark.anyio
SEPTEMBER = {"start": "2024-09-01", "end": "2024-09-30"}
HTTP_ONLY = ("cninfo", "eastmoney", "tencent")


@pytest.fixture
def start(vendors, clock):
    return lambda *only: started(Options(config=loopback_settings(vendors, only or HTTP_ONLY), clock=clock))


@pytest.fixture
def no_such_ticker(vendors):
    vendors.set_fault("tencent", Fault("empty", symbol="GZMT.US"))


@needs_samples
async def test_the_recorded_lists_rank_the_right_instrument_first(start, vendors, no_such_ticker):
    folder = SAMPLES / "quotes-and-master"
    vendors.replay("cninfo", (folder / "cninfo_szse_stock_2021.json").read_bytes(), only="names")
    vendors.replay("eastmoney", (folder / "eastmoney_fundcode_search_202003.js").read_bytes(), only="names")
    async with start() as engine:

        async def found(query):
            return [match.symbol for match in (await run(engine, "search", query=query)).matches]

        assert sum(one.entries for one in (await run(engine, "search", query="a")).lists) > 10_000
        for query in ("贵州茅台", "茅台", "maotai", "gzmt"):
            assert (
                (await found(query))[0]
                == (await engine.context.identify(query, None))[0].symbol
                == "600519.SH"
            )
        assert (await found("招行"))[0] == "600036.SH"
        assert (await found("zsyh"))[:2] == ["600036.SH", "601916.SH"]
        assert (await found("000001"))[:3] == ["000001.SZ", "000001.SH", "000001.OF"]
        with pytest.raises(RequestError, match=r"600036\.SH.*601916\.SH"):
            await engine.context.identify("zsyh", None)
        assert (await engine.context.identify("华夏成长混合", None))[1] == "unit_nav"


async def test_codes_and_major_indices_need_no_list(start, vendors):
    meant = {"aapl": "AAPL.US", "KO": "KO.US", "GZMT": "GZMT.US", "HSI": "HSI.HK", "600519": "600519.SH"}
    meant |= {"沪深300": "000300.SH", "S&P 500": "^GSPC.US", "恒生指数": "HSI.HK", "Apple": "AAPL.US"}
    async with start() as engine:
        assert {code: (await engine.context.identify(code, None))[0].symbol for code in meant} == meant
    assert not vendors.requests("cninfo")


def test_an_answer_reached_through_a_name_says_so(connect, no_such_ticker):
    answer = connect(*HTTP_ONLY).price_history("gzmt", **SEPTEMBER)
    assert answer.instrument.symbol == "600519.SH"
    assert "taken as the name of 600519.SH" in answer.warnings[0]


def test_a_comparison_reached_through_a_name_says_so(connect):
    comparison = connect(*HTTP_ONLY).compare(["000300.SH", "沪深300"], **SEPTEMBER)
    assert "'沪深300' was taken as the name of 000300.SH" in comparison.warnings[0]


def test_initials_that_may_be_a_us_ticker_are_refused_with_both(connect):
    with pytest.raises(RequestError, match=r"000001\.SZ.*PAYH\.US\. Give"):
        connect(*HTTP_ONLY).price_history("payh", **SEPTEMBER)
    with pytest.raises(RequestError, match=r"PAYH\.US, which could not be checked"):
        connect("cninfo", "eastmoney").price_history("payh", **SEPTEMBER)
    answer = connect(*HTTP_ONLY).price_history("payh", market="CN", **SEPTEMBER)
    assert answer.instrument.symbol == "000001.SZ"


@pytest.mark.parametrize("limits", [{"cache": "only"}, {"as_of": "2024-10-08"}])
def test_an_offline_or_past_read_downloads_no_list(connect, vendors, limits):
    with pytest.raises(RequestError, match="could not be looked up"):
        connect(*HTTP_ONLY).price_history("茅台", **SEPTEMBER, **limits)
    assert connect(*HTTP_ONLY).compare(["茅台"], **SEPTEMBER, **limits).status == "unavailable"
    assert not vendors.requests("cninfo")


async def test_a_list_that_did_not_load_is_not_no_match(start, vendors):
    vendors.replay("cninfo", b"<html>", only="names")
    async with start() as engine:
        result = await run(engine, "search", query="茅台")
        with pytest.raises(RequestError, match="cninfo could not be loaded"):
            await engine.context.identify("茅台", None)
    assert result.status == "unavailable"


async def test_a_short_download_does_not_replace_the_list_on_disk(start, vendors, clock):
    async with start() as engine:
        await run(engine, "search", query="茅台")
    clock.advance(days=8)
    short = {"stockList": [{"code": "000001", "zwjc": "虚构"}]}
    vendors.replay("cninfo", json.dumps(short).encode(), only="names")
    async with start() as engine:
        result = await run(engine, "search", query="茅台")
    assert result.matches[0].symbol == "600519.SH"
    assert "cut short" in result.warnings[0]


async def test_a_delisted_stock_is_marked(start):
    async with start("baostock", "cninfo") as engine:
        result = await run(engine, "search", query="xgts", type="stock")
    assert [(match.symbol, match.delisted) for match in result.matches] == [("600998.SH", True)]
