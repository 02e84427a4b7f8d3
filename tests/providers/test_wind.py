import json
import time
from datetime import date, datetime

import pytest
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.mcp_stand_in import text_result
from support.bench import closes, outcome, rows
from support.samples import SAMPLES, needs_samples

RANGE = ("2024-05-06", "2024-06-28")
MAY, JULY = ("2026-05-06", "2026-05-29"), ("2026-07-01", "2026-07-10")
TIER_ONE = ("csindex", "tencent")


def replay(vendors, result):
    vendors.replay("wind", json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode())


def recorded(name):
    text = (SAMPLES / "wind" / name).read_text(encoding="utf-8")
    if ".text." in name:
        return text_result(text)
    return json.loads(text) if ".result." in name else json.loads(text)["result"]


def table(columns, *cells, **more):
    """Made-up values."""
    data = {"columns": [{"name": name} for name in columns.split()], "rows": cells, **more}
    return text_result(json.dumps({"data": data, "error": None}))


def paid_calls(vendors):
    return [seen.symbol for seen in vendors.requests("wind") if seen.operation == "history"]


def outcomes(answer):
    return {attempt.provider: attempt.outcome for attempt in answer.attempts}


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("WIND_API_KEY", MADE_UP_KEYS["WIND_API_KEY"])


@needs_samples
@pytest.mark.parametrize(
    ("name", "symbol", "span", "count", "first"),
    [
        (
            "kline_daily_600519.json",
            "600519.SH",
            JULY,
            8,
            (1180.1, 1196.8, 1166.33, 1193.01, 4247381, 5033838236),
        ),
        (
            "stock_kline_600519_may_before_dividend.result.json",
            "600519.SH",
            MAY,
            18,
            (1365.1, 1379, 1360.05, 1375, 4780604, 6550750940),
        ),
        (
            "stock_kline_0700HK.result.json",
            "00700.HK",
            ("2026-05-29", "2026-06-08"),
            7,
            (428.2, 438.4, 423.6, 427.2, 48005475, 20597452291),
        ),
        (
            "index_kline_000300.json",
            "000300.SH",
            JULY,
            8,
            (4972.69, 5017.38, 4925.63, 4958.98, 34293474700, 1101717525900),
        ),
        (
            "fund_kline_588200_etf.text.json",
            "588200.SH",
            ("2026-07-01", "2026-07-15"),
            11,
            (4.937, 5.082, 4.723, 4.813, 1556905925, 7638840472),
        ),
        # H11077.SH is no symbol of ours, and the reply names none.
        ("index_kline_H11077.json", "000012.SH", JULY, 8, (None, None, None, 189.8864, None, None)),
    ],
)
def test_recorded_history_gives_its_values(bench, name, symbol, span, count, first):
    replay(bench.vendors, recorded(name))
    answer = bench.read("wind", symbol, *span)
    assert (answer.status, len(answer.rows.data)) == ("available", count)
    row = rows(answer)[span[0]]
    assert tuple(row[column] for column in ("open", "high", "low", "close", "volume", "amount")) == first


@needs_samples
def test_recorded_us_days_after_the_dividend_are_served(bench):
    body = json.loads(recorded("stock_kline_AAPL.result.json")["content"][0]["text"])
    del body["data"]["rows"][0]
    replay(bench.vendors, text_result(json.dumps(body)))
    answer = bench.read("wind", "AAPL.US", "2026-05-12", "2026-06-05")
    row = rows(answer)["2026-05-12"]
    assert (answer.status, row["close"], row["volume"]) == ("available", 294.8, 45748129)


@needs_samples
@pytest.mark.parametrize(
    ("name", "symbol", "span", "expected", "detail"),
    [
        ("stock_kline_600519_may_after_dividend.text.json", "600519.SH", MAY, "invalid_result", "adjusted"),
        # Only its first day is adjusted, and by 0.09%.
        (
            "stock_kline_AAPL.result.json",
            "AAPL.US",
            ("2026-05-08", "2026-06-05"),
            "invalid_result",
            "adjusted",
        ),
        ("fund_kline_158001.json", "159001.SZ", JULY, "invalid_result", "NAVs"),
        ("kline_5min_600519.json", "600519.SH", JULY, "invalid_result", "not daily"),
        ("stock_kline_0700HK.result.json", "00005.HK", MAY, "invalid_result", "0700.HK"),
        ("price_indicators_600519.json", "600519.SH", JULY, "invalid_result", "unexpected"),
        ("fund_performance_158001.json", "159001.SZ", JULY, "invalid_result", "unexpected"),
        ("edb_gdp.json", "600519.SH", JULY, "invalid_result", "unexpected"),
        ("err_invalid_windcode.json", "600519.SH", JULY, "empty", "does not know"),
        ("err_fundamentals_no_data.json", "600519.SH", JULY, "empty", "no rows"),
        ("err_edb_not_found.json", "600519.SH", JULY, "empty", "no rows"),
        ("err_daily_limit.text.txt", "600519.SH", JULY, "rate_limited", "used up"),
        (
            "err_temporarily_unavailable.text.json",
            "600519.SH",
            JULY,
            "vendor_error",
            "temporarily_unavailable",
        ),
    ],
)
def test_recorded_replies_that_are_not_traded_prices_give_none(
    connect, key, vendors, name, symbol, span, expected, detail
):
    replay(vendors, recorded(name))
    answer = connect("wind").price_history(symbol, *span, metrics=["high"])
    assert (answer.status, outcome(answer), answer.rows.data) == ("unavailable", expected, [])
    assert detail in answer.attempts[0].detail
    assert len(paid_calls(vendors)) == 1


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (text_result("密钥无效", is_error=True), "auth_failed"),
        (text_result("余额不足"), "rate_limited"),
        (text_result("当前工具并发请求数量超限，请稍后重试", is_error=True), "rate_limited"),
        (text_result('{"data":null,"error":{"code":"MARKET_TARGET_NOT_FOUND"}}'), "empty"),
        (text_result('{"mcp_tool_error_code":7,"mcp_tool_error_msg":"made up"}'), "vendor_error"),
        (text_result('{"data":{"code":500,"message":"made up"}}'), "vendor_error"),
        (text_result("made up", is_error=True), "vendor_error"),
        (text_result("made up"), "invalid_result"),
        (table("TIME MATCH VOLUME", ["2024-05-06", "1"]), "invalid_result"),
        (table("TIME CLOSE VOLUME", ["2024-05-06", "1", "1"]), "invalid_result"),
        (table("TIME MATCH VOLUME", ["2024-05-06T00:00:00.000-04:00", "1", "1"]), "invalid_result"),
        (
            table("TIME MATCH VOLUME", ["2024-05-10", "1", "INVALID"], ["2024-05-11", "1", "INVALID"]),
            "invalid_result",
        ),
    ],
)
def test_failures_that_arrive_as_success_are_named(bench, result, expected):
    replay(bench.vendors, result)
    answer = bench.read("wind", bench.fresh("600{}.SH"))
    assert (outcome(answer), answer.rows.data) == (expected, [])


def test_columns_are_read_by_name_and_a_strange_unit_is_unknown(bench):
    cells = ["12", "10.5", "INVALID", "2024-05-06T00:00:00.000+08:00", "1.26e+4"]
    replay(bench.vendors, table("VOLUME MATCH OPEN TIME TURNOVER", cells, unit={"VOLUME 单位：": "手"}))
    row = rows(bench.read("wind", bench.fresh("600{}.SH"), "2024-05-06", "2024-05-06"))["2024-05-06"]
    assert (row["close"], row["open"], row["volume"], row["amount"]) == (10.5, None, None, 12600)


def test_a_server_that_ignores_the_request_for_traded_prices_is_caught(bench, monkeypatch):
    server = bench.vendors.stand_in("wind")
    usual = server.call_tool
    monkeypatch.setattr(
        server,
        "call_tool",
        lambda tool, arguments, request: usual(tool, arguments | {"aftype": "0"}, request),
    )
    answer = bench.read("wind", bench.fresh("600{}.SH"))
    assert (outcome(answer), "adjusted" in answer.attempts[0].detail) == ("invalid_result", True)


def test_a_us_exchange_is_searched_for_once_and_a_share_class_is_not_guessed(bench):
    assert closes(bench.read("wind", "AMD.US")) == bench.true_closes("AMD.US")
    for symbol in ("AMD.US", "IBM.US", "^DJI.US"):
        assert outcome(bench.read("wind", symbol)) == "ok"
    assert outcome(bench.read("wind", "BRK.B.US")) == "unsupported"
    asked = [arguments["windcode"] for _, arguments in bench.vendors.stand_in("wind").tool_calls]
    assert asked == ["AMD.N", "AMD.O", "AMD.O", "IBM.N", "DJI.GI"]


def test_a_spent_quota_pauses_until_midnight_in_beijing(connect, key, vendors, clock):
    replay(vendors, text_result("单日请求次数超限", is_error=True))
    gateway = connect("wind")
    gateway.price_history("000300.SH", *RANGE)
    (attempt,) = gateway.price_history("000905.SH", *RANGE).attempts
    wait = (attempt.retry_at - clock()).total_seconds()
    since_midnight = (attempt.retry_at - datetime.fromisoformat("2020-01-01T00:00+08:00")).seconds
    assert (attempt.outcome, since_midnight, 0 < wait <= 86400) == ("rate_limited", 0, True)
    assert paid_calls(vendors) == ["000300.SH"]


def test_it_needs_a_key_and_can_be_switched_off(connect, vendors, monkeypatch):
    assert connect("wind").price_history("000300.SH", *RANGE).status == "unsupported"
    monkeypatch.setenv("WIND_API_KEY", "a-made-up-wrong-key")
    assert connect("wind", wind={"enabled": False}).price_history("000300.SH", *RANGE).status == "unsupported"
    assert vendors.requests("wind") == []
    assert outcome(connect("wind").price_history("000300.SH", *RANGE)) == "auth_failed"


def test_it_is_not_contacted_when_tier_one_confirms(connect, key, vendors):
    answer = connect(*TIER_ONE, "wind").price_history("000300.SH", *RANGE)
    assert (answer.status, answer.corroboration.verdict) == ("available", "confirmed")
    assert vendors.requests("wind") == []


def test_it_serves_within_the_deadline_when_all_of_tier_one_hangs(connect, key, vendors):
    hung = (*TIER_ONE, "baostock", "yfinance")
    connect("wind").price_history(
        "000905.SH", *RANGE
    )  # loads the SDK, which this short deadline cannot spare
    for name in hung:
        vendors.set_fault(name, Fault("silent"))
    gateway = connect(*hung, "wind", routing={"deadline": 5})
    began = time.monotonic()
    answer = gateway.price_history("000300.SH", *RANGE)
    assert (answer.status, answer.source) == ("available", "wind")
    assert outcomes(answer)["csindex"] == "timeout"
    assert time.monotonic() - began < 15


@pytest.mark.parametrize(("wrong", "right"), [TIER_ONE, TIER_ONE[::-1]])
def test_it_settles_a_conflict_and_the_dispute_stays(connect, key, vendors, wrong, right):
    day = date(2024, 6, 4)
    vendors.set_fault(wrong, Fault("wrong_values", days=(day,)))
    answer = connect(*TIER_ONE, "wind").price_history("000300.SH", *RANGE)
    assert (answer.status, answer.source, answer.corroboration.verdict) == ("available", right, "majority")
    (dispute,) = answer.corroboration.disputes
    assert dispute.date == day
    assert closes(answer)[str(day)] == dispute.values["wind"] != dispute.values[wrong]
    assert paid_calls(vendors) == ["000300.SH"]
