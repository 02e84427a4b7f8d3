"""Install the committed state in every way, and run scripts/check_install.py on each installation.

    python scripts/install_matrix.py --python python3.11 --python python3.12 --python python3.13

It needs uv, git and a package index, and installs into a temporary folder and uv's cache. It prints one line
for each installer, source and Python, and exits 1 if any fails.
"""

import argparse
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INSTALLERS = ("pip", "uv-tool", "uvx")
SOURCES = ("wheel", "sdist", "git")
BIN = "Scripts" if sys.platform == "win32" else "bin"


def run(*command: str | Path, **environment: str) -> str:
    done = subprocess.run(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    )
    return done.stdout.strip()


def build(folder: Path) -> dict[str, str]:
    run("git", "clone", ROOT, folder / "clone")
    run("uv", "build", folder / "clone", "--out-dir", folder / "dist")
    (wheel,), (sdist,) = folder.glob("dist/*.whl"), folder.glob("dist/*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{(folder / 'clone').as_uri()}"}


def install(installer: str, source: str, python: str, folder: Path) -> list[str | Path]:
    """Return the command that runs the installation without a network."""
    if installer == "pip":
        environment = folder / "pip"
        if environment.exists():  # the dependencies stay from the last source, because pip is slow
            run(environment / BIN / "python", "-m", "pip", "uninstall", "--yes", "crossquote")
        else:
            run(python, "-m", "venv", environment)
        run(environment / BIN / "python", "-m", "pip", "install", "--no-compile", source)
        return [environment / BIN / "crossquote"]
    if installer == "uv-tool":
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
        shutil.rmtree(folder / "tools", ignore_errors=True)
        run("uv", "tool", "install", "--force", "--python", python, source, **places)
        return [folder / "bin" / "crossquote"]
    command: list[str | Path] = ["uvx", "--python", python, "--from", source, "crossquote"]
    run(*command[:-1], "python", "-c", "")
    return command


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", action="append", help="an interpreter; default: this one")
    parser.add_argument("--installer", action="append", choices=INSTALLERS, help="default: all")
    parser.add_argument("--source", action="append", choices=SOURCES, help="default: all")
    parser.add_argument("--quick", action="store_true", help="leave out the demo")
    parser.add_argument(
        "--under", default="", metavar="COMMAND", help="run each check under this, to cut it off"
    )
    given = parser.parse_args()
    check = [*shlex.split(given.under), sys.executable, ROOT / "scripts" / "check_install.py"]
    check += ["--quick"] * given.quick
    failures = 0
    with tempfile.TemporaryDirectory(prefix="install matrix ") as temporary:
        sources = build(Path(temporary))
        for python in given.python or [sys.executable]:
            version = run(python, "--version")
            folder = Path(tempfile.mkdtemp(dir=temporary))
            for installer, source in itertools.product(
                given.installer or INSTALLERS, given.source or SOURCES
            ):
                began, outcome = time.monotonic(), "ok"
                try:
                    run(*check, *install(installer, sources[source], python, folder), UV_OFFLINE="1")
                except subprocess.CalledProcessError as error:
                    failures, outcome = failures + 1, f"FAILED\n{error.stdout}"
                print(
                    f"{version:14} {installer:8} {source:6} {time.monotonic() - began:4.0f} s  {outcome}",
                    flush=True,
                )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
