"""The sandbox, read through plain HTTP and the real baostock library rather than through our adapters."""

import http.client
import json
import re
import socket
import struct
import threading
import time
import zlib
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import urlsplit

import baostock
import pytest
from baostock.common import contants, context
from crossquote.sandbox import Bar, Event, Fault, Listing, Market, Sandbox

CALENDAR_DAYS = [date(2009, 12, 1) + timedelta(days=offset) for offset in range(6240)]
WEEKDAYS = [day for day in CALENDAR_DAYS if day.weekday() < 5]
SESSIONS = dict.fromkeys(("CN", "HK", "US"), WEEKDAYS)
START, END = date(2024, 9, 2), date(2024, 9, 30)


@pytest.fixture
def clock():
    return SimpleNamespace(now=datetime.fromisoformat("2026-03-14T12:00+08:00"))


@pytest.fixture
def box(clock):
    with Sandbox(Market(SESSIONS), clock=lambda: clock.now) as sandbox:
        yield sandbox


@pytest.fixture
def bao(box, monkeypatch):
    monkeypatch.setattr(contants, "BAOSTOCK_SERVER_IP", "127.0.0.1")
    monkeypatch.setattr(contants, "BAOSTOCK_SERVER_PORT", address(box, "baostock")[1])
    assert baostock.login().error_code == "0"
    with context.default_socket as connection:
        connection.settimeout(10)
        yield baostock


def address(box, vendor):
    url = urlsplit(box.base_urls[vendor])
    return url.hostname, url.port


def get(box, vendor, target, headers=None, timeout=10):
    with closing(http.client.HTTPConnection(*address(box, vendor), timeout=timeout)) as connection:
        connection.request("GET", target, headers=headers or {})
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def csindex_target(code="000300", start=START, end=END):
    return f"/csindex-home/perf/index-perf?indexCode={code}&startDate={start:%Y%m%d}&endDate={end:%Y%m%d}"


def tencent_target(key="sh600519", start=START, end=END, count=640):
    return f"/appstock/app/fqkline/get?param={key},day,{start},{end},{count},"


def yahoo_target(symbol="AAPL", start=START, end=END):
    since, until = ((day - date(1970, 1, 1)).days * 86400 for day in (start, end + timedelta(days=1)))
    return f"/v8/finance/chart/{symbol}?period1={since}&period2={until}&interval=1d&events=div,splits"


def tencent(box, key, *args, **kwargs):
    return json.loads(get(box, "tencent", tencent_target(key, *args, **kwargs)).body)["data"][key]


def yahoo(box, *args):
    return json.loads(get(box, "yfinance", yahoo_target(*args)).body)["chart"]["result"][0]


def variable(body, name):
    return json.loads(re.search(rf"var {name} = (.*?);", body.decode("utf-8-sig"))[1])


def drain(result):
    rows = []
    while result.next():
        rows.append(result.get_row_data())
    assert result.error_code == "0"
    return rows


def bao_bars(bao, code="sh.600519", start=START, end=END, fields="date,close", **options):
    return bao.query_history_k_data_plus(code, fields, str(start), str(end), **options)


def frame(kind, *fields):
    body = "\x01".join(fields)
    message = f"00.9.10\x01{kind}\x01{len(body):010d}{body}".encode()
    return message + b"\x01%d\n" % zlib.crc32(message)


def true_closes(box, symbol, start=START, end=END):
    return [bar.close for bar in box.market.listing(symbol).bars if start <= bar.date <= end]


def read_csindex(body):
    rows = json.loads(body)["data"]
    return rows and rows[0]["indexCode"], [row["close"] for row in rows]


def read_tencent(body):
    series = json.loads(body)["data"]["sh600519"]
    return series["qt"]["sh600519"][2], [float(row[2]) for row in series["day"]]


def read_yahoo(body):
    result = json.loads(body)["chart"]["result"][0]
    return result["meta"]["symbol"], result["indicators"]["quote"][0].get("close", [])


def read_eastmoney(body):
    return variable(body, "fS_code"), [point["y"] for point in variable(body, "Data_netWorthTrend")]


HTTP_VENDORS = {
    "csindex": ("000300.SH", csindex_target(), read_csindex, 403),
    "tencent": ("600519.SH", tencent_target(), read_tencent, 501),
    "yfinance": ("AAPL.US", yahoo_target(), read_yahoo, 429),
    "eastmoney": ("161725.OF", "/pingzhongdata/161725.js", read_eastmoney, 403),
}


class TestMarket:
    @pytest.mark.parametrize(
        ("symbol", "kind", "decimals"),
        [
            ("600519.SH", "stock", 2),
            ("000001.SZ", "stock", 2),
            ("920748.BJ", "stock", 2),
            ("00700.HK", "stock", 3),
            ("BRK.B.US", "stock", 2),
            ("510300.SH", "etf", 3),
            ("SPY.US", "etf", 2),
            ("000001.SH", "index", 2),
            ("H00300.CSI", "index", 2),
            ("HSI.HK", "index", 2),
            ("^GSPC.US", "index", 2),
            ("161725.OF", "fund", 4),
        ],
    )
    def test_history_is_plausible(self, symbol, kind, decimals):
        listing = Market(SESSIONS).listing(symbol)
        assert (listing.kind, listing.listed, listing.bars[-1].date) == (kind, date(2010, 1, 1), WEEKDAYS[-1])
        events = {event.date: event for event in listing.events}
        for before, bar in pairwise(listing.bars):
            event = events.get(bar.date, Event(bar.date))
            assert before.date < bar.date
            assert abs(bar.close / ((before.close - event.cash) / event.split) - 1) < 0.05
            assert bar.close == round(bar.close, decimals)
            if kind != "fund":
                assert 0 < bar.low <= min(bar.open, bar.close) <= max(bar.open, bar.close) <= bar.high
                assert bar.volume % 100 == 0
            if kind in ("stock", "etf"):
                assert bar.low - 1e-4 <= bar.amount / bar.volume <= bar.high + 1e-4

    def test_a_seed_fixes_the_history_whatever_the_order_of_asking(self):
        first, second = Market(SESSIONS, seed=7), Market(SESSIONS, seed=7)
        second.listing("AAPL.US")
        assert first.listing("600519.SH") == second.listing("600519.SH")
        assert first.listing("600519.SH") != Market(SESSIONS, seed=8).listing("600519.SH")

    @pytest.mark.parametrize("symbol", ["609999.SH", "999999.OF", "NOSUCH.US", "600519", "60051.SH", ""])
    def test_unknown_symbols(self, symbol):
        assert Market(SESSIONS).listing(symbol) is None

    def test_scheduled_events(self):
        market = Market(SESSIONS)
        stock, fund = market.listing("600519.SH"), market.listing("161725.OF")
        assert [(event.date, event.split) for event in stock.events if event.date.year == 2024] == [
            (date(2024, 5, 20), 2),
            (date(2024, 6, 17), 1),
        ]
        assert stock.suspended == [date(2023, 3, day) for day in range(6, 11)]
        assert not {bar.date for bar in stock.bars} & set(stock.suspended)
        assert Event(date(2020, 12, 15), split=1.5) in fund.events
        assert {date(2023, 12, 31), date(2024, 6, 30)} <= {bar.date for bar in fund.bars}
        assert market.listing("NEWCO.US").listed == date(2024, 3, 15)
        assert market.listing("600998.SH").bars[-1].date == date(2022, 6, 30)
        assert market.listing("000198.OF").kind == "money_fund"

    def test_an_added_listing_is_served(self, box):
        box.market.add(
            Listing("000300.SH", "index", "Mine", [Bar(START, None, None, None, 12.5, None, None)])
        )
        (row,) = json.loads(get(box, "csindex", csindex_target()).body)["data"]
        assert (row["indexNameCn"], row["open"], row["close"]) == ("Mine", None, 12.5)


@pytest.mark.parametrize("vendor", HTTP_VENDORS)
class TestHttpFaults:
    def test_content(self, box, vendor):
        symbol, target, read, _ = HTTP_VENDORS[vendor]

        def under(*faults):
            box.set_fault(vendor, *faults)
            return read(get(box, vendor, target).body)

        identity, closes = under()
        span = (date.min, date(2026, 3, 13)) if vendor == "eastmoney" else (START, END)
        assert closes == pytest.approx(true_closes(box, symbol, *span))
        assert under(Fault("empty"))[1] == []
        assert under(Fault("truncated", keep=3))[1] == closes[-3:]
        assert len(under(Fault("gap", days=(END,)))[1]) == len(closes) - 1
        assert under(Fault("wrong_values", factor=-2))[1] == pytest.approx([-2 * close for close in closes])
        one_wrong = under(Fault("wrong_values", days=(END,)))[1]
        assert sum(ours != theirs for ours, theirs in zip(closes, one_wrong, strict=True)) == 1
        other_identity, other_closes = under(Fault("wrong_instrument"))
        assert other_identity != identity
        assert other_closes not in (closes, [])
        assert under(Fault("empty", symbol="000002.SZ"))[1] == closes
        assert under(Fault("empty", symbol=symbol, times=1))[1] == []
        assert read(get(box, vendor, target).body)[1] == closes

    def test_transport(self, box, vendor):
        _, target, read, blocked_status = HTTP_VENDORS[vendor]

        def under(fault, **options):
            box.set_fault(vendor, fault)
            return get(box, vendor, target, **options)

        assert under(Fault("blocked")).status == blocked_status
        assert under(Fault("error")).status == 502
        with pytest.raises((ValueError, TypeError)):
            read(under(Fault("malformed")).body)
        with pytest.raises(http.client.IncompleteRead):
            under(Fault("closed"))
        with pytest.raises(TimeoutError):
            under(Fault("silent"), timeout=0.05)
        began = time.monotonic()
        assert under(Fault("slow", seconds=0.1)).status == 200
        assert time.monotonic() - began > 0.08
        with pytest.raises(ConnectionRefusedError):
            under(Fault("refused"))
        box.set_fault(vendor)
        assert get(box, vendor, target).status == 200

    def test_replay_and_log(self, box, vendor):
        symbol, target, _, _ = HTTP_VENDORS[vendor]
        box.replay(vendor, b"\xff recorded", status=418, headers={"Retry-After": "7"})
        reply = get(box, vendor, target, {"X-Mark": "1"})
        assert (reply.status, reply.body, reply.headers["Retry-After"]) == (418, b"\xff recorded", "7")
        (seen,) = box.requests(vendor)
        assert (seen.symbol, seen.target, seen.headers["X-Mark"]) == (symbol, target, "1")
        box.reset()
        assert box.requests(vendor) == []
        assert get(box, vendor, target).status == 200


class TestCSIndex:
    def test_a_closed_start_day_gets_a_copy_of_the_next_row(self, box):
        body = get(box, "csindex", csindex_target(start=date(2024, 9, 1))).body
        invented, real = json.loads(body)["data"][:2]
        assert invented == real | {"tradeDate": "20240901"}
        assert re.search(rb'"tradingVol":\d\.\d+E\d+,', body)
        bar = next(bar for bar in box.market.listing("000300.SH").bars if bar.date == START)
        assert (real["tradingVol"], round(real["tradingValue"] * 1e8)) == (bar.volume, bar.amount)

    @pytest.mark.parametrize("code", ["939999", "399006"])
    def test_an_unknown_code_is_a_success(self, box, code):
        assert json.loads(get(box, "csindex", csindex_target(code)).body)["data"] == []


class TestTencent:
    @pytest.mark.parametrize(
        ("key", "symbol", "lot"),
        [
            ("sz000001", "000001.SZ", 100),
            ("sh688981", "688981.SH", 1),
            ("hkHSI", "HSI.HK", 1),
            ("usBRK.B.N", "BRK.B.US", 1),
        ],
    )
    def test_volume_units(self, box, key, symbol, lot):
        bar = next(bar for bar in box.market.listing(symbol).bars if bar.date == END)
        assert float(tencent(box, key)["day"][-1][5]) * lot == bar.volume

    def test_count(self, box):
        assert [row[0] for row in tencent(box, "sh600519", count=2)["day"]] == ["2024-09-27", "2024-09-30"]
        assert json.loads(get(box, "tencent", tencent_target(count=2001)).body)["msg"] == "param error"

    def test_us_symbols_need_their_exchange(self, box):
        bare = tencent(box, "usAAPL")
        assert [row[0] for row in bare["day"]] == ["2011-06-02", "2026-03-13"]
        assert bare["qt"]["usAAPL"][2] == "AAPL.OQ"
        assert len(tencent(box, "usAAPL.OQ")["day"]) == 21
        assert tencent(box, "usAAPL.N")["day"] == tencent(box, "bj920748")["day"] == []

    def test_event_days_have_a_seventh_cell(self, box):
        rows = tencent(box, "sh600519", date(2024, 5, 17), date(2024, 5, 21))["day"]
        assert [len(row) for row in rows] == [6, 7, 6]

    def test_today_is_unfinished_until_the_close(self, box, clock):
        def today_at(hour):
            clock.now = datetime.fromisoformat(f"{END}T{hour}+08:00")
            return [float(row[2]) for row in tencent(box, "sh600519", END, END)["day"]]

        final = true_closes(box, "600519.SH", END, END)
        assert today_at("09:00") == []
        assert today_at("11:00") not in ([], final)
        assert today_at("15:00") == final


class TestYahoo:
    def test_a_later_split_restates_history_without_being_listed(self, box, clock):
        span = (date(2023, 6, 12), date(2023, 6, 16))
        closes = true_closes(box, "AAPL.US", *span)
        cash = next(event.cash for event in box.market.listing("AAPL.US").events if event.date.year == 2023)
        result = yahoo(box, "AAPL", *span)
        assert result["indicators"]["quote"][0]["close"] == pytest.approx([close / 2 for close in closes])
        assert list(result["events"]) == ["dividends"]
        assert [entry["amount"] for entry in result["events"]["dividends"].values()] == [cash / 2]
        clock.now = datetime.fromisoformat("2024-01-06T00:00Z")
        indicators = yahoo(box, "AAPL", *span)["indicators"]
        assert indicators["quote"][0]["close"] == pytest.approx(closes)
        assert indicators["adjclose"][0]["adjclose"][2:] == pytest.approx([closes[2] - cash, *closes[3:]])

    def test_suspended_days_are_filled(self, box):
        quote = yahoo(box, "600519.SS", date(2023, 3, 3), date(2023, 3, 10))["indicators"]["quote"][0]
        assert quote["volume"][1:] == [0] * 5
        assert len(set(quote["close"])) == 1

    @pytest.mark.parametrize("symbol", ["0700.HK", "600519.SS", "000001.SZ", "BRK-B", "^HSI", "^GSPC"])
    def test_spellings(self, box, symbol):
        assert yahoo(box, symbol)["meta"]["symbol"] == symbol

    @pytest.mark.parametrize("symbol", ["NOSUCH", "600998.SS", "920748.BJ", "00700.HK", "600519.SH", "BRK.B"])
    def test_not_found(self, box, symbol):
        assert get(box, "yfinance", yahoo_target(symbol)).status == 404

    def test_before_listing(self, box):
        assert get(box, "yfinance", yahoo_target("NEWCO", date(2024, 1, 1), date(2024, 3, 14))).status == 400

    def test_csi_300_has_only_the_latest_day(self, box):
        assert len(yahoo(box, "000300.SS")["timestamp"]) == 1

    def test_faults_spare_the_crumb_unless_they_name_it(self, box):
        box.set_fault("yfinance", Fault("blocked"))
        assert get(box, "yfinance", "/v1/test/getcrumb").status == 200
        box.set_fault("yfinance", Fault("blocked", only="crumb"))
        assert get(box, "yfinance", "/v1/test/getcrumb").status == 429


class TestEastmoney:
    def test_a_nav_appears_in_the_evening(self, box, clock):
        def last_point_at(hour):
            clock.now = datetime.fromisoformat(f"2020-12-15T{hour}+08:00")
            return variable(get(box, "akshare", "/pingzhongdata/161725.js").body, "Data_netWorthTrend")[-1]

        before, after = last_point_at("20:59"), last_point_at("21:00")
        assert after["x"] == datetime.fromisoformat("2020-12-15T00:00+08:00").timestamp() * 1000
        assert after["unitMoney"] == "拆分：每份基金份额折算1.5份"
        assert after["equityReturn"] == pytest.approx((after["y"] * 1.5 / before["y"] - 1) * 100, abs=0.006)

    def test_money_market_and_unknown_funds(self, box):
        body = get(box, "eastmoney", "/pingzhongdata/000198.js").body
        assert b"ishb=true" in body
        assert b"Data_netWorthTrend" not in body
        assert get(box, "eastmoney", "/pingzhongdata/999999.js").headers["Location"] == "/notfound.html"

    def test_the_table_is_paged_and_needs_a_referer(self, box):
        target = f"/f10/lsjz?fundCode=161725&pageIndex=2&pageSize=20&startDate={START}&endDate={END}"
        assert json.loads(get(box, "eastmoney", target).body)["ErrCode"] == -999
        page = json.loads(get(box, "eastmoney", target, {"Referer": "https://fundf10.eastmoney.com/"}).body)
        assert (page["TotalCount"], [row["FSRQ"] for row in page["Data"]["LSJZList"]]) == (21, [str(START)])


class TestBaoStock:
    def test_bars_are_paged(self, box, bao):
        span = (date(2010, 1, 1), date(2022, 12, 31))
        closes = [float(close) for _, close in drain(bao_bars(bao, "sh.600519", *span))]
        assert closes == true_closes(box, "600519.SH", *span)
        assert [seen.operation for seen in box.requests("baostock")] == ["login", "bars", "page2"]

    def test_suspended_days_are_filled(self, bao):
        span = (date(2023, 3, 3), date(2023, 3, 10))
        traded, *fillers = drain(bao_bars(bao, "sh.600519", *span, "close,volume,tradestatus"))
        assert fillers == [[traded[0], "0", "0"]] * 5

    def test_factors_follow_the_reference_price(self, bao):
        factors = drain(bao.query_adjust_factor("sh.600519", "1990-01-01", "2024-05-20"))
        assert (factors[0][1], factors[0][3]) == ("2010-01-01", "1.000000")
        assert float(factors[-1][3]) / float(factors[-2][3]) == pytest.approx(2)
        before, on = drain(bao_bars(bao, "sh.600519", date(2024, 5, 17), date(2024, 5, 20), "close,preclose"))
        assert float(before[0]) == 2 * float(on[1])

    def test_a_bar_is_loaded_before_its_factor(self, bao, clock):
        def loaded_at(hour):
            day = "2024-05-20"
            clock.now = datetime.fromisoformat(f"{day}T{hour}+08:00")
            bars = drain(bao_bars(bao, "sh.600519", day, day))
            return len(bars), len(drain(bao.query_adjust_factor("sh.600519", day, day)))

        assert [loaded_at(hour) for hour in ("17:29", "17:30", "18:00")] == [(0, 0), (1, 0), (1, 1)]

    def test_basics_and_calendar(self, bao):
        assert drain(bao.query_stock_basic("sh.600998"))[0][2:] == ["2010-01-01", "2022-06-30", "1", "0"]
        days = drain(bao.query_trade_dates("2009-12-01", "2099-01-01"))
        assert [day for day, trading in days if trading == "1"] == [str(day) for day in WEEKDAYS]

    def test_what_it_does_not_serve(self, bao):
        assert drain(bao_bars(bao, "sh.510300", START, date(2026, 1, 5)))[0][0] == "2026-01-05"
        assert drain(bao.query_adjust_factor("sh.510300", "1990-01-01", "2026-12-31")) == []
        assert drain(bao_bars(bao, "sh.609999")) == []
        assert bao_bars(bao, "bj.920748").error_code == "10004011"
        assert bao_bars(bao, adjustflag="2").error_code == "10004006"

    def test_a_dropped_login(self, box, bao):
        box.drop_logins()
        assert bao_bars(bao).error_code == "10001001"
        assert bao.login().error_code == "0"
        assert drain(bao_bars(bao))
        assert bao.logout().error_code == "0"

    def test_faults(self, box, bao):
        def under(*faults):
            box.set_fault("baostock", *faults)
            return bao_bars(bao)

        rows = drain(under())
        assert drain(under(Fault("truncated"))) == rows[-5:]
        assert drain(under(Fault("gap", days=(START,)))) == rows[1:]
        assert drain(under(Fault("empty"))) == []
        assert drain(under(Fault("wrong_values", factor=-1))) == [[day, f"-{close}"] for day, close in rows]
        assert under(Fault("wrong_instrument")).code != "sh.600519"
        assert under(Fault("blocked")).error_code == "10001011"
        assert under(Fault("error")).error_code == "10005001"
        assert drain(under(Fault("error", only="factors"))) == rows
        with pytest.raises(json.JSONDecodeError):
            under(Fault("malformed"))

    def test_a_late_reply_answers_the_next_query(self, box, bao):
        box.set_fault("baostock", Fault("slow", symbol="600519.SH", seconds=60), Fault("silent", "000001.SZ"))
        context.default_socket.settimeout(0.05)
        assert bao_bars(bao).error_code == "10002007"
        while len(box.requests("baostock")) < 2:
            time.sleep(0.001)
        box.reset()
        box.set_fault("baostock", Fault("silent"))
        context.default_socket.settimeout(10)
        assert bao_bars(bao, "sz.000001").code == "sh.600519"

    def test_closed_in_mid_reply(self, box):
        # Not through the library, which would spin for ever.
        box.set_fault("baostock", Fault("closed"))
        with (
            socket.create_connection(address(box, "baostock"), 10) as client,
            client.makefile("rb") as reader,
        ):
            client.sendall(frame("00", "login", "anonymous", "123456", "0"))
            reply = reader.read()
        assert reply.startswith(b"00.9.00\x0101")
        assert not reply.endswith(b"\n")

    def test_an_error_frame_counts_characters_and_is_checksummed(self, box):
        with (
            socket.create_connection(address(box, "baostock"), 10) as client,
            client.makefile("rb") as reader,
        ):
            client.sendall(frame("45", "query_stock_basic", "anonymous", "1", "2000", "sh.600519", ""))
            message, _, checksum = reader.readline().removesuffix(b"<![CDATA[]]>\n").rpartition(b"\x01")
        assert message[21:].startswith(b"10001001")
        assert int(message[11:21]) == len(message[21:].decode()) < len(message[21:])
        assert int(checksum) == zlib.crc32(message)


class TestLifecycle:
    def test_connections_are_kept_alive_counted_and_dropped(self, box):
        for _ in range(20):
            get(box, "csindex", "/")
        assert (box.connections("csindex"), box.peak_connections("csindex")) == (20, 1)
        with closing(http.client.HTTPConnection(*address(box, "csindex"), timeout=10)) as kept:
            for _ in range(2):
                kept.request("GET", "/")
                kept.getresponse().read()
            get(box, "csindex", "/")
            assert (box.connections("csindex"), box.peak_connections("csindex")) == (22, 2)
            box.drop_connections("csindex")
            assert kept.sock.recv(1) == b""

    def test_stopping_releases_held_handlers_and_prints_nothing(self, capfd):
        threads_before = set(threading.enumerate())
        with Sandbox(Market(SESSIONS)) as box:
            box.set_fault("tencent", Fault("silent"))
            box.set_fault("csindex", Fault("slow", seconds=600))
            for vendor in ("tencent", "csindex"):
                with socket.create_connection(address(box, vendor), 10) as client:
                    client.sendall(f"GET {HTTP_VENDORS[vendor][1]} HTTP/1.1\r\n\r\n".encode())
                    while not box.requests(vendor):
                        time.sleep(0.001)
                    with suppress(OSError):  # vanish with a reset
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        for thread in set(threading.enumerate()) - threads_before:
            thread.join(10)
            assert not thread.is_alive()
        assert capfd.readouterr() == ("", "")

    def test_mistakes_are_refused(self, box):
        with pytest.raises(ValueError, match="no stand-in"):
            box.set_fault("yahoo", Fault("slow"))
        with pytest.raises(ValueError, match="no operation"):
            box.set_fault("tencent", Fault("slow", only="bars"))
        with pytest.raises(ValueError, match="unknown fault"):
            Fault("sluggish")
        with pytest.raises(ValueError, match="cannot apply"):
            Fault("refused", times=1)
