import json
import subprocess
import sys
from functools import partial

import pytest
from crossquote.gateway import AsyncGateway
from crossquote.gateway.cli.stream import follow
from crossquote.sandbox.faults import Fault
from support.command import CROSSQUOTE
from support.loopback import loopback_settings


@pytest.mark.anyio
async def test_only_changes_are_shown_and_the_pace_follows_failures_and_the_close(vendors, clock):
    clock.set("2026-10-16T14:00+08:00")
    steps = [
        lambda: clock.advance(seconds=5),
        lambda: vendors.set_fault("sina", Fault("malformed")),
        lambda: None,
        lambda: (vendors.reset(), clock.advance(hours=2)),
        lambda: None,
    ]
    waits, shown = [], []

    async def sleep(seconds):
        waits.append(seconds)
        steps.pop(0)()

    async with AsyncGateway(loopback_settings(vendors, ["sina"]), clock=clock) as gateway:
        await follow(partial(gateway.quotes, "600519"), shown.append, sleep, 5, polls=6)
    assert [len(answer.quotes) for answer in shown] == [1, 0, 0, 0, 1, 0]
    assert waits == [5, 5, 10, 20, 60]


@pytest.mark.skipif(sys.platform == "win32", reason="there a closed pipe shows only at the next write")
def test_a_closed_pipe_ends_it_quietly():
    command = [*CROSSQUOTE, "stream", "AAPL", "--sandbox", "--polls", "3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["origin"] == "sandbox"
        process.stdout.close()
        assert process.wait(50) == 0
        assert b"Error" not in process.stderr.read()
