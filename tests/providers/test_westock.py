"""WeStock: its recorded replies, its paging, and the proof that its prices are as traded."""

import json
from datetime import date

import pytest
from crossquote.gateway import Gateway
from crossquote.providers.westock import Node, shows_adjustment
from crossquote.sandbox import Fault
from crossquote.sandbox.listing import Bar, Listing
from crossquote.sandbox.mcp_stand_in import text_result
from hypothesis import given
from hypothesis import strategies as st
from support.bench import closes, open_bench, outcome, rows
from support.samples import SAMPLES, needs_samples

BATCH, PARTIAL, SINGLE = "kline_batch_11_symbols", "kline_batch_partial", "kline_single_hk01548"
YEAR = ("2025-08-11", "2026-08-14")
# The first three paid too little to show in their own rows.
ADJUSTED = {
    "002371.SZ": BATCH,
    "300308.SZ": BATCH,
    "300522.SZ": BATCH,
    "600519.SH": BATCH,
    "000933.SZ": BATCH,
    "002258.SZ": BATCH,
    "300171.SZ": BATCH,
    "09988.HK": PARTIAL,
}


def recorded(name):
    return (SAMPLES / "westock" / f"{name}.json").read_bytes()


def spelled(symbol):
    return symbol[-2:].lower() + symbol[:-3]


def nodes_of(name, symbol):
    data = json.loads(recorded(name))["data"]
    series = {one["symbol"]: one["data"] for one in data.get("data", ())}
    return series.get(spelled(symbol), data)["nodes"]


def alone(name, symbol):
    """One series of a recording, as the reply for a single code."""
    return json.dumps({"ok": True, "data": {"nodes": nodes_of(name, symbol)}}).encode()


def framed(text):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": text_result(text.decode())}).encode()


def replayed(bench, reply, symbol, span=YEAR):
    """After the stand-in has passed the proof, so that only the reply itself can give it away."""
    assert bench.read("westock", symbol).status == "available"
    bench.vendors.replay("westock", framed(reply))
    return bench.read("westock", symbol, *span)


def calls(bench):
    return [seen.symbol for seen in bench.vendors.requests("westock") if seen.operation == "history"]


@needs_samples
@pytest.mark.parametrize(
    ("name", "symbol", "close", "volume", "amount"),
    [
        (SINGLE, "01548.HK", 24.88, 44_866_604, 1_114_827_184.64),
        (BATCH, "01548.HK", 24.88, 44_866_604, 1_114_827_184.64),
        (BATCH, "688981.SH", 132.87, 77_449_709, 10_285_930_000),
        (BATCH, "002055.SZ", 5.59, 6_144_300, 34_140_000),
        (PARTIAL, "162605.SZ", 1.648, 1_365_800, 2_245_257),
    ],
)
def test_recorded_series_without_payouts_come_with_volume_in_shares(
    bench, name, symbol, close, volume, amount
):
    served = rows(replayed(bench, alone(name, symbol), symbol))

    assert [served[YEAR[1]][column] for column in ("close", "volume", "amount")] == [close, volume, amount]
    assert {day: (row["open"], row["high"], row["low"], row["close"]) for day, row in served.items()} == {
        node["date"]: (node["open"], node["high"], node["low"], node["last"])
        for node in nodes_of(name, symbol)
        if node["date"] >= YEAR[0]
    }
    for row in served.values():
        assert row["low"] * 0.98 < row["amount"] / row["volume"] < row["high"] * 1.02


@needs_samples
def test_the_recorded_600_rows_come_oldest_first(bench):
    served = closes(replayed(bench, recorded(SINGLE), "01548.HK", ("2024-03-05", YEAR[1])))
    assert (len(served), next(iter(served.items()))) == (600, ("2024-03-05", 14.98))


@needs_samples
@pytest.mark.parametrize(
    ("name", "symbol", "close"), [(BATCH, "000300.SH", 4665.88), (PARTIAL, "399006.SZ", 3626.3)]
)
def test_a_recorded_index_is_found_in_its_batch_and_has_no_volume(bench, name, symbol, close):
    answer = replayed(bench, recorded(name), symbol)
    assert (answer.status, closes(answer)[YEAR[1]]) == ("available", close)
    assert {row["volume"] for row in rows(answer).values()} == {None}


@needs_samples
@pytest.mark.parametrize("symbol", ADJUSTED)
def test_a_recorded_forward_adjusted_reply_is_refused(bench, symbol):
    answer = replayed(bench, recorded(ADJUSTED[symbol]), symbol)
    assert (outcome(answer), answer.rows.data) == ("invalid_result", [])
    assert "adjusted" in answer.attempts[0].detail


@needs_samples
@pytest.mark.parametrize("symbol", list(ADJUSTED)[3:])
def test_a_large_recorded_payout_shows_in_the_series_itself(bench, symbol):
    answer = replayed(bench, alone(ADJUSTED[symbol], symbol), symbol)
    assert (outcome(answer), "adjusted" in answer.attempts[0].detail) == ("invalid_result", True)


@needs_samples
@pytest.mark.parametrize("symbol", list(ADJUSTED)[:3])
def test_a_small_recorded_payout_is_refused_from_a_vendor_that_always_adjusts(vendors, clock, symbol):
    bars = [
        Bar(
            date.fromisoformat(node["date"]),
            *map(node.get, ("open", "high", "low", "last")),
            node["volume"] * 100,
            node["amount"],
        )
        for node in reversed(nodes_of(BATCH, symbol))
    ]
    vendors.market.add(Listing(symbol, "stock", "Recorded", bars))
    vendors.stand_in("westock").adjusts_for = {None, "", "bfq", "qfq"}
    with Gateway({"routing": {"providers": ["westock"]}}, sandbox=vendors, clock=clock) as gateway:
        answer = gateway.price_history(symbol, *YEAR)
    assert (outcome(answer), answer.rows.data) == ("invalid_result", [])


@needs_samples
def test_the_recorded_error_in_a_batch_is_empty_and_a_batch_without_the_code_is_refused(bench):
    # The recorded code, sh162605, is on no exchange, so no request can name it.
    reply = recorded(PARTIAL).replace(b"sh162605", b"sh600001")
    assert outcome(replayed(bench, reply, "600001.SH")) == "empty"
    assert outcome(replayed(bench.reset(), reply, "399001.SZ")) == "invalid_result"


@needs_samples
def test_the_one_tool_called_is_a_recorded_one(bench):
    names = (SAMPLES / "westock" / "tool_names.txt").read_text().split()
    bench.read("westock", bench.fresh("510{}.SH"))
    assert {tool for tool, _ in bench.vendors.stand_in("westock").tool_calls} == {"data_kline"} <= set(names)


@pytest.mark.parametrize("symbol", ["600100.SH", "00100.HK", "IBM.US"])
@pytest.mark.parametrize(
    "adjusts_for", [{"qfq"}, {None, "qfq"}, {None, "", "qfq"}, {None, "", "bfq", "qfq"}], ids=len
)
def test_whatever_the_default_is_prices_are_as_traded_or_refused(symbol, adjusts_for):
    with open_bench() as bench:
        bench.vendors.stand_in("westock").adjusts_for = adjusts_for
        answer = bench.read("westock", symbol)
        if "bfq" in adjusts_for:
            assert (outcome(answer), answer.rows.data) == ("invalid_result", [])
            assert bench.read("westock", "000300.SH").status == "available"
        else:
            assert closes(answer) == bench.true_closes(symbol)


def test_the_proof_is_made_once_a_day_and_notices_a_changed_default():
    with open_bench() as bench:
        for symbol in ("600100.SH", "600101.SH"):
            bench.read("westock", symbol)
        assert calls(bench) == ["600519.SH", "600519.SH", "600100.SH", "600101.SH"]

        bench.vendors.stand_in("westock").adjusts_for = {None, "qfq"}
        bench.clock.advance(hours=25)
        assert closes(bench.read("westock", "600102.SH")) == bench.true_closes("600102.SH")


def test_a_default_that_changes_within_the_day_shows_in_the_rows_and_renews_the_proof():
    with open_bench() as bench:
        bench.read("westock", "600100.SH")
        bench.vendors.stand_in("westock").adjusts_for = {None, "qfq"}
        assert outcome(bench.read("westock", "600101.SH")) == "invalid_result"
        assert closes(bench.read("westock", "600101.SH")) == bench.true_closes("600101.SH")


def test_a_long_range_is_paged_under_the_row_cap(bench):
    symbol, span = bench.fresh("600{}.SH"), ("2023-04-03", "2026-10-30")
    answer = bench.read("westock", symbol, *span)
    assert (answer.status, closes(answer)) == ("available", bench.true_closes(symbol, *span))
    assert calls(bench).count(symbol) == 4


def test_pages_before_the_listing_do_not_fail_the_read(bench):
    answer = bench.read("westock", "301999.SZ", "2022-01-04", "2024-06-28")
    assert answer.actual_start == date(2024, 3, 15)


def test_a_us_index_goes_by_the_vendors_name(bench):
    assert closes(bench.read("westock", "^GSPC.US")) == bench.true_closes("^GSPC.US")


def test_a_nav_is_never_asked_for(bench):
    assert bench.read("westock", "510300.OF").status == "unsupported"
    assert calls(bench) == []


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("查询行情异常：error_type=2 suggest=2 msg=服务限频", "rate_limited"),
        ('{"ok":false,"message":"服务限频"}', "rate_limited"),
        ('{"ok":false,"message":"K线数据为空"}', "empty"),
        ('{"ok":false,"message":"made-up failure"}', "vendor_error"),
        ("参数错误", "vendor_error"),
        ('{"ok":true,"data":{}}', "invalid_result"),
        ('{"ok":true}', "invalid_result"),
    ],
)
def test_errors_that_arrive_as_success(bench, reply, expected):
    assert outcome(replayed(bench, reply.encode(), bench.fresh("600{}.SH"))) == expected


def test_tencent_is_no_witness_but_its_disagreement_is_a_conflict(vendors, clock):
    settings = {"routing": {"providers": ["westock", "tencent"], "grace": 30}}
    with Gateway(settings, sandbox=vendors, clock=clock) as gateway:
        agreed = gateway.price_history("600100.SH", metrics=["high"])
        vendors.set_fault("westock", Fault("wrong_values"))
        disputed = gateway.price_history("600101.SH", metrics=["high"])
    assert (agreed.source, agreed.corroboration.verdict) == ("westock", "single_source")
    assert disputed.corroboration.verdict == "conflict"


def test_wrong_prices_that_pass_its_own_checks_are_outvoted_though_it_ranks_first(vendors, clock):
    vendors.set_fault("westock", Fault("wrong_values", factor=0.99))
    settings = {"routing": {"providers": ["westock", "tencent", "baostock"], "grace": 30, "deadline": 60}}
    with Gateway(settings, sandbox=vendors, clock=clock) as gateway:
        answer = gateway.price_history("600100.SH", metrics=["high"])
    assert (answer.source, answer.corroboration.verdict) == ("baostock", "majority")


@given(st.integers(10, 200_000), st.integers(1_000, 10**9), st.integers(1, 10))
def test_the_vendors_rounding_never_looks_like_adjustment(cents, shares, days):
    price = cents / 100
    prices = dict.fromkeys(("last", "low", "high"), price)
    node = Node(date="2024-09-30", volume=shares // 100, amount=round(price * shares, -4), **prices)
    assert not shows_adjustment("sh600000", [node] * days)


def test_us_prices_that_are_adjusted_for_splits_alone_fail_the_trial(vendors, clock):
    listing = vendors.market.listing("NVDA.US")
    # Already divided by the split, so that asking for adjusted prices takes off only the dividends.
    listing.events = [event for event in listing.events if event.split == 1]
    with Gateway({"routing": {"providers": ["westock"]}}, sandbox=vendors, clock=clock) as gateway:
        answer = gateway.price_history("IBM", "2024-09-01", "2024-09-30")
    assert [attempt.outcome for attempt in answer.attempts] == ["invalid_result"]
