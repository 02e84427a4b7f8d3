from datetime import UTC, datetime

import pytest
from crossquote.contracts.quotes import Tick
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.policies.identity import resolve
from crossquote.policies.quotes import compose
from support.fixed import bars, closes, fixed, sessions, warned

MID = "2024-09-12"


def off(name, close, when=MID, **options):
    return fixed(name, bars(on={when: close}), **options)


@pytest.mark.parametrize(
    ("witness", "verdict", "status"),
    [
        (100.0, "confirmed", "available"),
        (100.05, "confirmed", "available"),
        (99.95, "confirmed", "available"),
        (100.06, "minor_difference", "available"),
        (100.5, "minor_difference", "available"),
        (99.5, "minor_difference", "available"),
        (100.51, "conflict", "partial"),
        (99.49, "conflict", "partial"),
    ],
)
def test_the_worst_day_decides_even_in_mid_range(read, witness, verdict, status):
    answer = read(fixed("a", bars()), off("b", witness))
    report = answer.corroboration
    assert (report.verdict, answer.status, report.witnesses, report.days_compared) == (
        verdict,
        status,
        ["b"],
        20,
    )
    shown = [(str(dispute.date), dispute.values) for dispute in report.disputes]
    assert shown == ([] if verdict == "confirmed" else [(MID, {"a": 100, "b": witness})])
    assert closes(answer)[MID] == 100


@pytest.mark.parametrize(
    ("when", "kept"),
    [
        (MID, {"period_return", "interval_return"}),
        ("2024-08-30", {"interval_return", "high", "low"}),
        ("2024-09-02", {"period_return"}),
        ("2024-09-30", set()),
    ],
)
def test_a_metric_that_uses_a_disputed_day_is_withheld(read, when, kept):
    metrics = read(fixed("a", bars()), off("b", 105.0, when)).metrics
    assert {name for name, metric in metrics.items() if metric.value is not None} == kept
    assert all(when in metrics[name].reason for name in metrics.keys() - kept)


def test_a_conflict_goes_to_the_next_tier_where_a_majority_settles_it(read):
    answer = read(off("a", 105.0), fixed("b", bars()), fixed("c", bars(), tier=2))
    assert (answer.status, answer.corroboration.verdict, answer.source) == ("available", "majority", "b")
    assert answer.corroboration.disputes[0].values == {"a": 105, "b": 100, "c": 100}
    assert (closes(answer)[MID], answer.metrics["max_drawdown"].value) == (100, 0)


@pytest.mark.parametrize(
    "others",
    [
        [off("b", 105.0), off("c", 110.0)],
        [off("b", 105.0), off("c", 105.0, upstream="b")],
        [off("b", 105.0), off("c", 100.0, upstream="a")],
        [off("b", 105.0), fixed("c", bars(without=[MID]))],
        [off("b", 105.0, upstream="a")],
    ],
    ids=["three values", "one upstream twice", "its own upstream", "third lacks the day", "same upstream"],
)
def test_only_two_upstreams_make_a_majority(read, others):
    answer = read(fixed("a", bars()), *others)
    assert (answer.status, answer.corroboration.verdict, answer.source) == ("partial", "conflict", "a")


def test_the_same_upstream_never_confirms(read):
    answer = read(fixed("a", bars()), fixed("b", bars(), upstream="a"))
    assert (answer.status, answer.corroboration.verdict) == ("available", "single_source")
    assert answer.corroboration.witnesses == []
    assert warned(answer, "No independent vendor")


def test_a_witness_that_lacks_days_checks_only_partly(read):
    report = read(fixed("a", bars()), fixed("b", bars(without=[MID]))).corroboration
    assert (report.verdict, report.days_compared) == ("partly_checked", 19)


def test_a_minor_difference_does_not_hide_unchecked_days(read):
    answer = read(fixed("a", bars()), fixed("b", bars("2024-09-30", close=100.2)))
    assert answer.corroboration.verdict == "minor_difference"
    assert warned(answer, "checked 19 of the days")


@pytest.mark.parametrize(
    ("fine", "decimals", "verdict"), [(0.505, 2, "confirmed"), (0.506, 2, "conflict"), (0.504, 3, "conflict")]
)
def test_a_difference_within_the_coarser_rounding_is_none(read, fine, decimals, verdict):
    answer = read(fixed("a", bars(close=fine), decimals=3), fixed("b", bars(close=0.5), decimals=decimals))
    assert answer.corroboration.verdict == verdict


def test_disputes_are_capped_worst_first_with_their_true_count(read):
    report = read(fixed("a", bars()), fixed("b", bars(close=lambda day: 101.0 + day.day))).corroboration
    worst = sorted(sessions("2024-08-30", "2024-09-30"), key=lambda day: -day.day)[:10]
    assert ([dispute.date for dispute in report.disputes], report.dispute_count) == (worst, 20)


@pytest.mark.parametrize(
    ("witness", "upstream", "verdict"),
    [
        (20.01, "b", "confirmed"),
        (20.02, "b", "minor_difference"),
        (20.1, "b", "minor_difference"),
        (19.9, "b", "minor_difference"),
        (20.11, "b", "conflict"),
        (19.9, "a", "single_source"),
        (19.89, "a", "conflict"),
    ],
)
def test_a_quote_exactly_on_a_threshold_is_judged_as_a_close_is(witness, upstream, verdict):
    now = datetime(2024, 9, 12, 2, tzinfo=UTC)
    ticks, upstreams = {"a": Tick(now, 20.0), "b": Tick(now, witness)}, {"a": "a", "b": upstream}
    instrument = resolve("600519.SH", "market_price")
    assert compose("600519", instrument, ticks, upstreams, packaged_calendar("CN"), now).verdict == verdict
