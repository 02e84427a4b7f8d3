"""The peers, each pinned in an environment of its own that later runs reuse."""

import os
import shutil
import subprocess
import sys

from platformdirs import user_cache_path

PEERS = {
    "cnequity": ["cnequity==0.20.0"],
    "mcp-proxy": ["mcp-proxy==0.13.0", "mcp==1.30.0"],
    "fastmcp": ["fastmcp==4.2.12", "mcp==2.4.1"],
}
FOLDER = user_cache_path("crossquote-benchmarks")


def program(peer: str, name: str) -> str:
    return str(FOLDER / peer / ("Scripts" if os.name == "nt" else "bin") / name)


def install() -> None:
    """The only step that uses the network, and only for a peer that is missing or has another pin."""
    for peer, pins in PEERS.items():
        stamp = FOLDER / peer / "pins.txt"
        if stamp.exists() and stamp.read_text().split() == pins:
            continue
        if (uv := shutil.which("uv")) is None:
            sys.exit("The peers are installed with uv, which is not on PATH. Run `pip install uv`.")
        print(f"Installing {' '.join(pins)} into {stamp.parent}", file=sys.stderr)
        for step in (
            ["venv", "--allow-existing", "--python", sys.executable, str(stamp.parent)],
            ["pip", "install", "--compile-bytecode", "--python", str(stamp.parent), *pins],
        ):
            if subprocess.run([uv, "--quiet", *step]).returncode:
                sys.exit(f"Could not install {peer}. Run this with --install where PyPI can be reached.")
        stamp.write_text("\n".join(pins))
