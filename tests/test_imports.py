"""Importing Crossquote changes nothing that other code in the process could notice."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROBE = [sys.executable, "-P", str(Path(__file__).parent / "support" / "import_probe.py")]


def probe(*arguments):
    return json.loads(subprocess.check_output([*PROBE, *arguments], text=True))


@pytest.fixture(scope="module")
def libraries():
    """The libraries that the product loads, to be imported first so that their own effects do not count."""
    return probe()["libraries"]


def test_importing_every_module_changes_nothing_process_wide(libraries):
    found = probe("pass", *libraries)
    assert {"crossquote.gateway.native.hosts", "crossquote.bridges.programs.yahoo_chart"} <= set(
        found["ours"]
    )
    assert found["changed"] == []


def test_the_probe_notices_each_kind_of_change(libraries):
    planted = {
        "os.environ['MADE_UP'] = '1'": "environment",
        "warnings.simplefilter('ignore', FutureWarning)": "warnings",
        "logging.getLogger('crossquote').addHandler(logging.NullHandler())": "logger crossquote",
        "gc.set_threshold(5000)": "gc",
        "atexit.register(int)": "exit handlers",
        "import httpx2; httpx2.get = None": "httpx2.get",
        "httpx2.AsyncClient.send = None": "httpx2.AsyncClient.send",
        "import mcp; mcp.ErrorData.model_config['extra'] = 'allow'": "mcp.ErrorData.model_config",
    }
    assert set(planted.values()) <= set(probe("\n".join(planted), *libraries)["changed"])
