import subprocess
import sys
from pathlib import Path

from crossquote.gateway.operations import every

FUZZ = Path(__file__).parents[2] / "benchmarks" / "fuzz.py"


def fuzz(*targets, options):
    """In a process of its own, which takes the memory cap."""
    only = [f"--only={target}" for target in targets]
    done = subprocess.run(
        [sys.executable, FUZZ, *only, *options], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_damaged_input_gives_a_value_or_a_declared_outcome():
    own = ("symbols", "dates", "file symbols", "file settings", "worker frames", "mounts' replies")
    vendors = ("huatai", "southern", "eastmoney", "tushare", "tencent", "sina", "cninfo")
    printed = fuzz(*own, "request", "operation quote", *vendors, options=["--seconds=1", "--no-excesses"])
    assert all(f"{target}: " in printed for target in own)
    assert all(f"request {one.name}: " in printed for one in every())
    assert all(f"{vendor} parsed " in printed for vendor in vendors)


def test_oversized_replies_are_refused_within_the_memory_cap():
    assert "millions of values: invalid_result" in fuzz("csindex", options=["--seconds=0"])
