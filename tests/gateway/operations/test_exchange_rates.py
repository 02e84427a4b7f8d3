"""The dataset `fx_rates`, and comparisons in one currency."""

import csv
from datetime import date, timedelta
from itertools import accumulate, pairwise
from math import sqrt
from statistics import stdev

import pytest
from crossquote.contracts.rates import CURRENCIES, Pair
from crossquote.gateway import RequestError, StrictError
from crossquote.sandbox import Fault
from crossquote.sandbox.currencies import rate
from hypothesis import given
from hypothesis import strategies as st
from support.deep_doctor import change_replies, deep, problems, states
from support.samples import SAMPLES, needs_samples

BOTH = ("ecb", "chinamoney")
PRICES = ("csindex", "tencent", "sina")
AUTUMN = ("2024-09-02", "2024-10-31")


def rates(gateway, pair=None, start=AUTUMN[0], end=AUTUMN[1], **fields):
    return gateway.dataset("fx_rates", pair=pair, start=start, end=end, **fields)


def operations(vendors, name):
    return [seen.operation for seen in vendors.requests(name)]


def days_from(first, count):
    return tuple(date.fromisoformat(first) + timedelta(days) for days in range(count))


@pytest.mark.parametrize(
    "typed",
    [
        "usd/cny",
        "USDCNY",
        "USD-RMB",
        "usd to cny",
        "美元兑人民币",
        "USD",
        "CNY=X",
        "USDCNY=X",
        "ＵＳＤ／ＣＮＹ",
    ],
)
def test_the_usual_spellings_of_a_pair(typed):
    assert Pair.parse(typed) == ("USD", "CNY")


@given(st.permutations(CURRENCIES), st.sampled_from(["", "/", " ", "-", " to "]), st.text(max_size=8))
def test_a_pair_keeps_its_order_and_other_text_is_a_pair_or_refused(currencies, between, text):
    assert Pair.parse(between.join(currencies[:2])) == tuple(currencies[:2])
    try:
        pair = Pair.parse(text)
    except ValueError:
        return
    assert len(set(pair) & set(CURRENCIES)) == 2


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("USD/CNH", "offshore"),
        ("CNY", "another currency"),
        ("USD/XYZ", "Unknown currency"),
        ("7.1", "not a pair"),
    ],
)
def test_a_bad_pair_is_refused(connect, typed, cause):
    with pytest.raises(RequestError, match=cause):
        rates(connect(*BOTH), typed)


def test_each_source_keeps_its_calendar_and_one_read_gives_every_pair(connect, vendors):
    gateway = connect(*BOTH)
    for source in BOTH:
        for pair in ("USD/CNY", "CNY/HKD", "HKD/USD", "JPY/CNY"):
            answer = rates(gateway, pair, provider=source)
            assert (answer.status, answer.source) == ("available", source)
            assert answer.units == {"rate": f"{pair[4:]} per {pair[:3]}"}
            true = [rate(*pair.split("/"), date.fromisoformat(day)) for day in answer.rows.cells("date")]
            assert answer.rows.cells("rate") == pytest.approx(true, rel=2e-4 if source == "ecb" else 7e-3)
        assert ("2024-10-02" in answer.rows.cells("date")) is (source == "ecb")
        assert len(vendors.requests(source)) == 1
    assert rates(gateway, None, "2024-04-01", "2024-04-01").source == "chinamoney"  # Easter Monday
    assert rates(gateway, None, "2024-09-07", "2024-09-08").status == "no_data"
    assert "begin on 2005-04-01" in " ".join(rates(gateway, None, "2005-01-01", "2005-12-31").warnings)


@pytest.mark.parametrize(
    ("source", "cold", "hour"),
    [("ecb", 1, "2026-10-19T22:05+08:00"), ("chinamoney", 11, "2026-10-19T09:20+08:00")],
)
def test_ten_years_are_read_once_and_a_new_day_costs_one_small_request(
    connect, vendors, clock, source, cold, hour
):
    gateway = connect(source)
    assert rates(gateway, None, "10y", None).summary["latest"]["date"] == "2026-10-16"
    clock.set(hour)
    clock.advance(minutes=-10)
    assert rates(gateway, None, "10y", None).summary["latest"]["date"] == "2026-10-16"
    assert len(vendors.requests(source)) == cold
    clock.set(hour)
    answer = rates(gateway, None, "10y", None)
    assert (answer.status, answer.summary["latest"]["date"]) == ("available", "2026-10-19")
    (new,) = vendors.requests(source)[cold:]
    assert new.rows < 250
    assert rates(gateway, None, "10y", None, as_of="2026-10-15").summary["latest"]["date"] == "2026-10-15"


@pytest.mark.parametrize("kind", ["closed", "blocked", "error", "truncated", "gap", "empty", "malformed"])
def test_the_other_source_serves_the_whole_answer_when_one_fails(connect, vendors, kind):
    vendors.set_fault("ecb", Fault(kind, days=(date(2024, 9, 10),)))
    gateway = connect(*BOTH)
    answer = rates(gateway)
    assert (answer.status, answer.source) == ("available", "chinamoney")
    assert answer.rows.data == rates(gateway, provider="chinamoney").rows.data
    assert "fallback" in [notice.code for notice in answer.notices]


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        *((kind, "partial") for kind in ("gap", "wrong_values")),
        *((kind, "unavailable") for kind in ("blocked", "empty", "malformed", "wrong_instrument")),
    ],
)
def test_what_could_not_be_read_never_passes_for_whole(connect, vendors, kind, status):
    vendors.set_fault("chinamoney", Fault(kind, days=(date(2024, 9, 10),)))
    answer = rates(connect("chinamoney"))
    assert answer.status == status
    assert "2024-09-10" not in answer.rows.cells("date") if answer.rows.length else answer.reason


def test_an_impossible_rate_is_refused(connect, vendors):
    vendors.set_fault("chinamoney", Fault("wrong_values", factor=1e16))  # on every day, so nothing jumps
    answer = rates(connect("chinamoney"))
    assert (answer.status, answer.attempts[0].outcome) == ("unavailable", "invalid_result")


def test_old_rates_stand_in_for_a_failure_and_say_so(connect, vendors, clock):
    gateway = connect("ecb")
    fresh = rates(gateway)
    clock.advance(days=31)
    vendors.set_fault("ecb", Fault("error"))
    stale = rates(gateway)
    assert (stale.status, stale.cache.state, stale.rows.data) == ("partial", "stale", fresh.rows.data)


def test_chinamoney_is_asked_for_small_pages_once_it_refuses_a_large_one(connect, vendors):
    vendors.set_fault("chinamoney", Fault("blocked", times=1))
    answer = rates(connect("chinamoney"), None, "2024", "2024")
    assert (answer.status, answer.rows.total) == ("available", 242)
    assert [seen.rows for seen in vendors.requests("chinamoney")] == [0, 50, 50, 50, 50, 42]


def test_the_doctor_checks_both_sources_and_can_fail(vendors):
    assert not problems(report := deep(vendors, " ".join(BOTH)))
    assert [len(states(report, name)) for name in BOTH] == [1, 1]
    vendors.set_fault("ecb", Fault("malformed", only="recent"))
    vendors.set_fault("chinamoney", Fault("wrong_instrument"))
    assert {problem[0] for problem in problems(deep(vendors, " ".join(BOTH)))} == set(BOTH)


@pytest.mark.parametrize("source", BOTH)
def test_every_figure_and_row_of_a_comparison_is_converted(connect, source):
    gateway, codes = connect(*PRICES, source), ["000300.SH", "00700.HK", "AAPL"]
    own = gateway.compare(codes, *AUTUMN, periods="ytd")
    converted = gateway.compare(codes, *AUTUMN, periods="ytd", currency="rmb")
    assert (converted.status, converted.currency, converted.rate_source) == ("available", "CNY", source)
    assert converted.instruments[0] == own.instruments[0]
    for before, after in zip(own.instruments[1:], converted.instruments[1:], strict=True):
        assert (after.currency, after.converted_from) == ("CNY", before.currency)
        published = rates(gateway, before.currency, "2023-12-01").rows.data

        def on(day, published=published):
            return max(row for row in published if row[0] <= str(day))[1]

        rows = [(row["date"], row[before.symbol]) for row in own.rows.records() if row[before.symbol]]
        values = [value * on(day) / on(rows[0][0]) for day, value in rows]
        assert list(filter(None, converted.rows.cells(after.symbol))) == pytest.approx(values, abs=1e-3)
        expected = {
            "period_return": values[-1] / 100 - 1,
            "max_drawdown": min(a / b - 1 for a, b in zip(values, accumulate(values, max), strict=True)),
            "volatility": stdev(b / a - 1 for a, b in pairwise(values)) * sqrt(252),
        }
        assert {name: after.metrics[name].value for name in expected} == pytest.approx(expected, abs=2e-5)
        year = before.periods["ytd"]
        assert after.periods["ytd"].value == round((1 + year.value) * on(year.end) / on(year.start) - 1, 6)
    (said,) = (notice.text for notice in converted.notices if notice.code == "rates")
    assert ("at most 7 days old" in said) is (source == "chinamoney")  # the October holiday


def test_an_index_whose_code_hides_its_currency_is_converted_only_if_that_is_known(connect):
    codes = "H00300.CSI,000003.SH,931638.CSI"
    total, b_shares, unknown = connect("csindex", "ecb").compare(codes, "1m", currency="USD").instruments
    assert (total.converted_from, b_shares.converted_from) == ("CNY", None)
    assert [one.metrics["period_return"].value is None for one in (total, unknown)] == [False, True]


def test_a_missing_rate_withholds_the_figures_that_need_it(connect, vendors):
    vendors.set_fault("ecb", Fault("gap", days=days_from("2024-09-23", 14)))
    gateway, asked = connect(*PRICES, "ecb"), {"currency": "USD", "periods": "1m,ytd"}
    comparison = gateway.compare(["000300.SH"], *AUTUMN, **asked)
    (one,) = comparison.instruments
    withheld = {name for name, figure in (one.metrics | one.periods).items() if figure.value is None}
    assert (comparison.status, withheld) == ("partial", {"max_drawdown", "volatility", "sharpe", "1m"})
    assert one.periods["1m"].reason == "1 day lacks a sound CNY/USD rate, first 2024-09-30."
    assert "2024-09-30" not in comparison.rows.cells("date")
    with pytest.raises(StrictError):
        gateway.compare(["000300.SH"], *AUTUMN, strict=True, **asked)


def test_without_rates_only_what_needs_none_is_given(connect, vendors):
    gateway, codes = connect(*PRICES, *BOTH), ["000300.SH", "00700.HK"]
    assert gateway.compare(codes[:1], *AUTUMN, currency="CNY").rate_source is None
    assert not operations(vendors, "ecb")
    for name in BOTH:
        vendors.set_fault(name, Fault("error"))
    comparison = gateway.compare(codes, *AUTUMN, currency="CNY")
    index, stock = (one.metrics["period_return"] for one in comparison.instruments)
    assert (comparison.status, comparison.rows.columns) == ("partial", ["date", "000300.SH"])
    assert (index.reason, stock.value) == (None, None)
    assert "ecb: vendor_error" in stock.reason


def replay(monkeypatch, vendors, name, sample):
    change_replies(monkeypatch, vendors, name, lambda *_: {"body": (SAMPLES / sample).read_bytes()})


@needs_samples
def test_the_ecbs_recorded_history_is_whole_by_its_calendar_and_near_the_feds(
    connect, vendors, clock, monkeypatch
):
    clock.set("2026-04-14T12:00+08:00")
    replay(monkeypatch, vendors, "ecb", "fx/ecb_eurofxref-hist_20260413.TRIMMED.zip")
    gateway = connect("ecb")
    answer = rates(gateway, "USD/CNY", "2012", None)
    assert (answer.status, answer.summary["latest"]["date"]) == ("available", "2026-04-13")
    ours = dict(answer.rows.data)
    assert ours["2024-03-15"] == pytest.approx(7.1961, abs=1e-4)
    with (SAMPLES / "fx/fred_DEXCHUS_2015_2020.csv").open() as file:
        apart = [ours[day] / float(fed) - 1 for day, fed in csv.reader(file) if day in ours and fed != "."]
    assert (len(apart), round(max(map(abs, apart)), 4)) == (1233, 0.0064)
    assert rates(gateway, "USD/CNY", "2005-03", "2005-04").summary["first"]["date"] == "2005-04-01"
    assert rates(gateway, "EUR/USD", "1999-01", "1999-01").rows.data[0] == ["1999-01-04", 1.1789]


@needs_samples
@pytest.mark.parametrize(
    ("source", "sample", "pair", "start", "end", "count", "last"),
    [
        ("ecb", "fx/ecb_eurofxref-hist_2021.TRIMMED.xml", "EUR/CNY", "2021-01-04", "2021-01-08", 5, 7.9184),
        ("chinamoney", "fx/cfets_fixing_20261019.json", "HKD/CNY", "2026-10-19", "2026-10-23", 5, 0.85696),
        (
            "chinamoney",
            "fx-and-holidays/ccpr_4pairs_202608.json",
            "JPY",
            "2026-08-06",
            "2026-08-20",
            11,
            0.042636,
        ),
        ("chinamoney", "fx-and-holidays/ccpr_usd_2006.EXCERPT.json", "USD", "2006", "2006-02-14", 25, 8.0477),
    ],
)
def test_recorded_replies(
    connect, vendors, clock, monkeypatch, source, sample, pair, start, end, count, last
):
    clock.set(f"{end}T23:30+08:00")
    replay(monkeypatch, vendors, source, sample)
    answer = rates(connect(source), pair, start, end)
    assert (answer.status, answer.rows.total, answer.rows.data[-1]) == ("available", count, [end, last])
