"""What every provider must do. A new one needs a stand-in and an entry in SERVES."""

from datetime import date, timedelta

import pytest
from crossquote.providers import Provider
from crossquote.providers.registry import BUILT_IN
from crossquote.sandbox import Fault
from support.bench import closes, open_bench, outcome, rows

# Symbols, with {} for any three digits, and the columns that must be known. Faults are tried on the first.
PRICES = "open high low close"
SERVES = {
    "csindex": {"000{}.SH": f"{PRICES} volume amount", "930{}.CSI": f"{PRICES} volume amount"},
    "baostock": {
        "600{}.SH": f"{PRICES} volume amount",
        "002{}.SZ": f"{PRICES} volume amount",
        "399{}.SZ": f"{PRICES} volume amount",
    },
    "eastmoney": {"161{}.OF": "nav"},
    "tencent": dict.fromkeys(
        (
            "600{}.SH",
            "688{}.SH",
            "300{}.SZ",
            "510{}.SH",
            "00{}.HK",
            "IBM.US",
            "AAPL.US",
            "BRK.B.US",
            "SPY.US",
        ),
        f"{PRICES} volume",
    )
    | {"399{}.SZ": PRICES, "HSI.HK": PRICES},
    "yfinance": dict.fromkeys(
        ("600{}.SH", "002{}.SZ", "510{}.SH", "00{}.HK", "AAPL.US", "BRK.B.US", "SPY.US", "^GSPC.US"),
        f"{PRICES} volume",
    )
    | {"HSI.HK": PRICES},
    "akshare": {"161{}.OF": "nav"},
    "huatai": {"510{}.OF": "nav"},
    "southern": {"510{}.OF": "nav"},
    "tushare": dict.fromkeys(
        ("600{}.SH", "688{}.SH", "920{}.BJ", "510{}.SH", "399{}.SZ", "00{}.HK", "AAPL.US"), f"{PRICES} volume"
    )
    | {"161{}.OF": "nav"},
    "westock": dict.fromkeys(("600{}.SH", "688{}.SH", "300{}.SZ", "510{}.SH", "00{}.HK"), f"{PRICES} volume")
    | {"399{}.SZ": PRICES, "AAPL.US": PRICES},
    "wind": dict.fromkeys(
        ("600{}.SH", "920{}.BJ", "510{}.SH", "399{}.SZ", "00{}.HK", "AAPL.US"), f"{PRICES} volume"
    ),
}
FAILURES = {
    "closed": "unreachable",
    "refused": "unreachable",
    "blocked": "rate_limited",
    "error": "vendor_error",
    "empty": "empty",
    "malformed": "invalid_result",
    "wrong_instrument": "invalid_result",
}
NAMES = [provider.name for provider in BUILT_IN if provider.series is not Provider.series]
START, END = date(2024, 5, 6), date(2024, 6, 28)  # trading days, with a split and a payout between them

every_provider = pytest.mark.parametrize("provider", NAMES)


def usual(provider):
    return next(iter(SERVES[provider]))


def test_every_provider_has_an_entry():
    assert sorted(SERVES) == sorted(NAMES)


@pytest.mark.parametrize(
    ("provider", "pattern"), [(name, one) for name in NAMES for one in SERVES.get(name, ())]
)
def test_values_are_as_traded_with_volume_in_shares_and_both_ends_included(bench, provider, pattern):
    symbol = bench.fresh(pattern)
    answer = bench.read(provider, symbol, START, END)

    assert (answer.status, answer.source, outcome(answer)) == ("available", provider, "ok")
    assert (answer.actual_start, answer.actual_end) == (START, END)
    truth = {
        str(bar.date): bar for bar in bench.vendors.market.listing(symbol).bars if START <= bar.date <= END
    }
    assert list(rows(answer)) == list(truth)
    for day, row in rows(answer).items():
        true = truth[day]._asdict() | {"nav": truth[day].close}
        known = {column for column, value in row.items() if value is not None and column in true} - {"date"}
        assert known >= set(SERVES[provider][pattern].split())
        if provider == "westock" and not symbol.endswith(".HK"):
            true["amount"] = round(true["amount"], -4)  # as the vendor rounds it
        assert {column: row[column] for column in known} == {column: true[column] for column in known}


@every_provider
@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_is_named_and_gives_no_values_and_the_next_read_works(bench, provider, kind):
    if (provider, kind) == ("westock", "wrong_instrument"):
        pytest.skip("its reply does not name the instrument")
    bench.vendors.set_fault(provider, Fault(kind))
    answer = bench.read(provider, bench.fresh(usual(provider)))

    assert (answer.status, outcome(answer), answer.rows.data) == ("unavailable", FAILURES[kind], [])
    assert answer.attempts[0].detail
    assert (answer.attempts[0].retry_at is not None) == (kind == "blocked")
    symbol = bench.reset().fresh(usual(provider))
    assert closes(bench.read(provider, symbol)) == bench.true_closes(symbol)


@every_provider
@pytest.mark.parametrize(
    "fault", [Fault("slow", seconds=0.05), Fault("closed", times=1)], ids=["slow", "closed once"]
)
def test_a_passing_fault_changes_nothing(bench, provider, fault):
    symbol = bench.fresh(usual(provider))
    bench.vendors.set_fault(provider, fault)
    assert closes(bench.read(provider, symbol)) == bench.true_closes(symbol)


@every_provider
def test_a_reply_with_only_the_newest_rows_never_passes_for_the_whole(bench, provider):
    symbol = bench.fresh(usual(provider))
    start, end = "2026-03-02", str(bench.clock().date() - timedelta(days=7))  # the shared clock moves on
    bench.vendors.set_fault(provider, Fault("truncated", keep=40))
    answer = bench.read(provider, symbol, start, end)

    assert (answer.status, outcome(answer)) == ("partial", "partial")
    assert [gap.reason for gap in answer.coverage.gaps] == ["unexplained"]
    assert closes(answer).items() <= bench.true_closes(symbol, start, end).items()


@every_provider
def test_missing_days_are_a_gap(bench, provider):
    symbol, day = bench.fresh(usual(provider)), date(2024, 6, 4)
    bench.vendors.set_fault(provider, Fault("gap", days=(day,)))
    answer = bench.read(provider, symbol)

    reason = "not_published" if answer.basis == "unit_nav" else "unexplained"
    assert [(gap.start, gap.end, gap.reason) for gap in answer.coverage.gaps] == [(day, day, reason)]
    assert closes(answer) == {
        one: close for one, close in bench.true_closes(symbol).items() if one != str(day)
    }


@every_provider
def test_a_negative_price_is_never_served(bench, provider):
    bench.vendors.set_fault(provider, Fault("wrong_values", factor=-1, days=(date(2024, 6, 4),)))
    answer = bench.read(provider, bench.fresh(usual(provider)))
    assert (outcome(answer), answer.rows.data) == ("invalid_result", [])


@every_provider
def test_a_plausible_wrong_value_is_never_called_confirmed(bench, provider):
    bench.vendors.set_fault(provider, Fault("wrong_values"))
    assert bench.read(provider, bench.fresh(usual(provider))).corroboration.verdict == "single_source"


@every_provider
def test_silence_is_a_timeout(provider):
    with open_bench(deadline=1) as hurried:
        hurried.read_when_warm(provider, usual(provider))
        hurried.vendors.set_fault(provider, Fault("silent"))
        answer = hurried.read(provider, hurried.fresh(usual(provider)))
    assert (answer.status, outcome(answer), answer.rows.data) == ("unavailable", "timeout", [])
