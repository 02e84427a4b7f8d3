"""A quick batch of schedules. `benchmarks/simulate.py` runs many more, and replays one by its seed."""

from functools import partial

import pytest

from .days import play_days
from .market import KINDS
from .mutants import MUTANTS
from .operation_mutants import OPERATION_MUTANTS
from .operations import play_operations
from .simulator import play, run


def test_every_promise_holds_in_a_quick_batch():
    report = run(range(200))
    assert report.violations == []
    checked = ("confirmed", "figures", "withheld figures", "adjusted rows", "wrong columns")
    checked += ("missing days", "no_data", "had to be available")
    happened = ("restarts", "cancelled calls", "cache hit", "cache stale", "status partial")
    kinds = (f"answers for {kind.symbol}" for kind in KINDS)
    for name in (*happened, *kinds, *(f"checked: {name}" for name in checked)):
        assert report.counts[name], name


def test_with_two_independent_sources_of_events_no_wrong_return_is_confirmed():
    report = run(range(150), partial(play, two_sources=True))
    assert (report.violations, report.excused["confirmed alike"]) == ([], 0)
    for name in ("checked: confirmed returns", "events majority", "events single_source"):
        assert report.counts[name], name


def test_one_vendors_stored_days_are_not_available_while_the_others_were_never_asked():
    assert play(38835, two_sources=True).violations == []


def test_an_answer_from_the_store_equals_that_of_a_fresh_read():
    report = run(range(60), play_days)
    assert report.violations == []
    for name in ("read no rows", "read some rows", "read all rows", "status partial"):
        assert report.counts[name], name


def test_every_promise_holds_for_the_figures_that_rest_on_histories():
    report = run(range(25), play_operations)
    assert report.violations == []
    checked = [f"{name} figures" for name in ("own", "period", "relative", "converted")]
    checked += [
        "correlations",
        "rebased columns",
        "funds",
        "indicator cells",
        "last rows",
        "further metrics",
        "panel columns",
    ]
    for name in checked:
        assert report.counts[f"checked: {name}"], name


def test_an_excess_says_that_its_benchmark_resumed_from_a_reference_price():
    report = play_operations(684)
    assert report.violations == []
    (fund,) = report.trace[0][-1].instruments
    for excess in (fund.metrics["excess_return"], fund.period_excess["mtd"]):
        assert "Benchmark: Trading was suspended until 2026-10-08" in excess.note


def test_a_part_of_a_stale_history_without_rows_is_not_partial():
    assert play_operations(1161).violations == []


@pytest.mark.parametrize(("play_one", "count"), [(play, 20), (play_operations, 4)])
def test_a_seed_replays_exactly(play_one, count):
    digests = {seed: play_one(seed).digest for seed in range(count)}
    assert {seed: play_one(seed).digest for seed in reversed(digests)} == digests
    assert len(set(digests.values())) > 0.75 * count


@pytest.mark.parametrize("fault", [*MUTANTS, *OPERATION_MUTANTS])
def test_a_fault_in_the_policies_is_caught(fault):
    mutant, play_one = (MUTANTS | OPERATION_MUTANTS)[fault], play if fault in MUTANTS else play_operations
    with mutant.applied():
        # A change of routing can move the fault out of its schedule's way, so others are tried too.
        for seed in (mutant.seed, *range(5000)):
            if any(promise == mutant.promise for _, promise, _ in play_one(seed).violations):
                break
        else:
            pytest.fail("No schedule showed it.")
    assert play_one(seed).violations == []


# Each needs several faults at once, or depends on who answers when.
ONCE_BROKEN = {
    "a doubted move calls a witness that had no slot": 7081,
    "a doubted move calls a witness that was avoided": 25053,
    "a doubted move calls a witness while factors stall": 28721,
    "a doubted move waits for the next tier's events": 2064,
    "a doubted move is not kept all day": 42330,
    "two upstreams with one spike, past the limit": 8201,
    "a reference price in another unit": 15972,
    "a change of unit on an ex-date": 29344,
    "a change of unit where events are disputed": 27980,
    "a change of unit beside an event of unknown size": 87837,
    "a witness's true spike against a series in another unit": 3629,
    "a witness in another unit bears out no high": 54676,
    "two witnesses that each have one end of a move": 89651,
    "two wrong lists with the same total": 63083,
    "a new listing whose date nobody gives": 83034,
    "two upstreams declare a suspension after one shared day": 96780,
    "a change of unit beside a false split of that size": 789,
    "a reading that needed no events is reused for a return": 5219,
    "an outvoted vendor's reference price, in another unit": 49887,
    "a reference price of another instrument, against two lists": 49711,
    "a second round waits for no more than three vendors": 8678,
    "a wrong close that was stored a moment ago is read again": 17597,
    "unread days before the newest session": 75550,
}


@pytest.mark.parametrize("name", ONCE_BROKEN)
def test_schedules_that_once_broke_a_promise(name):
    assert play(ONCE_BROKEN[name]).violations == []
