"""Snapshots and panels, on made-up data."""

import json
import subprocess
import sys
import time
from datetime import date

import pytest
from crossquote.gateway import Gateway, StrictError
from crossquote.gateway.sandboxed import Fault
from crossquote.sandbox import MADE_UP_KEYS
from support import first_release
from support.command import CROSSQUOTE, crossquote
from support.fixed import bars, day, fixed, warned
from support.frozen import frozen, snapshot
from support.hosted import call_tool
from support.loopback import loopback_settings, write_settings
from support.signals import ask_to_end, interruptible, press_ctrl_c

KEYLESS = ("baostock", "tencent", "eastmoney", "csindex", "yfinance")
LISTED_LATER = ["301999.SZ", "NEWCO.US"]  # both on 2024-03-15

needs_a_small_disk = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows cannot limit the size of a process's files"
)


def test_a_snapshot_of_the_first_release_is_intact_under_the_same_id():
    report = json.loads(crossquote("snapshot", "verify", first_release.SNAPSHOT, "--format", "json").stdout)
    assert (report["intact"], report["id"]) == (True, first_release.answers()["id"])


@pytest.mark.parametrize("symbol", first_release.SYMBOLS)
def test_a_snapshot_of_the_first_release_gives_the_same_rows_and_figures(symbol):
    then = first_release.answers()["answers"][symbol]
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway:
        for name, fields in first_release.QUESTIONS.items():
            assert first_release.facts(gateway, symbol, **fields) == then[name], name


def test_a_snapshot_of_the_first_release_gives_the_same_tables():
    then, digest = first_release.answers(), first_release.digest
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway:
        assert {query: digest(gateway.sql(query).rows.data) for query in first_release.QUERIES} == then["sql"]
        statement = gateway.fundamentals("600519.SH", "indicators", "2024-06-01")
        assert digest(statement.rows.data) == then["indicators"]
        assert digest(gateway.dataset("money_supply").rows.data) == then["money_supply"]


def test_a_monthly_panel_has_one_row_a_month(connect):
    gateway = connect("baostock", "tencent", "eastmoney", "yfinance")
    symbols, days = (
        ["600519.SH", "161725.OF", "AAPL.US", "00700.HK"],
        {"start": "2023-01-01", "end": "2024-08-31"},
    )
    monthly, daily = gateway.panel(symbols, **days, frequency="monthly"), gateway.panel(symbols, **days)
    months = daily.groupby(daily.index.to_period("M"))
    assert len(monthly) == 20
    assert monthly.to_numpy().tolist() == months.last().to_numpy().tolist()
    assert list(monthly.index) == list(months.tail(1).index)


def test_a_weekly_panel_has_one_row_a_week_across_a_suspension_and_markets():
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway:
        mixed = gateway.panel(first_release.SYMBOLS, frequency="weekly")
        alone = gateway.panel(["600519.SH"], end="2023-03-17", frequency="weekly")
    assert (len(mixed), mixed.index.to_period("W").is_unique) == (70, True)
    assert alone["600519.SH"].isna().to_dict() == {when: when.day == 10 for when in mixed.index[:3]}


def test_a_suspension_over_a_months_end_adds_no_row(clock):
    paused = ["2024-08-29", "2024-08-30"]
    provider = fixed("a", bars(without=paused, on={"2024-08-28": 101.0}), suspended=tuple(map(day, paused)))
    with Gateway(clock=clock, providers=[provider]) as gateway:
        panel = gateway.panel(["600519.SH"], start="2024-08-01", end="2024-09-30", frequency="monthly")
    assert {str(when.date()): close for when, close in panel["600519.SH"].items()} == {
        "2024-08-30": 101,
        "2024-09-30": 100,
    }


def assert_empty_before_listing(panel, symbols):
    assert panel["600519.SH"].count() == len(panel.dropna(how="all")) > 10
    assert panel[symbols].isna().all(axis=None)
    assert ([panel.attrs["status"][one] for one in symbols], panel.attrs["problems"]) == (
        ["no_data"] * len(symbols),
        {},
    )
    assert "2024-03-1" not in json.dumps(panel.attrs)


@pytest.mark.parametrize("limit", ["end", "as_of", "ceiling"])
def test_a_strict_live_panel_has_an_empty_column_until_a_listing(vendors, clock, limit):
    ceiling, fields = ("2024-02-01", {}) if limit == "ceiling" else (None, {limit: "2024-02-01"})
    absent = [*LISTED_LATER, "600998.SH"]  # the last was delisted in 2022
    with Gateway(loopback_settings(vendors, KEYLESS), clock=clock, as_of=ceiling) as gateway:
        panel = gateway.panel(["600519.SH", *absent], start="2024-01-01", strict=True, **fields)
    assert_empty_before_listing(panel, absent)
    assert panel.index[-1].date() == date(2024, 2, 1)


@pytest.mark.parametrize("limit", ["end", "as_of"])
def test_a_strict_replayed_panel_has_an_empty_column_until_a_listing(limit):
    with Gateway(snapshot=first_release.SNAPSHOT, strict=True) as gateway:
        early = gateway.panel(["600519.SH", "301999.SZ"], adjust="backward", **{limit: "2024-02-01"})
        later = gateway.panel(["600519.SH", "301999.SZ"], adjust="backward", **{limit: "2024-04-01"})
    assert_empty_before_listing(early, ["301999.SZ"])
    assert later["301999.SZ"].first_valid_index().date() == date(2024, 3, 15)


@pytest.mark.parametrize(
    ("symbol", "faults"),
    [
        ("309999.SZ", {}),  # no vendor knows it
        ("301999.SZ", {"baostock": Fault("refused")}),  # the others' records may only begin later
        ("600519.SH", dict.fromkeys(("baostock", "tencent"), Fault("truncated", keep=0))),
    ],
)
def test_a_symbol_that_cannot_be_read_never_passes_for_a_later_listing(connect, vendors, symbol, faults):
    for name, fault in faults.items():
        vendors.set_fault(name, fault)
    with pytest.raises(StrictError, match="Could not read"):
        connect("baostock", "tencent").panel([symbol], start="2024-01-01", as_of="2024-02-01", strict=True)


def test_describe_under_as_of_hides_a_later_listing():
    for as_of, shown in (("2024-03-14", False), ("2024-03-15", True)):
        with Gateway(snapshot=first_release.SNAPSHOT, as_of=as_of) as gateway:
            held = gateway.describe()["snapshot"]
        assert ("301999.SZ" in held["symbols"], held["symbol_count"]) == (shown, 6 + shown)
    told = call_tool("describe", {}, snapshot=first_release.SNAPSHOT, as_of="2024-03-14").model_dump_json()
    assert ("600519" in told, "301999" in told) == (True, False)


def test_a_query_under_as_of_does_not_name_an_incomplete_later_listing(tmp_path):
    made = frozen(tmp_path / "a", bars(start="2024-09-20", without=["2024-09-24"]), listed=day("2024-09-20"))
    with Gateway(snapshot=made.folder) as gateway:
        answer = gateway.sql("FROM bars", as_of="2024-09-12")
    assert (answer.status, "600519" in answer.model_dump_json()) == ("available", False)


def on_a_small_disk(*words):
    """No file can grow past 2,000 bytes. The system refuses such a write as it does on a full disk."""
    import resource

    limit = (2000, 2000)
    return crossquote(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))


def assert_clear_error(run):
    assert (run.returncode, "File too large" in run.stderr) == (2, True), run.stderr
    assert not any(noise in run.stderr for noise in ("Traceback", "{", "Errno"))


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a limit on files' size would cut them short
    (tmp_path / "place").mkdir()
    return tmp_path / "place"


@needs_a_small_disk
@pytest.mark.parametrize("kind", ["csv", "parquet", "parquet --adjust forward"])
def test_an_export_on_a_full_disk_says_so_and_leaves_nothing(place, kind):
    assert_clear_error(
        on_a_small_disk("snapshot", "export", first_release.SNAPSHOT, place / "a/b", "--as", *kind.split())
    )
    assert list(place.iterdir()) == []


@needs_a_small_disk
def test_a_snapshot_on_a_full_disk_says_so_and_leaves_nothing(place, vendors, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex"]))
    assert_clear_error(
        on_a_small_disk("snapshot", "create", place / "a/b", "000300.SH", "--end", "2024-06-28")
    )
    assert list(place.iterdir()) == []


@needs_a_small_disk
def test_a_chart_on_a_full_disk_leaves_the_earlier_one(place):
    (chart := place / "chart.html").write_text("earlier")
    assert_clear_error(
        on_a_small_disk("history", "000300.SH", "--snapshot", first_release.SNAPSHOT, "--chart", chart)
    )
    assert (list(place.iterdir()), chart.read_text()) == ([chart], "earlier")


def eventually(holds):
    deadline = time.monotonic() + 20
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.01)
    return holds()


# The real command, on a disk so slow that the test can stop it between two files, inside DuckDB.
ON_A_SLOW_DISK = """
import duckdb, shutil
from crossquote.gateway.cli import main
copy = shutil.copyfile
endless = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 3"
shutil.copyfile = lambda *files: (copy(*files), duckdb.connect(config={"threads": 1}).sql(endless).fetchall())
main()
"""


@pytest.mark.parametrize("stop", [ask_to_end, press_ctrl_c, subprocess.Popen.kill])
def test_a_killed_export_leaves_nothing(place, stop):
    words = ["snapshot", "export", first_release.SNAPSHOT, place / "a/b", "--as", "parquet"]
    command = [sys.executable, "-P", "-c", ON_A_SLOW_DISK, *words]
    with interruptible(command, stderr=subprocess.PIPE, text=True) as process:
        assert eventually(lambda: any(place.rglob("*.parquet")))
        time.sleep(0.2)
        stop(process)
        said = process.communicate(timeout=60)[1]
    assert eventually(lambda: not any(place.iterdir()))
    assert stop is subprocess.Popen.kill or ("Stopped" in said and "Traceback" not in said)


def test_a_killed_snapshot_keeps_only_what_it_can_go_on_from(place, vendors, home):
    write_settings(home / "config.toml", loopback_settings(vendors, ["csindex", "eastmoney"]))
    vendors.set_fault("eastmoney", Fault("slow", seconds=30))

    def killed(*codes):
        before, journal = len(vendors.requests("eastmoney")), place / ".a.building" / "symbols"
        command = [*CROSSQUOTE, "snapshot", "create", place / "a", *codes, "--end", "2024-06-28"]
        with interruptible(command, stderr=subprocess.PIPE, text=True) as process:
            assert eventually(lambda: len(vendors.requests("eastmoney")) > before)
            # Symbols are read side by side, so the index may not be done when the fund is asked for.
            assert "000300.SH" not in codes or eventually(lambda: journal.stat().st_size)
            status = 128 + ask_to_end(process)
            said = process.communicate(timeout=60)[1]
        assert (process.returncode, "Stopped" in said, "Traceback" in said) == (status, True, False), said
        return said

    killed("161725.OF")
    assert list(place.iterdir()) == []
    assert "snapshot delete" in killed("000300.SH", "161725.OF")
    assert crossquote("snapshot", "delete", place / "a").returncode == 0
    assert list(place.iterdir()) == []


def replay(name, *days, **fields):
    with Gateway(snapshot=name) as gateway:
        return gateway.price_history("600519.SH", *days, **fields)


@pytest.fixture
def old(vendors, home):
    """A stock from BaoStock, up to the last session before its dividend of 2024-06-17."""
    write_settings(home / "config.toml", loopback_settings(vendors, ["baostock", "tencent", "yfinance"]))
    report = snapshot("create", "old", "600519.SH", "--start", "2023-01-01", "--end", "2024-06-14")
    assert report["symbols"][0]["source"] == "baostock"
    return replay("old", adjust="backward")


def assert_frozen_days_stay(old, name):
    kept = replay(name, end="2024-06-14", adjust="backward")
    assert None not in old.rows.data[0]
    assert (kept.status, kept.rows, kept.metrics, kept.events) == (
        "available",
        old.rows,
        old.metrics,
        old.events,
    )


def test_an_update_while_baostock_is_down_keeps_the_frozen_days(old, vendors):
    fresh = snapshot("create", "fresh", "600519.SH", "--start", "2023-01-01", "--end", "2024-06-19")
    vendors.set_fault("baostock", Fault("error"))
    snapshot("update", "old", "first", "--end", "2024-06-17")
    report = snapshot("update", "first", "second", "--end", "2024-06-18")
    assert_frozen_days_stay(old, "second")
    span = {"start": "2024-06-17", "end": "2024-06-18", "source": "tencent", "factor_source": "yfinance"}
    assert report["borrowed"] == {"600519.SH": [span]}
    assert snapshot("verify", "second")["intact"]

    whole, true = replay("second"), replay("fresh", end="2024-06-18")
    assert (whole.status, warned(whole, "2024-06-18 were added from tencent")) == ("available", True)
    assert whole.metrics["period_return"].value == pytest.approx(
        true.metrics["period_return"].value, abs=1e-3
    )
    new_days = replay("second", "2024-06-17")
    assert (new_days.source, new_days.corroboration.witnesses) == ("tencent", ["yfinance"])
    assert not warned(replay("second", as_of="2024-06-14"), "added from")

    vendors.reset()
    mended = snapshot("update", "second", "third", "--end", "2024-06-19")
    assert (mended["id"], mended["borrowed"]) == (fresh["id"], {})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault("wrong_values", factor=1.02), "tencent disagrees"), (Fault("empty"), "no source gave")],
)
def test_an_update_without_an_agreeing_fallback_is_held_back_and_loses_nothing(old, vendors, fault, cause):
    vendors.set_fault("baostock", Fault("error"))
    for name in ("tencent", "yfinance"):
        vendors.set_fault(name, fault)
    report = snapshot("update", "old", "new", "--end", "2024-06-17", status=4)
    assert (report["published"], cause in report["symbols"][0]["reason"]) == (False, True)
    snapshot("update", "old", "new", "--end", "2024-06-17", "--allow-partial", status=3)
    assert_frozen_days_stay(old, "new")
    assert (replay("new").status, str(replay("new").actual_end)) == ("partial", "2024-06-14")


def test_new_days_without_known_events_are_not_published_as_whole(old, vendors):
    for name in ("baostock", "yfinance"):
        vendors.set_fault(name, Fault("error"))
    snapshot("update", "old", "new", "--end", "2024-06-17", "--allow-partial", status=3)
    assert_frozen_days_stay(old, "new")
    assert str(replay("new").actual_end) == "2024-06-17"
    assert str(replay("new", adjust="backward").actual_end) == "2024-06-14"


@pytest.mark.parametrize(
    ("table", "gone"),
    [(["--fundamentals", "indicators"], "tushare"), (["--dataset", "valuation code=600519"], "baostock")],
)
def test_an_update_does_not_swap_a_frozen_table_for_a_fallbacks(vendors, home, monkeypatch, table, gone):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])
    write_settings(home / "config.toml", loopback_settings(vendors, ["baostock", "tushare"]))
    snapshot("create", "old", "600519.SH", "--start", "2024-01-01", "--end", "2024-06-14", *table)
    write_settings(home / "config.toml", loopback_settings(vendors, {"baostock", "tushare"} - {gone}))
    report = snapshot("update", "old", "new", "--end", "2024-06-17", status=4)
    assert f"was frozen from {gone}" in report["unread"]


@pytest.mark.parametrize("down", [None, "baostock"])
def test_a_snapshot_of_the_first_release_can_be_updated(tmp_path, down):
    providers = [name for name in KEYLESS if name != down]
    config = write_settings(tmp_path / "config.toml", {"routing": {"providers": providers}})
    words = [
        "update",
        first_release.SNAPSHOT,
        tmp_path / "new",
        "--end",
        "2024-07-05",
        "--sandbox",
        "--config",
        config,
    ]
    if down:
        # Its dataset needs BaoStock, so a second run finishes it, from the prices that the first one read.
        assert "money_supply" in snapshot(*words, status=4)["unread"]
        write_settings(config, {"routing": {"providers": KEYLESS}})
    report = snapshot(*words)
    assert bool(report["borrowed"]) == bool(down)
    # That release did not check events against reference prices, so they are read again when they can be.
    assert ("600519.SH" in report["read_in_full"]) == (not down)
    with Gateway(snapshot=tmp_path / "new") as gateway:
        for symbol, then in first_release.answers()["answers"].items():
            now = first_release.facts(gateway, symbol, end="2024-06-28")
            assert now["rows"] == then["as traded"]["rows"], symbol
            assert now["metrics"] == pytest.approx(then["as traded"]["metrics"], abs=1e-3), symbol
            assert first_release.facts(gateway, symbol)["last_row"][0] == "2024-07-05"
