"""The views over a snapshot's files, and the library's whole results. All data is made up."""

import json
import pickle
import random
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas
import polars
import pytest
from crossquote.contracts.errors import CrossquoteError, RequestError
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.series import Series
from crossquote.gateway import Gateway
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.snapshots.layout import FrozenUniverse
from crossquote.gateway.snapshots.snapshot import Snapshot
from crossquote.gateway.snapshots.symbol_rows import request_for
from crossquote.gateway.snapshots.writer import building
from crossquote.gateway.sql import limits
from crossquote.gateway.sql.adjusting import adjusted_bars
from crossquote.gateway.sql.job import prepared
from crossquote.gateway.sql.view_names import VIEWS
from crossquote.policies.adjustment import adjusted_prices
from crossquote.policies.assessment import assess
from crossquote.policies.identity import resolve
from crossquote.policies.planning import make_plan
from support import first_release
from support.fixed import bars, day, factors, navs, sessions
from support.frozen import frozen
from support.written import write_snapshot

START, END = day("2023-12-01"), day("2024-02-29")
SATURDAY = "2024-01-13"
STAYS, PAUSES, LEAVES, JOINS, LISTS, FUND = *(f"60000{at}.SH" for at in range(5)), "161725.OF"


def market(folder, *, eventful):
    """Two such markets have the same past up to `SATURDAY`, and differ in all that comes after it."""

    def close(when):
        return 10 + when.toordinal() % 7 / 100 + 0.5 * (eventful and when > day(SATURDAY))

    def traded(first="2023-11-01", last=END, **more):
        return bars(first, last, close=close, **more)

    def later(happens, otherwise=None):
        return happens if eventful else otherwise

    paused = tuple(sessions("2024-01-10", later("2024-01-19", END)))
    payouts = {"2023-11-20": 1.004, "2023-12-15": 1.013, "2024-01-02": 1.007} | later(
        {"2024-02-01": 1.02}, {}
    )
    series = {
        STAYS: (traded(), payouts, {}),
        PAUSES: (traded(without=paused), {}, {"suspended": paused}),
        LEAVES: (traded(last=later("2024-01-31", END)), {}, {"delisted": later(day("2024-02-01"))}),
        # Friday's NAV, and so its payout, is not public on the Saturday.
        FUND: (
            navs("2023-11-01", END, close=1.0),
            {"2023-12-20": 1.01} | later({"2024-01-12": 1.01}, {}),
            {},
        ),
    } | later(
        {
            JOINS: (traded(without=["2023-12-12"]), payouts, {}),
            LISTS: (traded("2024-01-22"), {}, {"listed": day("2024-01-22")}),
        },
        {},
    )
    members = [
        (STAYS, START, later(day(SATURDAY))),
        (PAUSES, START, day("2023-12-17")),
        *later([(PAUSES, day("2024-02-05"), None)], []),
        (LEAVES, START, later(day("2024-01-31"))),
        *later([(JOINS, day("2024-01-15"), None), (LISTS, day("2024-01-22"), None)], []),
    ]
    reports = [(STAYS, "2023-10-30", 1), *later([(STAYS, "2024-02-02", 2), (JOINS, "2023-10-30", 1)], [])]
    calendar, now = packaged_calendar("CN"), datetime(2024, 6, 1, tzinfo=UTC)
    with building(folder, START, END, made_up=True) as writer:
        for symbol, (rows, events, facts) in series.items():
            instrument = resolve(symbol, "unit_nav" if symbol == FUND else "market_price", None, None)
            one = Candidate(Source("a", "a", 1, 1), Series(symbol, instrument.basis, tuple(rows), 2, **facts))
            reading = Reading(START, END, now, (one,), (SourcedFactors("a", factors(events)),))
            plan = make_plan(request_for(instrument, START, END), instrument, instrument.basis, calendar, now)
            writer.add(assess(plan, reading, calendar, now))
        writer.universe = FrozenUniverse(name="sse50", index="000016.SH", named=[FUND])
        writer.append("members", members)
        writer.append(
            "fundamentals",
            [(s, "income", day("2023-09-30"), day(on), n, "a", "revenue", n, None) for s, on, n in reports],
        )
        return writer.publish(series, now)


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    return market(tmp_path_factory.mktemp("secret") / "eventful", eventful=True)


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return market(tmp_path_factory.mktemp("other") / "quiet", eventful=False)


@pytest.fixture
def gateway(eventful):
    with Gateway(snapshot=eventful.folder) as opened:
        yield opened


def every_view(folder, as_of):
    lists = (f"(SELECT list(v ORDER BY v) FROM {view} v) AS {view}" for view in VIEWS)
    with Gateway(snapshot=folder) as gateway:
        answer = gateway.sql(f"SELECT {', '.join(lists)}", as_of=as_of)
    rows = {view: json.loads(cell or "[]") for view, cell in answer.rows.records()[0].items()}
    return {view: [tuple(row.values()) for row in held] for view, held in rows.items()}, answer


@pytest.mark.filterwarnings("ignore::crossquote.gateway.PanelWarning")
@pytest.mark.parametrize("symbol", [JOINS, LISTS])
def test_as_of_a_day_asking_for_a_later_member_does_not_give_it_away(eventful, quiet, symbol):
    def said(snapshot):
        with Gateway(snapshot=snapshot.folder, as_of=SATURDAY) as gateway:
            with pytest.raises(RequestError, match="joins the universe only later") as refused:
                gateway.price_history(symbol)
            with pytest.raises(CrossquoteError, match="does not hold the income"):
                gateway.fundamentals(symbol, statement="income", as_of=SATURDAY)
            panel = gateway.panel([STAYS, symbol], ["close", "member"])
            compared = gateway.compare([STAYS, LEAVES, symbol]).model_dump_json().replace(snapshot.id, "")
        return str(refused.value), panel.to_csv(), panel.attrs["status"], panel.attrs["problems"], compared

    assert said(eventful) == said(quiet)


def test_as_of_a_day_a_hundred_later_flaws_do_not_show(tmp_path):
    def flawed(symbol):
        series = Series(symbol, "market_price", tuple(bars(without=["2024-09-24"])), 2)
        candidates = (Candidate(Source("a", "a", 1, 1), series),)
        reading = Reading(first, last, now, candidates, (SourcedFactors("a", factors()),))
        return resolve(symbol, "market_price", None, None), reading

    first, last, now = day("2024-09-01"), day("2024-09-30"), datetime(2024, 12, 1, tzinfo=UTC)
    symbols = [f"600{at:03}.SH" for at in range(101)]
    write_snapshot(tmp_path / "s", first, last, map(flawed, symbols))
    with Gateway(snapshot=tmp_path / "s") as gateway:
        assert gateway.sql("FROM bars", as_of="2024-09-23").status == "available"
        assert "snapshot: more than 10, such as" in " ".join(gateway.sql("FROM bars", as_of=last).warnings)
        panel = gateway.panel(symbols[::-1], end="2024-09-23", strict=True)
    assert list(panel) == symbols[::-1] and (panel == 100).all(axis=None)


def test_as_of_a_day_no_view_depends_on_what_came_later(eventful, quiet):
    (one, said), (other, said_too) = (every_view(each.folder, SATURDAY) for each in (eventful, quiet))
    assert one == other
    assert (said.status, said.warnings) == (said_too.status, said_too.warnings)
    assert all(one.values())
    assert one["members"] == [
        (STAYS, "2023-12-01", None),
        (PAUSES, "2023-12-01", "2023-12-17"),
        (LEAVES, "2023-12-01", None),
    ]
    assert one["gaps"] == [(PAUSES, "2024-01-10", "2024-01-12", "suspended")]
    assert (PAUSES, "2023-12-01", "2024-01-09", 1.0) in one["factors"]
    assert one["calendar"] == [("CN", str(when)) for when in sessions(START, SATURDAY)]


@pytest.mark.parametrize(("as_of", "reason"), [("2024-09-11", "unexplained"), ("2024-09-13", "suspended")])
def test_days_that_two_vendors_skip_are_a_suspension_only_once_trading_resumes(tmp_path, as_of, reason):
    rows = bars(without=["2024-09-10", "2024-09-11", "2024-09-12"])
    with Gateway(snapshot=frozen(tmp_path / "s", rows, rows).folder, as_of=as_of) as gateway:
        [gap] = gateway.price_history("600519.SH").coverage.gaps
        gaps = gateway.sql("FROM gaps")
    assert gaps.rows.data == [["600519.SH", str(gap.start), str(gap.end), reason]]
    assert (gap.reason, gaps.status) == (reason, "partial" if reason == "unexplained" else "available")


def test_without_as_of_the_views_hold_the_whole_range_and_no_earlier_day(eventful):
    views, answer = every_view(eventful.folder, None)
    assert (answer.status, len(views["members"]), len(views["instruments"])) == ("partial", 6, 6)
    assert [row[1:3] for row in views["events"] if row[0] == STAYS] == [
        ("2023-12-15", 1.013),
        ("2024-01-02", 1.007),
        ("2024-02-01", 1.02),
    ]
    assert [row[1:3] for row in views["factors"] if row[0] == STAYS][::3] == [
        ("2023-12-01", "2023-12-14"),
        ("2024-02-01", "2024-02-29"),
    ]
    assert (PAUSES, "2024-01-10", "2024-01-19", "suspended") in views["gaps"]
    assert {row[:2] for row in views["bars"]} <= {row[:2] for row in views["daily"]}


@pytest.mark.parametrize("as_of", [None, SATURDAY])
def test_a_listing_of_adjusted_bars_is_the_history_in_order(gateway, as_of):
    rows = gateway.sql("FROM bars_adjusted", as_of=as_of).rows.data
    assert rows == sorted(rows)
    for symbol in (STAYS, PAUSES, LEAVES):
        own = [row[1:] for row in rows if row[0] == symbol]
        history = gateway.price_history(symbol, adjust="forward", as_of=as_of)
        assert [row[:-1] for row in own] == history.rows.data
        assert [row[-1] for row in own] == [pytest.approx(history.base.value), *(row[4] for row in own[:-1])]


def test_adjusted_prices_are_the_very_floats_of_the_library_on_random_series(tmp_path):
    """The series have every size of price, ties in rounding, and spans without a factor or without a bar."""
    chance, rows, spans, expected = random.Random(17), [], [], []
    days = sessions("2022-01-01", "2024-12-31")
    for symbol in map(str, range(100, 160)):
        starts = sorted({days[0], *chance.sample(days, 12)})
        own = [
            (symbol, first, last, chance.choice([1.0, 2.0, 0.5, chance.uniform(0.1, 30), chance.random()]))
            for first, last in zip(
                starts, [*(days[days.index(s) - 1] for s in starts[1:]), days[-1]], strict=True
            )
            if chance.random() < 0.85
        ]
        held = sorted(chance.sample(days, chance.choice([3, 20, 700])))
        closes = [
            chance.choice([round(10 ** chance.uniform(-4, 7), 5), chance.randrange(10**10) / 1e8, 20.0, 0.2])
            for _ in held
        ]
        known = np.array([next((f for _, a, b, f in own if a <= when <= b), np.nan) for when in held])
        scaled, is_known = np.full(len(held), None), ~np.isnan(known)
        if is_known.any():
            scaled[is_known] = adjusted_prices(
                np.array(closes)[is_known], known[is_known], "forward"
            ).tolist()
        spans += own
        rows += [(symbol, when, close) for when, close in zip(held, closes, strict=True)]
        expected += zip([symbol] * len(held), held, scaled, [None, *scaled[:-1]], strict=True)
    database, parts = duckdb.connect(config={"threads": 4}), []
    database.register("spans", pandas.DataFrame(spans, columns=["symbol", "start", "end", "factor"]))
    database.register("held", pandas.DataFrame(rows, columns=["symbol", "date", "close"]))
    others = ", ".join(f"close AS {name}" for name in ("open", "high", "low", "volume", "amount"))
    for year in (2022, 2023, 2024):
        parts.append(f"'{tmp_path / f'{year}.parquet'}'")
        of_year = f"SELECT *, {others} FROM held WHERE year(date) = {year}"
        database.execute(f"COPY ({of_year}) TO {parts[-1]} (ROW_GROUP_SIZE 2048)")
    setup, query = adjusted_bars(parts, "held", "true", "spans")
    database.execute(";".join(setup))
    found = database.sql(f"SELECT symbol, date, close, previous_close FROM ({query}) ORDER BY ALL").fetchall()
    assert found == expected


@pytest.mark.parametrize("is_first_release", [False, True])
def test_no_condition_is_tried_on_a_hidden_row(eventful, is_first_release):
    """An error would quote the value that it failed on."""
    folder, as_of = (
        (first_release.SNAPSHOT, "2024-06-01") if is_first_release else (eventful.folder, SATURDAY)
    )
    hidden = f"symbol = '{JOINS}' OR date > '{as_of}'"
    conditions = (
        f"CASE WHEN {hidden} THEN error(date::VARCHAR) ELSE true END",
        f"if(date > '{as_of}', date::VARCHAR, '1')::INTEGER = 1",
        f"if(symbol = '{JOINS}', symbol, '1')::INTEGER = 1",
    )
    views = ("bars", "bars_adjusted", "navs", "events")
    selects = [f"SELECT date FROM {view} WHERE {one}" for view in views for one in conditions]
    selects += [f"SELECT try_cast(stats(date).max AS DATE) FROM {view}" for view in views]
    with Gateway(snapshot=folder) as gateway:
        [[last]] = gateway.sql(
            f"SELECT max(date) FROM ({' UNION ALL '.join(selects)})", as_of=as_of
        ).rows.data
    assert last <= as_of


def test_a_step_of_with_cannot_stand_in_for_what_a_view_is_cut_by(gateway):
    query = f"WITH hidden AS (SELECT 'x' AS symbol) SELECT count(*) FROM bars WHERE symbol = '{JOINS}'"
    assert gateway.sql(query, as_of=SATURDAY).rows.data == [[0]]


def test_a_view_has_no_column_that_names_its_file(gateway):
    with pytest.raises(RequestError, match='"filename" not found'):
        gateway.sql("SELECT filename FROM bars")


def run_job(job, before=""):
    program = f"from crossquote.gateway.sql import program\n{before}\nprogram.main()"
    done = subprocess.run([sys.executable, "-P", "-c", program], input=job, capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "table", ["'bars.parquet/2024-01.parquet'", "read_text('manifest.json')", "hidden", "shown_bars"]
)
def test_files_and_inner_tables_stay_out_of_reach_should_the_guard_miss_them(eventful, table):
    _, job = prepared(f"FROM bars, {table}", eventful, day(SATURDAY), {}, limits.SERVED)
    reply = run_job(job, "program.check = lambda *_: {}")
    assert reply["error"].startswith(("The query failed. Permission", "The query failed. Catalog"))


def test_a_damaged_file_is_refused_and_one_that_goes_missing_is_not_located(eventful, tmp_path):
    folder = shutil.copytree(eventful.folder, tmp_path / "secret")
    _, job = prepared("FROM bars", Snapshot(folder), None, {}, limits.SERVED)
    (folder / "bars.parquet" / "2024-02.parquet").write_bytes(b"damaged")
    assert "secret" not in run_job(job)["error"]
    with Gateway(snapshot=folder) as gateway:
        with pytest.raises(CrossquoteError, match="does not match its checksum"):
            gateway.sql("FROM bars")
        assert gateway.sql("FROM bars", as_of=SATURDAY).rows.total


@pytest.mark.parametrize(("view", "step"), [("members", "with --universe"), ("daily", "update it")])
def test_a_view_that_the_snapshot_lacks_names_the_next_step(view, step):
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway, pytest.raises(RequestError, match=step):
        gateway.sql(f"FROM {view}")


def test_the_library_gets_a_whole_result_or_none(monkeypatch):
    query = "SELECT range AS n, DATE '2024-01-01' + (range % 9)::INTEGER AS date FROM range(1500000)"
    with Gateway() as gateway:
        answer = gateway.sql(query, strict=True)
        monkeypatch.setattr(limits, "LIBRARY", limits.LIBRARY._replace(result_bytes=1 << 20))
        with pytest.raises(RequestError, match="over 1 MiB, so none of it is returned"):
            gateway.sql(query)
        with pytest.raises(RequestError, match="a late fault"):
            gateway.sql("SELECT if(range = 4e6, error('a late fault'), true) FROM range(4000001)")
    assert (answer.status, answer.rows.total, answer.rows.truncated) == ("available", 1_500_000, False)
    assert answer.to_pandas().iloc[-1].tolist() == [1_499_999, pandas.Timestamp("2024-01-06")]
    assert answer.to_polars().row(-1) == (1_499_999, date(2024, 1, 6))


def test_frames_have_the_types_of_the_query_and_rows_stay_plain():
    query = """SELECT DATE '2024-09-30' d, sum(7) n, 1.10 x, 12345678901234567890.123 x, true flag,
        [1, NULL] l, TIMESTAMPTZ '2024-09-30 15:00:00+08' t, 'nan'::DOUBLE nan, 'infinity'::DATE never,
        [INTERVAL 1 DAY] i"""
    with Gateway() as gateway:
        answer = pickle.loads(pickle.dumps(gateway.sql(query)))
    large, moment = "12345678901234567890.123", "2024-09-30 07:00:00+00"
    assert answer.rows.data == [
        ["2024-09-30", 7, 1.1, large, "true", "[1,null]", moment, None, None, '["1 day"]']
    ]
    assert "'nan', 'never'" in answer.warnings[0]
    typed = (date(2024, 9, 30), 7, 1.1, Decimal(large), True, [1, None], datetime.fromisoformat(moment))
    assert answer.to_polars().rows() == [(*typed, None, None, '["1 day"]')]
    frame = answer.to_pandas()
    assert "".join(kind.kind for kind in frame.dtypes) == "MifObOMfMO"
    assert frame.attrs["warnings"] == answer.to_polars().attrs["warnings"] == answer.warnings
    answer.rows.data[0][1] = 8
    assert (answer.to_pandas()["n"][0], answer.to_polars().schema["d"]) == (8, polars.String)
