import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import anyio
import pytest
from support.scripted import (
    INDEX,
    MID_SEPTEMBER,
    OTHER_INDEX,
    SEPTEMBER,
    STOCK,
    Vendor,
    eventually,
    fail,
    hang,
    outcomes,
    until,
)

pytestmark = pytest.mark.usefixtures("either_store")

CODES = [f"00090{digit}.SH" for digit in range(1, 9)]


def read(gateway, code=INDEX, dates=SEPTEMBER):
    return gateway.price_history(code, *dates, cache="refresh")


def first_outcome(gateway, *request):
    return read(gateway, *request).attempts[0].outcome


@pytest.mark.parametrize("outcome", ["timeout", "unreachable", "vendor_error"])
def test_a_failed_request_is_avoided_for_three_hours_across_a_restart(gateway, clock, outcome):
    vendors = Vendor("a", fail(outcome, times=1)), Vendor("b")
    with gateway(*vendors) as gw:
        assert first_outcome(gw) == outcome
    gw = gateway(*vendors)
    clock.advance(hours=2, minutes=59)
    assert (first_outcome(gw), vendors[0].calls) == ("avoided", 1)
    clock.advance(minutes=2)
    assert first_outcome(gw) == "ok"


@pytest.mark.parametrize("outcome", ["invalid_result", "empty", "unsupported", "auth_failed", "rate_limited"])
def test_no_other_outcome_is_avoided(gateway, outcome):
    gw = gateway(Vendor("a", fail(outcome, times=1)), Vendor("b"))
    assert [first_outcome(gw), first_outcome(gw)] == [outcome, "ok"]


def test_another_instrument_or_range_is_unaffected_but_another_spelling_is_not(gateway):
    gw = gateway(Vendor("a", fail(times=1)), Vendor("b"))
    read(gw)
    assert first_outcome(gw, OTHER_INDEX) == "ok"
    assert first_outcome(gw, INDEX, ("2026-09-02", "2026-09-30")) == "ok"
    assert first_outcome(gw, "sh000300", ("20260901", "2026/9/30")) == "avoided"


def test_avoidance_can_be_turned_off(gateway):
    gw = gateway(Vendor("a", fail(times=1)), Vendor("b"), avoid_for=0)
    assert [first_outcome(gw), first_outcome(gw)] == ["vendor_error", "ok"]


def test_a_last_resort_is_tried_once_in_30_seconds_and_success_clears_it(gateway, clock):
    flaky, partial = Vendor("a", fail(times=2)), Vendor("b", skips=[MID_SEPTEMBER])
    gw = gateway(flaky, partial)
    assert [first_outcome(gw), first_outcome(gw)] == ["vendor_error"] * 2
    held = read(gateway(flaky, partial)).attempts[0]
    assert (held.outcome, held.retry_at) == ("avoided", clock() + timedelta(seconds=30))
    clock.advance(seconds=30)
    assert read(gw).source == "a"
    partial.skips = ()
    assert first_outcome(gw) == "ok"


def test_an_avoided_provider_called_into_a_conflict_gets_only_grace(gateway):
    flaky = Vendor("a", fail())
    others = Vendor("b", scale={MID_SEPTEMBER: 1.05}), Vendor("c")
    read(gateway(flaky, *others))
    flaky.steps = [hang]
    answer = read(gateway(flaky, *others, grace=0.3))
    assert (answer.corroboration.verdict, outcomes(answer.attempts)["a"]) == ("conflict", "late")


def test_a_timeout_is_remembered_though_the_gateway_closes_while_the_provider_is_stopping(gateway):
    async def slow_to_stop():
        try:
            await hang()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(0.3)

    hung = Vendor("a", slow_to_stop)
    with gateway(hung, deadline=1) as gw:
        assert first_outcome(gw) == "timeout"
    hung.steps = []
    assert first_outcome(gateway(hung, Vendor("b"))) == "avoided"


def test_a_provider_whose_turn_came_at_the_last_moment_is_not_blamed(gateway):
    async def fail_at_the_end():
        await anyio.sleep_until(anyio.current_effective_deadline() - 0.09)
        await fail()()

    last = Vendor("d", hang)
    gw = gateway(Vendor("a", hang), Vendor("b", hang), Vendor("c", fail_at_the_end), last, deadline=1.2)
    assert outcomes(read(gw).attempts)["d"] == "late"
    last.steps = []
    assert first_outcome(gateway(last, Vendor("e"))) == "ok"


def test_a_refusal_pauses_the_host_for_every_request_and_says_until_when(gateway, clock):
    vendor = Vendor("a", fail("rate_limited", times=1, pause_for=600))
    resumes = clock() + timedelta(seconds=600)
    for code in (INDEX, OTHER_INDEX):
        answer = read(gateway(vendor), code)
        assert answer.status == "unavailable"
        assert [(one.outcome, one.retry_at) for one in answer.attempts] == [("rate_limited", resumes)]
    assert vendor.calls == 1
    clock.advance(seconds=601)
    assert first_outcome(gateway(vendor)) == "ok"


def test_a_refusal_stops_the_reads_that_were_already_queued(gateway, background):
    other = Vendor("b", fail())
    refusing = Vendor("a", until(lambda: other.calls == 4), fail("rate_limited", pause_for=60), concurrency=1)
    gw = gateway(refusing, other)
    pending = [background(first_outcome, gw, code) for code in CODES[:4]]
    assert ([one.result(20) for one in pending], refusing.calls) == (["rate_limited"] * 4, 1)


def test_three_connection_failures_in_a_row_pause_a_host_for_five_minutes(gateway, clock):
    gw = gateway(Vendor("a", fail("unreachable", times=3)), Vendor("b"))
    assert [first_outcome(gw, code) for code in CODES[:3]] == ["unreachable"] * 3
    paused = read(gw).attempts[0]
    assert (paused.outcome, paused.retry_at) == ("avoided", clock() + timedelta(minutes=5))
    clock.advance(seconds=301)
    assert first_outcome(gw) == "ok"


def test_a_reply_breaks_the_row_of_failures(gateway):
    vendor = Vendor("a")
    gw = gateway(vendor, Vendor("b"))
    script = ["unreachable", "unreachable", "empty", "unreachable", "unreachable", "empty"]
    for code, outcome in zip(CODES, script, strict=False):
        vendor.steps = [fail(outcome)]
        assert first_outcome(gw, code) == outcome


def test_a_paused_host_is_still_asked_as_the_only_source_and_then_for_its_factors(gateway):
    gw = gateway(Vendor("a", fail("unreachable", times=3), factors=[]))
    for code in CODES[:3]:
        read(gw, code)
    answer = read(gw, STOCK)
    assert (answer.status, answer.adjustment.factor_source) == ("available", "a")


def test_a_burst_then_our_own_queue_is_rate_limited_and_never_a_timeout(gateway):
    vendor = Vendor("a", min_interval=600, burst=2)
    gw = gateway(vendor)
    assert [first_outcome(gw, code) for code in CODES[:2]] == ["ok", "ok"]
    held = read(gw).attempts[0]
    assert (held.outcome, vendor.calls) == ("rate_limited", 2)
    assert held.retry_at is not None


def test_the_concurrency_limit_holds_between_gateways_and_waiting_is_not_blamed(gateway, background):
    release = threading.Event()
    vendor = Vendor("a", until(release.is_set), concurrency=1)
    holder = background(first_outcome, gateway(vendor), OTHER_INDEX)
    eventually(lambda: vendor.running)
    assert first_outcome(gateway(vendor, deadline=1)) == "rate_limited"
    release.set()
    assert (holder.result(20), vendor.peak) == ("ok", 1)
    assert first_outcome(gateway(vendor, Vendor("b"))) == "ok"


def test_many_symbols_at_once_are_spaced(gateway, background):
    vendor = Vendor("a", min_interval=0.1, burst=1, concurrency=2)
    gw, began = gateway(vendor), time.time()
    pending = [background(first_outcome, gw, code) for code in CODES[:5]]
    assert [one.result(20) for one in pending] == ["ok"] * 5
    assert all(at - began >= 0.099 * turn for turn, at in enumerate(vendor.began))


def test_another_process_uses_up_the_same_burst(gateway, state_settings):
    program = (
        "from crossquote.gateway import Gateway\n"
        "from support.scripted import *; from support.clock import Clock\n"
        "vendor = Vendor('a', min_interval=600, burst=2)\n"
        f"with Gateway({{'state': {state_settings}}}, clock=Clock(), providers=providers(vendor)) as gw:\n"
        "    assert gw.price_history(INDEX, *SEPTEMBER).status == 'available'"
    )
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "-P", "-c", program], env=environment, check=True, timeout=60)
    gw = gateway(Vendor("a", min_interval=600, burst=2))
    assert [first_outcome(gw, code) for code in CODES[:2]] == ["ok", "rate_limited"]
