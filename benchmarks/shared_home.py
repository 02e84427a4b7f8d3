"""Eight processes read through one home while they are killed at random and its disk fills up.

Fails on a wrong or missing answer, a damaged database, a cache that does not work afterwards, or if 1,000
identical requests at once cause other than one request to each vendor.
"""

import argparse
import asyncio
import errno
import logging
import multiprocessing
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from crossquote.gateway import AsyncGateway, Gateway
from crossquote.gateway.sandboxed import stand_ins
from crossquote.sandbox import MADE_UP_KEYS

PROCESSES = 8
DISK = "24m"
VENDORS = ["csindex", "tencent", "tushare"]
SYMBOLS = ["000300.SH", "000905.SH", "600100.SH", "600101.SH", "600102.SH", "600103.SH"]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def wrong_in(answer, truth, start, end):
    true = {day: close for day, close in truth.items() if str(start) <= day <= str(end)}
    if answer.status not in ("available", "partial"):  # partial, where a range ends in a suspension
        return f"{answer.status}: {answer.attempts}"
    return None if {row[0]: row[4] for row in answer.rows.data} == true else "wrong closes"


def any_range(chance):
    """Few enough to collide, and some so long that they are stored in files of their own."""
    start = date(2021, 1, 4) + timedelta(weeks=4 * chance.randrange(36))
    return start, start + timedelta(chance.choice([40, 120, 500]))


def read_until_killed(settings, home, truth, seed, log):
    logging.disable(logging.WARNING)  # each process says once that the disk is full
    chance = random.Random(seed)
    with Gateway(settings, home=home) as gateway, log.open("a", buffering=1, encoding="utf-8") as lines:
        while multiprocessing.parent_process().is_alive():
            symbol, (start, end) = chance.choice(SYMBOLS), any_range(chance)
            try:
                answer = gateway.price_history(symbol, start, end, cache=chance.choice(["auto", "refresh"]))
                problem = wrong_in(answer, truth[symbol], start, end)
            except Exception as error:
                problem = repr(error)
            print(f"wrong: {symbol} {start} {end} {problem}" if problem else answer.cache.state, file=lines)


def fill(file):
    with file.open("ab", buffering=0) as ballast:
        try:
            while True:
                ballast.write(bytes(4096))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def crowd(options, settings, truth, home, logs):
    # A fork server has done the imports, so that a killed process is soon replaced.
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(
        ["crossquote.gateway.library.gateways", "crossquote.gateway.sandboxed", "httpx"]
    )
    chance = random.Random(options.seed)
    seen, ballast, problems = Counter(), home / "ballast", []

    def start():
        log = logs / f"{chance.getrandbits(64)}.log"
        log.touch()
        process = context.Process(
            target=read_until_killed, args=(settings, home, truth, chance.random(), log)
        )
        process.start()
        return process, log

    def lines():
        return Counter(line for log in logs.iterdir() for line in log.read_text("utf-8").splitlines())

    readers = [start() for _ in range(PROCESSES)]
    try:
        while not all(log.stat().st_size or not process.is_alive() for process, log in readers):
            time.sleep(0.2)
        phases = ["room", "full", "room again"] if options.small_disk else ["room"]
        for phase in phases:
            end, kills = time.monotonic() + options.seconds / len(phases), 0
            while time.monotonic() < end:
                if phase == "full":
                    fill(ballast)
                time.sleep(chance.uniform(0.05, 0.5))
                # Only those at work: one that is still importing has nothing to lose.
                working = [reader for reader in readers if reader[1].stat().st_size]
                if len(working) > PROCESSES // 2:
                    readers.remove(victim := chance.choice(working))
                    if not victim[0].is_alive():
                        problems.append(f"a process ended by itself, with status {victim[0].exitcode}")
                    victim[0].kill()
                    victim[0].join()
                    readers.append(start())
                    kills += 1
            new = lines() - seen
            seen += new
            free = shutil.disk_usage(home).free
            print(f"{phase}: {new.total()} answers, {new['hit']} cached, {kills} kills, {free:,} bytes free")
            if not new:
                problems.append(f"no answer in the phase '{phase}'")
            if not kills:
                problems.append(f"no process was killed in the phase '{phase}': give it more --seconds")
            ballast.unlink(missing_ok=True)
    finally:
        for process, _ in readers:
            process.kill()
            process.join()
    return problems + [line for line in lines() if line.startswith("wrong")]


def inspect(settings, truth, home):
    problems, hits, chance = [], 0, random.Random(0)
    databases = list(home.rglob("cache.db"))
    for file in databases:
        with closing(sqlite3.connect(file)) as database:
            if (verdict := database.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
                problems.append(f"{file.relative_to(home)}: {verdict}")
    with Gateway(settings, home=home) as gateway:
        for _ in range(200):
            symbol, days = chance.choice(SYMBOLS), any_range(chance)
            answer = gateway.price_history(symbol, *days, cache="only")
            if answer.cache.state == "hit":
                hits += 1
                problems += filter(None, [wrong_in(answer, truth[symbol], *days)])
        gateway.price_history(SYMBOLS[0], "2019-03-01", "2019-03-29")
    with Gateway(settings, home=home) as gateway:
        if gateway.price_history(SYMBOLS[0], "2019-03-01", "2019-03-29").cache.state != "hit":
            problems.append("the cache no longer keeps what is read")
    print(f"afterwards: {len(databases)} databases checked, {hits} of 200 ranges cached and checked")
    return problems + ([] if hits and databases else ["nothing was left in the cache"])


async def stampede(vendors, callers):
    vendors.reset()
    async with AsyncGateway({"routing": {"providers": VENDORS}}, sandbox=vendors) as gateway:
        reads = (gateway.price_history(SYMBOLS[0], "2024-09-02", "2024-09-30") for _ in range(callers))
        answers = await asyncio.gather(*reads)
        await asyncio.sleep(0.5)  # a vendor that the answer did not wait for
    assert {answer.status for answer in answers} == {"available"}
    return {vendor: len(vendors.requests(vendor)) for vendor in VENDORS}


def can_mount():
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    return shutil.which("unshare") and subprocess.run(trial, capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.small_disk:
        if can_mount():
            return subprocess.call([*OWN_MOUNTS, sys.executable, __file__, *sys.argv[1:], "--small-disk"])
        print("NOT CHECKED: a full disk. It needs Linux, and leave to mount a tmpfs under `unshare`.")
    os.environ.update(MADE_UP_KEYS, NO_PROXY="127.0.0.1")
    with stand_ins() as vendors, TemporaryDirectory() as folder, TemporaryDirectory() as logs:
        home = Path(folder)
        tables = {name: {"base_url": url, "min_interval": 0} for name, url in vendors.base_urls.items()}
        settings = {"routing": {"providers": VENDORS}, "providers": tables}
        truth = {
            one: {str(bar.date): bar.close for bar in vendors.market.listing(one).bars} for one in SYMBOLS
        }
        if options.small_disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "tmpfs", home], check=True)
        try:
            problems = crowd(options, settings, truth, home, Path(logs)) + inspect(settings, truth, home)
        finally:
            if options.small_disk:
                subprocess.run(["umount", "--lazy", home], check=True)
        one, many = (asyncio.run(stampede(vendors, callers)) for callers in (1, 1000))
    print(f"requests to vendors for 1 caller: {one}; for 1,000 at once: {many}")
    if not many == one == dict.fromkeys(VENDORS, 1):
        problems.append("identical requests did not share one read")
    print(f"{len(problems)} problems", *problems[:20], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
