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
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
from operations_cases import CASES, Case, Job, World
from operations_paces import take_demand
from speed_rig import CROSSQUOTE, HERE, Rig, require

MOST = 3  # times the floor
_PAUSE = 0.015  # seconds; a process that hardly computes for this long is idle
_SECONDS_A_FIGURE = 1.0  # no further round is started after this long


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


def _cpu_ms_when_idle(process: subprocess.Popen) -> float:
    last, now = -1.0, _cpu_ms(process)
    while now - last > 0.5:
        time.sleep(_PAUSE)
        last, now = now, _cpu_ms(process)
    return now


def in_process(process: subprocess.Popen, work: Callable[[], float]) -> Cost:
    """Measure work that returns its milliseconds."""
    before = _cpu_ms(process)
    return Cost(work(), _cpu_ms_when_idle(process) - before)


def as_process(rig: Rig, *command: object, home: Path | None = None) -> tuple[Cost, bytes]:
    before = sum(os.times()[2:4])
    ms, output = rig.run(*map(str, command), home=home)
    return Cost(ms, 1000 * (sum(os.times()[2:4]) - before)), output


@cache
def run_once(rig: Rig, home: Path, *words: object) -> None:
    as_process(rig, *CROSSQUOTE, *words, home=home)


class Measured(NamedTuple):
    cost: Cost
    answer: Any
    requests: list  # those that the vendors had by the time of the answer
    paced_ms: float  # the least time in which the paces let them leave
    late_requests: list  # those that followed it, for witnesses


class Surface:
    """One way into the gateway, for one world. `ask` and `floor` measure the same job."""

    def __init__(self, world: World, on_snapshot: bool) -> None:
        self.world, self.rig, self.home = world, world.rig, world.home()
        self.options = ["--snapshot", str(world.snapshot.folder)] if on_snapshot else []

    def floor(self, job: list, answer: Any) -> Cost:
        self.world.floor.load(*job)
        return in_process(self.world.floor.process, self.world.floor.run)

    def show_profile(self, work: str) -> None:
        """Print where the time went since the last call."""


class Resident(Surface):
    """A process that stays. Its CPU time includes the reads that go on after the answer."""

    process: subprocess.Popen

    def ask(self, name: str, arguments: dict) -> Measured:
        stand_ins, before = self.world.stand_ins, _cpu_ms(self.process)
        ms = self.call(name, arguments)
        requests = stand_ins.take_requests()
        demand = first = take_demand(self.home, requests)
        while demand.next_turn:
            time.sleep(demand.next_turn + _PAUSE)
            _cpu_ms_when_idle(self.process)
            demand = take_demand(self.home)
        cost = Cost(ms, _cpu_ms_when_idle(self.process) - before)
        return Measured(cost, self.answer(), requests, 1000 * first.wait, stand_ins.take_requests())


class Library(Resident):
    label, route = "library", "method"

    def __init__(self, world: World, on_snapshot: bool) -> None:
        super().__init__(world, on_snapshot)
        self._gateway = self.rig.library(self.home, *self.options)
        self.process, self.answer = self._gateway.process, self._gateway.answer

    def call(self, method: str, arguments: dict) -> float:
        renamed = {{"dataset": "name"}.get(name, name): value for name, value in arguments.items()}
        return self._gateway.call(method, renamed)

    def show_profile(self, work: str) -> None:
        self.rig.show_profile(work, self._gateway)


class Mcp(Resident):
    label, route = "MCP", "tool"

    def __init__(self, world: World, on_snapshot: bool) -> None:
        super().__init__(world, on_snapshot)
        self._server = self.rig.stdio(*CROSSQUOTE, "serve", *self.options, home=self.home)
        self._bare, self.process = self.rig.stdio(*self.rig.bare({})), self._server.process

    def call(self, tool: str, arguments: dict) -> float:
        ms, self._result = self._server.call(tool, json.loads(json.dumps(arguments, default=str)))
        return ms

    def answer(self) -> dict:
        return self._result["structuredContent"]

    def floor(self, job: list, answer: Any) -> Cost:
        self._bare.call("add", {"same": self._result})
        serving = in_process(self._bare.process, lambda: self._bare.call("same", {})[0])
        return Cost(*map(sum, zip(super().floor(job, answer), serving, strict=True)))


class Command(Surface):
    label, route = "CLI", "command"

    def ask(self, command: str, arguments: dict) -> Measured:
        (_, first), *others = arguments.items()
        words = [*command.split(), *(first if isinstance(first, list) else [first]), *self.options]
        words += [word for name, value in others for word in (f"--{name.replace('_', '-')}", value)]
        (python, *module), self._stats = CROSSQUOTE, self.rig.new_path()
        program = [python, *["-m", "cProfile", "-o", self._stats] * self.rig.profiles, *module]
        cost, output = as_process(self.rig, *program, *words, "--format=json", home=self.home)
        requests = self.world.stand_ins.take_requests()
        return Measured(cost, json.loads(output), requests, 1000 * take_demand(self.home, requests).wait, [])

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
    name, world = getattr(case, surface.route), surface.world
    if isinstance(surface, Command):
        surface.home = world.home()
    if job.before:
        run_once(surface.rig, surface.home, *job.before)
    if job.is_repeat:
        surface.ask(name, job.arguments)
        surface.show_profile("the first call")
    world.stand_ins.take_requests()
    take_demand(surface.home)
    ours, answer, requests, paced_ms, late = surface.ask(name, job.arguments)
    if isinstance(answer, dict) and answer.get("status", "available") != "available":
        require(False, f"{case.name} is {answer['status']}: {answer.get('reason')} {answer.get('warnings')}")
    arguments = {"requests": requests, **job.also} if job.stored is None else job.stored
    floor = surface.floor([job.floor, arguments], answer)
    job.check(answer, requests)
    late_ms = Surface.floor(surface, ["fetch", {"requests": late}], None).cpu_ms if late else 0
    # A wait that is longer than the answer took counts a late request, so it is no floor.
    return ours, Cost(max(floor.ms, paced_ms * (paced_ms <= ours.ms)), floor.cpu_ms + late_ms)


def measure(case: Case, surface: Surface, rounds: int) -> tuple[Cost, Cost]:
    """Return the medians of our cost and of the floor's. A process that stays gets a round to warm up."""
    world, taken = surface.world, []
    chance = random.Random(f"{case.name}:{world.size}:{world.rig.seed}")
    if isinstance(surface, Resident):
        one_round(case, surface, case.draw(world if case.on_snapshot else world.with_small_inputs(), chance))
        surface.show_profile("warming up")
    enough_at = time.monotonic() + _SECONDS_A_FIGURE
    while not taken or len(taken) < rounds or (len(taken) < 9 and time.monotonic() < enough_at):
        taken.append(one_round(case, surface, case.draw(world, chance)))
    surface.show_profile(f"{case.name}, {world.size}, {surface.label}")
    ours, floor = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*taken, strict=True))
    return ours, floor


def ratio(spent: float, needed: float) -> str:
    if not needed:  # Windows does not tell the CPU time of a process that has ended.
        return "?"
    return f"**{spent / needed:.1f}**" if spent > MOST * needed else f"{spent / needed:.1f}"


def cell(ours: Cost, floor: Cost) -> str:
    spent, needed = (f"{ms:,.{(ms < 10) + (ms < 1)}f}" for ms in (ours.ms, floor.ms))
    return f"{spent} / {needed} = {ratio(ours.ms, floor.ms)}"


def summary(costs: list[tuple[Cost, Cost]], void: int) -> str:
    over = sorted(ours.ms - floor.ms for ours, floor in costs if ours.ms > MOST * floor.ms)
    in_cpu = sum(ours.cpu_ms > MOST * floor.cpu_ms > 0 for ours, floor in costs)
    text = f"Of these {len(costs)} times, {len(over)} are over {MOST} times their floor."
    if over:
        text += f" Those exceed it by a median of {median(over):,.0f} ms, and by at most {over[-1]:,.0f} ms."
    return f"{text} In CPU time, {in_cpu} are over." + f" Another {void} are void." * bool(void)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    names, sizes = [case.name for case in CASES], ["small", "large"]
    only = "measure this operation, size or surface; may be repeated"
    parser.add_argument("--only", action="append", default=[], choices=[*names, *sizes, *SURFACES], help=only)
    parser.add_argument("--rounds", type=int, default=1, help="the least number of rounds for a figure")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    parser.add_argument("--profile", action="store_true", help="print profiles; the times are then too long")
    options = parser.parse_args()
    names, sizes, ways = (
        [one for one in kind if one in options.only] or kind for kind in (names, sizes, SURFACES)
    )
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    print(f"Seed {options.seed}.\n")
    print(f"| operation | input | {' | '.join(SURFACES[way].label for way in ways)} | CPU ratios |")
    print(f"|---|---|{'--:|' * len(ways)}---|")
    costs, void = [], 0
    with Rig("operations", options.seed, options.profile) as rig:
        world_of = cache(lambda size: World(rig, size))
        surface_of = cache(lambda way, size, on_snapshot: SURFACES[way](world_of(size), on_snapshot))
        for case, size in product((case for case in CASES if case.name in names), sizes):
            cells, cpu = dict.fromkeys(ways, ""), []
            for way in (way for way in ways if getattr(case, SURFACES[way].route)):
                try:
                    ours, floor = measure(case, surface_of(way, size, case.on_snapshot), options.rounds)
                except SystemExit as problem:  # The other figures are still worth having.
                    print(problem, file=sys.stderr)
                    cells[way], void = "**void**", void + 1
                    continue
                costs.append((ours, floor))
                cells[way] = cell(ours, floor)
                cpu.append(ratio(ours.cpu_ms, floor.cpu_ms))
            if any(cells.values()):
                row = [f"`{case.name}`", getattr(case, size), *cells.values(), ", ".join(cpu)]
                print(f"| {' | '.join(row)} |")
    print(f"\n{summary(costs, void)}")
    return not void and all(ours.ms <= MOST * floor.ms for ours, floor in costs)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    sys.exit(not main())
