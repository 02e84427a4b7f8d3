import json

import pytest
from crossquote.gateway import RequestError
from crossquote.sandbox.faults import Fault
from support.samples import SAMPLES, needs_samples

RECORDED = SAMPLES / "quotes-and-master"


def latest(gateway, *codes, **fields):
    return gateway.quotes(codes, **fields)


def test_quotes_match_the_close_and_a_bad_code_does_not_sink_them(connect):
    gateway = connect("tencent", "sina")
    answer = latest(gateway, "600519", "688981.SH", "00700.HK", "AAPL", "000001")
    assert (answer.status, answer.quotes[-1].state) == ("partial", "bad_code")
    for quote in answer.quotes[:-1]:
        bar = gateway.price_history(quote.symbol, "2026-10-16", "2026-10-16", metrics=["high"]).rows.data[0]
        assert (quote.state, quote.last, quote.volume, quote.market_open) == ("traded", bar[4], bar[5], False)
    assert answer.quotes[0].verdict == "confirmed"
    with pytest.raises(RequestError, match="1 to 100"):
        latest(gateway, *map(str, range(600000, 600101)))


def test_disagreement_fallback_and_failure(connect, vendors):
    gateway = connect("tencent", "sina")
    vendors.set_fault("sina", Fault("wrong_values"))
    answer = latest(gateway, "600519")
    assert (answer.status, answer.quotes[0].verdict) == ("partial", "conflict")
    vendors.reset()
    vendors.set_fault("tencent", Fault("blocked"))
    served, unread = latest(gateway, "600519", "AAPL").quotes
    assert (served.source, unread.state) == ("sina", "unavailable")
    latest(gateway, "600519")
    assert len(vendors.requests("tencent")) == 1


def test_yahoo_gets_only_what_is_left(connect, vendors):
    gateway = connect("tencent", "yfinance")
    (first,) = latest(gateway, "AAPL").quotes
    assert not vendors.requests("yfinance")
    vendors.set_fault("tencent", Fault("empty"))
    (second,) = latest(gateway, "AAPL").quotes
    assert second.source == "yfinance"
    assert (second.last, second.previous_close, second.time) == (first.last, first.previous_close, first.time)


def test_sessions_and_a_delisting(connect, clock):
    gateway = connect("tencent", "sina")
    for now, session in {
        "2026-10-16T09:20": "auction",
        "2026-10-16T10:00": "open",
        "2026-10-16T12:00": "break",
        "2026-10-16T15:00": "closed",
        "2026-10-01T10:00": "closed",
        "2028-03-01T10:00": "unknown",
    }.items():
        clock.set(f"{now}+08:00")
        live, gone = latest(gateway, "600519", "600998").quotes
        assert (live.session, gone.state, gone.last) == (session, "delisted", None)


@needs_samples
@pytest.mark.parametrize(
    ("file", "now", "expected"),
    [
        ("sina_sh510500_auction_20260424.utf8", "2026-04-24T09:17", {"510500.SH": ("no_trade", None, None)}),
        (
            "sina_sh600000_bj920080_20260731.gbk",
            "2026-07-31T17:00",
            {"600000.SH": ("traded", 9.51, 138263755), "920080.BJ": ("traded", 20.75, 170061)},
        ),
        (
            "tencent_sh600000_bj920080_20260731.TRUNCATED.gbk",
            "2026-07-31T17:00",
            {"600000.SH": ("traded", 9.51, 138263800), "920080.BJ": ("traded", 20.75, 170100)},
        ),
        ("tencent_sh510500_20200731.utf8", "2020-07-31T17:00", {"510500.SH": ("traded", 7.224, 272478100)}),
        (
            "tencent_4symbols_20261118.gbk",
            "2026-11-18T17:00",
            {
                "000300.SH": ("traded", 3983.77, 16731827100),
                "399006.SZ": ("traded", 2311.62, 14844973900),
                "510300.SH": ("traded", 4.058, 1884361800),
                "600519.SH": ("traded", 1442.66, 2984700),
            },
        ),
        (
            "tencent_lines_20261120.utf8",
            "2026-11-20T17:00",
            {
                "603030.SH": ("traded", 2.11, 183644600),
                "920006.BJ": ("traded", 16.27, 2168500),
                "510300.SH": ("traded", 4.018, 4541717000),
                "300059.SZ": ("traded", 18.41, 224628800),
                "600349.SH": ("not_listed", None, None),
                "600519.SH": ("unavailable", None, None),
            },
        ),
    ],
)
def test_recorded_lines(connect, vendors, clock, file, now, expected):
    vendor = file.partition("_")[0]
    text = (RECORDED / f"{file}.txt").read_text(encoding=file.rpartition(".")[2])
    vendors.replay(vendor, text.encode("gbk"))
    clock.set(f"{now}+08:00")
    quotes = latest(connect(vendor), *expected).quotes
    assert {quote.symbol: (quote.state, quote.last, quote.volume) for quote in quotes} == expected


@needs_samples
def test_recorded_marks(connect, vendors):
    # The recorded lines are of convertible bonds, which are not served, so they get the codes of stocks.
    text = (RECORDED / "tencent_lines_20261120.utf8.txt").read_text(encoding="utf-8")
    vendors.replay("tencent", text.replace("118065", "600001").replace("123001", "000003").encode("gbk"))
    quotes = latest(connect("tencent"), "600001.SH", "000003.SZ").quotes
    assert [(quote.state, quote.last, quote.previous_close) for quote in quotes] == [
        ("suspended", None, 133.888),
        ("delisted", None, 135.998),
    ]


@needs_samples
@pytest.mark.parametrize(
    ("file", "key", "expected"),
    [
        ("fqkline_range_hk00700", "hk00700", ("stale", 437.8, 5607182, "2026-09-08T13:26:48+08:00")),
        ("fqkline_usAAPL_two_bars", "usAAPL", ("stale", 319.97, 39606884, "2026-09-04T16:00:01-04:00")),
    ],
)
def test_recorded_quotes_from_abroad(connect, vendors, file, key, expected):
    cells = json.loads((SAMPLES / "tencent" / f"{file}.json").read_bytes())["data"][key]["qt"][key]
    vendors.replay("tencent", f'v_{key}="{"~".join(cells)}";\n'.encode("gbk"))
    (quote,) = latest(connect("tencent"), f"{key[2:]}.{key[:2]}").quotes
    assert (quote.state, quote.last, quote.volume, quote.time.isoformat()) == expected
