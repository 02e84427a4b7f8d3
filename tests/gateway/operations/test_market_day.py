"""A day's breadth, movers and sectors without a key. The market is made up, but for the samples."""

import json
from datetime import date
from statistics import fmean

import mcp
import pytest
from crossquote.contracts.errors import RequestError
from crossquote.contracts.outcomes import VendorFailure
from crossquote.gateway import Gateway
from crossquote.gateway.charts.views import chart_of
from crossquote.gateway.doctor.market_checks import industry_findings
from crossquote.gateway.mcp_server.server import build_server
from crossquote.gateway.starting import Options, started
from crossquote.providers.baostock_rows import industry_list
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.listing import Bar, Listing
from support.deep_doctor import change_replies, changed_fields, deep
from support.frozen import snapshot
from support.loopback import loopback_settings, write_settings
from support.samples import SAMPLES, needs_samples
from support.stand_ins import stand_ins
from support.whole_market import day_frame

QUOTES = ("cninfo", "tencent", "sina")
KEYLESS = (*QUOTES, "baostock")
DAY = "2024-09-24"


@pytest.fixture
def vendors(clock):
    clock.set(f"{DAY}T18:30+08:00")
    with stand_ins(clock, stocks=170) as running:
        yield running


def by_symbol(answer):
    return {one["ts_code"]: one for one in answer.rows.records()}


def codes(answer):
    return {notice.code for notice in answer.notices}


def add_stock(vendors, symbol, name, reference, close):
    bars = [
        Bar(date(2024, 9, 23), *[reference] * 4, 10_000, reference * 10_000),
        Bar(date(2024, 9, 24), *[close] * 4, 10_000, close * 10_000),
    ]
    vendors.market.add(Listing(symbol, "stock", name, bars, listed=date(2020, 1, 2)), in_stock_list=True)


def test_every_source_gives_the_same_day(connect, vendors, clock, monkeypatch):
    gateway = connect(*KEYLESS)
    for day in ("2024-05-07", "2024-05-20", "2024-09-19"):  # a limit of 5%, a split, and a first day
        clock.set(f"{day}T18:30+08:00")
        first, *others = (gateway.dataset("market_day", provider=name) for name in KEYLESS[1:])
        assert (first.status, first.arguments["date"], first.summary["is_final"]) == ("available", day, True)
        for other in others:
            assert other.status == "available"
            assert [row[2:] for row in other.rows.data] == [row[2:] for row in first.rows.data]
            assert (other.summary["breadth"], other.summary["limits"]) == (
                first.summary["breadth"],
                first.summary["limits"],
            )
        rows = by_symbol(first)
        assert not {"003001.SZ", "600998.SH", "605000.SH"} & set(rows)  # suspended or delisted
        assert first.summary["stocks"]["suspended"] >= 1
        assert abs(rows["600519.SH"]["pct_chg"]) < 10
        assert (rows["605001.SH"]["limit"] == "down") == (day == "2024-05-07")
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    keyed = connect(*QUOTES, "tushare").dataset("market_day")
    assert (keyed.source, keyed.units) == ("tushare", first.units)
    assert set(keyed.rows.columns) == set(first.rows.columns)
    assert by_symbol(keyed)["600519.SH"]["name"] == "贵州茅台"
    assert all(mover["name"] for mover in keyed.summary["top_gainers"])
    for column in ("close", "pct_chg", "vol", "amount"):
        assert by_symbol(keyed)["600519.SH"][column] == pytest.approx(rows["600519.SH"][column], abs=0.01)


def test_an_open_market_says_so_and_is_never_kept_as_a_close(connect, vendors, clock):
    gateway = connect(*QUOTES)
    clock.set(f"{DAY}T14:59+08:00")
    so_far = gateway.dataset("market_day")
    assert (so_far.arguments["date"], so_far.summary["is_final"]) == (DAY, False)
    assert "14:59" in so_far.warnings[0]
    assert gateway.dataset("market_day", date="today").cache.state == "hit"
    clock.advance(minutes=31)
    closed = gateway.dataset("market_day")
    assert (closed.cache.state, closed.summary["is_final"]) == ("miss", True)
    assert by_symbol(closed)["600519.SH"]["close"] != by_symbol(so_far)["600519.SH"]["close"]
    clock.set("2024-09-25T09:20+08:00")  # quotes have moved on, but the close was kept
    before_the_open = gateway.dataset("market_day")
    assert (before_the_open.rows.data, "stale" in codes(before_the_open)) == (closed.rows.data, True)
    early = gateway.dataset("market_day", date="today")
    assert (early.status, early.next_step) == ("unavailable", f"Ask for {DAY}.")
    assert len(vendors.requests("tencent")) == 2


def test_closed_days_future_days_and_days_that_quotes_cannot_show(connect, clock):
    gateway = connect(*QUOTES)
    clock.set("2024-10-05T12:00+08:00")
    holiday = gateway.dataset("market_day")
    assert (holiday.status, holiday.arguments["date"]) == ("available", "2024-09-30")
    assert gateway.dataset("market_day", date="2024-10-01").status == "no_data"
    for earlier in (gateway.dataset("market_day", date=DAY), gateway.dataset("sector_performance")):
        assert (earlier.status, "baostock" in earlier.next_step) == ("unsupported", True)
    with pytest.raises(RequestError, match="still to come"):
        gateway.dataset("market_day", date="2024-10-08")
    with pytest.raises(RequestError, match="tencent"):
        gateway.dataset("market_day", provider="tencnet")


def test_beijing_counts_and_b_shares_old_codes_and_new_listings_do_not_mislead(connect, vendors):
    add_stock(vendors, "920001.BJ", "虚构北证", 10.0, 13.0)
    add_stock(vendors, "830001.BJ", "虚构北证", 10.0, 13.0)
    add_stock(vendors, "900901.SH", "虚构B股", 1.0, 1.1)
    add_stock(vendors, "603001.SH", "C虚构", 10.0, 11.0)
    add_stock(vendors, "603002.SH", "虚构复牌", 10.0, 25.0)
    answer = connect(*QUOTES).dataset("market_day")
    rows = by_symbol(answer)
    assert [rows[one]["limit"] for one in ("920001.BJ", "603001.SH", "603002.SH")] == ["up", "none", "none"]
    assert not {"830001.BJ", "900901.SH"} & set(rows)
    assert (answer.summary["stocks"]["BJ"], answer.summary["limits"]["no_limit"]) == (1, 2)
    top = {"ts_code": "603002.SH", "name": "虚构复牌", "pct_chg": 150, "limit": "none"}
    assert answer.summary["top_gainers"][0] == top
    bands, movers = chart_of(answer)["rankings"]
    assert sum(bar["value"] for bar in bands["bars"]) == answer.rows.total
    assert movers["bars"][0]["label"] == "603002.SH 虚构复牌"


def test_one_vendor_gives_every_row_and_the_other_is_its_witness(connect, vendors):
    gateway = connect(*QUOTES)
    whole = gateway.dataset("market_day")
    vendors.set_fault("tencent", Fault("empty", "600519.SH", "quote"))
    other = gateway.dataset("market_day", cache="refresh")
    assert (other.status, other.source, other.rows.data) == ("available", "sina", whole.rows.data)
    vendors.set_fault("tencent", Fault("wrong_values", "600519.SH", "quote", factor=1.02))
    disputed = gateway.dataset("market_day", cache="refresh")
    assert (disputed.status, disputed.summary["breadth"]["unknown"]) == ("partial", 1)
    assert ("witnesses" in codes(disputed), "600519.SH" in by_symbol(disputed)) == (True, False)
    vendors.set_fault("tencent", Fault("wrong_values", factor=1.02))
    assert gateway.dataset("market_day", cache="refresh").status == "unavailable"


def test_a_failed_batch_leaves_rows_but_no_breadth(connect, vendors, monkeypatch):
    monkeypatch.setattr("crossquote.providers.tencent.Tencent.quote_sweep", 50)
    vendors.set_fault("tencent", Fault("malformed", times=1))
    gateway = connect("cninfo", "tencent")
    answer = gateway.dataset("market_day")
    assert (answer.status, answer.summary["stocks_read"]) == ("partial", answer.rows.total)
    assert ("breadth" in answer.summary, "rankings" in chart_of(answer)) == (False, False)
    assert gateway.dataset("market_day").rows.total > answer.rows.total  # it was not kept


def test_a_reply_that_lacks_its_end_is_not_taken_for_stocks_without_trades(connect, vendors, monkeypatch):
    def without_the_last_twenty(request, response):
        return {"body": b"".join(response.body.splitlines(keepends=True)[:-20])}

    change_replies(monkeypatch, vendors, "tencent", without_the_last_twenty)
    alone = connect("cninfo", "tencent").dataset("market_day")
    assert (alone.status, alone.summary["stocks_unknown"]) == ("partial", 20)
    assert connect(*QUOTES).dataset("market_day").source == "sina"


def test_a_listing_since_the_last_read_of_the_stocks_is_among_the_movers(connect, vendors, clock):
    gateway = connect(*QUOTES)
    clock.set("2024-09-19T18:30+08:00")
    gateway.dataset("market_day")
    add_stock(vendors, "603001.SH", "N虚构", 10.0, 30.0)
    vendors.set_fault("cninfo", Fault("slow", seconds=0.1))
    clock.set(f"{DAY}T18:30+08:00")
    assert gateway.dataset("market_day").summary["top_gainers"][0]["ts_code"] == "603001.SH"
    vendors.set_fault("cninfo", Fault("empty"))
    clock.advance(days=2)
    assert f"The list of stocks is that of {DAY}" in " ".join(gateway.dataset("market_day").warnings)


def test_a_snapshot_of_a_day_without_a_key_can_be_updated(vendors, clock, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["baostock"]))
    clock.advance(days=2)
    datasets = ("--dataset", "market_day", "--dataset", "sector_performance")
    snapshot("create", "old", "000300.SH", "--start", "2024-09-02", "--end", DAY, *datasets)
    snapshot("update", "old", "new", "--end", "2024-09-25")
    with Gateway(snapshot="new") as frozen:
        for name, column in (("market_day", "trade_date"), ("sector_performance", "date")):
            answer = frozen.dataset(name)
            assert (answer.source, answer.summary["is_final"]) == ("baostock", True)
            assert answer.rows.cells(column)[0].replace("-", "") == "20240925"


def test_a_snapshot_can_pin_any_provider_that_a_live_read_can(vendors, clock, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["baostock"]))
    clock.advance(days=2)
    pinned = (
        "--dataset",
        "market_day provider=baostock",
        "--dataset",
        "sector_performance provider=baostock",
    )
    snapshot("create", "pinned", "000300.SH", "--start", "2024-09-02", "--end", DAY, *pinned)
    with Gateway(snapshot="pinned") as frozen:
        for name in ("market_day", "sector_performance"):
            answer = frozen.dataset(name, provider="baostock")
            assert (answer.status, answer.source) == ("available", "baostock")


def test_a_list_that_is_cut_short_or_lacking_gives_no_breadth(connect, vendors):
    vendors.set_fault("cninfo", Fault("truncated"))
    answer = connect(*QUOTES).dataset("market_day")
    assert (answer.status, "cninfo" in answer.reason) == ("unavailable", True)
    assert connect("tencent", "sina").dataset("market_day").status == "unsupported"
    assert not vendors.requests("tencent")


def test_slow_reads_go_on_and_the_next_request_has_them(connect, vendors):
    slow = (Fault("slow", only=name, seconds=0.4) for name in ("market_day", "query_stock_industry"))
    vendors.set_fault("baostock", *slow)
    gateway = connect(*KEYLESS, routing={"deadline": 0.2})
    first = gateway.dataset("sector_performance", date="2024-09-20")
    assert (first.status, "--wait" in first.next_step) == ("unavailable", True)
    assert first.attempts[-1].retry_at
    waited = gateway.dataset("sector_performance", date="2024-09-20", wait=True)
    assert (waited.status, waited.rows.cells("list_date")[0]) == ("available", "2024-09-16")
    assert gateway.dataset("sector_performance", date="2024-09-20", cache="only").rows == waited.rows
    asked = [one.operation for one in vendors.requests("baostock")]
    assert (asked.count("market_day"), asked.count("query_stock_industry")) == (1, 1)

    vendors.set_fault("baostock", Fault("error", only="query_stock_industry"))
    next_week = gateway.dataset("sector_performance", wait=True)
    assert (next_week.status, next_week.rows.cells("list_date")[0]) == ("partial", "2024-09-16")
    vendors.set_fault("baostock", Fault("truncated", only="market_day", keep=100))
    assert "cut short" in gateway.dataset("market_day", date="2024-09-19", wait=True).reason
    vendors.set_fault("baostock", Fault("slow", only="market_day", seconds=0.4))
    assert "the try before failed" in gateway.dataset("market_day", date="2024-09-19").reason


def test_sectors_follow_from_the_stocks_and_keep_to_as_of(connect, vendors, clock):
    add_stock(vendors, "920001.BJ", "虚构北证", 10.0, 11.0)
    gateway = connect(*KEYLESS)
    sectors, stocks = gateway.dataset("sector_performance"), by_symbol(gateway.dataset("market_day"))
    industries = gateway.dataset("stock_industry").rows.records()
    best, counts = sectors.summary["best"][0], sectors.summary["counts"]
    members = (
        f"{one['code'][3:]}.{one['code'][:2].upper()}"
        for one in industries
        if one["industry"] == best["sector"]
    )
    moves = {symbol: stocks[symbol]["pct_chg"] for symbol in members if symbol in stocks}
    assert (best["pct_chg"], best["stocks"]) == (round(fmean(moves.values()), 2), len(moves))
    assert best["leader"].startswith(f"{(leader := max(moves, key=moves.get))} {stocks[leader]['name']}")
    assert counts["stocks"] + counts["without_industry"] + counts["left_out"] == len(stocks)
    assert chart_of(sectors)["rankings"][0]["bars"][0]["label"] == best["sector"]
    clock.advance(days=30)
    for name in ("market_day", "sector_performance"):
        past = gateway.dataset(name, as_of="2024-09-22")
        assert (past.status, past.arguments["date"]) == ("available", "2024-09-20")
        assert "Made-up" not in past.model_dump_json()
    assert set(past.rows.cells("list_date")) == {"2024-09-16"}


@pytest.mark.anyio
async def test_a_model_gets_each_in_one_small_answer(vendors, clock):
    clock.set(f"{DAY}T10:30+08:00")
    options = Options(loopback_settings(vendors, KEYLESS), clock=clock)
    async with started(options) as engine, mcp.Client(build_server(engine)) as client:
        for name, keys in (
            ("market_day", ("top_gainers", "top_losers")),
            ("sector_performance", ("best", "worst")),
        ):
            result = await client.call_tool("query_dataset", {"dataset": name})
            answer = result.structured_content
            assert (answer["status"], answer["summary"]["is_final"]) == ("available", False)
            assert "10:30" in answer["warnings"][0]
            assert [len(answer["summary"][key]) for key in keys] == [5, 5]
            seen = result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})
            assert len(json.dumps(seen, ensure_ascii=False, separators=(",", ":")).encode()) <= 6000


def test_the_doctor_notices_a_vendor_that_drops_the_end_of_a_long_request_or_a_board(vendors, monkeypatch):
    def without_beijing(request, response):
        return {"body": response.body.replace(b"v_bj", b"v_nq")}

    def first_sixty(request, response):
        return (
            {"body": b"".join(response.body.splitlines(keepends=True)[:60])}
            if request.operation == "quote"
            else None
        )

    change_replies(monkeypatch, vendors, "sina", first_sixty)
    change_replies(monkeypatch, vendors, "tencent", without_beijing)
    report = deep(vendors, "sina tencent")
    assert [changed_fields(report, name, "sweep") for name in ("sina", "tencent")] == [{"quotes"}] * 2


@needs_samples
def test_recorded_rows_give_the_vendors_own_moves(connect, vendors, clock):
    saved = json.loads((SAMPLES / "baostock-market" / "daily_AStock_20261020.EXCERPT.json").read_bytes())
    made_up = [saved["rows"][0][0], "sz.300750", *saved["rows"][0][2:]]  # without ChiNext a day is cut short
    vendors.replay("baostock", day_frame(saved["fields"], [*saved["rows"], made_up]), only="market_day")
    clock.set("2026-10-21T12:00+08:00")
    answer = connect("baostock").dataset("market_day")
    recorded = {f"{row[1][3:]}.{row[1][:2].upper()}": float(row[12]) for row in saved["rows"] if row[12]}
    assert {symbol: by_symbol(answer)[symbol]["pct_chg"] for symbol in recorded} == recorded
    assert (answer.rows.total, answer.summary["stocks"]["suspended"]) == (12, 2)
    assert (by_symbol(answer)["600000.SH"]["vol"], by_symbol(answer)["600000.SH"]["amount"]) == (
        605132.55,
        589321.38,
    )


@needs_samples
def test_recorded_quotes_give_the_vendors_own_moves_and_limit(connect, vendors, clock):
    for symbol in ("603030.SH", "920006.BJ", "600349.SH", "300059.SZ"):
        add_stock(vendors, symbol, "虚构", 10.0, 10.0)
    lines = (SAMPLES / "quotes-and-master" / "tencent_lines_20261120.utf8.txt").read_text(encoding="utf-8")
    vendors.replay("tencent", lines.encode("gbk"), only="quote")
    clock.set("2026-11-20T17:00+08:00")
    answer = connect("cninfo", "tencent").dataset("market_day")
    assert [(one["name"], round(one["pct_chg"], 2), one["limit"]) for one in answer.rows.records()] == [
        ("东方财富", 0.22, None),
        ("全筑股份", -9.83, "down"),
        ("晟楠科技", -2.63, None),
    ]
    assert (answer.status, "breadth" in answer.summary) == ("partial", False)  # the other lines are lacking


@needs_samples
def test_the_recorded_industry_is_read_and_is_no_whole_list(connect, vendors):
    recorded = SAMPLES / "baostock-market" / "query_stock_industry.response.bin"
    vendors.replay("baostock", recorded.read_bytes(), only="query_stock_industry")
    rows = connect("baostock").dataset("stock_industry", code="600000.SH").rows
    listed = industry_list({name: rows.cells(name) for name in rows.columns})
    assert listed == (
        date(2026, 4, 20),
        "证监会行业分类",
        {"600000.SH": "J66货币金融服务"},
        {"600000.SH": "浦发银行"},
    )
    with pytest.raises(VendorFailure, match="cut short"):
        industry_findings(listed, date(2026, 4, 24))
    with pytest.raises(VendorFailure, match="later than"):
        industry_findings(listed, date(2026, 4, 19))
