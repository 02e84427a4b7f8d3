import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.scripted import INDEX, SEPTEMBER, Vendor, eventually, fail, hang, outcomes, until

pytestmark = pytest.mark.usefixtures("either_store")


def read(gateway, **fields):
    return gateway.price_history(INDEX, *SEPTEMBER, **fields)


@pytest.fixture
def overlapping(gateway, background):
    """Three gateways ask while the vendor holds the first one's read."""

    def ask(*steps, **fields):
        release = threading.Event()
        vendor = Vendor("a", until(release.is_set), *steps)
        gateways = [gateway(vendor) for _ in range(3)]
        pending = [background(read, each, **fields) for each in gateways]
        eventually(lambda: vendor.running)
        time.sleep(0.5)
        release.set()
        return vendor, [one.result(60) for one in pending]

    return ask


@pytest.mark.parametrize("cache", ["auto", "refresh"])
def test_gateways_share_one_read(overlapping, cache):
    vendor, (first, *others) = overlapping(cache=cache)
    assert (vendor.calls, first.status) == (1, "available")
    assert others == [first, first]


def test_gateways_share_a_failure(overlapping):
    vendor, answers = overlapping(fail("invalid_result"))
    assert vendor.calls == 1
    assert [outcomes(answer.attempts) for answer in answers] == [{"a": "invalid_result"}] * 3


def test_a_later_refresh_is_not_given_an_earlier_result(overlapping, gateway):
    vendor, _ = overlapping()
    read(gateway(vendor), cache="refresh")
    assert vendor.calls == 2


def test_a_reader_that_never_ends_costs_the_other_half_of_its_time_at_most(gateway, background):
    stuck = Vendor("a", hang)
    background(read, gateway(stuck))
    eventually(lambda: stuck.running)
    assert read(gateway(Vendor("a"), deadline=2)).status == "available"


def test_a_killed_readers_lock_and_turn_pass_on(gateway, state_settings):
    program = (
        "from crossquote.gateway import Gateway\n"
        "from support.scripted import *; from support.clock import Clock\n"
        "async def say(): print('reading', flush=True)\n"
        "vendor = Vendor('a', say, hang, concurrency=1)\n"
        f"Gateway({{'state': {state_settings}}}, clock=Clock(), providers=providers(vendor))"
        ".price_history(INDEX, *SEPTEMBER)"
    )
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    with subprocess.Popen(
        [sys.executable, "-P", "-c", program], env=environment, stdout=subprocess.PIPE
    ) as reader:
        assert reader.stdout.readline().strip() == b"reading"
        reader.kill()
    assert read(gateway(Vendor("a", concurrency=1))).status == "available"
