"""Exports for qlib and as one joined table, read back as their users would. All the data is made up."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas
import pyarrow.csv
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from crossquote.contracts.arrays import days_of
from crossquote.contracts.day_table import DayTable
from crossquote.contracts.market import FACTS
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.series import Series
from crossquote.gateway import Gateway
from crossquote.gateway.cli.app import main
from crossquote.gateway.operations.export import batches
from crossquote.gateway.snapshots.exporting import tables
from crossquote.policies.identity import resolve
from support import first_release
from support.fixed import NO_EVENTS, bar, bars, day, factors, navs, sessions
from support.written import write_snapshot

START, END = day("2023-12-01"), day("2024-02-29")
SPLIT, HALT, DELISTED, LISTED, HOLED, UNADJUSTED = (f"60000{digit}.SH" for digit in range(6))
HALTED = sessions("2024-01-08", "2024-01-12")


def reading(symbol, rows, events=NO_EVENTS, **fields):
    basis = "unit_nav" if symbol.endswith(".OF") else "market_price"
    days = days_of([*(one.date for one in rows), *fields.get("suspended", ())])
    given = {"st": symbol == HALT, "turnover": 0.5, "pb": 2}
    facts = DayTable(days, FACTS, np.array([[given.get(name, np.nan)] * len(days) for name in FACTS], float))
    candidate = Candidate(Source("a", "a", 1, 1), Series(symbol, basis, rows, 2, facts=facts, **fields))
    offered = (SourcedFactors("a", events),) if events else ()
    return resolve(symbol, basis), Reading(
        START, END, datetime(2024, 6, 1, tzinfo=UTC), (candidate,), offered
    )


def prices(start="2023-11-01", end=END, **options):
    return bars(start, end, **{"close": lambda when: 30 + when.day / 100} | options)


def split_prices():
    limit_up = bar("2024-02-29", 11.31, high=11.31)
    return prices(
        close=lambda when: (30 if when < day("2024-01-15") else 10) + when.day / 100, on={END: limit_up}
    )


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    readings = [
        reading("000300.SH", prices()),
        reading(SPLIT, split_prices(), factors({"2024-01-15": 3.0})),
        reading(HALT, prices(without=HALTED), suspended=tuple(HALTED)),
        reading(DELISTED, prices(end="2024-01-19"), delisted=day("2024-01-22")),
        reading(LISTED, prices("2024-02-01"), listed=day("2024-02-01")),
        reading("161725.OF", navs("2023-11-01", END, close=1.5)),
    ]
    members = [
        (SPLIT, START, day("2023-12-10")),
        (SPLIT, day("2024-01-01"), None),
        (HALT, START, None),
        (DELISTED, START, day("2024-01-21")),
        (LISTED, day("2024-02-19"), None),
    ]
    folder = tmp_path_factory.mktemp("market") / "a"
    return write_snapshot(folder, START, END, readings, members=members, index="000300.SH").folder


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    readings = [
        reading(HOLED, prices(without=["2023-12-12"])),
        reading(UNADJUSTED, prices(), factors(end="2024-02-20")),
    ]
    return write_snapshot(tmp_path_factory.mktemp("flawed") / "a", START, END, readings).folder


def export(snapshot, folder, *options, status=0):
    words = ["snapshot", "export", str(snapshot), str(folder), *options, "--format", "json"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if result.stdout else result.stderr


def table(path):
    frame = (pyarrow.csv.read_csv if path.suffix == ".csv" else pyarrow.parquet.read_table)(path).to_pandas()
    return frame.astype({"date": str}).set_index(["symbol", "date"])


def feature(folder, symbol, field):
    first, *values = np.fromfile(folder / "features" / symbol / f"{field}.day.bin", "<f4")
    days = (folder / "calendars/day.txt").read_text().split()
    return pandas.Series(values, days[int(first) :][: len(values)], float)


def lines(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


@pytest.mark.parametrize(("kind", "adjust"), [("csv", "forward"), ("parquet", "backward"), ("csv", "none")])
def test_the_joined_table_has_the_floats_of_a_history_of_that_range(
    market, tmp_path, monkeypatch, kind, adjust
):
    monkeypatch.setattr(batches, "_DAYS_AT_ONCE", 100)  # two symbols
    first, last = "2024-01-03", "2024-02-20"
    export(market, tmp_path / "out", "--as", kind, "--adjust", adjust, "--start", first, "--end", last)
    found = table(tmp_path / "out" / f"prices.{kind}")
    assert found.index.is_monotonic_increasing
    with Gateway(snapshot=market) as gateway:
        for symbol in ("000300.SH", SPLIT, HALT, DELISTED, LISTED):
            rows = gateway.price_history(symbol, first, last, adjust=adjust).rows
            traded = found.loc[symbol].query("not suspended").reset_index()
            assert traded[rows.columns].to_numpy().tolist() == rows.data
    assert set(table(tmp_path / "out" / f"navs.{kind}")["nav"]) == {1.5}


def test_the_joined_table_has_each_days_marks_and_membership(market, tmp_path):
    export(market, tmp_path / "out", "--as", "parquet", "--adjust", "forward")
    found = table(tmp_path / "out/prices.parquet")
    halted = found[found["suspended"]]
    assert list(halted.index) == [(HALT, str(when)) for when in HALTED]
    assert (halted["close"].isna().all(), halted["st"].all(), halted["member"].all()) == (True, True, True)
    assert list(found.index[found["limit_up"] == 1]) == [(SPLIT, str(END))]
    assert found.loc[SPLIT, "member"][["2023-12-08", "2023-12-11", "2024-01-02"]].tolist() == [
        True,
        False,
        True,
    ]
    before = found.loc[(SPLIT, "2024-01-12")]
    assert [before["close"], before["previous_close"], before["factor"]] == pytest.approx(
        [10.04, 30.11 / 3, 1 / 3]
    )
    assert (set(found["status"]), found.loc["000300.SH", "member"].any()) == ({"available"}, False)
    assert (tmp_path / "out/MADE-UP.txt").exists()


def test_incomplete_symbols_are_named_only_where_the_range_has_their_trouble(flawed, tmp_path):
    report = export(flawed, tmp_path / "all", "--adjust", "backward", status=3)
    assert report["incomplete"] == {HOLED: "partial", UNADJUSTED: "partial"}
    assert list(pandas.read_csv(tmp_path / "all/INCOMPLETE.csv")["symbol"]) == [HOLED, UNADJUSTED]
    found = table(tmp_path / "all/prices.csv")
    assert (set(found["status"]), found.loc[UNADJUSTED, "close"].last_valid_index()) == (
        {"partial"},
        "2024-02-20",
    )
    assert found.loc[UNADJUSTED].index[-1] == str(END)
    sound = export(
        flawed, tmp_path / "some", "--adjust", "forward", "--start", "2024-01-02", "--end", "2024-02-20"
    )
    assert (sound["incomplete"], (tmp_path / "some/INCOMPLETE.csv").exists()) == ({}, False)
    assert "instruments.csv has each reason" in export(flawed, tmp_path / "tables")["warnings"][0]


@pytest.fixture(scope="module")
def qlib(market, tmp_path_factory):
    folder = tmp_path_factory.mktemp("qlib") / "out"
    assert "1 fund is left out" in export(market, folder, "--as", "qlib")["warnings"][0]
    return folder


def test_qlib_gets_dated_stays_and_an_index_outside_the_traded_lists(qlib):
    assert lines(qlib / "instruments/csi300.txt") == [
        ["SH600000", "2023-12-01", "2023-12-08"],
        ["SH600000", "2024-01-02", "2024-02-29"],
        ["SH600001", "2023-12-01", "2024-02-29"],
        ["SH600002", "2023-12-01", "2024-01-19"],
        ["SH600003", "2024-02-19", "2024-02-29"],
    ]
    assert lines(qlib / "instruments/all.txt")[2:] == [
        ["SH600002", "2023-12-01", "2024-01-19"],
        ["SH600003", "2024-02-01", "2024-02-29"],
    ]
    assert feature(qlib, "sh000300", "close").notna().all()
    days, future = ((qlib / "calendars" / name).read_text().split() for name in ("day.txt", "day_future.txt"))
    assert days == list(map(str, sessions(START, END)))
    assert future[: len(days) + 1] == [*days, "2024-03-01"]


def test_qlibs_fields_follow_its_conventions(qlib):
    close, factor, volume, vwap, change, up = (
        feature(qlib, "sh600000", name)
        for name in ("close", "factor", "volume", "vwap", "change", "limit_up")
    )
    traded = [one.close for one in split_prices() if one.date >= START]
    assert (close.iloc[0], close["2024-01-15"]) == (1, pytest.approx(10.15 * 3 / 30.01))
    assert list(close / factor) == pytest.approx(traded)
    assert list(volume * factor) == pytest.approx([1000] * len(traded))
    assert list(vwap) == pytest.approx(list(close))
    assert change[["2023-12-01", "2024-01-15"]].tolist() == pytest.approx(
        [30.01 / 30.3 - 1, 30.45 / 30.12 - 1]
    )
    assert list(up.index[up != 0]) == [str(END)]
    assert feature(qlib, "sh600003", "close").index[0] == "2024-02-01"
    for name in ("close", "factor"):
        halted = feature(qlib, "sh600001", name)
        assert list(halted.index[halted.isna()]) == list(map(str, HALTED))


def test_qlib_gets_no_close_without_a_factor(flawed, tmp_path):
    export(flawed, tmp_path / "out", "--as", "qlib", "--start", "2024-02-01", status=3)
    close, factor = (feature(tmp_path / "out", "sh600005", name) for name in ("close", "factor"))
    assert (close.last_valid_index(), close.isna().equals(factor.isna())) == ("2024-02-20", True)


def test_qlib_gets_a_folder_for_each_market_and_names_that_it_can_use(tmp_path):
    readings = [reading(f"{code}.US", prices(market="US")) for code in ("BRK.B", "CON", "NA")]
    folder = write_snapshot(tmp_path / "a", START, END, [*readings, reading(HALT, prices())]).folder
    assert "so it is US_CON" in export(folder, tmp_path / "out", "--as", "qlib")["warnings"][0]
    names = [name for name, _, _ in lines(tmp_path / "out/us/instruments/all.txt")]
    assert names[1:] == ["US_CON", "US_NA"]
    for name in names:
        assert feature(tmp_path / "out/us", name.lower(), "close")["2024-02-12"] > 0
    assert "2024-02-12" not in feature(tmp_path / "out/cn", "sh600001", "close")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_in_parts_is_exported_as_one_file_in_order(market, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tables, "_MERGED_ROWS", 7)
    monkeypatch.setattr(tables, "CHUNK_ROWS", 50)
    export(market, tmp_path / "out", "--as", kind)
    for name in ("bars", "daily"):
        stored = pyarrow.parquet.read_table(market / f"{name}.parquet").to_pandas().astype({"date": str})
        expected = stored.set_index(["symbol", "date"]).sort_index().astype(float)
        assert table(tmp_path / "out" / f"{name}.{kind}").astype(float).equals(expected)


def test_format_1_exports_without_the_marks_and_says_so(tmp_path):
    report = export(first_release.SNAPSHOT, tmp_path / "out", "--adjust", "forward")
    assert "format 1" in report["warnings"][0]
    columns = table(tmp_path / "out/prices.csv").columns
    assert ("close" in columns, "limit_up" in columns) == (True, False)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--start 2024-01-02", "add --adjust"),
        ("--as qlib --adjust forward", "Leave out --adjust"),
        ("--adjust forward --end 2024-03-01", "holds only the days from 2023-12-01"),
        ("--adjust forward --start 2024-02-01 --end 2024-01-02", "Swap them"),
        ("--as qlib --start 2024-02-10 --end 2024-02-15", "Nothing trades"),
        ("--as qlib --start soon", "start:"),
    ],
)
def test_a_wrong_request_is_explained_and_writes_nothing(market, tmp_path, options, said):
    (place := tmp_path / "place").mkdir()
    assert said in export(market, place / "out", *options.split(), status=2)
    assert list(place.iterdir()) == []
