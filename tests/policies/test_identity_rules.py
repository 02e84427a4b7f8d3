import pytest
from crossquote.gateway import RequestError
from crossquote.policies.identity import resolve
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fixed import bars, fixed, navs

SPELLINGS = {
    (
        "600519.SH",
        "stock",
    ): "600519 sh600519 SH.600519 sh.600519 600519.SS 600519.xshg ６００５１９．ＳＨ 600519。sh",
    ("000001.SZ", "stock"): "sz000001 000001.XSHE",
    ("000001.SH", "index"): "sh000001 000001.ss",
    ("000300.SH", "index"): "000300.CSI",
    ("399006.SZ", "index"): "399006",
    ("930050.CSI", "index"): "930050",
    ("688981.SH", "stock"): "688981",
    ("300750.SZ", "stock"): "300750",
    ("510300.SH", "etf"): "510300",
    ("159915.SZ", "etf"): "159915",
    ("920748.BJ", "stock"): "920748 bj920748",
    ("00700.HK", "stock"): "0700.HK 700.hk hk00700 00700 HK.00700",
    ("02400.HK", "stock"): "02400",
    ("HSI.HK", "index"): "^HSI hsi.hk",
    ("AAPL.US", "stock"): "AAPL aapl usAAPL AAPL.O NASDAQ:AAPL",
    ("USB.US", "stock"): "USB usb",
    ("BRK.B.US", "stock"): "BRK.B brk-b BRK/B",
    ("^GSPC.US", "index"): "^GSPC ^spx .INX",
}


@pytest.mark.parametrize(("expected", "spellings"), SPELLINGS.items(), ids=[s for s, _ in SPELLINGS])
def test_usual_spellings_name_one_instrument(expected, spellings):
    for spelling in (expected[0], f" {expected[0].lower()} ", *spellings.split()):
        instrument = resolve(spelling, "market_price")
        assert (instrument.symbol, instrument.type) == expected, spelling


@pytest.mark.parametrize("code", ["000001", "000300"])
@pytest.mark.parametrize("market", [None, "CN"])
def test_an_ambiguous_code_is_refused_with_its_candidates_before_any_vendor_is_asked(read, code, market):
    vendor = fixed("a", bars())
    with pytest.raises(RequestError, match=rf"{code}\.SH \(CN index\) or {code}\.SZ \(CN stock\)"):
        read(vendor, code=code, market=market)
    assert vendor.asked == []


@pytest.mark.parametrize(("kind", "symbol"), [("index", "000001.SH"), ("Stock", "000001.SZ")])
def test_the_type_settles_an_overlap(read, kind, symbol):
    assert read(fixed("a", bars()), code="000001", type=kind).instrument.symbol == symbol


@pytest.mark.parametrize(
    "fields",
    [
        {"code": "600519.SZ"},
        {"code": "600519", "market": "HK"},
        {"code": "600519", "type": "index"},
        {"code": "02400", "market": "CN"},
        {"code": "002400.HK"},
        {"code": "VOD.L"},
        {"code": "7203.T"},
        {"code": "贵州茅台"},
        {"code": "600519,000001"},
        {"code": "A" * 33},
        {"code": " "},
        {"code": 700},
        {"code": "000001.SZ", "nav": True},
        {"code": "AAPL", "nav": True},
    ],
    ids=str,
)
def test_a_code_that_does_not_fit_is_refused_rather_than_guessed(read, fields):
    with pytest.raises(RequestError, match=r"code|NAV"):
        read(fixed("a", bars()), **fields)


def test_the_operation_settles_price_against_nav(read):
    price = read(fixed("a", bars()), code="510300")
    nav = read(fixed("a", navs()), code="510300.SH", nav=True)
    assert (price.instrument.symbol, price.basis) == ("510300.SH", "market_price")
    assert (nav.instrument.symbol, nav.basis) == ("510300.OF", "unit_nav")
    assert nav.rows.columns[:2] == ["date", "nav"]
    assert resolve("000001", "unit_nav").symbol == "000001.OF"
    with pytest.raises(RequestError, match="NAV history"):
        resolve("161725.OF", "market_price")


CODE_LIKE = st.tuples(
    st.sampled_from(["", "", "", "sh", "SZ.", "hk", "us", "^", "."]),
    st.from_regex(
        r"(600|000|399|920|510|161)[0-9]{3}|[0-9]{1,7}|[A-Za-z]{1,5}([-./][A-Z]{1,2})?", fullmatch=True
    ),
    st.sampled_from(["", "", "", ".SH", ".sz", ".HK", ".US", ".OF", ".CSI", ".O"]),
).map("".join)


@settings(max_examples=400)
@given(
    CODE_LIKE | st.text(max_size=12),
    st.sampled_from(["market_price", "market_price", "unit_nav"]),
    st.sampled_from([None, None, None, "CN", "HK", "US"]),
    st.sampled_from([None, None, None, "stock", "index", "etf", "fund"]),
)
def test_any_text_is_refused_or_gives_a_symbol_that_resolves_to_itself(code, basis, market, kind):
    try:
        instrument = resolve(code, basis, market, kind)
    except RequestError:
        return
    assert market in (None, instrument.market)
    assert resolve(instrument.symbol, basis).symbol == instrument.symbol
