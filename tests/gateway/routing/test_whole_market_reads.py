"""Whole-market days, facts and universes, through the real library and a small made-up market."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from crossquote.contracts.market import FACTS, Membership
from crossquote.contracts.request import Query
from crossquote.gateway.operations.freeze.universe import read_universe
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.routing.market import (
    MarketUnread,
    day_sources,
    read_day,
    read_members,
    read_stocks,
)
from crossquote.gateway.routing.market_series import series_by_symbol
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.gateway.starting import Options, started
from crossquote.policies.checks import checked
from crossquote.sandbox import Fault
from crossquote.sandbox.stock_list import COLLAPSES, HALTS_FOR_LONG, TURNS_ST
from support.clock import Clock
from support.direct import direct_provider
from support.loopback import loopback_settings
from support.samples import SAMPLES, needs_samples
from support.stand_ins import stand_ins
from support.whole_market import SMALL, asked, day_frame, events_frame, stocks_frame

pytestmark = pytest.mark.anyio

SPLIT = date(2024, 5, 20)
START, END = date(2024, 5, 1), date(2024, 6, 28)
FIELDS = ["date", "code", "open", "high", "low", "close", "preclose", "volume", "amount", "adjustflag"]
FIELDS += ["tradestatus"]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    clock = Clock()
    with stand_ins(clock, stocks=SMALL) as vendors:
        settings = loopback_settings(vendors, ["baostock"])
        async with started(Options(settings, tmp_path_factory.mktemp("home"), clock=clock)) as engine:
            yield vendors, clock, engine


@pytest.fixture
def vendors(running):
    running[0].reset()
    return running[0]


@pytest.fixture
def clock(running):
    running[1].now = Clock()()
    return running[1]


@pytest.fixture
async def context(running, vendors, clock):
    await running[2].clear(["pauses", "avoided", "cache"])
    return running[2].context


async def market_on(context, day):
    return await read_day(context.router, day_sources(context.providers)[0], day)


def rows_of(day, count):
    return [[str(day), f"sh.{600000 + n}", *["9.5"] * 5, "100", "950", "3", "1"] for n in range(count)]


async def test_days_of_the_market_give_what_each_symbols_own_read_gives(context, vendors, tmp_path):
    days = [await market_on(context, date(2024, 5, day)) for day in (21, 16, 17, 20)]
    assert "600519.SH" in days[3].with_events and "600519.SH" not in days[0].with_events
    by_symbol = series_by_symbol(days)
    assert set(by_symbol) == {symbol for day in days for symbol in day.symbols}

    async with direct_provider("baostock", vendors, tmp_path) as (provider, call):
        for symbol in ("600519.SH", COLLAPSES, HALTS_FOR_LONG, TURNS_ST):
            query = Query(resolve_symbol(symbol), "market_price", days[1].day, days[0].day, wants_facts=True)
            own = await provider.series(query, call)
            assert by_symbol[symbol] == replace(own, name=None, type=None, listed=None, delisted=None)
        assert (await provider.series(replace(query, wants_facts=False), call)).facts is None
    assert ["isST" in seen.target for seen in asked(vendors, "bars")] == [True] * 4 + [False]
    assert by_symbol["600519.SH"].reference_ratios == {SPLIT: pytest.approx(2)}
    assert by_symbol[TURNS_ST].facts.cells("st") == [1] * 4
    halted = by_symbol[HALTS_FOR_LONG]
    assert (len(halted.suspended), halted.facts.cells("previous_close")) == (4, [None] * 4)


async def test_facts_are_cut_to_the_range_and_impossible_ones_are_blank(context, clock):
    series = series_by_symbol([await market_on(context, date(2024, 5, day)) for day in (14, 15, 16)])[
        "600519.SH"
    ]
    values = series.facts.values.copy()
    values[:, 1] = -1, 2, -0.1, 0, np.inf
    odd = replace(series, facts=type(series.facts)(series.facts.days, FACTS, values))
    query = Query(resolve_symbol("600519.SH"), "market_price", date(2024, 5, 15), END, wants_facts=True)
    assert checked(odd, query, packaged_calendar("CN"), clock()).facts.rows() == [
        ["2024-05-15", *[None] * 5],
        series.facts.rows()[2],
    ]


async def test_a_day_that_is_not_published_has_no_symbols_and_unknown_events_are_not_none_at_all(
    context, vendors, clock
):
    clock.set("2024-05-20T16:00+08:00")
    assert (await market_on(context, SPLIT)).symbols == ()
    clock.set("2024-05-20T17:45+08:00")  # the bars have been loaded, and the events have not
    assert (market := await market_on(context, SPLIT)).symbols and market.with_events is None
    clock.set("2024-05-21T09:00+08:00")
    vendors.set_fault("baostock", Fault("malformed", only="day_factors"))
    assert (market := await market_on(context, SPLIT)).symbols and market.with_events is None
    vendors.set_fault("baostock")
    vendors.replay(
        "baostock", events_frame([["sh.600000", str(SPLIT), "1", "1.000000", "1"]]), only="day_factors"
    )
    assert (await market_on(context, SPLIT)).with_events == frozenset()  # that is a first day, and no event


async def test_a_day_of_exactly_2000_rows_takes_one_request(context, vendors):
    vendors.replay("baostock", day_frame(FIELDS, rows_of(SPLIT, 2000)), only="market_day")
    assert len((await market_on(context, SPLIT)).symbols) == 2000
    assert len(asked(vendors, "market_day")) == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (lambda: rows_of(SPLIT, 20_000), "may be cut short"),
        (lambda: [*rows_of(SPLIT, 3), rows_of(START, 4)[3]], "answered for 2024-05-01"),
        (lambda: rows_of(SPLIT, 2) * 2, "appears twice"),
        (lambda: [[*row[:-2], "2", "1"] for row in rows_of(SPLIT, 2)], "adjusted"),
    ],
)
async def test_a_wrong_day_is_refused(context, vendors, rows, cause):
    vendors.replay("baostock", day_frame(FIELDS, rows()), only="market_day")
    with pytest.raises(MarketUnread, match=f"{cause}.*Try again"):
        await market_on(context, SPLIT)


async def test_a_slow_day_outlasts_the_deadline_and_pauses_nothing(context, vendors):
    routing = context.router.settings.routing.model_copy(update={"deadline": 0.1})
    router = replace(context.router, settings=context.router.settings.model_copy(update={"routing": routing}))
    vendors.set_fault("baostock", Fault("slow", only="market_day", seconds=0.4))
    assert (await read_day(router, day_sources(context.providers)[0], SPLIT)).symbols
    assert len(asked(vendors, "market_day")) == 1


async def test_a_universe_has_the_vendors_members_on_each_day_and_reads_each_list_once(context, vendors):
    progress = []
    watched = replace(context, on_progress=lambda *step: progress.append(step))
    universe = await read_universe(watched, "sse50", START, END)
    assert (universe.index, universe.notes) == ("000016.SH", ())
    for day in map(date.fromordinal, range(START.toordinal(), END.toordinal() + 1)):
        members = {one.symbol for one in universe.members if one.start <= day <= (one.end or END)}
        assert members == set(vendors.market.members("sse50", day))
    assert Membership(COLLAPSES, START, date(2024, 5, 19)) in universe.members
    assert len(asked(vendors, "members")) == 1 + 9  # the start, and then the nine lists
    *of_members, of_stocks = progress
    assert of_members == sorted(of_members) and (of_members[-1], of_stocks) == ((9, 9), (0, 1))

    vendors.reset()
    assert await read_universe(context, "sse50", START, END) == universe
    assert (len(asked(vendors, "members")), len(asked(vendors, "names"))) == (0, 1)


@pytest.mark.parametrize("name", ["sse50", "cn"])
async def test_a_universe_read_in_steps_equals_one_read_at_once(context, vendors, clock, name):
    frozen = None
    for end in (date(2024, 5, 16), date(2024, 5, 17), SPLIT, date(2024, 6, 14), END):
        clock.set(f"{end}T20:00+08:00")
        vendors.reset()
        universe = await read_universe(context, name, START, end, frozen)
        frozen = end, universe.members
    assert len(asked(vendors, "members")) == (3 if name == "sse50" else 0)
    assert universe == await read_universe(context, name, START, END)


async def test_a_passing_failure_is_retried_and_a_stopped_read_goes_on(context, vendors):
    vendors.set_fault("baostock", Fault("gap", only="members", days=(date(2024, 5, 13),)))
    with pytest.raises(MarketUnread, match=r"no list .* on or before 2024-05-19\. Try again"):
        await read_universe(context, "sse50", START, END)
    vendors.reset()
    vendors.set_fault("baostock", Fault("error", only="members", times=1))
    await read_universe(context, "sse50", START, END)
    assert len(asked(vendors, "members")) == 1 + 3


async def test_a_run_of_lists_waits_out_a_pace_that_is_longer_than_the_deadline(vendors, clock):
    settings = loopback_settings(
        vendors, ["tushare"], routing={"deadline": 0.5}, tushare={"min_interval": 0.8}
    )
    async with started(Options(settings, sandbox=vendors, clock=clock)) as engine:
        router, provider = engine.context.router, engine.providers["tushare"]
        days = [
            (await read_members(router, provider, "000016.SH", date(2024, m, 5))).day for m in range(2, 8)
        ]
    assert [day.month for day in days] == [1, 2, 3, 4, 5, 6]


async def test_a_ban_stops_the_read_and_says_when_to_try_again(context, vendors):
    vendors.set_fault("baostock", Fault("blocked", only="members"))
    with pytest.raises(MarketUnread, match="Try again after 2026-10-17 10:00 UTC"):
        await read_universe(context, "sse50", START, END)
    assert len(asked(vendors, "members")) == 1


async def test_a_start_before_the_first_list_fails_at_once(context, vendors):
    with pytest.raises(MarketUnread, match=r"on or before 2009-06-01\. Give a later start"):
        await read_universe(context, "sse50", date(2009, 6, 1), END)
    assert len(asked(vendors, "members")) == 1


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("cn", Fault("truncated", only="names", keep=100), "cut short"),
        ("sse50", Fault("truncated", only="members", keep=49), "49 members, not 50"),
    ],
)
async def test_a_list_that_lacks_stocks_never_shrinks_a_universe(context, vendors, name, fault, cause):
    vendors.set_fault("baostock", fault)
    with pytest.raises(MarketUnread, match=cause):
        await read_universe(context, name, START, date(2024, 5, 3))


async def test_a_member_of_an_index_that_the_list_of_stocks_lacks_is_kept_and_named(context, vendors):
    vendors.set_fault("baostock", Fault("empty", symbol=COLLAPSES, only="names"))
    universe = await read_universe(context, "sse50", START, date(2024, 5, 3))
    assert COLLAPSES in {stay.symbol for stay in universe.members} - universe.stocks.keys()
    assert f"lacks {COLLAPSES}" in universe.notes[0]


async def test_a_frozen_member_must_stay_in_the_list_and_a_stock_without_dates_is_named(context, vendors):
    rows = [["sh.600000", "甲", "1999-11-10", "", "1", "1"], ["sz.000001", "乙", "1991-04-03", "", "1", "1"]]
    vendors.replay("baostock", stocks_frame([*rows, ["sz.000003", "丙", "", "", "1", "1"]]), only="names")
    universe = await read_universe(context, "cn", START, END)
    assert len(universe.members) == 2 and "000003.SZ" in universe.notes[0]
    with pytest.raises(MarketUnread, match=r"lacks 600519\.SH"):
        await read_universe(context, "cn", START, END, (SPLIT, [Membership("600519.SH", START, None)]))
    vendors.replay("baostock", stocks_frame([*rows, rows[1]]), only="names")
    with pytest.raises(MarketUnread, match=r"000001\.SZ twice"):
        await read_stocks(context.router)


async def test_a_list_that_lacks_one_member_of_300_ends_no_stay(context, vendors, monkeypatch):
    symbols = [f"{606000 + number}.SH" for number in range(300)]
    stock = next(iter(vendors.market.stocks.values()))
    stocks = {symbol: stock._replace(symbol=symbol) for symbol in (*symbols, "000001.SZ")}
    monkeypatch.setattr(type(vendors.market), "stocks", stocks)
    monkeypatch.setattr(vendors.market, "members", lambda _, day: symbols[(day - SPLIT).days // 7 == 0 :])
    universe = await read_universe(context, "csi300", START, END)
    assert universe.members == tuple(Membership(symbol, START, None) for symbol in symbols)
    assert "2024-05-20 lack members" in universe.notes[0]


@needs_samples
@pytest.mark.parametrize(
    ("call", "index", "count", "first", "last"),
    [
        ("hs300", "000300.SH", 300, ("600000.SH", "浦发银行"), ("302132.SZ", "中航成飞")),
        ("zz500", "000905.SH", 500, ("600004.SH", "白云机场"), ("301611.SZ", "珂玛科技")),
        ("sz50", "000016.SH", 50, ("600028.SH", "中国石化"), ("688981.SH", "中芯国际")),
    ],
)
async def test_recorded_members(context, vendors, call, index, count, first, last):
    recorded = SAMPLES / "baostock-market" / f"query_{call}_stocks.response.bin"
    vendors.replay("baostock", recorded.read_bytes(), only="members")
    provider = context.providers["baostock"]
    day, names, is_whole = await read_members(context.router, provider, index, date(2026, 4, 24))
    assert (day, len(names), is_whole) == (date(2026, 4, 20), count, True)
    assert list(names.items())[:: count - 1] == [first, last]
    assert asked(vendors, "members")[0].target.startswith(f"query_{call}_stocks|")
    with pytest.raises(MarketUnread, match="list of 2026-04-20, which is later"):
        await read_members(context.router, provider, index, date(2026, 4, 19))


@needs_samples
async def test_recorded_rows_of_a_whole_day(context, vendors):
    saved = json.loads((SAMPLES / "baostock-market" / "daily_AStock_20261020.EXCERPT.json").read_bytes())
    vendors.replay("baostock", day_frame(saved["fields"], saved["rows"]), only="market_day")
    by_symbol = series_by_symbol([await market_on(context, day := date(2026, 10, 20))])
    assert len(by_symbol) == 13
    assert by_symbol["600000.SH"].bars[0][:7] == (day, 9.76, 9.79, 9.86, 9.68, 60513255, 589321379.95)
    assert by_symbol["600000.SH"].facts.rows() == [[str(day), 9.78, 0, 0.1817, 6.345084, 0.431204]]
    halted = by_symbol["000016.SZ"]
    assert (len(halted.bars), halted.suspended) == (0, (day,))
    assert halted.facts.rows() == [[str(day), None, 1, None, -0.478792, -0.527602]]


@needs_samples
async def test_recorded_listing_dates(vendors, tmp_path):
    recorded = SAMPLES / "baostock" / "query_stock_basic.response.bin"
    vendors.replay("baostock", recorded.read_bytes(), only="names")
    async with direct_provider("baostock", vendors, tmp_path) as (provider, call):
        page = await provider.stock_page(1, call)
    assert page.stocks == [("600000.SH", "浦发银行", date(1999, 11, 10), None)]
