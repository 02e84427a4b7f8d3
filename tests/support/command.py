import os
import subprocess
import sys

CROSSQUOTE = [sys.executable, "-P", "-m", "crossquote.gateway"]


def crossquote(*arguments, env=None, **options):
    """Runs the real command in a process of its own."""
    return subprocess.run(
        [*CROSSQUOTE, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONUTF8": "1"} | (env or {}),
        timeout=120,
        **options,
    )
