"""HKEX's and Nasdaq's lists and Tencent's suggestions, as their providers read them."""

import gzip
import json
from collections import Counter
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway.doctor.asking import ask
from crossquote.gateway.doctor.questions import questions_for
from crossquote.policies.counters import settle_currency
from crossquote.sandbox import Fault
from crossquote.sandbox.vendors.hkex import workbook
from support.deep_doctor import changed_fields, deep
from support.direct import direct_provider
from support.samples import SAMPLES, needs_samples

pytestmark = pytest.mark.anyio


def recorded(name):
    body = (SAMPLES / "symbols" / name).read_bytes()
    return gzip.decompress(body) if name.endswith(".gz") else body


@pytest.fixture
def listed(vendors, tmp_path):
    async def read(name):
        async with direct_provider(name, vendors, tmp_path) as (provider, call):
            return {entry.symbol: entry for entry in await provider.entries(call)}

    return read


@needs_samples
@pytest.mark.parametrize(("day", "size"), [("20250711", 3057), ("20260708", 3229)])
async def test_a_recorded_hong_kong_list_gives_every_counter_its_currency(listed, vendors, day, size):
    vendors.replay("hkex", recorded(f"hkex_ListOfSecurities_{day}.TRIMMED.xlsx"), only="names")
    vendors.set_fault("hkex", Fault("error", only="chinese_names"))
    entries = await listed("hkex")
    assert len(entries) == size
    known = {"00700": "HKD", "80700": "CNY", "09834": "USD", "02821": "USD", "00770": "USD", "09988": "HKD"}
    assert {code: entries[f"{code}.HK"].currency for code in known} == known
    assert [entries[f"{code}.HK"].secondary for code in known] == [False, True, True, False, False, False]
    assert (entries["09992.HK"].name, entries["02800.HK"].type) == ("POP MART", "etf")
    # What is assumed without a list is what the list says.
    assert all(settle_currency(symbol, None, None).currency == e.currency for symbol, e in entries.items())


@needs_samples
@pytest.mark.parametrize("other", ["otherlisted_20210917.txt", "otherlisted_20260702.txt.gz"])
async def test_the_recorded_us_files_give_stocks_and_etfs_only(listed, vendors, other):
    vendors.replay("nasdaq", recorded("nasdaqlisted_20260702.txt"), only="names")
    vendors.replay("nasdaq", recorded(other), only="other_names")
    entries = await listed("nasdaq")
    names = {
        "AAPL": "Apple Inc.",
        "JD": "JD.com, Inc.",
        "GOOG": "Alphabet Inc. Class C",
        "BRK.B": "Berkshire Hathaway Inc. Class B",
        "BABA": "Alibaba Group Holding Limited",
        "F": "Ford Motor Company",
        "CEG": "Constellation Energy Corporation",  # its name still says "When-Issued"
    }
    assert {ticker: entries[f"{ticker}.US"].name for ticker in names} == names
    assert {"NA.US", "NAN.US", "BNS.US", "AB.US"} <= entries.keys()
    assert not {"ZVZZT.US", "ZXIET.US", "WAFDP.US", "PSNYW.US", "INBKZ.US", "CTGG.US"} & entries.keys()
    assert (entries["SPY.US"].type, entries["QQQ.US"].type) == ("etf", "etf")
    assert Counter(entry.type for entry in entries.values())["stock"] > 5500


async def test_chinese_names_are_joined_on_the_code_and_warrants_left_out(listed):
    entries = await listed("hkex")
    assert (entries["00700.HK"].name, entries["00700.HK"].aliases) == ("騰訊控股", ("TENCENT",))
    assert "13000.HK" not in entries


def repacked(change):
    with (
        ZipFile(BytesIO(workbook([["Stock Code"]]))) as old,
        ZipFile(out := BytesIO(), "w", ZIP_DEFLATED, True, 1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return out.getvalue()


@pytest.mark.parametrize(
    ("vendor", "body", "cause"),
    [
        ("hkex", lambda: b"<html>Page Not Available</html>", "workbook"),
        ("hkex", lambda: workbook([["Stock Code", "Name of Securities"]]), "no column 'Category'"),
        ("hkex", lambda: repacked(lambda xml: xml.replace(b'r="A1"', b'r="XFD1048576"')), "spans over"),
        ("hkex", lambda: repacked(lambda xml: xml + b" " * 2**26), "unpacks to over"),
        ("nasdaq", lambda: b"<html>Page Not Available</html>", "no column 'Symbol'"),
        ("nasdaq", lambda: b"Symbol|Security Name|ETF|Test Issue\r\nA|Made-up|N|N\r\n", "cut short"),
    ],
)
async def test_a_damaged_list_is_an_invalid_result(listed, vendors, vendor, body, cause):
    vendors.replay(vendor, body(), only="names")
    with pytest.raises(VendorFailure) as failure:
        await listed(vendor)
    assert (failure.value.outcome, cause in failure.value.detail) == (Outcome.INVALID_RESULT, True)


async def test_suggestions_keep_only_what_an_exchange_lists(vendors, tmp_path):
    hints = [  # made up, in the form that others quote
        "hk~13005~虚构法兴购A~x~QZ",
        "hk~01234~虚构sw~x~GP",
        "hk~81234~虚构swr~x~GP",
        "hk~03999~虚构基金~x~GP-FUND",
        "us~xgjj.am~虚构指数~x~GP-ETF",
        "us~xghy.ps~虚构(adr)~x~GP",
        "us~xg.b.n~虚构b~x~GP",
        "us~ixic~纳斯达克~x~ZS",
        "sh~600000~虚构~x~GP-A",
    ]
    async with direct_provider("tencent", vendors, tmp_path) as (provider, call):
        vendors.replay("tencent", f"v_hint={json.dumps('^'.join(hints))}".encode(), only="suggestions")
        entries = await provider.suggestions("虚构", call)
        assert [entry.symbol for entry in entries if entry.type == "etf"] == ["03999.HK", "XGJJ.US"]
        found = {entry.symbol: entry.name for entry in entries if entry.type == "stock"}
        assert found == {"01234.HK": "虚构-SW", "81234.HK": "虚构-SWR", "XG.B.US": "虚构 Class B"}
        vendors.replay("tencent", b'v_hint="N";', only="suggestions")
        assert await provider.suggestions("虚构", call) == []
        for body in (b"", b"<html>", b'v_hint="other shape";', b'v_hint=""; run()'):
            vendors.replay("tencent", body, only="suggestions")
            with pytest.raises(VendorFailure):
                await provider.suggestions("虚构", call)


async def test_a_reply_that_warrants_fill_is_asked_again_by_market(vendors, tmp_path):
    async with direct_provider("tencent", vendors, tmp_path) as (provider, call):
        found = {entry.symbol for entry in await provider.suggestions("腾讯", call)}
    assert found == {"00700.HK", "80700.HK", "TME.US"}


def test_doctor_checks_both_lists(vendors):
    report = deep(vendors, "hkex nasdaq")
    assert [(check.provider, check.state) for check in report.checks] == [("hkex", "ok"), ("nasdaq", "ok")]
    vendors.set_fault("hkex", Fault("malformed", only="chinese_names"))
    vendors.set_fault("nasdaq", Fault("truncated"))
    report = deep(vendors, "hkex nasdaq")
    assert changed_fields(report, "hkex") == {"name of 00700.HK"}
    assert changed_fields(report, "nasdaq") == {"names"}


async def test_doctor_checks_the_suggestions(vendors, tmp_path):
    async with direct_provider("tencent", vendors, tmp_path) as (provider, call):
        (question,) = (one for one in questions_for(provider, call.now.date()) if one.kind == "suggestions")
        assert [one.ok for one in (await ask(provider, question, call, made_up=True)).fields] == [True] * 2
        vendors.set_fault("tencent", Fault("empty", only="suggestions"))
        assert [one.ok for one in (await ask(provider, question, call, made_up=True)).fields] == [False] * 2
