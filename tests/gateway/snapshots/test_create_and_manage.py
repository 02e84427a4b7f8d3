import csv
import errno
import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from crossquote.contracts.instrument import Instrument
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.request import HistoryRequest
from crossquote.contracts.series import Bar, Event, Factors, Series
from crossquote.gateway import Gateway
from crossquote.gateway.cli.app import main
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.sandboxed import Fault
from crossquote.gateway.snapshots.snapshot import Snapshot
from crossquote.policies.answering import compose
from crossquote.policies.assessment import assess
from crossquote.policies.planning import make_plan
from support.loopback import loopback_settings, write_settings
from support.signals import interruptible, press_ctrl_c
from support.written import write_snapshot

CODES = ["000300.SH", "000905.SH", "161725.OF"]
RANGE = ["--start", "2024-01-01", "--end", "2024-06-28"]


def run(*words, status=0):
    result = CliRunner().invoke(
        main, ["snapshot", *map(str, words), "--format", "json"], catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if result.stdout else result.stderr


@pytest.fixture
def stand_ins(vendors, home):
    settings = loopback_settings(vendors, ["csindex", "tencent", "eastmoney"], routing={"grace": 0.05})
    write_settings(home / "config.toml", settings)
    return vendors


def names():
    return [one["name"] for one in run("list")["snapshots"]]


def is_kept(home, *symbols):
    journal = home / "snapshots" / ".second.building" / "symbols"
    return journal.exists() and all(symbol.encode() in journal.read_bytes() for symbol in symbols)


def made_up(folder, close=10.0, ratio=1.01, name="甲", source="one"):
    start, end = date(2024, 1, 1), date(2024, 3, 29)
    days = packaged_calendar("CN").possible_sessions(date(2023, 12, 2), end)
    bars = tuple(Bar(day, close if day == date(2024, 2, 1) else 10) for day in days)
    candidate = Candidate(
        Source(source, source, 1, 1), Series("600000.SH", "market_price", bars, 2, name=name)
    )
    factors = SourcedFactors(source, Factors(days[0], end, (Event(date(2024, 3, 1), ratio),)))
    reading = Reading(days[0], end, datetime.now(UTC), (candidate,), (factors,))
    return write_snapshot(
        folder, start, end, [(Instrument(symbol="600000.SH", market="CN", type="stock"), reading)]
    )


def test_a_killed_run_elsewhere_with_slow_vendors_resumes_to_the_same_id(stand_ins, home):
    first = run("create", "first", *CODES, *RANGE)
    stand_ins.set_fault("csindex", Fault("slow", seconds=0.3))
    stand_ins.set_fault("eastmoney", Fault("slow", seconds=20))
    command = [sys.executable, "-m", "crossquote.gateway", "snapshot", "create", "second", *CODES, *RANGE]
    with subprocess.Popen(command, env=os.environ | {"TZ": "Pacific/Honolulu", "LC_ALL": "C"}) as process:
        while not is_kept(home, *CODES[:2]) and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert names() == ["first"]
    stand_ins.reset()
    second = run("create", "second", *reversed(CODES), *RANGE)
    assert (second["id"], second["resumed"]) == (first["id"], 2)
    assert not stand_ins.requests("csindex")
    assert run("verify", "first")["intact"]


@pytest.mark.parametrize("step", [(Path, "touch"), (os, "fsync"), (Path, "rename")])
def test_a_full_disk_publishes_nothing(stand_ins, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    first = run("create", "first", CODES[0], *RANGE)
    with monkeypatch.context() as patch:
        patch.setattr(*step, full)
        assert "No space left" in run("create", "second", CODES[0], *RANGE, status=2)
    assert names() == ["first"]
    assert run("create", "second", CODES[0], *RANGE)["id"] == first["id"]


def test_incomplete_symbols_need_allow_partial_and_stay_marked(stand_ins):
    stand_ins.set_fault("eastmoney", Fault("empty"))
    assert not run("create", "a", *CODES, *RANGE, status=4)["published"]
    assert names() == []
    assert run("create", "a", *CODES, *RANGE, "--allow-partial", status=3)["resumed"] == 2
    assert list(run("list")["snapshots"][0]["incomplete"]) == ["161725.OF"]
    assert "never overwrites" in run("create", "a", *CODES, *RANGE, status=2)


def test_a_fallback_is_reported(stand_ins):
    stand_ins.set_fault("csindex", Fault("refused"))
    [symbol] = run("create", "a", CODES[0], *RANGE)["symbols"]
    assert (symbol["source"], symbol["fallback_for"]) == ("tencent", {"csindex": "unreachable"})


def test_update_equals_a_fresh_snapshot_and_rereads_what_was_revised(stand_ins):
    stand_ins.set_fault("csindex", Fault("wrong_values", symbol="000905.SH", factor=1.001))
    run("create", "old", *CODES, *RANGE)
    stand_ins.reset()
    updated = run("update", "old", "new", "--end", "2024-09-30")
    assert updated["read_in_full"] == ["000905.SH"]
    assert updated["id"] == run("create", "fresh", *CODES, *RANGE[:3], "2024-09-30")["id"]
    assert list(run("diff", "old", "new")["revised_symbols"]) == ["000905.SH"]


def test_the_id_follows_the_data_alone_and_diff_names_the_change(tmp_path):
    a = made_up(tmp_path / "a")
    assert made_up(tmp_path / "same", ratio=1.01 + 2e-16, name="乙", source="two").id == a.id
    assert made_up(tmp_path / "b", close=10.01, ratio=1.02).id != a.id
    revisions = run("diff", tmp_path / "a", tmp_path / "b")["revisions"]
    assert [(r["date"], r["field"], r["a"], r["b"]) for r in revisions] == [
        ("2024-02-01", "close", 10, 10.01),
        ("2024-03-01", "ratio", 1.01, 1.02),
        ("2024-03-01", "factor", 1.01, 1.02),
    ]


def test_damage_to_any_file_of_a_copy_is_found(tmp_path, duckdb_patterns):
    copy = shutil.copytree(made_up(tmp_path / "a").folder, tmp_path / "copy [1]")
    assert run("verify", copy)["intact"]
    for file in filter(Path.is_file, copy.rglob("*")):
        whole = file.read_bytes()
        file.write_bytes(whole.replace(b"2024-01-01", b"2024-01-02") if file.suffix == ".json" else whole[1:])
        assert file.name in run("verify", copy, status=4)["problems"][0]
        file.write_bytes(whole)


def test_a_folder_may_have_characters_that_mean_something_in_sql_or_a_url(tmp_path):
    name = "it's $a=b" if sys.platform == "win32" else "it's $a=b?"
    folder = made_up(tmp_path / name / "a").folder
    assert run("verify", folder)["intact"]
    assert run("diff", folder, folder)["revisions"] == []
    run("export", folder, tmp_path / name / "out")
    assert (tmp_path / name / "out" / "bars.csv").read_text().startswith("symbol,date,")


def test_export_keeps_text_as_text_and_never_overwrites(tmp_path):
    folder = made_up(tmp_path / "a", name="=1+1").folder
    run("export", folder, tmp_path / "out")
    with (tmp_path / "out/instruments.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["name"] == "'=1+1"
    assert "never overwrites" in run("export", folder, tmp_path / "out", "--as", "parquet", status=2)


def test_delete_removes_nothing_but_a_snapshot(tmp_path):
    folder = made_up(tmp_path / "a").folder
    (tmp_path / "manifest.json").write_text("{}")
    (folder / "notes.txt").write_text("mine")
    assert "not a snapshot" in run("delete", tmp_path, status=2)
    assert "notes.txt" in run("delete", folder, status=2)
    assert "cannot name" in run("delete", "..", status=2)
    (folder / "notes.txt").unlink()
    run("delete", folder)
    assert not folder.exists()


def test_a_thawed_symbol_answers_a_sub_range_as_the_live_read_did(stand_ins, connect, home):
    stand_ins.set_fault("tencent", Fault("wrong_values", factor=1.002, days=(date(2024, 3, 5),)))
    run("create", "a", *CODES, *RANGE)
    snapshot, gateway = Snapshot.open("a", home / "snapshots"), connect("csindex", "tencent", "eastmoney")
    for code, read in ((CODES[0], gateway.price_history), (CODES[2], gateway.nav_history)):
        for start in ("2024-01-01", "2024-04-01"):
            live = read(code, start=start, end="2024-06-20", cache="refresh")
            request = HistoryRequest(code=code, start=start, end="2024-06-20")
            reading, calendar = snapshot.reading(code), snapshot.calendar("CN")
            plan = make_plan(request, snapshot.instrument(code), live.basis, calendar, reading.read_at)
            thawed = compose(assess(plan, reading, calendar, reading.read_at), "snapshot")
            parts = {"status", "rows", "coverage", "events", "metrics", "corroboration", "source"}
            assert thawed.model_dump(include=parts) == live.model_dump(include=parts)


def test_ctrl_c_keeps_the_finished_symbols_of_a_symbols_file(stand_ins, tmp_path, home):
    file = tmp_path / "codes.csv"
    file.write_bytes("\r\n".join(["名称,证券代码", *(f"甲,{code}" for code in CODES)]).encode("gbk"))
    first = run("create", "first", "--symbols-file", file, *RANGE)
    assert [one["symbol"] for one in first["symbols"]] == CODES
    stand_ins.set_fault("eastmoney", Fault("slow", seconds=20))
    command = [sys.executable, "-m", "crossquote.gateway", "snapshot", "create", "second", *CODES, *RANGE]
    with interruptible(command, stderr=subprocess.PIPE, text=True) as process:
        while not is_kept(home, *CODES[:2]) and process.poll() is None:
            time.sleep(0.02)
        press_ctrl_c(process)
        said = process.communicate(timeout=60)[1]
    assert (process.returncode, "Stopped" in said, "Traceback" in said) == (130, True, False), said
    assert names() == ["first"]
    stand_ins.reset()
    second = run("create", "second", "--symbols-file", file, *RANGE)
    assert (second["id"], second["resumed"]) == (first["id"], 2)


def test_a_replayed_stock_equals_the_live_one_across_its_events(vendors, connect, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["baostock", "tencent"]))
    run("create", "a", "600519.SH", "--start", "2023-01-01", "--end", "2024-09-30")
    gateway, parts = connect("baostock", "tencent"), {"status", "rows", "coverage", "events", "metrics"}
    whole = gateway.price_history("600519.SH", start="2023-01-01", end="2024-09-30")
    assert {round(one.ratio) for one in whole.events} == {1, 2}  # dividends and a split
    assert "suspended" in {gap.reason for gap in whole.coverage.gaps}
    ranges = [("2023-01-01", "2024-09-30"), ("2023-03-08", "2023-08-31"), ("2023-03-06", "2023-03-10")]
    with Gateway(snapshot="a") as replay:
        for start, end in [*ranges, ("2024-05-20", "2024-07-31"), ("2024-04-01", "2024-05-20")]:
            for adjust in ("none", "forward", "backward"):
                live, frozen = (
                    one.price_history("600519.SH", start=start, end=end, adjust=adjust)
                    for one in (gateway, replay)
                )
                assert frozen.model_dump(include=parts) == live.model_dump(include=parts)


def test_verify_refuses_a_path_that_cannot_exist(tmp_path):
    assert "no snapshot" in run("verify", tmp_path / ("x" * 300), status=2)
