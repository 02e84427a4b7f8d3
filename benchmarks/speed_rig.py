"""Processes to measure, and raw JSON-RPC clients whose own cost hides nothing."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

import psutil
from speed_peers import first_release_python
from speed_remote import Remote

HERE = Path(__file__).resolve().parent
CROSSQUOTE = (sys.executable, "-m", "crossquote.gateway")
VERSION = "2025-11-25"  # the newest revision that every peer speaks
_HELLO = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "speed", "version": "1"}}


class Line(NamedTuple):
    work: str
    ours: float
    beside: str
    theirs: float
    target: float  # for ours divided by theirs
    unit: str = "ms"
    at_least: bool = False
    detail: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


class Skipped(Exception):
    """A row cannot run here, for this reason."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise SystemExit(f"The measurement is void: {problem[:2000]}")


def interleaved(
    rounds: int, contenders: Mapping[str, Callable[[], float]], batch: int = 1
) -> dict[str, float]:
    """Each one's median. They take turns, in an order that rotates, after one round of warming up."""
    names, samples = list(contenders), {name: [] for name in contenders}
    for turn in range(rounds + 1):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            taken = [contenders[name]() for _ in range(batch)]
            samples[name] += taken if turn else []
    return {name: median(taken) for name, taken in samples.items()}


def request_bytes(number: int, method: str, params: dict) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


def stop(process: subprocess.Popen) -> None:
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    process.wait()


class Stdio:
    def __init__(self, process: subprocess.Popen, log: Path) -> None:
        self.process, self._log, self._ids = process, log, count(1)
        self.ask("initialize", _HELLO)
        process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.tools = [tool["name"] for tool in self.ask("tools/list", {})[1]["tools"]]

    def ask(self, method: str, params: dict) -> tuple[float, dict]:
        """Milliseconds until the reply's last byte, and its result."""
        number = next(self._ids)
        request, started = request_bytes(number, method, params) + b"\n", time.perf_counter()
        self.process.stdin.write(request)
        self.process.stdin.flush()
        while line := self.process.stdout.readline():
            ms, reply = 1000 * (time.perf_counter() - started), json.loads(line)
            if reply.get("id") == number and "method" not in reply:
                if "result" not in reply or reply["result"].get("isError"):
                    require(False, f"{self.process.args} answered {reply}")
                return ms, reply["result"]
        raise SystemExit(f"{self.process.args} ended:\n{self._log.read_text(errors='replace')[-2000:]}")

    def call(self, tool: str, arguments: dict) -> tuple[float, dict]:
        return self.ask("tools/call", {"name": tool, "arguments": arguments})

    def megabytes(self) -> float:
        root = psutil.Process(self.process.pid)
        return sum(member.memory_info().rss for member in [root, *root.children(recursive=True)]) / 1e6


@contextmanager
def usage(process: subprocess.Popen) -> Iterator[SimpleNamespace]:
    """Give the process's `cpu_ms` during the block, and the `peak_growth` of its resident bytes."""
    watched, done, used = psutil.Process(process.pid), threading.Event(), SimpleNamespace(peak_growth=1)
    cpu, size = sum(watched.cpu_times()[:2]), watched.memory_info().rss

    def watch() -> None:
        while not done.wait(0.02):
            used.peak_growth = max(used.peak_growth, watched.memory_info().rss - size)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield used
        finally:
            done.set()
    used.cpu_ms = 1000 * (sum(watched.cpu_times()[:2]) - cpu)


class Rig(ExitStack):
    """One measurement's processes and files. None of them sees the user's home, keys or proxy."""

    def __init__(self, row: str, seed: int, profiles: bool) -> None:
        super().__init__()
        self.seed, self.profiles = seed, profiles
        self.chance = Random(f"{row}:{seed}")  # so that a row draws the same when it runs alone
        self.folder = Path(self.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        self._numbers = count()
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP") if name in os.environ}
        homes = dict.fromkeys(("HOME", "USERPROFILE"), str(self.folder))
        self._environment = kept | homes | {"PYTHONUTF8": "1", "FASTMCP_CHECK_FOR_UPDATES": "off"}
        self._environment["NO_PROXY"] = "*"

    def new_path(self) -> Path:
        """Return a path in the rig's folder at which nothing exists yet."""
        return self.folder / f"path{next(self._numbers)}"

    def start(self, *command: str, home: Path | None = None) -> tuple[subprocess.Popen, Path]:
        log = self.new_path()
        environment = self._environment | {"CROSSQUOTE_HOME": str(home or self.folder)}
        with log.open("wb") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            process = subprocess.Popen(command, bufsize=1 << 20, cwd=self.folder, env=environment, **pipes)
        self.enter_context(process)
        self.callback(stop, process)
        return process, log

    def run(self, *command: str, home: Path | None = None) -> tuple[float, bytes]:
        """The whole process's milliseconds, and its output."""
        started = time.perf_counter()
        process, log = self.start(*command, home=home)
        output = process.communicate()[0]
        ms = 1000 * (time.perf_counter() - started)
        require(process.returncode == 0, f"{command} failed: {log.read_text(errors='replace')[-1500:]}")
        return ms, output

    def stdio(self, *command: str, home: Path | None = None) -> Stdio:
        return Stdio(*self.start(*command, home=home))

    def http(self, *command: str, home: Path | None = None) -> tuple[subprocess.Popen, str]:
        """The server's process, and the address that it announces."""
        process, log = self.start(*command, home=home)
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", said := log.read_text(errors="replace"))):
            require(process.poll() is None, f"{command} ended: {said[-1500:]}")
            time.sleep(0.05)
        return process, found[0]

    def bare(self, results: dict) -> list[str]:
        """The command of a bare SDK server with these results."""
        (file := self.new_path()).write_text(json.dumps(results))
        return [sys.executable, str(HERE / "speed_bare.py"), str(file)]

    def home(self, settings: str) -> Path:
        (home := self.new_path()).mkdir()
        (home / "config.toml").write_text(settings)
        return home

    def remote(
        self, script: str, *arguments: str, home: Path | None = None, first_release: bool = False
    ) -> Remote:
        python = first_release_python() if first_release else sys.executable
        return Remote(*self.start(python, str(HERE / script), *arguments, home=home))

    def library(self, home: Path, *options: str, first_release: bool = False) -> Remote:
        """Start a process with a `Gateway` on this home."""
        options += ("--profile",) * self.profiles  # on both releases, so that it slows them alike
        return self.remote("speed_gateway.py", *options, home=home, first_release=first_release)

    def show_profile(self, work: str, gateway: Remote) -> None:
        if self.profiles:
            print(f"Profile of {work}:\n{gateway.profile()}", file=sys.stderr)

    def profiled_command(self) -> tuple[tuple[str, ...], Callable[[str], AbstractContextManager]]:
        """The `crossquote` command for one process, and a context that shows some work's profile."""
        if not self.profiles:
            return CROSSQUOTE, nullcontext
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        link = cache(lambda: self.enter_context(listener.accept()[0]).makefile("rw"))

        @contextmanager
        def profiled(work: str) -> Iterator[None]:
            print(file=link(), flush=True)
            yield
            print(file=link(), flush=True)
            print(f"Profile of {work}:\n{json.loads(link().readline())}", file=sys.stderr)

        return (sys.executable, str(HERE / "speed_profile.py"), str(listener.getsockname()[1])), profiled
