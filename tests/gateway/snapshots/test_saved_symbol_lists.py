"""Lists of symbols as index providers and trading terminals save them."""

import warnings

import pytest
from crossquote.gateway import PanelWarning, RequestError
from support.samples import SAMPLES, needs_samples


@pytest.fixture
def columns(connect, tmp_path):
    """The symbols of a panel. No vendor is asked, so its columns are empty."""
    gateway = connect("tencent")

    def read(file):
        if isinstance(file, str):
            (tmp_path / "list").write_text(file, encoding="utf-8")
            file = tmp_path / "list"
        with warnings.catch_warnings(action="ignore", category=PanelWarning):
            return list(gateway.panel(file, start="2024-09-02", end="2024-09-03", cache="only").columns)

    return read


@needs_samples
def test_csis_own_list_of_members(columns):
    symbols = columns(SAMPLES / "faults" / "000300cons_20190430.xls")
    assert len(symbols) == 300
    assert all(symbol.endswith(".SH") == symbol.startswith("6") for symbol in symbols)


@needs_samples
def test_a_recorded_tdx_watchlist(columns):
    symbols = columns(SAMPLES / "faults" / "tdx_watchlist.EBK")
    assert (len(symbols), symbols[:2], symbols[15]) == (30, ["515050.SH", "159992.SZ"], "000651.SZ")


def test_a_made_up_tdx_watchlist_of_every_market(columns):
    saved = "\r\n1000300\r\n0000001\r\n1999999\r\n2920748\r\n2830799\r\n31#00700\r\n74#AAPL\r\n"
    meant = "000300.SH 000001.SZ 000001.SH 920748.BJ 920799.BJ 00700.HK AAPL.US"
    assert columns(saved) == meant.split()
    with pytest.raises(RequestError, match="line 3"):
        columns("600519\n300750\n1000001\n")


@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        ("code,exchange\n600000,SHH\n000001,SHZ\n", ["600000.SH", "000001.SZ"]),
        ("指数代码Index Code,成分券代码Constituent Code\n000300,000001\n", ["000001.SZ"]),
        ("基金代码Fund Code,份额\n002001,100\n", ["002001.OF"]),
        ("```csv\ncode,name\n600519,贵州茅台\n```\n", ["600519.SH"]),
    ],
)
def test_made_up_tables(columns, saved, meant):
    assert columns(saved) == meant


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        ("股票代码,市场\n600519,上海\n000660,KRX\n", "line 3: '000660' is not listed in CN, HK or US"),
        ("600519.SH\n204001.SH\n", "line 2: 204001.SH is a bond repo"),
    ],
)
def test_what_is_not_served_is_refused_with_its_line(columns, saved, said):
    with pytest.raises(RequestError, match=said):
        columns(saved)
