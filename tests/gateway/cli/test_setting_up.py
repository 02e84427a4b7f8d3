"""`--version`, shell completion, and the blocks for MCP hosts."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import Distribution, version
from pathlib import Path

import mcp
import pytest
from click.testing import CliRunner
from crossquote.gateway.cli import host_config, main
from support.command import CROSSQUOTE, crossquote

HOSTS = {
    "claude-desktop": (json.loads, "mcpServers", "claude_desktop_config.json"),
    "claude-code": (json.loads, "mcpServers", ".mcp.json"),
    "cursor": (json.loads, "mcpServers", ".cursor/mcp.json"),
    "vscode": (json.loads, "servers", ".vscode/mcp.json"),
    "codex": (tomllib.loads, "mcp_servers", ".codex/config.toml"),
}
SECRET = "made-up-secret-0123456789"


@pytest.fixture(autouse=True)
def in_a_folder_with_spaces(tmp_path, monkeypatch):
    (tmp_path / "my 行情").mkdir()
    monkeypatch.chdir(tmp_path / "my 行情")
    monkeypatch.delenv("NO_PROXY")


def run(*arguments):
    return CliRunner().invoke(main, arguments, prog_name="crossquote", catch_exceptions=False)


def entry_for(host, *arguments, name="crossquote"):
    result = run("host-config", host, *arguments)
    parse, servers, place = HOSTS[host]
    assert result.exit_code == 0, result.stderr
    assert place in result.stderr and result.stdout.isascii() and SECRET not in result.output
    return parse(result.stdout)[servers][name]


def test_version():
    assert run("--version").stdout == f"crossquote, version {version('crossquote')}\n"


@pytest.mark.anyio
async def test_every_block_starts_the_same_server_from_another_folder_with_no_path(tmp_path, monkeypatch):
    Path("own.toml").write_text('[routing]\nproviders = ["csindex"]')
    monkeypatch.setenv("CROSSQUOTE_HOME", "data")
    options = ("--config", "own.toml", "--sandbox", "--as-of", "2024/9/20")
    entry, *others = (entry_for(host, *options) for host in HOSTS)
    assert all(other.items() >= entry.items() for other in others)
    assert entry["env"]["CROSSQUOTE_HOME"] == str(Path.cwd() / "data")

    (tmp_path / "click.py").write_text("raise SystemExit('imported from the working folder')")
    server = mcp.StdioServerParameters(**entry | {"env": entry["env"] | {"PATH": ""}}, cwd=tmp_path)
    async with mcp.Client(server) as client:
        result = await client.call_tool("get_price_history", {"code": "000300.SH", "start": "2024-09-01"})
    answer = result.structured_content
    assert (answer["origin"], answer["actual_end"]) == ("sandbox", "2024-09-20")
    assert [attempt["provider"] for attempt in answer["attempts"]] == ["csindex"]


def test_a_snapshot_is_given_by_its_folder():
    Path("own.toml").write_text('[routing]\nproviders = ["csindex"]')
    span = ("--start", "2024-09-02", "--end", "2024-09-06")
    made = crossquote(
        "snapshot", "create", "./prices", "000300.SH", *span, "--sandbox", "--config", "own.toml"
    )
    assert made.returncode == 0, made.stderr
    arguments = entry_for("cursor", "--snapshot", "./prices", "--strict")["args"]
    assert arguments[-4:] == ["serve", "--snapshot", str(Path.cwd() / "prices"), "--strict"]


@pytest.mark.parametrize("host", HOSTS)
def test_a_windows_path_survives(host, monkeypatch):
    python = "C:\\Users\\张 O'Neil 𠮷\\new\\Scripts\\python.exe"
    monkeypatch.setattr(sys, "executable", python)
    assert entry_for(host)["command"] == python


def test_keys_are_passed_by_name_only(monkeypatch):
    Path("own.toml").write_text(
        '[native.own]\nurl = "http://127.0.0.1:9/mcp"\ntoken_env = "OWN"\ntools = ["*"]'
    )
    monkeypatch.setenv("TUSHARE_TOKEN", SECRET)
    monkeypatch.setenv("OWN", SECRET)
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:{SECRET}@127.0.0.1:9")
    entries = {host: entry_for(host, "--config", "own.toml") for host in HOSTS}
    assert entries["codex"]["env_vars"] == ["HTTPS_PROXY", "OWN", "TUSHARE_TOKEN"]
    assert entries["claude-code"]["env"]["OWN"] == "${OWN:-}"
    assert entries["cursor"]["env"]["OWN"] == entries["vscode"]["env"]["OWN"] == "${env:OWN}"
    assert "OWN" not in entries["claude-desktop"]["env"]
    assert "Add HTTPS_PROXY, TUSHARE_TOKEN under" in run("host-config", "claude-desktop").stderr


def test_a_mount_that_runs_a_command_keeps_the_path():
    Path("own.toml").write_text('[native.own]\ncommand = ["node", "server.js"]\ntools = ["*"]')
    entry = entry_for("claude-desktop", "--config", "own.toml", "--mount", "own", name="own")
    assert entry["args"][-4:] == ["mount", "own", "--config", str(Path.cwd() / "own.toml")]
    assert entry["env"]["PATH"] == os.environ["PATH"]


def test_a_team_server(monkeypatch):
    assert entry_for("codex", "--url", "http://127.0.0.1:8765/") == {"url": "http://127.0.0.1:8765/mcp"}
    monkeypatch.setenv("CROSSQUOTE_TOKEN", SECRET)
    url = "https://quotes.example.com/mcp"
    assert entry_for("codex", "--url", url) == {"url": url, "bearer_token_env_var": "CROSSQUOTE_TOKEN"}
    headers = {"Authorization": "Bearer ${env:CROSSQUOTE_TOKEN}"}
    assert entry_for("vscode", "--url", url) == {"type": "http", "url": url, "headers": headers}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["cursor", "--config", "absent.toml"], "Check the path"),
        (["cursor", "--snapshot", "absent"], "no snapshot"),
        (["cursor", "--snapshot", ""], "cannot name a snapshot"),
        (["cursor", "--as-of", "03/04/2024"], "as_of"),
        (["cursor", "--mount", "absent"], "[native.NAME]"),
        (["cursor", "--mount", "own", "--as-of", "2024-09-30"], "Leave them out"),
        (["cursor", "--url", "http://127.0.0.1:1", "--as-of", "2024-09-30"], "no other option"),
        (["cursor", "--url", "127.0.0.1:8765"], "Write --url like"),
        (["cursor", "--url", "http://[::1"], "Write --url like"),
        (["cursor", "--url", f"https://me:{SECRET}@example.com"], "CROSSQUOTE_TOKEN"),
        (["cursor", "--url", f"https://example.com/mcp?token={SECRET}"], "CROSSQUOTE_TOKEN"),
        (["claude-desktop", "--url", "https://example.com/mcp"], "--mount team"),
    ],
)
def test_no_block_is_printed_for_a_server_that_could_not_start(arguments, advice):
    result = run("host-config", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert advice in result.stderr and SECRET not in result.stderr


@pytest.fixture
def under_uvx(tmp_path, monkeypatch):
    """Lays out uv's cache. scripts/install_matrix.py runs the real uvx."""
    prefix = tmp_path / "cache" / "archive-v0" / "abc"
    record = prefix / "crossquote-1.dist-info"
    record.mkdir(parents=True)
    (tmp_path / "cache" / "CACHEDIR.TAG").touch()
    extras = "".join(f"Provides-Extra: {extra}\n" for extra in ("akshare", "redis", "test"))
    (record / "METADATA").write_text(f"Name: crossquote\n{extras}")
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(host_config, "distribution", lambda _: Distribution.at(record))
    monkeypatch.setenv("UV", str(tmp_path / "uv"))
    return lambda origin: (record / "direct_url.json").write_text(json.dumps(origin))


def test_under_uvx_the_block_names_the_source_and_not_the_cache(under_uvx, tmp_path):
    under_uvx({"url": "ssh://git@example.com/x.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}})
    entry = entry_for("cursor")
    assert (entry["command"], entry["args"][:2]) == (str(tmp_path / "uv"), ["tool", "run"])
    assert "crossquote[akshare,redis] @ git+ssh://git@example.com/x.git@abc123" in entry["args"]
    assert "archive-v0" not in json.dumps(entry)


@pytest.mark.parametrize(
    "origin", [{}, {"url": f"https://{SECRET}@example.com/x.whl"}, {"url": f"https://example.com/x?{SECRET}"}]
)
def test_under_uvx_neither_a_bare_name_nor_a_password_is_printed(under_uvx, origin):
    under_uvx(origin)
    result = run("host-config", "cursor")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "uv tool install" in result.stderr and SECRET not in result.stderr


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs bash 4.4 or later")
def test_completion_in_bash(tmp_path, home):
    launcher = tmp_path / "crossquote"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(CROSSQUOTE)} "$@"\n')
    launcher.chmod(0o755)
    script = """
        eval "$(crossquote completion bash)"
        offer() {
            COMP_WORDS=(crossquote "$@") COMP_CWORD=$# COMPREPLY=()
            $(complete -p crossquote | sed 's/.*-F //; s/ .*//') crossquote
            echo "${COMPREPLY[*]}"
        }
        offer hi; offer host-config cl; offer history 600519.SH --sand
    """
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True, timeout=60)
    assert done.stdout.splitlines() == ["history", "claude-desktop claude-code", "--sandbox"], done.stderr
    assert not home.exists()


def test_completing_a_file_loads_no_engine():
    asking = {
        "_CROSSQUOTE_COMPLETE": "bash_complete",
        "COMP_WORDS": "crossquote serve --config ",
        "COMP_CWORD": "3",
    }
    done = crossquote(env=asking | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.split() == ["file,"]
    assert "click" in done.stderr and "crossquote.providers" not in done.stderr


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_own_script(shell):
    assert f"_CROSSQUOTE_COMPLETE={shell}_complete" in run("completion", shell).stdout
