"""The worked example of docs/architecture.md, added to the operations of a real command."""

import json
import subprocess
import sys

import pytest
from crossquote.sandbox import MADE_UP_KEYS
from support.examples import ROOT, blocks
from support.loopback import loopback_settings, write_settings
from support.raw_host import StdioHost

MODULE, METHODS = blocks("python", [ROOT / "docs" / "architecture.md"])[:2]


@pytest.fixture
def python(tmp_path, home, vendors, monkeypatch):
    """Gives the command that runs some code with the module among the operations."""
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    write_settings(home / "config.toml", loopback_settings(vendors, ["tushare"]))
    (tmp_path / "sessions.py").write_text(MODULE, encoding="utf-8")
    added = f"from crossquote.gateway import operations; operations.__path__.append({str(tmp_path)!r})"
    return lambda code: [sys.executable, "-c", f"{added}\n{code}"]


@pytest.fixture
def command(python):
    return python("from crossquote.gateway.cli import main; main()")


def run(*words):
    return subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120)


def test_the_module_gives_a_command(command, vendors):
    refused = run(*command, "sessions", "2024", "--cache", "only", "--strict")
    assert (refused.returncode, refused.stdout, vendors.requests("tushare")) == (4, "", [])
    for _ in range(2):
        days = run(*command, "sessions", "2024", "--format", "csv").stdout.split()
        assert (days[1], len(days), len(vendors.requests("tushare"))) == ("2024-01-02", 1 + 242, 1)
    assert run(*command, "sessions", "soon").stderr.startswith("Error: year:")


def test_the_module_gives_a_tool_that_is_off_in_the_past(command):
    with StdioHost("2025-11-25", [*command, "serve"]) as host:
        result = host.request(
            "tools/call", {"name": "list_sessions", "arguments": {"year": 2024, "limit": 1}}
        )
        assert result["result"]["structuredContent"]["rows"]["data"] == [["2024-01-02"]]
    with StdioHost("2025-11-25", [*command, "serve", "--as-of", "2024-01-02"]) as host:
        assert "list_sessions" not in json.dumps(host.request("tools/list"))


def test_the_methods_give_it_to_the_library(python):
    plain = METHODS.partition("async def")[0]
    code = f"""{plain}
from crossquote.gateway import Gateway
Gateway.sessions = sessions
from crossquote.gateway.operations import sessions
with Gateway() as gw:
    print(gw.sessions(2024).rows.total)
"""
    assert run(*python(code)).stdout.strip() == "242"
