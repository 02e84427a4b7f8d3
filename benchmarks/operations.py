"""Times every operation beside its floor, as a Markdown table. Fails if one takes over three times as long.

docs/speed.md defines the floor. `operations_cases.py` lists the operations and their inputs.
"""

import argparse
import json
import os
import pstats
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
from operations_cases import CASES, Case, Job, World
from speed_rig import CROSSQUOTE, HERE, Rig, require

MOST = 3  # times the floor
_PAUSE = 0.015  # seconds; a process that hardly computes for this long has ended its late reads


class Cost(NamedTuple):
    ms: float
    cpu_ms: float


def _cpu_ms(process: subprocess.Popen) -> float:
    """Return the CPU time of a process and its workers, those that have ended included."""
    root, seconds = psutil.Process(process.pid), 0.0
    for member in (root, *root.children(recursive=True)):
        with suppress(psutil.Error, OSError):
            times = member.cpu_times()
            # psutil counts in steps of 10 ms. On Linux, this number names a process's exact clock.
            own = time.clock_gettime(~member.pid << 3 | 2) if sys.platform == "linux" else sum(times[:2])
            seconds += own + times.children_user + times.children_system
    return 1000 * seconds


def in_process(process: subprocess.Popen, work: Callable[[], float]) -> Cost:
    """Measure work that returns its milliseconds. The CPU time includes the reads that outlast it."""
    before, ms = _cpu_ms(process), work()
    last, now = -1.0, _cpu_ms(process)
    while now - last > 0.5:
        time.sleep(_PAUSE)
        last, now = now, _cpu_ms(process)
    return Cost(ms, now - before)


def as_process(rig: Rig, *command: object, home: Path | None = None) -> tuple[Cost, bytes]:
    before = sum(os.times()[2:4])
    ms, output = rig.run(*map(str, command), home=home)
    return Cost(ms, 1000 * (sum(os.times()[2:4]) - before)), output


class Surface:
    """One way into the gateway, for one world. `ask` and `floor` measure the same job."""

    def __init__(self, world: World, on_snapshot: bool) -> None:
        self.world, self.rig = world, world.rig
        self.options = ["--snapshot", str(world.snapshot.folder)] if on_snapshot else []

    def prepare(self, job: Job) -> None:
        """Do what is not to be timed."""

    def floor(self, job: list, answer: Any) -> Cost:
        return in_process(self.world.floor.process, lambda: self.world.floor.run(*job))

    def show_profile(self, work: str) -> None:
        """Print where the time went since the last call."""


class Library(Surface):
    label, route = "library", "method"

    def __init__(self, world: World, on_snapshot: bool) -> None:
        super().__init__(world, on_snapshot)
        self._gateway = self.rig.library(world.home(), *self.options)

    def ask(self, method: str, arguments: dict) -> tuple[Cost, Any]:
        arguments = {{"dataset": "name"}.get(name, name): value for name, value in arguments.items()}
        cost = in_process(self._gateway.process, lambda: self._gateway.call(method, arguments))
        return cost, self._gateway.answer()

    def show_profile(self, work: str) -> None:
        self.rig.show_profile(work, self._gateway)


class Mcp(Surface):
    label, route = "MCP", "tool"

    def __init__(self, world: World, on_snapshot: bool) -> None:
        super().__init__(world, on_snapshot)
        self._server = self.rig.stdio(*CROSSQUOTE, "serve", *self.options, home=world.home())
        self._bare = self.rig.stdio(*self.rig.bare({}))

    def ask(self, tool: str, arguments: dict) -> tuple[Cost, Any]:
        def call() -> float:
            ms, self._result = self._server.call(tool, json.loads(json.dumps(arguments, default=str)))
            return ms

        return in_process(self._server.process, call), self._result["structuredContent"]

    def floor(self, job: list, answer: Any) -> Cost:
        self._bare.call("add", {"same": self._result})
        serving = in_process(self._bare.process, lambda: self._bare.call("same", {})[0])
        return Cost(*map(sum, zip(super().floor(job, answer), serving, strict=True)))


class Command(Surface):
    label, route = "CLI", "command"

    def prepare(self, job: Job) -> None:
        self._home, self._stats = self.world.home(), self.rig.new_path()
        if job.before:
            as_process(self.rig, *CROSSQUOTE, *job.before, home=self._home)

    def ask(self, command: str, arguments: dict) -> tuple[Cost, Any]:
        (_, first), *others = arguments.items()
        words = [*command.split(), *(first if isinstance(first, list) else [first]), *self.options]
        words += [word for name, value in others for word in (f"--{name.replace('_', '-')}", value)]
        python, *module = CROSSQUOTE
        profiler = ["-m", "cProfile", "-o", self._stats] * self.rig.profiles
        cost, output = as_process(
            self.rig, python, *profiler, *module, *words, "--format=json", home=self._home
        )
        return cost, json.loads(output)

    def floor(self, job: list, answer: Any) -> Cost:
        files = self.rig.new_path(), self.rig.new_path()
        for file, content in zip(files, (job, answer), strict=True):
            file.write_text(json.dumps(content, default=str))
        return as_process(self.rig, sys.executable, HERE / "operations_floor.py", *files)[0]

    def show_profile(self, work: str) -> None:
        if self.rig.profiles:
            print(f"Profile of {work}:", file=sys.stderr)
            stats = pstats.Stats(str(self._stats), stream=sys.stderr)
            stats.sort_stats("cumulative").print_stats("crossquote", 45).sort_stats("tottime").print_stats(25)


SURFACES = {kind.label.lower(): kind for kind in (Library, Mcp, Command)}


def one_round(case: Case, surface: Surface, job: Job) -> tuple[Cost, Cost]:
    """Return the cost of a checked answer, and that of its floor."""
    stand_ins = surface.world.stand_ins
    surface.prepare(job)
    stand_ins.take_requests()
    ours, answer = surface.ask(getattr(case, surface.route), job.arguments)
    requests = stand_ins.take_requests()
    floor = surface.floor([job.floor, job.stored or {"requests": requests, **job.also}], answer)
    require(not isinstance(answer, dict) or answer.get("status", "available") == "available", f"{answer}")
    job.check(answer, requests)
    return ours, floor


def measure(case: Case, surface: Surface, quick: bool) -> tuple[Cost, Cost]:
    """Return the medians of our cost and of the floor's. A process that stays gets a round to warm up."""
    world, stays = surface.world, not isinstance(surface, Command)
    chance = random.Random(f"{case.name}:{world.size}:{world.rig.seed}")
    rounds = (3 if stays else 1) if quick else world.sized(7, 5) if stays else 3
    if stays:
        one_round(case, surface, case.draw(world, chance))
        surface.show_profile("warming up")
    taken = [one_round(case, surface, case.draw(world, chance)) for _ in range(rounds)]
    surface.show_profile(f"{case.name}, {world.size}, {surface.label}")
    ours, floor = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*taken, strict=True))
    return ours, floor


def cells(ours: Cost, floor: Cost) -> tuple[list[str], bool]:
    """Return a row's figures, and whether both of its ratios are within the limit."""
    shown, met = [], True
    for spent, needed in zip(ours, floor, strict=True):
        if not needed:  # Windows does not tell the CPU time of a process that has ended.
            shown += ["", "", ""]
            continue
        shown += [*(f"{ms:,.{int(ms < 100)}f}" for ms in (spent, needed)), f"{spent / needed:.2f}"]
        met &= spent <= MOST * needed
    return shown, met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    names, sizes = [case.name for case in CASES], ["small", "large"]
    only = "measure this operation, size or surface; may be repeated"
    parser.add_argument("--only", action="append", default=[], choices=[*names, *sizes, *SURFACES], help=only)
    parser.add_argument("--quick", action="store_true", help="fewer rounds")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    parser.add_argument("--profile", action="store_true", help="print profiles; the times are then too long")
    options = parser.parse_args()
    names, sizes, ways = (
        [one for one in kind if one in options.only] or kind for kind in (names, sizes, SURFACES)
    )
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    print(f"Seed {options.seed}. Times are in milliseconds.\n")
    print("| operation | input | through | time | floor | ratio | CPU | floor | ratio | result |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|---|")
    missed = 0
    with Rig("operations", options.seed, options.profile) as rig:
        world_of = cache(lambda size: World(rig, size))
        surface_of = cache(lambda way, size, on_snapshot: SURFACES[way](world_of(size), on_snapshot))
        for case in (case for case in CASES if case.name in names):
            for size, way in ((size, way) for size in sizes for way in ways):
                if getattr(case, SURFACES[way].route):
                    figures, met = cells(
                        *measure(case, surface_of(way, size, case.on_snapshot), options.quick)
                    )
                    row = [f"`{case.name}`", getattr(case, size), SURFACES[way].label, *figures]
                    print(f"| {' | '.join(row)} | {'met' if met else '**missed**'} |")
                    missed += not met
    print(f"\nRows over {MOST} times their floor: {missed}.")
    return not missed


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    sys.exit(not main())
