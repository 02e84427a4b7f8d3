"""Homes that cannot be written, streams that do not work, and event loops that cannot start a process."""

import asyncio
import ctypes
import errno
import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import filelock
import pytest
from crossquote.gateway import AsyncGateway, Gateway
from crossquote.gateway.sandboxed import Fault
from support.command import CROSSQUOTE, crossquote
from support.loopback import loopback_settings, write_settings
from support.mounted import vendor_command
from support.raw_host import StdioHost
from support.raw_server import HANDSHAKE
from support.selector_loop import WITHOUT_SUBPROCESSES, policy_without_subprocesses
from support.worker_processes import eventually, workers

SEPTEMBER = ("2024-09-02", "2024-09-30")
RANGE = ("--start", SEPTEMBER[0], "--end", SEPTEMBER[1])
PING = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'

needs_a_full_disk = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")

READER = """
import json, sys
from crossquote.gateway import Gateway

with Gateway(json.loads(sys.argv[1])) as gateway:
    print(gateway.price_history(*sys.argv[2:]).status, flush=True)
    sys.stdin.read()
"""


def obeying_file_modes():
    """Makes a child of root give up the right to write everywhere."""
    drop_capability, override_modes = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_capability, override_modes, 0, 0, 0)


def read_together(vendors, homes, **options):
    """Each process reads from BaoStock, and keeps its gateway open until all have read."""
    settings = json.dumps(loopback_settings(vendors, ["baostock"]))
    with ExitStack() as stack:
        readers = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-c", READER, settings, f"39900{number}.SZ", *SEPTEMBER],
                    env=os.environ | {"CROSSQUOTE_HOME": str(home), "TMPDIR": str(home)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    **options,
                )
            )
            for number, home in enumerate(homes, 1)
        ]
        return [reader.stdout.readline().strip() for reader in readers]


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows a folder's mode does not forbid writing")
def test_processes_on_a_read_only_home_share_one_baostock_connection(vendors, home):
    home.mkdir(mode=0o555)
    if subprocess.run(["test", "-w", home], preexec_fn=obeying_file_modes).returncode == 0:
        pytest.skip("this user cannot be kept from writing")
    assert read_together(vendors, [home] * 3, preexec_fn=obeying_file_modes) == ["available"] * 3
    assert vendors.peak_connections("baostock") == 1
    assert not list(home.iterdir())


def test_processes_with_different_homes_share_one_baostock_connection(vendors, tmp_path):
    assert read_together(vendors, [tmp_path / "one", tmp_path / "two"]) == ["available"] * 2
    assert vendors.peak_connections("baostock") == 1


def test_baostock_is_left_alone_where_no_lock_can_be_written(connect, vendors, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    answer = connect("baostock", "tencent").price_history("399001.SZ", *SEPTEMBER)
    assert (answer.status, answer.source, vendors.requests("baostock")) == ("available", "tencent", [])
    assert any("set CROSSQUOTE_HOME" in (attempt.detail or "") for attempt in answer.attempts)


# Reads `1>/dev/full` and `0>&-` as a POSIX shell does, which Windows lacks.
REDIRECTING = """
import os, subprocess, sys
for redirection in sys.argv[1].split():
    number, target = redirection.split(">")
    os.close(int(number)) if target == "&-" else os.dup2(os.open(target, os.O_WRONLY), int(number))
os._exit(subprocess.call(sys.argv[2:], close_fds=False))
"""


def redirected(redirection, *arguments):
    return [sys.executable, "-I", "-S", "-c", REDIRECTING, redirection, *CROSSQUOTE, *arguments]


def run(redirection, *arguments, **options):
    command = redirected(redirection, *arguments)
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def assert_clear_error(status, said, cause):
    assert status == 2
    assert said.splitlines()[-1].startswith("Error: ") and cause in said.splitlines()[-1]
    assert not any(noise in said for noise in ("Traceback", "Exception", "Errno", '{"'))


HISTORY = ("history", "000300.SH", "--provider", "csindex", "--sandbox", *RANGE)
COMMANDS = {
    "table": HISTORY,
    "json": (*HISTORY, "--format", "json"),
    "stream": ("stream", "600519.SH", "--sandbox"),
    "doctor": ("doctor", "--offline"),
    "host-config": ("host-config", "cursor"),
    "completion": ("completion", "bash"),
    "help": ("--help",),
}


@needs_a_full_disk
@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_output_to_a_full_disk_is_a_clear_error(command):
    result = run("1>/dev/full", *command)
    assert_clear_error(result.returncode, result.stderr, "No space left on device")


@pytest.mark.parametrize("name", ["table", "json", "host-config"])
def test_a_closed_stdout_is_a_clear_error(name):
    result = run("1>&-", *COMMANDS[name])
    assert_clear_error(result.returncode, result.stderr, "stdout: it is closed")


@pytest.mark.parametrize(
    ("redirection", "command", "cause"),
    [
        ("0>&-", ["serve"], "stdin is closed"),
        ("1>&-", ["mount", "any"], "stdout is closed"),
        (f"0>{os.devnull}", ["serve"], "stdin cannot be read"),
    ],
)
def test_serving_without_a_stream_is_a_clear_error(redirection, command, cause):
    result = run(redirection, *command, input=PING)
    assert_clear_error(result.returncode, result.stderr, cause)


@needs_a_full_disk
def test_a_server_that_cannot_reply_ends_while_its_input_is_open():
    command = redirected("1>/dev/full", "serve")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        server.stdin.write(PING)
        server.stdin.flush()
        assert_clear_error(server.wait(30), server.stderr.read(), "stdout is full")


@pytest.mark.parametrize("redirection", [pytest.param("2>/dev/full", marks=needs_a_full_disk), "2>&- 0>&-"])
def test_an_answer_does_not_need_the_other_streams(redirection):
    result = run(redirection, *COMMANDS["json"])
    assert (result.returncode, json.loads(result.stdout)["status"]) == (0, "available")


@pytest.fixture
def selector_loop():
    before = asyncio.get_event_loop_policy()
    asyncio.set_event_loop_policy(policy_without_subprocesses())
    yield
    asyncio.set_event_loop_policy(before)


def test_prices_and_sql_work_on_a_loop_without_subprocesses(selector_loop, vendors, clock):
    settings = loopback_settings(vendors, ["baostock"])

    async def read():
        async with AsyncGateway(settings, clock=clock) as gateway:
            return await gateway.price_history("600519.SH", *SEPTEMBER, cache="refresh")

    with Gateway(settings, clock=clock) as gateway:
        answer = gateway.price_history("600519.SH", *SEPTEMBER)
        long = gateway.price_history("399001.SZ", "2015-01-05", "2024-09-30")
        summed = gateway.sql(f"SELECT 1 + 1 AS n, repeat('x', 1000) FROM range(200) -- {'x' * 5000}")
    assert answer.status == long.status == "available"
    assert summed.rows.data[0][0] == 2
    assert asyncio.run(read()).rows == answer.rows
    assert not workers("baostock_query")
    eventually(lambda: not any(thread.name == "crossquote-pipe" for thread in threading.enumerate()))


def test_a_worker_that_hangs_is_replaced_on_such_a_loop(selector_loop, connect, vendors):
    gateway = connect("baostock", routing={"deadline": 1})
    codes = iter(range(399100, 399900))  # a request that has failed is not sent again

    def read():
        gateway.price_history(f"{next(codes)}.SZ", *SEPTEMBER)
        return [seen.operation for seen in vendors.requests("baostock")]

    vendors.set_fault("baostock", Fault("silent", only="bars"))
    eventually(lambda: read().count("login") >= 2)
    gateway.close()
    assert not workers("baostock_query")


def test_a_mounted_command_works_on_a_loop_without_subprocesses(home):
    failing = "import sys, time; print('No licence', file=sys.stderr); time.sleep(0.1)"
    commands = {"good": vendor_command(HANDSHAKE), "bad": [sys.executable, "-c", failing]}
    tables = {f"native.{name}": {"command": command, "tools": ["*"]} for name, command in commands.items()}
    write_settings(home / "config.toml", tables)
    with StdioHost(HANDSHAKE, [*WITHOUT_SUBPROCESSES, "serve"]) as host:
        arguments = {"said": "x" * 500_000}
        good, bad = (
            host.request("tools/call", {"name": f"{name}__echo", "arguments": arguments}) for name in commands
        )
    assert good["result"]["structuredContent"] == arguments
    assert "No licence" in bad["error"]["message"]


def test_host_config_names_both_places_of_claude_desktop_on_windows():
    said = crossquote("host-config", "claude-desktop").stderr
    assert r"%APPDATA%\Claude\claude_desktop_config.json" in said
    assert r"%LOCALAPPDATA%\Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming\Claude\claude_desktop" in said
