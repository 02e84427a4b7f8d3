"""Measures Crossquote beside its peers on loopback, as Markdown tables. Fails if a target is missed."""

import argparse
import random
import signal
import sys

from speed_bursts import mainland, next_day, us
from speed_cpu import compared, disk, ten_years
from speed_linear import calls, rows, stocks
from speed_load import overload, stalls
from speed_peers import install
from speed_redis import redis
from speed_rig import Line, Rig, Skipped
from speed_rows import cached, cli, http, hung, large, spawn, tiny, uncached

TABLES = {
    "Beside peers and release 0.1.0": (
        *(cached, spawn, tiny, large, uncached, hung, http, cli),
        *(ten_years, disk, compared),
    ),
    "At the vendors' pace": (next_day, mainland, us, overload, stalls, redis),
    "At larger sizes": (stocks, rows, calls),
}
ROWS = [row.__name__ for table in TABLES.values() for row in table]
NEED_PEERS = {"cached", "tiny", "large"}


def figure(value: float, unit: str) -> str:
    decimals = 0 if isinstance(value, int) or value >= 100 else 2 if value < 10 else 1
    return f"{value:,.{decimals}f} {unit}".strip()


def cells(line: Line) -> list[str]:
    ratio, target = f"{line.ratio:.2f}", f"{'≥' if line.at_least else '≤'} {line.target:g}"
    if line.target < 0.1:
        ratio, target = f"1/{1 / line.ratio:.1f}", f"≤ 1/{1 / line.target:.0f}"
    figures = [figure(line.ours, line.unit), line.beside, figure(line.theirs, line.unit)]
    return [line.work, *figures, ratio, target, "met" if line.met else "**missed**"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=ROWS, help="measure this row; may be repeated")
    parser.add_argument("--quick", action="store_true", help="a third of the rounds")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    parser.add_argument("--profile", action="store_true", help="print profiles; the times are then too long")
    parser.add_argument("--install", action="store_true", help="only install the peers, which needs PyPI")
    options = parser.parse_args()
    names = options.only or ROWS
    if options.install or NEED_PEERS.intersection(names):
        install()
    if options.install:
        return True
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    print(f"Seed {options.seed}.")
    met, details = True, []
    for title, table in TABLES.items():
        if chosen := [row for row in table if row.__name__ in names]:
            print(f"\n## {title}\n\n| work | Crossquote | beside | its figure | ratio | target | result |")
            print("|---|--:|---|--:|--:|--:|---|")
        for row in chosen:
            with Rig(row.__name__, options.seed, options.profile) as rig:
                try:
                    for line in row(rig, 1 / 3 if options.quick else 1):
                        print(f"| {' | '.join(cells(line))} |")
                        met &= line.met
                        details += [f"- {line.work}: {line.detail}"] * bool(line.detail)
                except Skipped as reason:
                    print(f"| `{row.__name__}` | | | | | | skipped: {reason} |")
    print("", *details, sep="\n")
    return met


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    if sys.platform != "win32":  # the usual limit on open files is below 3,000 connections
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192 if hard < 0 else min(hard, 8192)), hard))
    sys.exit(not main())
