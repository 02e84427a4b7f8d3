"""Runs the engine through seeded schedules of vendor faults, and checks each answer against the true market.

    python benchmarks/simulate.py --schedules 100000
    python benchmarks/simulate.py --schedules 100000 --two-sources
    python benchmarks/simulate.py --schedules 10000 --store
    python benchmarks/simulate.py --schedules 20000 --operations
    python benchmarks/simulate.py --seed 17

Exits with 1 if a promise is broken.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from pprint import pprint

from pydantic_core import to_json

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from simulation.days import draw_days, play_days
from simulation.market import history
from simulation.operations import draw_operations, play_operations
from simulation.oracle import EXCEPTIONS
from simulation.schedule import draw
from simulation.simulator import Report, play, run

BATCH = 500


def show_violations(report):
    for seed, promise, detail in report.violations:
        print(f"seed {seed}: {promise}: {detail}", flush=True)


def replay(seed, draw_one, play_one):
    schedule, report = draw_one(seed), play_one(seed)
    pprint(schedule, width=160)
    pprint(history(schedule.history).events, width=160)
    for began, ended, answer in report.trace:
        print(f"\nFrom {began:.3f} s to {ended:.3f} s: {to_json(answer, exclude_none=True).decode()}")
    print(f"\nDigest of all answers and their times: {report.digest}")
    show_violations(report)
    return report


def run_all(schedules, jobs, play_one):
    total, seeds = Report(), range(schedules)
    with ProcessPoolExecutor(jobs) as pool:
        batches = (seeds[first : first + BATCH] for first in seeds[::BATCH])
        for report in pool.map(partial(run, play_one=play_one), batches):
            total.add(report)
            show_violations(report)
            done = total.counts["schedules"]
            if done % (4 * BATCH) == 0:
                print(f"{done:,} schedules, {len(total.violations)} violations", file=sys.stderr)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--schedules", type=int, default=100_000, help="how many seeds to run, from 0")
    parser.add_argument("--seed", type=int, help="replay this one, showing its schedule and answers")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes (default: all cores)")
    parser.add_argument(
        "--two-sources", action="store_true", help="two upstreams have the events, and none shares a fault"
    )
    parser.add_argument("--store", action="store_true", help="compare answers from the store with fresh ones")
    parser.add_argument(
        "--operations", action="store_true", help="ask for comparisons, indicators, funds and panels"
    )
    options = parser.parse_args()
    pair = (draw_operations, play_operations) if options.operations else (draw, play)
    draw_one, play_one = (partial(one, two_sources=options.two_sources) for one in pair)
    if options.store:
        draw_one, play_one = draw_days, play_days
    if min(options.schedules, options.jobs) < 1:
        parser.error("--schedules and --jobs must be at least 1")
    began = time.monotonic()
    if options.seed is None:
        report = run_all(options.schedules, options.jobs, play_one)
    else:
        report = replay(options.seed, draw_one, play_one)
    for name, count in sorted(report.counts.items()):
        print(f"{count:>9,}  {name}")
    for name, reason in () if options.store else EXCEPTIONS.items():
        print(f"{report.excused[name]:>9,}  excused: {reason}")
    print(f"{len(report.violations):>9,}  violations, in {time.monotonic() - began:.0f} s")
    return 1 if report.violations else 0


if __name__ == "__main__":
    sys.exit(main())
