"""Eastmoney's descriptions of funds: every recorded reply, and made-up ones for what is not recorded."""

import json
from datetime import date

import pytest
from crossquote.contracts.outcomes import VendorFailure
from crossquote.policies.identity import resolve
from crossquote.providers.eastmoney_fund_page import read_terms
from crossquote.providers.eastmoney_script import read_yields
from crossquote.providers.eastmoney_symbols import stock_symbol, tracked_index
from crossquote.sandbox import Fault
from hypothesis import given
from hypothesis import strategies as st
from support.deep_doctor import deep, problems
from support.samples import SAMPLES, needs_samples

JUNE_3 = 1717344000000  # 2024, midnight in Shanghai
DAY = 86_400_000


def sample(name):
    return (SAMPLES / "eastmoney-funds" / name).read_bytes()


@pytest.fixture
def read(connect, vendors, clock):
    """Reads one part, with these replies in the place of the stand-in's."""
    clock.set("2026-11-18T12:00+08:00")
    gateway = connect("eastmoney")

    def read_part(code, part, as_of=None, **replies):
        for operation, body in replies.items():
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            vendors.replay("eastmoney", body, only=operation)
        return gateway.fund(code, parts=part, as_of=as_of, cache="refresh")

    return read_part


@needs_samples
class TestRecorded:
    def test_an_active_fund(self, read):
        answer = read("000001", "profile", profile=sample("detail_000001.json"))
        profile, fees = answer.profile, answer.profile.fees
        assert (answer.status, answer.name, profile.launched) == (
            "available",
            "华夏成长混合",
            date(2001, 12, 18),
        )
        assert (profile.net_assets, profile.net_assets_date) == (2918669087.76, date(2026, 9, 30))
        assert (fees.management, fees.custody, fees.sales_service) == (0.012, 0.002, None)
        assert (profile.managers, profile.tracked_index) == (["郑晓辉", "刘睿聪"], None)
        assert profile.benchmark.startswith("中证800成长")

    def test_an_index_etf(self, read):
        profile = read("510300", "profile", profile=sample("detail_510300.EXCERPT.json")).profile
        assert (profile.tracked_index, profile.benchmark) == ("000300.SH", "沪深300指数")
        assert (profile.net_assets, profile.fees.management) == (94872183996.4, 0.0015)

    def test_a_money_etf_has_yields_and_no_premium(self, read):
        script = money_script("511990", [[JUNE_3, 0.4]], [[JUNE_3, 1.5]])
        detail = sample("detail_511990.EXCERPT.json")
        answer = read("511990", "profile,performance,premium", "2026-11-18", profile=detail, script=script)
        assert (answer.profile.tracked_index, answer.profile.fees.sales_service) == (None, 0.0001)
        assert (answer.performance.yields.seven_day_yield, answer.performance.periods) == (0.015, {})
        assert (answer.performance.status, answer.performance.reason) == (
            "partial",
            "The yields end on 2024-06-03.",
        )
        assert (answer.premium.status, answer.premium.value) == ("no_data", None)

    def test_an_unknown_fund_is_not_a_refusal(self, read):
        unknown = read("000001", "holdings", profile=sample("detail_unknown_code.json"))
        refusal = sample("refused_61136403.json")
        refused = read("000003", "holdings", profile=refusal, holdings=refusal)
        assert (unknown.status, refused.status) == ("no_data", "unavailable")
        assert "refuses this kind of client" in refused.reason

    def test_the_page(self, read):
        profile = read("011609", "profile", page=sample("jbgk_011609.EXCERPT.html")).profile
        assert (profile.fees.max_purchase, profile.fees.max_redemption) == (0, 0.015)
        assert profile.scope.startswith("本基金主要投资于目标ETF") and profile.scope.endswith("融资业务。")
        other = read("011608", "profile").profile
        assert (other.status, other.scope, other.company) == ("partial", None, "虚构基金")

    def test_holdings_are_dated_by_their_report(self, read):
        reports = json.loads(sample("notices_000001.EXCERPT.json")) | {"TotalCount": 3}  # the rows kept
        holdings = read(
            "000001", "holdings", holdings=sample("position_000001.json"), reports=reports
        ).holdings
        assert (holdings.status, holdings.report_date) == ("available", date(2026, 9, 30))
        assert holdings.published == date(2026, 10, 27)
        stocks = [(one.symbol, one.name, one.weight) for one in holdings.positions if one.kind == "stock"]
        assert stocks[:2] == [("300308.SZ", "中际旭创", 0.0526), ("688361.SH", "中科飞测", 0.051)]
        bond = holdings.positions[0]
        assert (len(stocks), bond.kind, bond.symbol, bond.code, bond.weight) == (
            10,
            "bond",
            None,
            "019827",
            0.0736,
        )
        assert read("000001", "holdings", "2026-10-26").holdings.report_date is None
        assert read("000001", "holdings", "2026-10-27").holdings.count == holdings.count

    def test_a_feeder_names_its_etf(self, read):
        holdings = read("270042", "holdings", holdings=sample("position_270042_feeder.EXCERPT.json")).holdings
        assert (holdings.status, holdings.reason, holdings.positions) == ("available", None, [])
        assert (holdings.target_etf.symbol, holdings.target_etf.name) == ("159941.SZ", "纳指ETF广发")


def announcements(*titles_and_days):
    rows = [
        {"FUNDCODE": "000001", "TITLE": f"虚构基金{title}", "NEWCATEGORY": "3", "PUBLISHDATEDesc": day}
        for title, day in titles_and_days
    ]
    return {"Data": rows, "ErrCode": 0, "TotalCount": len(rows)}


def positions(day, count, weight=None, etf=None):
    stocks = [
        {"GPDM": f"6000{rank:02}", "GPJC": "虚构", "JZBL": str(weight or 20 - rank), "NEWTEXCH": "1"}
        for rank in range(count)
    ]
    return {"Datas": {"fundStocks": stocks, "fundboods": [], "ETFCODE": etf}, "ErrCode": 0, "Expansion": day}


@pytest.mark.parametrize(
    ("day", "titles", "others"),
    [
        (
            "2024-03-31",
            "2024年第1季度报告 2024年第一季度报告 二〇二四年1季度报告",
            "2024年第1季度报告提示性公告",
        ),
        (
            "2024-06-30",
            "2024年中期报告 2024年半年度报告(摘要) 2024年第２季度报告",
            "2024年中期报告的更正公告",
        ),
        ("2023-12-31", "2023年年度报告 2023年度报告摘要 2023年第4季度报告", "2023年度审计报告"),
    ],
)
def test_titles_of_reports(read, day, titles, others):
    for title in titles.split():
        reports = announcements((title, "2024-08-30"), (others, "2024-08-01"))
        holdings = read("000001", "holdings", holdings=positions(day, 1), reports=reports).holdings
        assert holdings.published == date(2024, 8, 30), title


def test_a_full_list_counts_from_the_later_of_two_reports(read, connect):
    reports = announcements(("2024年中期报告", "2024-08-30"), ("2024年第2季度报告", "2024-07-19"))
    replies = {"holdings": positions("2024-06-30", 14), "reports": reports}
    seen = [read("000001", "holdings", day, **replies).holdings for day in ("2024-08-29", "2024-08-30", None)]
    assert [(one.count, str(one.published)) for one in seen] == [
        (10, "2024-07-19"),
        *[(14, "2024-08-30")] * 2,
    ]
    table = connect("eastmoney").dataset("fund_holdings", code="000001", as_of="2024-08-29")
    assert table.rows.cells("symbol") == [one.symbol for one in seen[0].positions]


def test_holdings_of_another_day_than_the_one_asked_for_are_refused(read):
    holdings = read("000001", "holdings", "2024-08-01", holdings=positions("2026-09-30", 3)).holdings
    assert (holdings.status, holdings.positions) == ("unavailable", [])


def test_holdings_older_than_the_latest_report_are_partial(read):
    holdings = read("000001", "holdings", holdings=positions("2026-06-30", 1)).holdings
    assert (holdings.status, "A report for 2026-09-30 is out" in holdings.reason) == ("partial", True)


def test_a_table_that_lacks_a_reported_quarter_is_partial(connect, vendors):
    vendors.set_fault("eastmoney", Fault("empty", only="holdings", times=1))
    table = connect("eastmoney").dataset("fund_holdings", code="510310", start="2025", end="2025")
    assert (table.status, len(set(table.rows.cells("report_date")))) == ("partial", 3)


def test_a_fund_is_no_feeder_before_it_became_one(read):
    then = read("000001", "holdings", "2024-08-01", holdings=positions("2024-06-30", 10, 5, etf="510300"))
    assert (then.holdings.target_etf, then.holdings.count) == (None, 10)


@pytest.mark.parametrize(
    ("code", "name", "symbol"),
    [
        ("000001", "上证综合指数", "000001.SH"),
        ("399006", "创业板指数(价格)", "399006.SZ"),
        ("980017", "国证半导体芯片指数", "980017.SZ"),
        ("H30533", "中证海外中国互联网50指数", "H30533.CSI"),
        ("HSTECH", "恒生科技指数", "HSTECH.HK"),
        ("NDX100", "纳斯达克100指数", "^NDX.US"),
        ("SPX", "标普500等权重指数", None),
        ("939200", "MSCI日本指数", None),
        ("AU9999", "黄金9999", None),
        ("CBA00101", "中债-新综合财富(总值)指数", None),
        ("600519", "中证虚构指数", None),
        ("000300", None, None),
    ],
)
def test_an_index_has_a_symbol_only_where_code_and_name_agree(code, name, symbol):
    assert tracked_index(code, name).symbol == symbol


@given(st.from_regex(r"[0389H][0-9]{5}", fullmatch=True), st.sampled_from(["中证", "国证", "北证", "富时"]))
def test_a_tracked_index_is_never_another_type(code, name):
    if symbol := tracked_index(code, name).symbol:
        assert (resolve(symbol, "market_price").type, symbol[:6]) == ("index", code)


def test_a_stock_has_a_symbol_only_on_a_known_market():
    held = [("00700", "116"), ("BRK_B", "106"), ("920002", "0"), ("000660", "177"), ("7203", None)]
    assert [stock_symbol(*one) for one in held] == ["00700.HK", "BRK.B.US", "920002.BJ", None, None]


def money_script(code, income, percent):
    lists = f"var Data_millionCopiesIncome = {income};var Data_sevenDaysYearIncome = {percent};"
    return f'var ishb=true;var fS_code = "{code}";{lists}'.encode()


def test_yields_are_joined_by_date():
    script = money_script("000198", [[JUNE_3, 0.4], [JUNE_3 + DAY, -0.1]], [[JUNE_3 + DAY, 1.5]])
    assert read_yields(script, "000198") == [(date(2024, 6, 3), 0.4, None), (date(2024, 6, 4), -0.1, 0.015)]
    with pytest.raises(VendorFailure, match="answered for 000198"):
        read_yields(script, "000199")


@given(
    st.lists(st.sampled_from(["<th>", "<td>", "<p>", "<label>", "</p>", "<![", "基金代码", "000001", "\x1b"]))
)
def test_a_page_without_a_scope_is_never_taken_for_one(pieces):
    with pytest.raises(VendorFailure, match="invalid_result"):
        read_terms("".join(pieces).encode(), "000001")


def test_the_doctor_finds_a_change_in_each_endpoint(vendors):
    def failing():
        questions = (question for _, question, *_ in problems(deep(vendors, "eastmoney")))
        return {one for one in questions if one.startswith("dataset")}  # the others need real prices

    assert failing() == set()
    vendors.replay("eastmoney", b'{"Datas": {"FCODE": "510300"}, "ErrCode": 0}', only="profile")
    vendors.replay("eastmoney", b"<html></html>", only="page")
    vendors.replay("eastmoney", b'{"Data": [], "ErrCode": 0}', only="reports")
    vendors.set_fault("eastmoney", Fault("empty", symbol="000198.OF"))
    assert failing() == {
        f"dataset {name}" for name in ("fund_profile", "fund_terms", "fund_holdings", "money_fund_yield")
    }


def test_another_fund_s_script_does_not_make_a_money_fund_unsupported(connect, vendors):
    vendors.set_fault("eastmoney", Fault("wrong_instrument"))
    answer = connect("eastmoney").dataset("money_fund_yield", code="000198")
    assert (answer.status, answer.attempts[0].outcome) == ("unavailable", "invalid_result")
