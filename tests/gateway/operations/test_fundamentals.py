"""Statements by the day of asking: live, from a snapshot, and the rules that choose a version."""

import json
from datetime import date, timedelta

import pytest
from crossquote.contracts.errors import CrossquoteError, RequestError
from crossquote.gateway.configuration import configure
from crossquote.gateway.engine import Engine
from crossquote.gateway.operations.freeze.contents import Contents
from crossquote.gateway.operations.freeze.symbols import create
from crossquote.gateway.snapshots import diff, exporting, maintenance
from crossquote.policies.identity import resolve
from crossquote.policies.statement_versions import may_be_restated, public_on, versions_of
from crossquote.sandbox import MADE_UP_KEYS
from hypothesis import given
from hypothesis import strategies as st
from support.loopback import loopback_settings
from support.operations import run
from support.samples import SAMPLES, needs_samples

pytestmark = pytest.mark.anyio

FIRM, YEAR = "000858.SZ", {"start": "2022-12-31", "end": "2022-12-31"}
ORIGINAL, RESTATED = ["2022-12-31", "2023-03-28", 37.4e9], ["2022-12-31", "2023-09-15", 29.92e9]
BY_DAY = {"2023-03-27": [], "2023-03-28": [ORIGINAL], "2023-09-14": [ORIGINAL], "2023-09-15": [RESTATED]}


@pytest.fixture
def running(vendors, clock, monkeypatch):
    monkeypatch.setenv("TUSHARE_TOKEN", MADE_UP_KEYS["TUSHARE_TOKEN"])

    def engine(only="tushare", **options):
        return Engine(configure(loopback_settings(vendors, only.split()), clock=clock), **options).running()

    return engine


async def ask(engine, statement, as_of, code=FIRM, **options):
    return await run(engine, "fundamentals", code=code, statement=statement, as_of=as_of, **options)


async def freeze(engine, folder, end, statements=(), datasets=(), base=None):
    contents = Contents([resolve(FIRM, "market_price")], date(2023, 3, 20), end)
    contents = Contents.updating(base, end) if base else contents.with_tables(statements, datasets)
    return await create(engine.context, folder, contents, allow_partial=True)


async def assert_each_day_has_its_version(engine):
    for day, rows in BY_DAY.items():
        answer = await ask(engine, "income", day, fields="revenue", **YEAR)
        assert (answer.status, answer.rows.data) == ("available" if rows else "no_data", rows)
        assert answer.point_in_time


async def test_a_restatement_never_leaks_back(running):
    async with running() as engine:
        await assert_each_day_has_its_version(engine)
        eps = await ask(engine, "indicators", "2023-06-01", fields="eps", **YEAR)
    assert eps.rows.data[0][2] == round(37.4 * 0.19, 2)
    assert any("no date of their own" in warning for warning in eps.warnings)


async def test_as_of_is_required_and_capped(running):
    async with running(as_of=date(2023, 6, 1)) as engine:
        with pytest.raises(RequestError, match="restated"):
            await ask(engine, "income", None)
        with pytest.raises(RequestError, match="revenue"):
            await ask(engine, "income", "2024-01-01", fields="revenu")
        answer = await ask(engine, "income", "2024-01-01", fields="revenue", **YEAR)
    assert (answer.as_of, answer.rows.data) == (date(2023, 6, 1), [ORIGINAL])


async def test_statements_never_share_a_cache_entry(running):
    async with running() as engine:
        answers = [await ask(engine, name, "2024-01-01", fields="all") for name in ("income", "balance") * 2]
    assert [one.cache.state for one in answers] == ["miss", "miss", "hit", "hit"]
    assert ["total_assets" in one.rows.columns for one in answers] == [False, True] * 2


async def test_what_cannot_be_read_is_never_called_absent(running, vendors, tmp_path):
    async with running() as engine:
        vendors.replay("tushare", b'{"code":0,"data":{"fields":["ts_code"],"items":[]}}', only="income")
        assert (await ask(engine, "income", "2024-01-01")).status == "unavailable"
        made = await freeze(engine, tmp_path / "s", date(2023, 6, 1), ["income"])
        assert made.snapshot is None
        assert "income of 000858.SZ" in made.unread
    async with running("tencent") as engine:
        assert (await ask(engine, "income", "2024-01-01")).status == "unsupported"


async def test_a_snapshot_keeps_every_version(running, tmp_path):
    async with running() as engine:
        early = (await freeze(engine, tmp_path / "a", date(2023, 6, 1), ["income"])).snapshot
        late = (await freeze(engine, tmp_path / "b", date(2023, 10, 9), base=early)).snapshot
        bare = (await freeze(engine, tmp_path / "c", date(2023, 6, 1))).snapshot
    assert [maintenance.problems(one) for one in (early, late, bare)] == [[], [], []]
    assert (bare.has("fundamentals"), bare.id == early.id) == (False, False)
    assert diff.diff(early, late, 10)["revisions"] == []
    assert diff.diff(early, bare, 10)["tables_only_in_a"] == ["income"]
    exporting.export(early, tmp_path / "out", "csv")
    exported = (tmp_path / "out" / "fundamentals.csv").read_text()
    assert ("37400000000" in exported, "29920000000" in exported) == (True, False)
    async with running(snapshot=late) as engine:
        await assert_each_day_has_its_version(engine)
        query = "SELECT value FROM fundamentals WHERE period = '2022-12-31' AND field = 'revenue'"
        for as_of, values in {"2023-03-27": [], "2023-09-14": [[37.4e9]], "2023-09-15": [[29.92e9]]}.items():
            assert (await run(engine, "sql", query=query, as_of=as_of)).rows.data == values
        assert (await ask(engine, "income", "2024-06-01")).status == "partial"
        with pytest.raises(CrossquoteError, match="--fundamentals balance"):
            await ask(engine, "balance", "2023-06-01")


async def test_a_frozen_dataset_takes_the_snapshots_dates(running, tmp_path):
    end = date(2023, 6, 4)  # a Sunday
    async with running() as engine:
        with pytest.raises(CrossquoteError, match="needs `code`"):
            await freeze(engine, tmp_path / "a", end, datasets=["valuation"])
        datasets = ["shibor", "market_day", "pmi", "gdp"]
        snapshot = (await freeze(engine, tmp_path / "a", end, datasets=datasets)).snapshot
        later = (await freeze(engine, tmp_path / "b", date(2023, 10, 9), base=snapshot)).snapshot
    assert diff.diff(snapshot, later, 10)["revisions"] == []
    span = {"start": str(snapshot.start), "end": str(end)}
    assert [one.arguments for one in snapshot.manifest.datasets] == [
        span,
        {"date": "2023-06-02"},
        span,
        span,
    ]
    async with running(snapshot=snapshot) as engine:
        assert (await run(engine, "dataset", dataset="shibor")).status == "available"


async def test_a_frozen_dataset_replays_and_diff_sees_other_rows(running, vendors, tmp_path):
    months, datasets = {"start": "20230101", "end": "20230331"}, ["cpi start=20230101 end=20230331"]
    async with running() as engine:
        live = await run(engine, "dataset", dataset="cpi", **months)
        a = (await freeze(engine, tmp_path / "a", date(2023, 6, 1), datasets=datasets)).snapshot
        revised = [[*live.rows.data[0][:-1], -1.5], *live.rows.data[1:]]
        body = {"code": 0, "data": {"fields": live.rows.columns, "items": revised}}
        vendors.replay("tushare", json.dumps(body).encode(), only="cn_cpi")
        b = (await freeze(engine, tmp_path / "b", date(2023, 6, 1), base=a)).snapshot
    assert (maintenance.problems(a), a.id == b.id) == ([], False)
    [revision] = diff.diff(a, b, 10)["revisions"]
    assert [list(revision[side].values()) for side in "ab"] == [live.rows.data[0], revised[0]]
    async with running(snapshot=a) as engine:
        assert (await run(engine, "dataset", dataset="cpi", **months)).rows == live.rows
        with pytest.raises(CrossquoteError, match="It holds cpi"):
            await run(engine, "dataset", dataset="ppi", **months)


async def test_diff_does_not_take_the_new_days_of_a_built_dataset_for_revisions(running, tmp_path):
    async with running("tushare baostock") as engine:
        datasets = ["macro series=cpi,lpr", "sector_performance"]
        a = (await freeze(engine, tmp_path / "a", date(2023, 6, 30), datasets=datasets)).snapshot
        b = (await freeze(engine, tmp_path / "b", date(2023, 8, 31), base=a)).snapshot
    assert [one.name for one in b.manifest.datasets] == ["macro", "sector_performance"]
    assert diff.diff(a, b, 10)["revisions"] == []


async def test_a_frozen_dataset_keeps_the_warnings_of_its_live_answer(running, tmp_path):
    asked = {"dataset": "valuation", "code": "301999.SZ", "start": "2023-01-01", "end": "2024-09-30"}
    async with running("baostock") as engine:  # which knows the day of the listing
        live = await run(engine, "dataset", **asked)
        datasets = ["valuation code=301999.SZ start=2023-01-01 end=2024-09-30"]
        frozen = (await freeze(engine, tmp_path / "a", date(2023, 6, 1), datasets=datasets)).snapshot
    async with running(snapshot=frozen) as engine:
        replayed = await run(engine, "dataset", **asked)
        before_listing = await run(engine, "dataset", **asked, as_of="2023-06-01")
    assert any("the percentile is not of the whole range" in text for text in live.warnings)
    assert replayed.warnings == live.warnings
    assert not any("2024" in text for text in before_listing.warnings)


@needs_samples
@pytest.mark.parametrize(
    ("statement", "api", "field", "value", "unit"),
    [
        ("income", "income", "revenue", 14542034450.34, "CNY"),
        ("income", "income", "basic_eps", 0.18, "CNY per share"),
        ("balance", "balancesheet", "total_share", 29352e6, "shares"),
        ("cashflow", "cashflow", "n_cashflow_act", -48725e6, "CNY"),
    ],
)
async def test_recorded_statements(running, vendors, statement, api, field, value, unit):
    body = (SAMPLES / "tushare" / f"{api}.json").read_bytes()
    code, announced = json.loads(body)["data"]["items"][0][:2]
    vendors.replay("tushare", body, only=api)
    async with running() as engine:
        answer = await ask(engine, statement, announced, code)
        assert (await ask(engine, statement, announced, "600519.SH")).status == "unavailable"
    assert (answer.rows.data[0][answer.rows.columns.index(field)], answer.units[field]) == (value, unit)


@needs_samples
async def test_recorded_keyless_indicators(running, vendors):
    body = (SAMPLES / "baostock" / "query_profit_data.response.bin").read_bytes()
    vendors.replay("baostock", body, only="query_profit_data")
    async with running("baostock") as engine:
        answer = await ask(engine, "indicators", "2023-08-31", "600000", start="2023-06-30")
        before = await ask(engine, "indicators", "2023-08-30", "600000", start="2023-06-30")
    assert answer.rows.data[0][:6] == ["2023-06-30", "2023-08-31", 0.032797, 0.258851, None, 23615e6]
    assert (answer.units["roeAvg"], answer.point_in_time, before.status) == ("fraction", False, "no_data")
    assert any("May be restated" in warning for warning in answer.warnings)


def row(revenue, day, kind="1", flag="1"):
    return {
        "end_date": "20221231",
        "f_ann_date": day,
        "report_type": kind,
        "update_flag": flag,
        "revenue": revenue,
    }


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row(1, None)], []),
        ([row(2, "20230328"), row(1, "20230328", flag="0")], [(1, False)]),
        ([row(2, "20230328"), row(1, "20230328", "5")], [(1, False)]),
        ([row(2, "20230328"), row(1, "20230915", "5")], []),
        ([row(2, "20230328"), row(1, "20230328")], []),
        ([row(2, "20240328", "4"), row(1, "20230328")], [(1, True)]),
        ([row(9, "20230328", "6")], []),
    ],
)
def test_only_figures_known_to_be_public_are_given(rows, expected):
    public = public_on(versions_of(rows), date(2023, 6, 1))
    assert [(one.row["revenue"], may_be_restated(one)) for one in public] == expected


_DAYS = st.integers(0, 4).map(lambda n: date(2023, 3, 1) + timedelta(days=n))


@given(
    st.lists(
        st.builds(
            row, st.integers(1, 3), st.none() | _DAYS.map(str), st.sampled_from("145"), st.sampled_from("01")
        )
    ),
    _DAYS,
)
def test_the_choice_ignores_the_order_of_rows_and_never_looks_ahead(rows, day):
    public = public_on(versions_of(rows), day)
    assert public == public_on(versions_of(rows[::-1]), day)
    assert all(one.row["f_ann_date"] <= str(day) for one in public)
