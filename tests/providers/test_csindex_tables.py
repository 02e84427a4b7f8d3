"""An index's P/E and weights from CSIndex."""

import json
from struct import pack

import pytest
from crossquote.sandbox import MADE_UP_KEYS, Fault
from crossquote.sandbox.xls import workbook
from support.samples import SAMPLES, needs_samples

TITLES = [
    "日期Date",
    "指数代码 Index Code",
    "成份券代码Code",
    "成份券名称Name",
    "交易所Exchange",
    "权重(%)weight",
]
SEPTEMBER = {"start": "2024-09-01", "end": "2024-09-30"}


@pytest.fixture
def query(connect):
    return connect("csindex", csindex={"min_interval": 0}).dataset


def member(code, weight, exchange="深圳证券交易所", day=20240930, index=300):
    return [day, index, code, "Made-up", exchange, weight]


@needs_samples
def test_recorded_weights_keep_their_values_and_their_own_date(query, vendors, clock):
    clock.set("2026-05-15T12:00+08:00")
    vendors.replay("csindex", (SAMPLES / "csindex-files" / "000300closeweight_20260430.xls").read_bytes())
    answer = query("index_weights", code="000300")
    assert (answer.status, answer.units) == ("available", {"weight": "%"})
    assert answer.summary == {"latest": {"date": "2026-04-30", "rows": 300, "sum_of_weight": 100.003}}
    assert answer.rows.data[0] == ["000300.SH", "000001.SZ", "平安银行", "20260430", 0.425]
    assert max(answer.rows.data, key=lambda row: row[-1])[1:] == ["300750.SZ", "宁德时代", "20260430", 4.393]
    other = query("index_weights", code="000905.SH")
    assert (other.status, other.attempts[0].outcome) == ("unavailable", "invalid_result")


@needs_samples
@pytest.mark.parametrize(
    ("name", "start", "first"),
    [
        ("000300_start-on-holiday_20261005", "2026-10-05", ["000300.SH", "20261008", 4310.28, 13.09]),
        ("000300_start-on-trading-day_20261019", "2026-10-19", ["000300.SH", "20261019", 4174.53, 12.96]),
        ("000300_2005_first-5-rows.EXCERPT", "2005-01-01", None),  # these days have no P/E
        ("empty", "2026-10-05", None),
    ],
)
def test_recorded_history_gives_its_pe_from_the_first_true_day(query, vendors, clock, name, start, first):
    clock.set("2026-10-30T20:00+08:00")
    vendors.replay("csindex", (SAMPLES / "csindex" / f"{name}.json").read_bytes())
    recorded = json.loads((SAMPLES / "csindex" / f"{name}.json").read_bytes())["data"]
    end = max((row["tradeDate"] for row in recorded), default=start)
    answer = query("index_valuation", code="000300", start=start, end=end)
    assert (answer.status, answer.rows.data[:1]) == (("available", [first]) if first else ("unavailable", []))


def test_a_percentile_of_less_than_the_range_says_so(query, vendors):
    assert not query("index_valuation", code="000300").warnings
    vendors.set_fault("csindex", Fault("truncated", keep=200))
    answer = query("index_valuation", code="000905.SH")
    assert answer.status == "partial"
    assert f"begin only on {answer.summary['pe_ttm']['start']}" in answer.warnings[-1]


def test_the_percentile_is_of_five_years_unless_a_range_is_given(query, clock):
    clock.set("2026-09-30T20:00+08:00")
    answer = query("index_valuation", code="000300")
    figure, values = answer.summary["pe_ttm"], answer.rows.cells("pe_ttm")
    assert (figure["start"], figure["end"], figure["days"]) == ("2021-09-30", "2026-09-30", len(values))
    assert figure["percentile"] == round(100 * sum(value <= values[-1] for value in values) / len(values), 1)
    assert query("index_valuation", code="000300", **SEPTEMBER).summary["pe_ttm"]["start"] == "2024-09-02"


def test_a_holiday_row_does_not_count_in_the_percentile(query, vendors):
    def row(day, close, pe, **more):
        traded = {"open": 1, "change": 1, "tradingVol": 1000 * close}
        return {"tradeDate": f"202409{day}", "indexCode": "000300", "close": close, "peg": pe} | traded | more

    idle, close_only = {"open": None, "change": 0, "tradingVol": 0}, {"open": None, "tradingVol": None}
    rows = [row(11, 9, None), row(12, 10, 12), row(13, 11, 13), row(16, 11, 13), row(17, 11, 13, **idle)]
    rows.append(row(18, 12, 11, **close_only))
    vendors.replay("csindex", json.dumps({"code": "200", "data": rows}).encode())
    answer = query("index_valuation", code="000300", start="2024-09-01", end="2024-09-18")
    assert answer.rows.cells("trade_date") == ["20240912", "20240913", "20240918"]
    assert answer.summary["pe_ttm"]["percentile"] == 33.3


def test_the_latest_list_never_passes_for_an_earlier_one(query, clock):
    clock.set("2026-09-15T20:00+08:00")
    earlier = query("index_weights", code="000300", **SEPTEMBER)
    assert (earlier.status, earlier.rows.total) == ("unavailable", 0)
    assert "only its latest list, of 2026-08-31" in earlier.reason
    longer = query("index_weights", code="000300", start="2026-01-01")
    assert (longer.status, set(longer.rows.cells("trade_date"))) == ("partial", {"20260831"})
    assert query("index_weights", code="000300").status == "available"


def test_numbers_become_codes_and_the_exchange_gives_the_suffix(query, vendors):
    rows = [
        member(1, 40),
        member(1, 30, "上海证券交易所"),
        member(700, 20, "香港交易所"),
        member("X", 10, "Else"),
    ]
    vendors.replay("csindex", workbook([TITLES, *rows]))
    answer = query("index_weights", code="000300", **SEPTEMBER)
    assert answer.rows.cells("con_code") == ["000001.SZ", "000001.SH", "00700.HK", "X (Else)"]


@pytest.mark.parametrize(
    "rows",
    [
        [TITLES, member(1, 8.2)],
        [TITLES, member(1, 50), member(1, 50)],
        [TITLES, member(1, 50), member(2, 50, day=20240902)],
        [TITLES, member(1, 150), member(2, -50)],
        [TITLES, member(1, "")],
        [TITLES[:-1], member(1, 100)[:-1]],
    ],
)
def test_a_list_that_is_not_whole_is_refused(query, vendors, rows):
    vendors.replay("csindex", workbook(rows))
    assert query("index_weights", code="000300", **SEPTEMBER).attempts[0].outcome == "invalid_result"


def test_one_misplaced_cell_is_refused_before_the_reader_allocates_for_it(query, vendors, monkeypatch):
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)  # it would take over a gigabyte
    sound = workbook([TITLES, *[member(1, 100)] * 300])
    last_cell, far_cell = (pack("<4H", 0x203, 14, 300, column) for column in (5, 65535))
    vendors.replay("csindex", sound.replace(last_cell, far_cell))
    assert "over 1,000,000 cells" in query("index_weights", code="000300").attempts[0].detail


def test_a_small_file_that_spans_a_million_cells_is_refused(query, vendors):
    vendors.replay("csindex", workbook([TITLES, *[[]] * 5000, [1] * 250]))
    assert "cells" in query("index_weights", code="000300").attempts[0].detail


@pytest.mark.parametrize("name", ["index_weights", "index_valuation"])
def test_faults_end_in_an_outcome(query, vendors, name):
    for fault, outcome in (("wrong_instrument", "invalid_result"), ("malformed", "invalid_result")):
        vendors.set_fault("csindex", Fault(fault))
        answer = query(name, code="000300" if fault == "malformed" else "000016.SH")
        assert (answer.status, answer.attempts[0].outcome) == ("unavailable", outcome)
    vendors.set_fault("csindex")
    assert query(name, code="939999.CSI").attempts[0].outcome == "empty"


def test_a_tushare_user_still_gets_tushares_tables(connect, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    query = connect("csindex", "tushare").dataset
    answers = [query(name, code="000300", **SEPTEMBER) for name in ("index_weights", "index_valuation")]
    assert [one.source for one in answers] == ["tushare", "tushare"]
    assert "pb" in answers[1].summary
