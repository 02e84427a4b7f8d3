"""Check that an installed Crossquote works outside the checkout.

    python scripts/check_install.py [--quick] COMMAND...

COMMAND starts the installation: `/some/env/bin/crossquote`, or `uvx --offline --from /some/x.whl crossquote`.
It runs in a folder whose own `providers/`, `gateway/` and like packages raise if they are imported. All reads
go to the stand-in vendors. This script needs only the standard library.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DECOYS = ("bridges", "contracts", "gateway", "policies", "providers", "sandbox")
SEPTEMBER = ("--start", "2024-09-01", "--end", "2024-09-30")
SECONDS = 180


class Failed(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


class Installed:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder
        self.environment = os.environ | {
            "CROSSQUOTE_HOME": str(folder / "home"),
            "PYTHONPATH": str(folder),  # without it, only `python -m` would put the decoys in reach
            "PYTHONUTF8": "1",
        }
        for name in DECOYS:
            (folder / name).mkdir()
            (folder / name / "__init__.py").write_text(f"raise SystemExit('{name}/ was imported')\n")
        # A first start compiles the vendors' libraries, and no verdict should depend on how long that takes.
        (folder / "patient.toml").write_text("[routing]\ndeadline = 120\ngrace = 100\n")

    def run(self, *arguments: str) -> str:
        done = subprocess.run(
            [*self.command, *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=SECONDS,
        )
        expect(done.returncode == 0, f"exit status {done.returncode}\n{done.stdout[-2000:]}{done.stderr}")
        return done.stdout


def demo(installed: Installed) -> None:
    shown = installed.run("demo")
    for word in ("confirmed", "baostock", "conflict", "Fund payout"):
        expect(word in shown, f"no '{word}' in:\n{shown}")


def chart_and_workers(installed: Installed) -> None:
    settings = installed.folder / "workers.toml"
    settings.write_text(
        (installed.folder / "patient.toml").read_text() + 'providers = ["baostock", "yfinance"]'
    )
    options = ("--sandbox", "--config", settings.name, "--format", "json", "--chart", "chart.html")
    answer = json.loads(installed.run("history", "600519.SH", *SEPTEMBER, *options))
    served = {attempt["provider"] for attempt in answer["attempts"] if attempt["outcome"] == "ok"}
    expect(served == {"baostock", "yfinance"}, f"a worker failed: {answer['attempts']}")
    page = (installed.folder / "chart.html").read_text(encoding="utf-8")
    for text in ("600519.SH", "2024-09-30", "window.LightweightCharts", "Apache License"):
        expect(text in page, f"the chart lacks '{text}'")


def mcp_call(installed: Installed) -> None:
    """Start the server as a desktop host would: from the printed block, with an empty PATH."""
    block = installed.run("host-config", "claude-desktop", "--sandbox", "--config", "patient.toml")
    entry = json.loads(block)["mcpServers"]["crossquote"]
    kept = (
        "HOME",
        "USERPROFILE",
        "SYSTEMROOT",
        "APPDATA",
        "LOCALAPPDATA",
        "TEMP",
        "UV_OFFLINE",
        "PYTHONPATH",
    )
    environment = {name: installed.environment[name] for name in kept if name in installed.environment}
    environment |= {"PATH": "", **entry["env"]}
    with mcp_session([entry["command"], *entry["args"]], installed.folder, environment) as ask:
        request = {"code": "000300.SH", "start": "2024-09-01", "end": "2024-09-30"}
        result = ask("tools/call", name="get_price_history", arguments=request)
        answer = result.get("structuredContent", {})
        found = answer.get("status"), answer.get("origin"), answer.get("rows", {}).get("total")
        expect(found == ("available", "sandbox", 19), f"a wrong answer: {result}")
        (view,) = ask("resources/read", uri="ui://crossquote/chart")["contents"]
        expect("window.LightweightCharts" in view["text"], "the host's chart lacks its library")


@contextmanager
def mcp_session(
    command: list[str], folder: Path, environment: dict[str, str]
) -> Iterator[Callable[..., Any]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stdout=pipe) as server:
        assert server.stdin and server.stdout
        requests, replies, sent = server.stdin, server.stdout, 0

        def send(**message: object) -> None:
            requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            requests.flush()

        def ask(method: str, **params: object) -> Any:
            nonlocal sent
            sent += 1
            send(id=sent, method=method, params=params)
            for line in replies:
                if (reply := json.loads(line)).get("id") == sent:
                    expect("result" in reply, f"{method}: {reply}")
                    return reply["result"]
            raise Failed(f"the server ended before it answered {method}")

        watchdog = threading.Timer(SECONDS, server.kill)
        watchdog.start()
        try:
            client = {"name": "check_install", "version": "1"}
            ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
            send(method="notifications/initialized")
            yield ask
        finally:
            requests.close()
            server.wait()
            watchdog.cancel()


def sql(installed: Installed) -> None:
    rows = installed.run("sql", "SELECT 6 * 7 AS answer", "--sandbox", "--format", "csv").split()
    expect(rows == ["answer", "42"], f"wrong rows: {rows}")


def version(installed: Installed) -> None:
    shown = installed.run("--version")
    expect(shown.startswith("crossquote, version "), shown)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="leave out the demo")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not given.command:
        parser.error("give the command to check")
    program, *arguments = given.command
    command = [str(Path(program).absolute()) if Path(program).is_file() else program, *arguments]
    checks = [version, *([] if given.quick else [demo]), chart_and_workers, mcp_call, sql]
    with tempfile.TemporaryDirectory(prefix="a project ") as folder:
        installed = Installed(command, Path(folder))
        for check in checks:
            began = time.monotonic()
            try:
                check(installed)
            except (Failed, OSError, subprocess.TimeoutExpired) as error:
                print(f"{check.__name__}: FAILED: {error}")
                return 1
            print(f"{check.__name__}: ok, {time.monotonic() - began:.1f} s", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
