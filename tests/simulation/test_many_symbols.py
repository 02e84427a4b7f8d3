"""A snapshot's reads of many symbols, on a clock that jumps.

The vendors declare what the real ones do, and give made-up prices.
"""

import random
from collections import Counter
from dataclasses import replace
from datetime import date
from functools import cache

import anyio
import pytest
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.contracts.series import Bar, Bars, Factors, Series
from crossquote.gateway.operations.freeze.contents import instrument_for, plan_for
from crossquote.gateway.operations.freeze.reading import BulkReader, is_sound
from crossquote.gateway.operations.freeze.vendor_queues import MOST_DOUBTS, BuildStopped
from crossquote.providers.baostock import Baostock
from crossquote.providers.sina import Sina
from crossquote.providers.tencent import Tencent
from crossquote.providers.westock import Westock
from crossquote.providers.wind import Wind
from crossquote.providers.yfinance import Yfinance
from support.scripted import close_on, sessions

from .machine import BEGINS, on_virtual_clock

END = date(2024, 9, 30)
MONTH, TEN_YEARS = date(2024, 9, 1), date(2014, 10, 1)
DEAR = ("westock", "yfinance", "wind")


@cache
def bars(start, end, scale):
    return Bars.of([Bar(day, close_on(day) * scale) for day in sessions(start, end)])


def codes(count):
    return [f"{600000 + number}.SH" for number in range(count)]


class Build:
    """`fault(name, symbol)` may raise, or return a factor for the prices."""

    def __init__(
        self, symbols, start=MONTH, end=END, *, fault=None, seed=None, is_universe=True, changes=None
    ):
        self.asked, self.read, self.notices, self.stop = Counter(), {}, [], None
        self._fault, self._chance = fault or (lambda name, symbol: None), seed and random.Random(seed)
        kinds = (Baostock, Tencent, Sina, Yfinance, Westock, Wind)
        providers = [self._made_up(kind, (changes or {}).get(kind.name, {})) for kind in kinds]

        async def build(context):
            context = replace(context, on_stage=lambda _, notice: self.notices.append(notice))
            instruments = list(map(instrument_for, symbols))
            reader = BulkReader(
                context, {} if is_universe else None, is_universe=is_universe, instruments=instruments
            )

            async def work(plan):
                self.read[plan.instrument.symbol] = await reader.read(plan)

            try:
                await reader.each([plan_for(context, one, start, end) for one in instruments], work)
            except BuildStopped as stop:
                self.stop = str(stop)
            self.seconds = anyio.current_time()

        on_virtual_clock(build, providers)

    @property
    def heard(self):
        """Each symbol's source and soundness, and all who gave it prices."""
        return {
            symbol: (one.choice.primary.name, is_sound(one), sorted(r.name for r in one.choice.ranked))
            for symbol, one in self.read.items()
        }

    @property
    def sources(self):
        return {one.choice.primary.name for one in self.read.values()}

    def _made_up(self, kind, changes):
        async def answer(provider, query, call, factors):
            effort = provider.effort_of(query, factors=factors)
            pace, turns = provider.pace_of(query, factors=factors), effort.turns(query.span)
            seconds = effort.requests(query.span) * effort.seconds
            seconds += query.span.days / 365 * effort.seconds_per_year
            for _ in range(turns):
                async with call.turn(pace):
                    self.asked[kind.name + " factors" * factors] += 1
                    await anyio.sleep(seconds / turns * (self._chance.uniform(0.1, 5) if self._chance else 1))
                    scale = self._fault(kind.name, query.instrument.symbol)
                    if scale == "silent":
                        await anyio.sleep_forever()
            return scale or 1

        class MadeUp(kind):
            calendars = ()

            def missing_setup(self):
                return None

            async def series(self, query, call):
                given = bars(query.start, query.end, await answer(self, query, call, False))
                factors = Factors(query.start, query.end) if self.factors_come_with_series else None
                return Series(query.instrument.symbol, query.basis, given, 2, factors=factors)

            async def factors(self, query, call):
                await answer(self, query, call, True)
                return Factors(query.start, query.end)

        return type(kind.__name__, (MadeUp,), changes)


def failing(vendors, outcome, since=0, until=1e9, symbols=None, **options):
    def fault(name, symbol):
        if (
            name in vendors.split()
            and since <= anyio.current_time() < until
            and symbol in (symbols or [symbol])
        ):
            if outcome == "silent":
                return outcome
            raise VendorFailure(Outcome(outcome), "as scripted", **options)
        return None

    return fault


def test_ten_years_take_what_the_leader_needs_and_what_was_announced():
    build = Build(codes(40), TEN_YEARS)
    assert build.asked["baostock"] == build.asked["sina factors"] == 40
    assert 0 < build.asked["sina"] == 40 - build.asked["tencent"] / 5 < 20
    assert not any(build.asked[name] for name in DEAR)
    assert 40 * 2.0 <= build.seconds < 40 * 2.1
    [notice] = build.notices
    assert f"about {build.asked.total() + 40} requests (tencent" in notice  # BaoStock's turn has two pages
    assert "baostock 80" in notice
    assert "80 seconds" in notice


def test_a_short_list_keeps_its_ranks_and_each_market_goes_at_its_own_pace():
    us, hk = [f"AA{letter}.US" for letter in "ABCDEFGHIJKLMNOPQRST"], [f"0{700 + n:04}.HK" for n in range(3)]
    without_westock = {"westock": {"offers": ()}}
    build = Build([*us, *hk, *codes(60)], is_universe=False, changes=without_westock)
    assert {symbol[-2:]: heard for symbol, heard in build.heard.items()} == {
        "US": ("yfinance", True, ["tencent", "yfinance"]),
        "HK": ("tencent", True, ["tencent", "yfinance"]),
        "SH": ("baostock", True, ["baostock", "tencent"]),
    }
    assert build.seconds < 23 * 2.0  # Yahoo's interval


def test_the_source_of_facts_is_heard_though_two_others_outrank_it():
    build = Build(codes(2), is_universe=False, changes={"sina": {"priority": 1}})
    assert build.heard["600000.SH"] == ("sina", True, ["baostock", "sina", "westock"])


def test_timing_picks_neither_the_witnesses_nor_who_gets_a_scarce_vendor():
    def fault(name, symbol):  # on two symbols in three, the free vendors all differ
        return {"tencent": 1.05, "sina": 0.95}.get(name) if int(symbol[:6]) % 3 else None

    changes = {"westock": {"offers": ()}, "wind": {"offers": ()}}
    first, second = (Build(codes(36), fault=fault, seed=seed, changes=changes) for seed in (1, 2))
    assert list(first.read) != list(second.read)
    assert first.heard == second.heard
    assert first.asked["yfinance"] == MOST_DOUBTS
    left = sorted(symbol for symbol, one in first.read.items() if not is_sound(one))
    assert left == ["600031.SH", "600032.SH", "600034.SH", "600035.SH"]
    assert any("20 doubtful" in (one.detail or "") for one in first.read[left[0]].reading.attempts)


@pytest.mark.parametrize(
    "fault",
    [
        failing("baostock", "unreachable", 3, 50),
        failing("baostock", "silent", 3, 30),
        failing("baostock", "empty", 3, 20),
        failing("baostock", "rate_limited", 3, 4, pause_for=120),
        failing("tencent sina", "unreachable", 3, 40),
    ],
)
def test_a_passing_outage_is_waited_out(fault):
    build = Build(codes(24), fault=fault)
    assert (build.stop, len(build.read), build.sources) == (None, 24, {"baostock"})
    assert all(len(heard) > 1 for _, _, heard in build.heard.values())
    assert not any(build.asked[name] for name in DEAR)


@pytest.mark.parametrize(
    ("fault", "said", "seconds"),
    [
        (failing("baostock", "rate_limited", 3, pause_for=6 * 3600), "18:01 UTC, in 6.0 hours", 40),
        (failing("baostock", "unreachable", 3), "baostock has been failing for", 140),
        (failing("baostock", "silent", 3), "(timeout: no answer within 20.0 s)", 180),
        (failing("baostock", "invalid_result", 3), "when `crossquote doctor` shows that it is back", 140),
        (failing("tencent sina", "rate_limited", 3, pause_for=900), "To do without it, set `enabled", 40),
    ],
)
def test_a_vendor_that_stays_out_stops_the_build_and_nothing_spills(fault, said, seconds):
    build = Build(codes(300), fault=fault)
    assert said in build.stop
    assert build.seconds < seconds
    assert build.sources == {"baostock"}
    assert all(len(heard) > 1 for _, _, heard in build.heard.values())
    assert build.asked.total() < 100
    assert not any(build.asked[name] for name in DEAR)


def test_a_long_us_list_stops_at_its_leaders_ban():
    us = [f"A{first}{second}.US" for first in "ABCDEFGHIJK" for second in "ABCDEFGHIJ"]
    build = Build(us, is_universe=False, fault=failing("yfinance", "rate_limited", 10, pause_for=900))
    assert build.stop.startswith("yfinance cannot be asked for now")
    assert build.sources == {"yfinance"}


def test_another_witness_stands_in_for_one_that_is_out_until_its_own_limit():
    banned = failing("tencent", "rate_limited", pause_for=900)
    build = Build(codes(24), fault=banned)
    assert list(build.heard.values()) == [("baostock", True, ["baostock", "sina"])] * 24

    def effort_of(self, query, *, factors):
        return Sina.effort_of(self, query, factors=factors)._replace(most_as_witness=None if factors else 10)

    build = Build(codes(24), fault=banned, changes={"sina": {"effort_of": effort_of}})
    assert "sina has checked 10 symbols in this run" in build.stop
    assert build.asked["sina"] <= 10


@pytest.mark.parametrize("outcome", ["vendor_error", "silent"])
def test_a_fallback_serves_a_symbol_that_only_it_can(outcome):
    build = Build(codes(4), fault=failing("baostock", outcome, symbols=["600002.SH"]))
    sources = {symbol: source for symbol, (source, _, _) in build.heard.items()}
    assert sources == dict.fromkeys(codes(4), "baostock") | {"600002.SH": "tencent"}


def test_no_witness_takes_over_from_a_leader_that_has_yet_to_publish_the_last_day():
    *_, before, latest = sessions(END, BEGINS.date())

    async def series(self, query, call):
        return Series(query.instrument.symbol, query.basis, bars(query.start, before, 1), 2)

    build = Build(codes(24), before, latest, changes={"baostock": {"series": series}})
    assert build.stop.startswith(f"baostock has not published {latest}. Go on later")
    assert not build.read


def test_a_leader_that_answers_only_the_probe_stops_the_build():
    build = Build(codes(40), fault=failing("baostock", "silent", symbols=codes(40)))
    assert "keeps failing on long ones" in build.stop
    assert len(build.read) <= 5


def test_two_of_our_days_stay_under_baostocks_limit_and_one_holds_the_market():
    async def pages(context):
        query = plan_for(context, instrument_for("600000.SH"), TEN_YEARS, END).query
        return context.providers["baostock"].adapter.effort_of(query, factors=False).requests(query.span)

    weekly_lists = 530
    assert 6000 * on_virtual_clock(pages, [Baostock]) + weekly_lists < Baostock.pace.per_day < 50_000 / 2
