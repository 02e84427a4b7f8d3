"""Lets whole-market reads outlast a deadline. They go on in the background, and the next request has them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from math import inf, isnan
from typing import Generic

import anyio

from ...contracts.answer import Attempt, CacheInfo
from ...contracts.market import FACTS, IndustryList, MarketDay, StockDay, TradedDay
from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.membership import is_a_share
from ..storage.cache import Cached, CachePolicy
from .market import MarketUnread, patiently, refused
from .market_reads import DayRead, IndustryRead, check_every_board
from .read import Budget, Sourced, V
from .registry import ConfiguredProvider
from .router import Router

_LEAST_REUSE = 300.0  # whatever the settings, so that whoever was told to ask again gets the value
ASK_AGAIN_IN = timedelta(minutes=2)

_WEEK = timedelta(days=7)
_WEEKS_TO_STAND_IN = 4  # few stocks change their industry in a year
_DAYS = CachePolicy("1/traded-day/", TradedDay)
_INDUSTRIES = CachePolicy("1/industries/", IndustryList)
_FAILURES = CachePolicy("1/slow-failure/", Attempt, keep_for=3600)


@dataclass(frozen=True)
class SlowRead(Generic[V]):
    """One provider's value for a day."""

    router: Router
    provider: ConfiguredProvider
    policy: CachePolicy[V]
    key: str
    what: str  # as in "its list of every stock"
    download: Callable[[], Awaitable[V]]  # it stores the value, or raises `MarketUnread`
    reuse_for: Callable[[Cached[V]], float]

    async def within(self, day: date, budget: Budget) -> Sourced[date, V]:
        """Return the value. An older one stands in while the download fails or goes on."""
        router, provider = self.router, self.provider
        cached = await router.cache.get(self.policy, self.key)
        age = router.clock().timestamp() - cached.read_at
        if cached.value and 0 <= age < self.reuse_for(cached) and budget.cache != "refresh":
            return Sourced(provider, day, cached.value, cache=CacheInfo(state="hit", age_seconds=int(age)))
        if budget.cache == "only":
            return Sourced(provider, day)

        began, name = anyio.current_time(), self.policy.prefix + self.key
        download = router.flights.start(name, partial(self._noting_failure, name))
        with anyio.CancelScope(deadline=budget.deadline):
            await download.wait_quietly()
        ms = round((anyio.current_time() - began) * 1000)
        ended = partial(Attempt, provider=provider.name, tier=provider.tier, ms=ms)
        if download.value:
            return Sourced(provider, day, download.value, ended(outcome=Outcome.OK))
        if download.error is None:
            detail, failed = f"{self.what} is still loading", await router.cache.get(_FAILURES, name)
            if failed.value and failed.read_at > cached.read_at:
                detail += f", and the try before failed: {failed.value.detail or failed.value.outcome}"
            attempt = ended(outcome=Outcome.LATE, detail=detail, retry_at=router.clock() + ASK_AGAIN_IN)
        elif isinstance(download.error, MarketUnread) and download.error.attempt:
            attempt = download.error.attempt
        else:
            raise download.error
        cache = CacheInfo(state="stale", age_seconds=max(0, int(age))) if cached.value else CacheInfo()
        return Sourced(provider, day, cached.value, attempt, cache)

    async def _noting_failure(self, name: str) -> V:
        """Keep a failure that nobody may be waiting for, so that the next request hears of it."""
        try:
            return await self.download()
        except MarketUnread as error:
            await self.router.cache.put(
                _FAILURES, name, Cached(error.attempt, self.router.clock().timestamp())
            )
            raise


async def day_within(
    router: Router, provider: ConfiguredProvider, day: date, budget: Budget
) -> Sourced[date, TradedDay]:
    """Return a `DayReader`'s finished day. It does not change, so it is read once."""
    key, what = f"{provider.identity}/{day}", f"The whole market on {day}"

    async def download() -> TradedDay:
        market = await patiently(router, DayRead(), provider, day, what)
        try:
            traded = await anyio.to_thread.run_sync(_traded_day, market)
        except VendorFailure as failure:
            raise refused(what, provider, failure) from None
        await router.cache.put(_DAYS, key, Cached(traded, router.clock().timestamp()))
        return traded

    def reuse_for(cached: Cached[TradedDay]) -> float:
        is_whole = cached.value and not cached.value.unknown
        return inf if is_whole else unsettled_reuse(router)

    read = SlowRead(router, provider, _DAYS, key, "its day of every stock", download, reuse_for)
    return await read.within(day, budget)


def _traded_day(market: MarketDay) -> TradedDay:
    """Return the A shares that traded, or raise `VendorFailure` for a day that is empty or cut short."""
    if not market.symbols:
        raise VendorFailure(Outcome.EMPTY, "has not published this day")
    check_every_board(market.symbols, market.day)
    bars, facts = market.bars, dict(zip(FACTS, market.facts, strict=True))
    arrays = (bars.open, bars.high, bars.low, bars.close, facts["previous_close"], bars.volume, bars.amount)
    columns = ([None if isnan(cell) else cell for cell in one.tolist()] for one in (*arrays, facts["st"]))
    stocks, suspended, unknown = [], 0, 0
    for symbol, is_suspended, *cells in zip(market.symbols, market.suspended.tolist(), *columns, strict=True):
        open_, high, low, close, previous, volume, amount, st = cells
        if not is_a_share(symbol):
            continue
        if is_suspended:
            suspended += 1
        elif (close or 0) > 0 and (previous or 0) > 0 and (low or close) <= close <= (high or close):
            flag = None if st is None else bool(st)
            stocks.append(StockDay(symbol, open_, high, low, close, previous, volume, amount, flag))
        else:
            unknown += 1
    stocks.sort(key=lambda stock: stock.symbol)
    return TradedDay(stocks, suspended, unknown=unknown)


def unsettled_reuse(router: Router) -> float:
    """Return the seconds for which a value that may still change is reused."""
    return max(router.settings.cache.reuse_for, _LEAST_REUSE)


def week_of(day: date) -> date:
    """Return the Monday whose list of industries serves the day's whole week."""
    return day - timedelta(days=day.weekday())


async def industries_within(
    router: Router, provider: ConfiguredProvider, day: date, budget: Budget
) -> Sourced[date, IndustryList]:
    """Return an `IndustryLister`'s list for the day's week, or else a stored one of the weeks just before."""
    monday = week_of(day)
    key, *earlier = (f"{provider.identity}/{monday - back * _WEEK}" for back in range(_WEEKS_TO_STAND_IN + 1))

    async def download() -> IndustryList:
        listed = await patiently(router, IndustryRead(), provider, monday, "The list of industries")
        await router.cache.put(_INDUSTRIES, key, Cached(listed, router.clock().timestamp()))
        return listed

    def reuse_for(cached: Cached[IndustryList]) -> float:
        is_settled = cached.value and cached.value.day == monday  # otherwise that list may still be loaded
        return inf if is_settled else unsettled_reuse(router)

    read = SlowRead(router, provider, _INDUSTRIES, key, "its list of industries", download, reuse_for)
    got = await read.within(monday, budget)
    for older in earlier if got.value is None and budget.cache != "refresh" else ():
        if (cached := await router.cache.get(_INDUSTRIES, older)).value:
            age = max(0, int(router.clock().timestamp() - cached.read_at))
            return Sourced(
                provider, monday, cached.value, got.attempt, CacheInfo(state="stale", age_seconds=age)
            )
    return got
