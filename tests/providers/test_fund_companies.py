"""No reply of either company is recorded. Every reply here is made up from other clients' descriptions."""

import json

import pytest
from crossquote.contracts.errors import SettingsError
from support.bench import closes, outcome

JUNE = ("2024-06-03", "2024-06-28")
both = pytest.mark.parametrize("company", ["huatai", "southern"])


def made_up(company, navs, page=1, pages=1):
    if company == "huatai":
        rows = [{"date": day, "netvalue": nav, "fundcode": "510300"} for day, nav in navs]
        return json.dumps({"currentPage": page, "totalPage": pages, "dataList": rows}).encode()
    rows = [{"fdate": day.replace("-", ""), "fundNav": nav, "fundCode": None} for day, nav in navs]
    table = {"pageNum": page, "pages": pages, "list": rows}
    return json.dumps({"code": "ETS-5BP00000", "data": {"jjjzList": table}}).encode()


@both
@pytest.mark.parametrize("codes", [[], ["510500"]])
def test_a_fund_that_is_not_configured_is_never_asked_for(connect, vendors, company, codes):
    answer = connect(company, **{company: {"codes": codes}}).nav_history("510300", *JUNE)
    assert (answer.status, vendors.requests(company)) == ("unsupported", [])


@pytest.mark.parametrize(
    "codes", [[510300], "510300", ["sh510300"], [" 510300.of "], ["510300.SH"], "159915.SZ，５１０３００"]
)
def test_codes_are_read_as_people_type_them(connect, codes):
    assert connect("huatai", huatai={"codes": codes}).nav_history("510300", *JUNE).source == "huatai"


@pytest.mark.parametrize("code", ["51030", "000001.SZ", "AAPL", True, 1])
def test_what_is_no_fund_code_is_refused(connect, code):
    with pytest.raises(SettingsError, match="six digits"):
        connect("huatai", huatai={"codes": [code]})


@both
def test_the_company_leads_and_eastmoney_confirms_it_and_gives_the_return(connect, company):
    answer = connect(company, "eastmoney", **{company: {"codes": ["510300"]}}).nav_history("510300", *JUNE)
    assert (answer.source, answer.corroboration.verdict) == (company, "confirmed")
    assert answer.metrics["period_return"].value is not None


@both
@pytest.mark.parametrize("nav", ["4.2366", 4.2366])
def test_a_nav_may_be_text_or_a_number_and_a_row_may_repeat(bench, company, nav):
    bench.vendors.replay(company, made_up(company, [("2024-06-03", nav)] * 2))
    assert closes(bench.read(company, "510300.OF", JUNE[0], JUNE[0])) == {"2024-06-03": 4.2366}


@both
def test_any_unexpected_shape_is_invalid(bench, company):
    day = ("2024-06-04", 1.5)
    replies = [
        *(b"{}", b"[]", b"null", b"<html></html>", b'{"code":"ETS-5BP00000","data":null}'),
        *(made_up(company, [(day[0], nav)]) for nav in (None, "", "--", "NaN", True, 0, [])),
        made_up(company, [("04/06/2024", 1.5)]),
        made_up(company, [("2024-06-03", 1.5), day]),
        made_up(company, [day, (day[0], 1.6)]),
        made_up(company, [day], pages=3),  # the same page, whichever is asked for
        made_up(company, [], pages=3),
    ]
    for reply in replies:
        bench.vendors.replay(company, reply)
        assert outcome(bench.read(company, "510300.OF", "2024-05-06", "2024-06-07")) == "invalid_result", (
            reply
        )


def test_huatais_pages_are_followed(bench, monkeypatch):
    monkeypatch.setattr(bench.vendors.stand_in("huatai"), "most_rows", 10)
    symbol = bench.fresh("510{}.OF")
    assert closes(bench.read("huatai", symbol)) == bench.true_closes(symbol)
    assert len(bench.operations("huatai")) > 3


def test_southern_is_paged_back_only_to_the_start_and_need_not_name_the_fund(bench, monkeypatch):
    monkeypatch.setattr(bench.vendors.stand_in("southern"), "names_the_fund", False)
    symbol, span = bench.fresh("510{}.OF"), ("2026-04-01", "2026-04-30")
    assert closes(bench.read("southern", symbol, *span)) == bench.true_closes(symbol, *span)
    assert len(bench.operations("southern")) == 2


def test_southerns_own_error_is_a_vendor_error(bench):
    bench.vendors.replay("southern", b'{"code":"MADE-UP-ERROR","data":null}')
    assert outcome(bench.read("southern", bench.fresh("510{}.OF"))) == "vendor_error"
