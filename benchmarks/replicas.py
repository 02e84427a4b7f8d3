"""Three replicas on one real Redis or Valkey. The one that holds a read is killed, and then the store fails.

Fails on an answer that is wrong or not available, a call past its deadline, or two BaoStock connections.
"""

import argparse
import asyncio
import random
import sys
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from crossquote.gateway.sandboxed import Fault
from soak_checks import wrong_closes
from support.loopback import loopback_settings
from support.redis_server import MISSING, PROGRAM, RedisServer
from support.replicas import http_client, replicas
from support.stand_ins import stand_ins

DEADLINE = 10
VENDORS = ["csindex", "baostock", "tencent"]
SYMBOLS = ["000300.SH", "000905.SH", "000016.SH"]


class Run:
    def __init__(self, vendors, client, seed):
        self.vendors, self.client, self.chance = vendors, client, random.Random(seed)
        self.truth = {
            s: {str(bar.date): bar.close for bar in vendors.market.listing(s).bars} for s in SYMBOLS
        }
        self.calls, self.problems = [], []

    def request(self):
        end = date(2021, 1, 1) + timedelta(self.chance.randrange(1700))
        dates = {"start": str(end - timedelta(self.chance.randrange(30, 120))), "end": str(end)}
        return {
            "code": self.chance.choice(SYMBOLS),
            "cache": self.chance.choice(["auto", "refresh"]),
            **dates,
        }

    async def call(self, replica, arguments):
        began = time.monotonic()
        answer = await replica.call(self.client, "get_price_history", **arguments)
        took = time.monotonic() - began
        self.calls.append((took, f"{answer['status']} {answer['corroboration']['verdict']}"))
        problem = wrong_closes(answer, arguments, self.truth[arguments["code"]])
        if problem or took > DEADLINE or answer["status"] != "available":
            self.problems.append(f"{arguments}: {problem}, {took:.1f} s, {answer['attempts']}")

    async def load(self, team, seconds, rate):
        end = time.monotonic() + seconds
        async with asyncio.TaskGroup() as calls:
            while time.monotonic() < end:
                calls.create_task(self.call(self.chance.choice(team), self.request()))
                await asyncio.sleep(self.chance.expovariate(rate))

    async def kill_the_reader(self, reader, others):
        """It holds the shared read, a turn at each host and BaoStock's connection."""
        arguments, before = self.request() | {"cache": "refresh"}, len(self.vendors.requests("baostock"))
        for vendor in VENDORS:
            self.vendors.set_fault(
                vendor, Fault("slow", seconds=5, only="bars" if vendor == "baostock" else None)
            )
        doomed = asyncio.create_task(reader.call(self.client, "get_price_history", **arguments))
        while "bars" not in [seen.operation for seen in self.vendors.requests("baostock")[before:]]:
            if doomed.done():
                sys.exit(f"The read ended without BaoStock: {doomed.result()['attempts']}")
            await asyncio.sleep(0.01)
        waiting = asyncio.gather(*(self.call(replica, arguments) for replica in others * 20))
        await asyncio.sleep(0.5)
        reader.process.kill()
        for vendor in VENDORS:
            self.vendors.set_fault(vendor)
        await asyncio.gather(doomed, return_exceptions=True)
        await waiting

    async def report(self, phase, team, expected):
        states = [(await one.call(self.client, "describe", topic="state"))["store"]["state"] for one in team]
        slowest, kinds = max(took for took, _ in self.calls), Counter(kind for _, kind in self.calls)
        print(f"{phase}: {len(self.calls)} calls, slowest {slowest:.2f} s, {dict(kinds)}; store {states}")
        if set(states) != {expected}:
            self.problems.append(f"{phase}: the replicas report {states}")
        self.calls = []


async def play(options, vendors, server, team):
    async with http_client() as client:
        run = Run(vendors, client, options.seed)
        await run.load(team, options.seconds, options.rate)
        await run.report("healthy", team, "ok")
        reader, *team = team
        await run.kill_the_reader(reader, team)
        await run.report("reader killed", team, "ok")
        for phase, act, expected in (
            ("store stopped", server.stop, "cut_off"),
            ("store restarted empty", server.start, "ok"),
            ("store frozen", server.freeze, "cut_off"),
            ("store thawed", server.thaw, "ok"),
        ):
            load = asyncio.create_task(run.load(team, options.seconds, options.rate))
            await asyncio.sleep(2)
            await asyncio.to_thread(act)
            await load
            await run.report(phase, team, expected)
    if (peak := vendors.peak_connections("baostock")) != 1:
        run.problems.append(f"BaoStock had {peak} connections at once")
    run.problems += [f"a replica logged a traceback:\n{one.log}" for one in team if "Traceback" in one.log]
    print(f"{len(run.problems)} problems", *run.problems[:20], sep="\n")
    return bool(run.problems)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="of each phase")
    parser.add_argument("--rate", type=float, default=4, help="calls a second")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if PROGRAM is None:
        return MISSING
    with stand_ins() as vendors, RedisServer() as server, TemporaryDirectory() as folder:
        settings = loopback_settings(vendors, VENDORS, routing={"deadline": DEADLINE, "grace": 3})
        with replicas(Path(folder), settings | {"state": {"url": server.url}}) as team:
            return asyncio.run(play(options, vendors, server, team))


if __name__ == "__main__":
    sys.exit(main())
