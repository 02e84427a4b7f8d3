"""Eastmoney, read directly and through AKShare. The scripts here are made up."""

import json
from datetime import date
from hashlib import sha256
from importlib.metadata import version

import pytest
from support.bench import closes, outcome

both = pytest.mark.parametrize("provider", ["eastmoney", "akshare"])

JUNE_3 = 1717344000000  # 2024, midnight in Shanghai
DAYS = ("2024-06-03", "2024-06-05")


def script(symbol, navs=(1.0, 1.01, 1.02), event="", then=""):
    points = [
        {
            "x": JUNE_3 + index * 86_400_000,
            "y": nav,
            "equityReturn": index and 1,
            "unitMoney": event * (index == 1),
        }
        for index, nav in enumerate(navs)
    ]
    identity = f'\ufeffvar ishb=false;var fS_name = "Made up";var fS_code = "{symbol[:6]}";'
    return f"{identity}var Data_netWorthTrend = {json.dumps(points, ensure_ascii=False)};{then}".encode()


def test_eastmoneys_script_is_never_run(bench):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay("eastmoney", script(symbol, then="Data_netWorthTrend[0].y = 9; while (true) {}"))
    assert list(closes(bench.read("eastmoney", symbol, *DAYS)).values()) == [1.0, 1.01, 1.02]


def test_a_value_that_would_need_running_is_refused(bench):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay("eastmoney", script(symbol).replace(b"1.01", b"1 + 0.01"))
    assert outcome(bench.read("eastmoney", symbol, *DAYS)) == "invalid_result"


@pytest.mark.parametrize("event", ["", "某种未知事件"], ids=["unmarked", "unknown wording"])
def test_no_return_crosses_a_jump_that_is_not_explained(bench, event):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay("eastmoney", script(symbol, (1.0, 0.5, 0.505), event))
    metric = bench.read("eastmoney", symbol, *DAYS, metrics=["interval_return"]).metrics["interval_return"]
    assert metric.value is None
    assert metric.reason


def test_the_table_is_paged_for_a_fund_without_a_script(bench):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay("eastmoney", b"", status=404, only="script")
    assert closes(bench.read("eastmoney", symbol)) == bench.true_closes(symbol)
    assert bench.operations("eastmoney").count("table") > 1


@both
def test_a_money_market_fund_is_unsupported(bench, provider):
    answer = bench.read(provider, "000198.OF")
    assert (answer.status, answer.rows.data) == ("unsupported", [])
    assert "money-market" in answer.reason


@both
def test_another_fund_s_script_says_nothing_of_this_one_s_kind(bench, provider):
    bench.vendors.replay(provider, b'var ishb=true;var fS_code = "000198";')
    answer = bench.read(provider, bench.fresh("161{}.OF"))
    assert (answer.status, outcome(answer)) == ("unavailable", "invalid_result")


@both
def test_an_unknown_fund_is_not_said_to_have_no_data(bench, provider):
    answer = bench.read(provider, "009999.OF")
    assert (answer.status, outcome(answer)) == ("unavailable", "empty")


@both
def test_days_before_the_launch_have_no_data(bench, provider):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay(provider, script(symbol))
    assert bench.read(provider, symbol, "2024-01-02", "2024-01-31").status == "no_data"


def test_akshare_is_off_until_its_terms_are_accepted(connect, vendors):
    answer = connect("akshare").nav_history("161100.OF", *DAYS)
    assert (answer.status, vendors.connections("akshare")) == ("unsupported", 0)
    assert "accept_terms = true" in answer.next_step


def test_akshare_says_what_it_read_and_what_it_cannot_know(bench):
    symbol = bench.fresh("161{}.OF")
    bench.vendors.replay("akshare", script(symbol))
    answer = bench.read("akshare", symbol, *DAYS, metrics=["interval_return"])

    read = answer.provenance
    assert (read.library, read.version) == ("akshare", version("akshare"))
    assert read.fields == ("净值日期", "单位净值", "日增长率")
    assert read.sha256 == sha256(script(symbol)).hexdigest()
    assert (str(read.returned_start), str(read.returned_end)) == DAYS
    assert read.unknown == ("currency", "share_class", "distributions", "publication_time")
    assert answer.instrument.currency is None
    assert answer.metrics["interval_return"].value is None


def test_rows_past_akshares_cap_are_counted_with_the_next_start(connect):
    gateway = connect("akshare", akshare={"accept_terms": True, "max_rows": 5})
    first = gateway.nav_history("161100.OF", "2024-07-01", "2024-07-10")
    assert (first.status, first.rows.total) == ("partial", 5)
    assert (first.provenance.omitted_rows, first.provenance.next_start) == (3, date(2024, 7, 8))

    rest = gateway.nav_history("161100.OF", first.provenance.next_start, "2024-07-10")
    assert (rest.status, rest.rows.total, rest.provenance.omitted_rows) == ("available", 3, 0)
