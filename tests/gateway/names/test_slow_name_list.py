"""BaoStock's list of names takes 14 s a page. Here the list is made up, and a page takes a few seconds."""

import time

import pytest
from crossquote.gateway import RequestError
from crossquote.sandbox import Fault, Listing
from support.command import crossquote
from support.loopback import loopback_settings, write_settings

SEPTEMBER = {"start": "2024-09-01", "end": "2024-09-30"}
PROVIDERS = ("baostock", "cninfo", "eastmoney")


def slow_list(vendors, seconds):
    vendors.set_fault("baostock", Fault("slow", only="names", seconds=seconds))


def pages_asked(vendors):
    return [
        int(seen.target.split("|")[2]) for seen in vendors.requests("baostock") if seen.operation == "names"
    ]


def eventually(check):
    deadline = time.monotonic() + 40
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_name_is_answered_from_the_lists_in_hand_and_the_slow_one_follows(connect, vendors):
    slow_list(vendors, 3)
    gateway = connect(*PROVIDERS)
    answer = gateway.price_history("贵州茅台", **SEPTEMBER)
    assert (answer.status, answer.source) == ("available", "baostock")
    asked = [seen.operation for seen in vendors.requests("baostock")]
    assert "names" not in asked[: asked.index("bars")]
    eventually(lambda: pages_asked(vendors))
    eventually(lambda: gateway.search("虚构退市").matches[0].delisted)
    assert connect(*PROVIDERS).search("虚构退市").status == "available"
    assert pages_asked(vendors) == [1]


def test_a_page_gives_way_to_prices_and_a_missing_list_is_not_no_match(connect, vendors):
    slow_list(vendors, 100)
    gateway = connect(*PROVIDERS, routing={"deadline": 20})
    with pytest.raises(RequestError, match=r"could not be looked up.*baostock takes minutes"):
        gateway.price_history("上证综合指数", **SEPTEMBER)
    assert gateway.search("茅台").status == "partial"
    assert gateway.price_history("600519.SH", **SEPTEMBER).status == "available"
    vendors.set_fault("baostock")
    eventually(lambda: gateway.search("茅台").status == "available")


def test_a_page_gives_way_to_prices_in_another_process(connect, vendors, tmp_path):
    slow_list(vendors, 100)
    connect(*PROVIDERS).search("上证综合")
    eventually(lambda: pages_asked(vendors))
    settings = loopback_settings(vendors, ["baostock"], routing={"deadline": 20})
    words = ["history", "600519.SH", "--start", "2024-09-01", "--end", "2024-09-30"]
    read = crossquote(*words, "--config", write_settings(tmp_path / "config.toml", settings))
    assert read.returncode == 0, read.stderr


def test_the_command_line_goes_on_from_the_pages_that_an_earlier_process_read(connect, vendors, tmp_path):
    for number in range(1500):
        vendors.market.add(Listing(f"{606000 + number}.SH", "stock", f"虚构{number}", []), in_stock_list=True)
    settings = write_settings(tmp_path / "config.toml", loopback_settings(vendors, PROVIDERS))
    slow_list(vendors, 2)
    with connect(*PROVIDERS) as earlier:
        earlier.search("上证综合")
        eventually(lambda: pages_asked(vendors) == [1, 2])
    assert "--wait" in crossquote("search", "上证综合", "--config", settings).stderr
    before = len(pages_asked(vendors))
    second = crossquote("search", "上证综合", "--wait", "--config", settings)
    assert (second.returncode, second.stdout.splitlines()[2].split()[0]) == (0, "000001.SH")
    assert pages_asked(vendors)[before:] == [2]
