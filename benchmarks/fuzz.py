"""Feeds damaged and free input to every parser. Each must give a value or a declared outcome.

Vendors' replies are changed by structure and by bytes. Most go straight to the provider's parser, where
nonsense must not change a served value. Some go on the wire, through the real bridges and libraries.
Every operation's request is damaged too, and then parsed, or run against the stand-ins.
So is each kind of file that a user hands over.
Then each provider gets endless, huge, compressed and deeply nested replies, under a memory cap.
A failure names its target and case: `--only TARGET --case NUMBER` with the same seed runs it again.
"""

import argparse
import asyncio
import random
import re
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import psutil
from crossquote.gateway.starting import Options, started
from crossquote.providers.registry import BUILT_IN
from fuzz_own import own_parsers
from fuzz_parsers import parser_reads
from fuzz_requests import operation_runs, request_parsers
from fuzz_scenarios import Scenario, scenarios
from fuzz_tape import recorded
from fuzz_user_files import file_readers
from fuzz_vendors import NOW, QUICKLY, Vendor, shorten
from fuzz_wire import EXCESSES, damaging
from support.stand_ins import stand_ins

STOCKS = 130  # enough to fill the SSE 50
MEMORY_CAP = 1 << 30  # of each process, workers included
HEADROOM = 1 << 29  # for each provider, since the threads of all the earlier ones count against the cap


class Run:
    def __init__(self, seed, case=None):
        self.seed, self.case = seed, case
        self.problems, self.inputs, self.slowest = {}, Counter(), (0.0, "")

    async def attempt(self, target, case, work):
        try:
            return await work
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            if isinstance(error, AssertionError):
                cause += f", {re.match('[a-z_]*', str(error))[0]}"  # the field
            said = "; ".join([str(error)[-300:], *getattr(error, "__notes__", ())])
            self.problems.setdefault((target, cause), f"case {case}: {said!a}")
            return "DEFECT"

    async def fuzz(self, group, target, one_case, seconds):
        outcomes, end = Counter(), time.monotonic() + seconds
        for case in count() if self.case is None else [self.case]:
            chance = random.Random(f"{self.seed}/{target}/{case}")
            outcomes[await self.attempt(target, case, one_case(chance))] += 1
            if case >= 5 and time.monotonic() > end:
                break
        self.inputs[group] += outcomes.total()
        print(f"{target}: {dict(outcomes)}", flush=True)

    async def overload(self, target, vendor, read):
        for name, rewrite in EXCESSES.items():
            await vendor.read(read, None)  # logs in, and starts a worker
            print(f"{target}, {name}: ", end="", flush=True)
            began = time.monotonic()
            outcome = await self.attempt(target, name, vendor.read(read, rewrite))
            took = time.monotonic() - began
            self.slowest = max(self.slowest, (took, f"{target}, {name}"))
            print(f"{outcome} in {took:.2f} s", flush=True)
            # Within the limits, a library may skip the rows that it cannot use.
            # A worker that the memory cap ends is a `vendor_error`, which is no refusal.
            passed = outcome != "invalid_result" and (name != "many bad rows" or outcome == "vendor_error")
            if passed or took > QUICKLY:
                self.problems.setdefault((target, name), f"{outcome} in {took:.1f} s")


def _chosen(targets, only, prefix=""):
    """A target is chosen by its name, or by its first word."""
    named = {f"{prefix} {name}".strip(): one for name, one in targets.items()}
    return {name: one for name, one in named.items() if not only or {name, name.split()[0]} & {*only}}


async def run(seconds, seed=0, only=(), case=None, excesses=True):
    """A provider gets one share of `seconds`, an operation half of one, and a parser of our own an eighth."""
    result = Run(seed, case)
    kinds = [kind for kind in BUILT_IN if not only or any(one.split()[0] == kind.name for one in only)]
    with TemporaryDirectory() as folder, stand_ins(lambda: NOW, stocks=STOCKS) as vendors:
        parsers = _chosen(own_parsers() | request_parsers() | file_readers(Path(folder), vendors), only)
        operations = list(_chosen(operation_runs(), only))
        share = seconds / max(1, len(kinds) + len(operations) / 2 + len(parsers) / 8)
        if operations:
            # The libraries that operations load would use up the cap, and leave none for oversized replies.
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:
                result = apart.submit(_run_requests, result, operations, share / 2).result()
        for target, one_case in parsers.items():
            await result.fuzz("typed inputs, files and frames", target, one_case, share / 8)
        shorten(vendors.market)
        for kind in kinds:
            _leave_headroom()
            async with AsyncExitStack() as stack:
                vendor = Vendor(kind, vendors, stack)
                reads = _chosen(await vendor.open(), only, kind.name)
                await _fuzz_parsers(result, vendor, vendors, only, share * 0.6)
                await _fuzz_wire(result, vendor, reads, share * 0.2)
                await _fuzz_operations(result, vendor, only, share * 0.2)
                if excesses and reads and case is None:
                    target, read = next(iter(reads.items()))
                    await result.overload(target, vendor, read)
    return result


def _leave_headroom():
    """Raise the cap, if there is one, to what is in use and the headroom."""
    process = psutil.Process()
    if psutil.LINUX and process.rlimit(psutil.RLIMIT_DATA)[0] != psutil.RLIM_INFINITY:
        cap = max(MEMORY_CAP, process.memory_info().data + HEADROOM)
        process.rlimit(psutil.RLIMIT_DATA, (cap, psutil.RLIM_INFINITY))


def _run_requests(result, targets, seconds):
    """Run each target's damaged requests for this long, and return `result` with their outcomes."""

    async def fuzz(vendors):
        async with started(Options(sandbox=vendors, clock=lambda: NOW)) as engine:
            for target in targets:
                one_case = partial(operation_runs()[target], engine.context)
                await result.fuzz("requests run", target, one_case, seconds)

    with stand_ins(lambda: NOW, stocks=STOCKS) as vendors:
        asyncio.run(fuzz(vendors))
    return result


async def _fuzz_parsers(result, vendor, vendors, only, seconds):
    usual = {name: Scenario(*one) for name, one in parser_reads(vendor.provider).items()}
    chosen = _chosen(usual | scenarios(vendor.provider, usual), only, vendor.name)
    for target, (read, judge, faults, rewrite) in chosen.items():
        vendors.set_fault(vendor.name, *faults)
        vendors.rewrite(vendor.name, rewrite)
        one_case = await recorded(vendor.provider, read, judge)
        vendors.reset()
        if one_case:
            await result.fuzz("replies to the parsers", target, one_case, seconds / len(chosen))


async def _fuzz_wire(result, vendor, reads, seconds):
    for target, read in reads.items():
        if (sound := await vendor.read(read, None)) not in ("ok", "partial"):
            result.problems[target, "an undamaged reply"] = sound
        one_case = partial(lambda read, chance: vendor.read(read, damaging(chance)), read)
        await result.fuzz("reads on the wire", target, one_case, seconds / len(reads))


async def _fuzz_operations(result, vendor, only, seconds):
    chosen = _chosen(vendor.operations(), only, vendor.name)
    for target, (operation, requests) in chosen.items():
        run = partial(vendor.run, operation, requests)
        one_case = partial(lambda run, chance: run(chance, damaging(chance)), run)
        await result.fuzz("reads on the wire", target, one_case, seconds / len(chosen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of changed input, over all targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", default=[], metavar="TARGET", help="or its first word")
    parser.add_argument("--case", type=int)
    parser.add_argument("--no-excesses", action="store_true", help="leave out the oversized replies")
    options = parser.parse_args()
    if psutil.LINUX:
        psutil.Process().rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, psutil.RLIM_INFINITY))
    else:
        print("NOT CHECKED: the memory cap, which only Linux enforces.")
    result = asyncio.run(
        run(options.seconds, options.seed, options.only, options.case, not options.no_excesses)
    )
    if not result.inputs:
        parser.error("--only names no target")
    print(", ".join(f"{number:,} {group}" for group, number in result.inputs.items()))
    if result.slowest[1]:
        print(f"Slowest refusal: {result.slowest[0]:.2f} s, {result.slowest[1]}")
    print(f"{len(result.problems)} problems")
    for (target, cause), detail in result.problems.items():
        print(f"{target}: {cause}; {detail}")
    return bool(result.problems)


if __name__ == "__main__":
    sys.exit(main())
