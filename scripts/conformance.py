"""Run the official MCP conformance suite on the fixture server, directly and through a native mount.

    python scripts/conformance.py

It needs Node 22 or later, and uses the `conformance` on PATH or else fetches the pinned one with npx.
It prints four scores and every failing check, and exits 1 unless each scored scenario passes.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
SCORED = {"2025-11-25": 30, "2026-07-28": 37}
FIXTURE = Path(__file__).parents[1] / "tests" / "support" / "conformance_server.py"
START_SECONDS = 60


def suite_command() -> list[str]:
    if installed := shutil.which("conformance"):
        return [installed]
    if npx := shutil.which("npx"):
        return [npx, "--yes", SUITE]
    sys.exit("Neither conformance nor npx is on PATH. Install Node 22 or later.")


@contextlib.contextmanager
def serving(command: list[str], folder: Path) -> Iterator[str]:
    """Run a server on a free port, away from the user's settings, and give its address once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CROSSQUOTE_")}
    environment["CROSSQUOTE_HOME"] = str(folder / "home")
    with subprocess.Popen([sys.executable, *command, "--port", str(port)], env=environment) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not answers(f"{url}/healthz"):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"This server did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def answers(url: str) -> bool:
    try:
        httpx.get(url, trust_env=False)
    except httpx.TransportError:
        return False
    return True


def run_suite(url: str, revision: str, scenario: str | None, folder: Path) -> dict[str, list[str]]:
    """Return the failing checks of each scored scenario."""
    chosen = (
        ["--scenario", scenario, "--spec-version", revision] if scenario else ["--requirements", revision]
    )
    command = [*suite_command(), "server", "--url", url, "--output-dir", str(folder), *chosen]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    unscored = set(re.findall(r"(\S+) \((?:extension|pending|added-after-release)\)", run.stdout))
    failures = {}
    for report in sorted(folder.glob("*/checks.json")):
        name = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", report.parent.name)
        if name not in unscored:
            failures[name] = [
                f"{check['id']}: {check.get('errorMessage') or check['description']}"
                for check in json.loads(report.read_text(encoding="utf-8"))
                if check["status"] in ("FAILURE", "WARNING")
            ]
    if not failures:
        print(run.stdout[-2000:], run.stderr[-2000:], file=sys.stderr)
    return failures


def score(way: str, url: str, revision: str, scenario: str | None, folder: Path) -> bool:
    failures = run_suite(url, revision, scenario, folder / way / revision)
    expected = 1 if scenario else SCORED[revision]
    passed = sum(not checks for checks in failures.values())
    print(f"{revision} {way}: {passed}/{expected}", flush=True)
    for name, checks in failures.items():
        for check in checks:
            print(f"  {name}: {check}", flush=True)
    return passed == len(failures) == expected


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--direct-only", action="store_true", help="leave the gateway out")
    parser.add_argument("--revision", choices=SCORED, help="run one revision of the protocol")
    parser.add_argument("--scenario", help="run one scenario of --revision")
    options = parser.parse_args()
    if options.scenario and not options.revision:
        parser.error("--scenario needs --revision")
    revisions = [options.revision] if options.revision else list(SCORED)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = {"direct": stack.enter_context(serving([str(FIXTURE)], folder)) + "/mcp"}
        if not options.direct_only:
            settings = folder / "settings.toml"
            settings.write_text(f'[native.fixture]\nurl = "{urls["direct"]}"\ntools = ["*"]\n')
            gateway = ["-m", "crossquote.gateway", "serve", "--http", "--config", str(settings)]
            gateway += ["--log-level", "warning"]
            urls["proxied"] = stack.enter_context(serving(gateway, folder)) + "/native/fixture/mcp"
        passes = [
            score(way, url, revision, options.scenario, folder)
            for way, url in urls.items()
            for revision in revisions
        ]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
