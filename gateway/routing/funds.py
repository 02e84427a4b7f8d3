"""Reads what providers tell of a fund, one topic at a time."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Generic, NamedTuple, cast

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.capability import Pace
from ...contracts.funds import DailyYield, FundFacts, FundTerms, Portfolio, Report
from ...contracts.outcomes import Outcome
from ...providers.funds import FundReader, FundTopic
from ..storage.cache import CachePolicy
from .read import Budget, Read, V, day_of_read
from .registry import ConfiguredProvider, how_to_enable, ranked
from .router import Router

_YIELDS_SETTLE_IN = timedelta(days=1)  # a day's figures come in the night that follows it


class FundQuery(NamedTuple):
    code: str
    day: date | None = None


class FundRead(Read[FundQuery, V]):
    after_failure = "probe"

    def __init__(
        self,
        topic: FundTopic,
        policy: CachePolicy[V],
        ask: Callable[[FundReader, FundQuery, Call], Awaitable[V]],
    ) -> None:
        self.purpose, self.cache, self._ask = f"fund_{topic}", policy, ask
        self._topic: FundTopic = topic

    async def fetch(self, provider: ConfiguredProvider, query: FundQuery, call: Call) -> V:
        return await self._ask(cast(FundReader, provider.adapter), query, call)

    def key(self, query: FundQuery) -> str:
        return f"{self.purpose}/{query.code}/{query.day or ''}"

    def is_settled(self, query: FundQuery, value: V, read_at: float) -> bool:
        """What changes by the quarter is reused for as long as a settled value."""
        return self.cache is not None and self.cache.worth(value) > 0

    def pace(self, provider: ConfiguredProvider, query: FundQuery) -> Pace | None:
        return cast(FundReader, provider.adapter).pace_of_fund(self._topic)

    def symbol(self, query: FundQuery) -> str:
        return f"{query.code}.OF"


class _YieldRead(FundRead[list[DailyYield]]):
    """The query's day is the last that is wanted. One value, with all days, serves any."""

    def key(self, query: FundQuery) -> str:
        return super().key(FundQuery(query.code))

    def is_settled(self, query: FundQuery, value: list[DailyYield], read_at: float) -> bool:
        read_on = day_of_read("CN", read_at)
        wanted = query.day or read_on
        return bool(value) and (wanted <= value[-1].day or wanted < read_on - _YIELDS_SETTLE_IN)


FACTS = FundRead(
    "facts",
    CachePolicy("1/fund-facts/", FundFacts),
    lambda reader, query, call: reader.fund_facts(query.code, call),
)
TERMS = FundRead(
    "terms",
    CachePolicy("1/fund-terms/", FundTerms),
    lambda reader, query, call: reader.fund_terms(query.code, call),
)
REPORTS = FundRead(
    "reports",
    CachePolicy("1/fund-reports/", list[Report]),
    lambda reader, query, call: reader.fund_reports(query.code, call),
)
PORTFOLIO = FundRead(
    "portfolio",
    CachePolicy("1/fund-portfolio/", Portfolio, worth=lambda held: bool(held.day or held.target_etf)),
    lambda reader, query, call: reader.fund_portfolio(query.code, query.day, call),
)
YIELDS = _YieldRead(
    "yields",
    CachePolicy("1/fund-yields/", list[DailyYield]),
    lambda reader, query, call: reader.fund_yields(query.code, call),
)


@dataclass(frozen=True)
class FundReply(Generic[V]):
    """What came of one read. A value that has a `failure` too is from an earlier read."""

    value: V | None = None
    source: str | None = None
    failure: str | None = None
    attempts: Sequence[Attempt] = ()

    def all_ended(self, outcome: Outcome) -> bool:
        return self.value is None and {one.outcome for one in self.attempts} == {outcome}


async def ask_about_fund(router: Router, read: FundRead[V], query: FundQuery, budget: Budget) -> FundReply[V]:
    able = ranked(router.providers.having(FundReader), "CN")
    if steps := how_to_enable(able):
        return FundReply(failure=f"no provider of it is on; {steps}")
    got = await router.ask(read, [[(one, query)] for one in able if one.enabled], budget)
    attempts = [one.attempt for one in got if one.attempt]
    best = max(got, key=lambda one: (one.is_fresh, one.value is not None))
    said = "; ".join(f"{one.provider}: {one.outcome}, {one.detail or 'but empty'}" for one in attempts)
    failure = None if best.is_fresh else said or "it is not in the cache, and `cache = only` asks no vendor"
    return FundReply(best.value, None if best.value is None else best.provider.name, failure, attempts)
