import csv
import json
import os
import subprocess
import sys
from datetime import date

import psutil
import pytest
from crossquote.gateway import Gateway
from crossquote.gateway.sandboxed import Fault, stand_ins
from support.command import CROSSQUOTE, crossquote
from support.loopback import loopback_settings, write_settings
from support.signals import interruptible, press_ctrl_c

SEPTEMBER = ("000300.SH", "--start", "2024-09-01", "--end", "2024-09-30")
OVER_HTTP = ("csindex", "tencent", "eastmoney")


@pytest.fixture
def vendors(home):
    with stand_ins() as running:
        write_settings(home / "config.toml", loopback_settings(running, OVER_HTTP))
        yield running


def test_json_is_the_librarys_answer_and_the_cache_is_shared(vendors):
    first = json.loads(crossquote("history", *SEPTEMBER, "--format", "json").stdout)
    with Gateway() as gateway:
        second = gateway.price_history("000300.SH", "2024-09-01", "2024-09-30").model_dump(mode="json")
    assert (first.pop("cache")["state"], second.pop("cache")["state"]) == ("miss", "hit")
    assert first | {"attempts": []} == second
    assert (first["origin"], first["rows"]["total"]) == ("live", 19)


def test_csv_holds_every_row_and_nothing_else(vendors):
    result = crossquote("nav", "161725", "--from", "2021/1/1", "--to", "2022年12月31日", "--format", "CSV")
    header, *rows = csv.reader(result.stdout.splitlines())
    truth = [bar for bar in vendors.market.listing("161725.OF").bars if bar.date.year in (2021, 2022)]
    assert header == ["date", "nav", "cumulative_nav", "announced"]
    assert [(day, float(nav)) for day, nav, *_ in rows] == [(str(bar.date), bar.close) for bar in truth]
    assert "No independent vendor" in result.stderr
    assert result.stderr.rstrip().endswith("; single_source")


def test_a_table_cuts_no_number_and_obeys_no_markup(vendors):
    listing = vendors.market.listing("000300.SH")
    listing.name = "[bold]x[/] \x1b[31m"
    result = crossquote(
        "history", "000300.SH", "--start", "2024-01-01", "--end", "2024-09-30", env={"COLUMNS": "30"}
    )
    last = next(bar for bar in listing.bars if bar.date == date(2024, 9, 30))
    assert f"{last.close:,.2f}" in result.stdout.split()
    assert "[bold]x[/]" in result.stdout
    assert "\x1b" not in result.stdout
    assert "…" not in result.stdout


def test_a_dumb_terminal_cuts_no_cell():
    dumb = {"TERM": "dumb", "FORCE_COLOR": "1", "COLUMNS": "", "LINES": ""}
    result = crossquote("quote", "600519.SH", "--sandbox", env=dumb)
    assert max(map(len, result.stdout.splitlines())) > 80
    assert "…" not in result.stdout


def test_exit_statuses(vendors):
    vendors.set_fault("tencent", Fault("wrong_values"))
    assert crossquote("history", *SEPTEMBER).returncode == 3
    closed = crossquote("history", "000300.SH", "--start", "2024-10-01", "--end", "2024-10-07")
    assert (closed.returncode, "market was closed" in closed.stderr) == (4, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["history", "000001"], "000001.SH (CN index) or 000001.SZ (CN stock)"),
        (["history", "AAPL", "--start", "03/04/2024"], "ambiguous"),
        (["histroy", "AAPL"], "Did you mean 'history'"),
        (["history", "AAPL", "--as-of", ""], "as_of"),
        (["history", "AAPL", "--provider", "tencnt"], "Did you mean 'tencent'"),
        (["history", "AAPL", "--config", "absent.toml"], "absent.toml"),
        (["serve", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(vendors, arguments, cause):
    result = crossquote(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_with_every_vendor_unreachable_each_cause_is_named_and_no_worker_is_left(vendors, home):
    write_settings(home / "config.toml", loopback_settings(vendors))
    vendors.stop()
    command = [*CROSSQUOTE, "history", *SEPTEMBER, "--format", "json"]
    workers = set()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while not workers and process.poll() is None:
            workers.update(process.children())
        answer = json.loads(process.communicate()[0])
    assert (process.returncode, answer["status"]) == (4, "unavailable")
    for name in ("csindex", "baostock", "tencent", "yfinance"):
        assert f"{name}: unreachable" in answer["reason"]
    assert "network" in answer["next_step"]
    assert workers
    assert not any(worker.is_running() for worker in workers)


def test_the_sandbox_says_so_and_leaves_the_real_home_alone(home):
    home.mkdir()
    (home / "config.toml").write_text("not even TOML")
    result = crossquote("--sandbox", "nav", "161725", "--format", "json")
    assert json.loads(result.stdout)["origin"] == "sandbox"
    assert "made up" in result.stderr
    assert [file.name for file in home.iterdir()] == ["config.toml"]


def test_an_answer_from_the_cache_loads_nothing_heavy(vendors):
    crossquote("history", *SEPTEMBER)
    command = [sys.executable, "-X", "importtime", *CROSSQUOTE[1:], "history", *SEPTEMBER, "--format", "json"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert json.loads(result.stdout)["cache"]["state"] == "hit"
    assert loaded & {"pydantic", "pandas", "duckdb", "yfinance", "baostock", "httpx", "mcp"} == {"pydantic"}


def test_a_closed_pipe_is_no_error_message_and_does_not_cost_the_chart(vendors, tmp_path):
    chart = tmp_path / "chart.html"
    command = [*CROSSQUOTE, "history", *SEPTEMBER, "--format", "json", "--chart", str(chart)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert "000300.SH" in chart.read_text(encoding="utf-8")


def test_ctrl_c_ends_the_server_while_its_input_is_open(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with interruptible(
        [*CROSSQUOTE, "serve", "--sandbox"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
    ) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        assert list(scratch.iterdir())
        press_ctrl_c(server)
        server.wait(20)
        assert server.stderr.read().strip() == b"Aborted!"
    assert not list(scratch.iterdir())


def test_the_demo_shows_its_five_cases(home):
    result = crossquote("demo", env={"COLUMNS": "120"})
    recap = [" ".join(line.split()[:-1]) for line in result.stdout.splitlines()]
    assert "made up" in result.stdout
    assert {
        "Confirmed read available csindex confirmed miss",
        "Cache hit available csindex confirmed hit",
        "Fallback available baostock confirmed miss",
        "Conflict partial baostock conflict miss",
        "Fund payout available eastmoney single_source miss",
    } <= set(recap)
    assert result.stdout.count("closes check") == 4
    assert not home.exists()
