"""Asks the library, the CLI and the MCP server for `record_answers.py`, and keeps what they say."""

import asyncio
import inspect
import json
import os
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

from click.testing import CliRunner
from crossquote.gateway import AsyncGateway, Gateway, StrictError
from crossquote.gateway.cli import main as crossquote
from crossquote.gateway.sandboxed import Fault, Sandbox

SATURDAY = datetime(2026, 10, 17, 4, tzinfo=UTC)  # every market is closed, and Friday's bars are due

# Each pattern matches what differs between two runs on one commit.
_VARYING = {
    r'(\\*"(?:ms|bytes)\\*": ?)\d+': r"\g<1>0",
    r"\b\d+ ms\b": "0 ms",
    r"127\.0\.0\.1:\d+": "127.0.0.1:PORT",
    r"(data://table/)[\w-]{16,}": r"\1ID",
    r'(\\*"(?:created|created_at)\\*": ?\\*")[^"\\]+': r"\1TIME",
}
# An answer can depend on which reply comes first, so these replies are made to come last.
_DELAYS = {
    "tushare": [
        Fault("slow", only=api, seconds=0.12) for api in ("daily", "fund_daily")
    ],  # after the factors
    # These funds have no NAVs, and Tushare is asked for their factors only if Eastmoney says so first.
    "eastmoney": [Fault("slow", symbol=fund, seconds=0.5) for fund in ("000198.OF", "009999.OF")],
    "sina": [Fault("slow", seconds=0.12)],  # after Tencent's quotes
}
_PROGRESS = re.compile(r"Read \d+ of \d+ symbols")  # how often it is printed depends on the machine's speed


class Clock:
    """A clock that stands still until it is moved."""

    now = SATURDAY

    def __call__(self) -> datetime:
        return self.now

    def advance(self, **duration: float) -> None:
        self.now += timedelta(**duration)


@contextmanager
def default_clock(clock: Clock) -> Iterator[None]:
    """Make commands read `clock`. They have no option for it, so the default clock is redirected."""
    system_clock = inspect.signature(Gateway).parameters["clock"].default
    with mock.patch.dict(system_clock.__globals__, datetime=mock.Mock(now=lambda zone: clock())):
        yield


class Recorder:
    """Collects one group's answers, in the order in which they were asked for."""

    def __init__(self, vendors: Sandbox, clock: Clock, folder: Path) -> None:
        self.vendors, self.clock, self.folder = vendors, clock, folder
        self.home = folder
        self._homes = 0
        self._labels: Counter[str] = Counter()
        self._records: dict[str, Any] = {}

    def new_home(self, providers: str, **routing: float) -> None:
        """Start with an empty cache, healthy stand-ins and settings that enable only `providers`.

        A third source of the same values would make the witnesses depend on who answers first.
        """
        self._homes += 1
        self.home = self.folder / f"home{self._homes}"
        self.home.mkdir()
        os.environ["CROSSQUOTE_HOME"] = str(self.home)
        self.vendors.reset()
        for vendor, delays in _DELAYS.items():
            self.vendors.set_fault(vendor, *delays)
        self.clock.now = SATURDAY
        routing = {"deadline": 120, "grace": 120} | routing
        lines = ["[routing]", f"providers = {json.dumps(providers.split())}"]
        lines += [f"{name} = {seconds}" for name, seconds in routing.items()]
        for name, address in self.vendors.base_urls.items():
            lines += [f"[providers.{name}]", f'base_url = "{address}"', "min_interval = 0"]
        (self.home / "config.toml").write_text("\n".join(lines), encoding="utf-8")
        self.keep(f"new home with {providers}", None)

    def fault(self, vendor: str, kind: str | None, **details: Any) -> None:
        """Make a stand-in misbehave, or with None for `kind`, recover."""
        faults = [Fault(kind, **details)] if kind else []
        self.vendors.set_fault(vendor, *faults, *_DELAYS.get(vendor, []))
        self.keep(_call_text("fault", (vendor, kind), details), None)

    def wait(self, **duration: float) -> None:
        self.clock.advance(**duration)
        self.keep(_call_text("wait", (), duration), None)

    def keep(self, label: str, value: Any) -> None:
        self._labels[label] += 1
        repeat = self._labels[label]
        self._records[f"{label} #{repeat}" if repeat > 1 else label] = value

    def call(self, label: str, function: Callable[[], Any]) -> None:
        """Keep what `function` returns or raises, with any Python warnings."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", UserWarning)
            try:
                record = {"answer": _plain(function())}
            except Exception as error:
                record = {"error": type(error).__name__, "message": str(error)}
                if isinstance(error, StrictError):
                    record["refused"] = _plain(error.answer)
        if caught:
            record["warned"] = [f"{one.category.__name__}: {one.message}" for one in caught]
        self.keep(label, record)

    @contextmanager
    def library(self, kind: type[Gateway | AsyncGateway] = Gateway, **options: Any) -> Iterator[Any]:
        """Give a function that calls a gateway's method by its name, and keeps the answer."""
        gateway = kind(clock=self.clock, **options)
        self.keep(_call_text(kind.__name__, (), options), None)

        def ask(method: str, /, *args: Any, **kwargs: Any) -> None:
            label = _call_text(method, args, kwargs)
            self.call(label, lambda: _finished(getattr(gateway, method)(*args, **kwargs)))

        try:
            yield ask
        finally:
            _finished(gateway.aclose() if isinstance(gateway, AsyncGateway) else gateway.close())

    def cli(self, line: str, *more: str) -> str:
        """Run a command here and return its stdout. `line` is split at spaces; each of `more` is one word."""
        words = [*line.split(), *more]
        with default_clock(self.clock):
            result = CliRunner().invoke(crossquote, words, prog_name="crossquote", env={"COLUMNS": "200"})
        record: dict[str, Any] = {
            "exit": result.exit_code,
            "stdout": [line.rstrip() for line in result.stdout.splitlines()],
            "stderr": [line for line in result.stderr.splitlines() if not _PROGRESS.match(line)],
        }
        if line == "doctor":  # its table has a column of times, which moves the others
            record["stdout"] = [re.sub(r"(?: +\d+\b(?!\.)|[ ─])+", " ", row) for row in record["stdout"]]
        if result.exception and not isinstance(result.exception, SystemExit):
            record["traceback"] = repr(result.exception)
        self.keep(f"crossquote {line} {' '.join(map(repr, more))}".strip(), record)
        return result.stdout

    @contextmanager
    def mcp(self, *options: str) -> Iterator["Host"]:
        """Start `crossquote serve` on stdio, with its clock at `SATURDAY`."""
        command = [sys.executable, __file__, "serve", *options]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, encoding="utf-8", **pipes) as server:
            self.keep(" ".join(["serve", *options]), None)
            yield Host(self, server)

    def as_text(self) -> str:
        text = json.dumps(self._records, indent=1, ensure_ascii=False, default=str)
        text = text.replace(json.dumps(str(self.folder))[1:-1], "TMP")
        for pattern, blank in _VARYING.items():
            text = re.sub(pattern, blank, text)
        # A row of a table reads better on one line.
        return re.sub(r'\[\n +"\d{4}-\d\d-\d\d",[^\[\]{}]*\]', _on_one_line, text) + "\n"


class Host:
    """An MCP host that speaks plain JSON-RPC, since the SDK's client drops unknown fields."""

    def __init__(self, recorder: Recorder, server: "subprocess.Popen[str]") -> None:
        self._recorder, self._server = recorder, server
        self._requests = 0
        client = {"name": "recorder", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._send({"method": "notifications/initialized"})

    def ask(self, method: str, /, **params: Any) -> dict[str, Any]:
        assert self._server.stdout
        self._requests += 1
        self._send({"id": self._requests, "method": method, "params": params})
        reply: dict[str, Any] = {}
        while reply.pop("id", None) != self._requests:
            reply = json.loads(self._server.stdout.readline())
        self._recorder.keep(_call_text(method, (), params), reply)
        return reply

    def tool(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        return self.ask("tools/call", name=name, arguments=arguments)

    def link(self, name: str, /, **arguments: Any) -> str:
        """Call a tool with `as_file`, and return the link in its result."""
        result = json.dumps(self.tool(name, as_file=True, **arguments))
        return str(re.findall(r"data://table/[\w-]+", result)[0])

    def _send(self, message: dict[str, Any]) -> None:
        assert self._server.stdin
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._server.stdin, flush=True)


def _call_text(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    arguments = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
    return f"{name}({', '.join(arguments)})"


def _finished(result: Any) -> Any:
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _plain(answer: Any) -> Any:
    """Turn an answer or a panel into what JSON can hold."""
    if hasattr(answer, "model_dump"):
        return answer.model_dump(mode="json")
    if hasattr(answer, "to_csv"):
        return {"csv": answer.to_csv().splitlines(), "types": str(list(answer.dtypes)), "attrs": answer.attrs}
    if hasattr(answer, "to_pylist"):
        return {"rows": answer.to_pylist(), "metadata": str(answer.schema.metadata)}
    return answer


def _on_one_line(match: re.Match[str]) -> str:
    return re.sub(r"\n *", " ", match[0])


if __name__ == "__main__":
    with default_clock(Clock()):
        crossquote(prog_name="crossquote")
