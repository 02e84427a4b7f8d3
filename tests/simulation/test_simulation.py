"""A quick batch of schedules. `benchmarks/simulate.py` runs many more, and replays one by its seed."""

import pytest

from .mutants import MUTANTS
from .simulator import play, run


def test_every_promise_holds_in_a_quick_batch():
    report = run(range(200))
    assert report.violations == []
    checked = ("confirmed", "returns", "missing days", "no_data", "had to be available")
    happened = ("restarts", "cancelled calls", "cache hit", "cache stale", "status partial")
    for name in (*happened, *(f"checked: {name}" for name in checked)):
        assert report.counts[name], name


def test_a_seed_replays_exactly():
    digests = {seed: play(seed).digest for seed in range(20)}
    assert {seed: play(seed).digest for seed in reversed(digests)} == digests
    assert len(set(digests.values())) > 15


@pytest.mark.parametrize("fault", MUTANTS)
def test_a_fault_in_the_policies_is_caught(fault):
    mutant = MUTANTS[fault]
    with mutant.applied():
        # A change of routing can move the fault out of its schedule's way, so others are tried too.
        for seed in (mutant.seed, *range(5000)):
            if any(promise == mutant.promise for _, promise, _ in play(seed).violations):
                break
        else:
            pytest.fail("No schedule showed it.")
    assert play(seed).violations == []


def test_a_bar_on_a_day_that_most_call_suspended_is_left_out_with_a_warning():
    *_, answer = play(251).trace[-1]
    assert answer.status == "available"
    assert [(str(gap.start), gap.reason) for gap in answer.coverage.gaps] == [("2026-10-08", "suspended")]
    assert any("2026-10-08, that more vendors call suspended" in warning for warning in answer.warnings)


def test_a_conflict_that_opens_during_the_wait_for_factors_goes_to_the_next_tier():
    *_, answer = play(6057).trace[0]
    assert (answer.status, answer.corroboration.verdict) == ("available", "majority")


ONCE_BROKEN = {
    "misdated": 19454,
    "misdated beside another": 44856,
    "misdated again": 75541,
    "fourth read": 58697,
    "suspension declared by vendors in conflict": 20762,
    "shifted bars on suspended days": 63792,
    "two refuted bars on a suspended day": 65225,
    "refuted bars lead into a suspension": 65822,
    "refuted bars end the range": 86653,
    "a chance agreement makes no ally": 86316,
    "two shifted alike refute a third": 1937,
    "two against two refute nobody": 32503,
    "late conflict while factors are lacking": 74092,
}


@pytest.mark.parametrize("name", ONCE_BROKEN)
def test_schedules_that_once_broke_a_promise(name):
    assert play(ONCE_BROKEN[name]).violations == []


def test_rows_that_a_newer_read_refutes_do_not_come_back_as_stale():
    report = play(53842)
    assert report.violations == []
    assert [answer.status for *_, answer in report.trace] == ["available", "available", "unavailable"]


@pytest.mark.parametrize("seed", [24641, 27235, 45396, 70769, 84478])
def test_an_unfinished_bar_does_not_show_that_skipped_days_were_suspended(seed):
    report = play(seed)
    assert (report.violations, set(report.excused)) == ([], {"unproven suspension"})
