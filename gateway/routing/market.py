"""Reads a whole market for a snapshot: its stocks, an index's members, and one day of every stock.

These reads wait out pacing and repeat a passing failure, since a long build depends on each of them.
"""

from dataclasses import replace
from datetime import date
from math import inf
from typing import cast

import anyio

from ...contracts.answer import Attempt
from ...contracts.errors import CrossquoteError
from ...contracts.market import MarketDay, MemberList, Stock
from ...contracts.outcomes import Outcome, VendorFailure
from ...providers.listing import Page
from ...providers.market import DayReader, MemberLister, StockLister
from ..storage.cache import Cached, CachePolicy
from .market_reads import (
    MOST_PAGES,
    STOCK_LISTS,
    DayEventsRead,
    DayRead,
    MembersQuery,
    MembersRead,
    StockList,
    StockPageRead,
    stock_list,
)
from .read import Budget, Q, Read, V
from .registry import ConfiguredProvider, ProviderRegistry, how_to_enable, ranked
from .router import Router

_LONGEST_WAIT = 300.0  # seconds for one request, on pacing and short pauses
_PASSING = (Outcome.TIMEOUT, Outcome.LATE, Outcome.UNREACHABLE, Outcome.VENDOR_ERROR)
_RETRY_AFTER = 0.5
_STOCK_LIST = "The list of every stock"
_PAST_LISTS = CachePolicy("1/past-members/", MemberList)


class MarketUnread(CrossquoteError):
    """A read of the whole market failed. `attempt` is the last one, if a vendor was asked."""

    def __init__(self, message: str, attempt: Attempt | None = None) -> None:
        super().__init__(message)
        self.attempt = attempt


def day_sources(providers: ProviderRegistry) -> list[ConfiguredProvider]:
    """Return the enabled providers that are a `DayReader`, best first."""
    return ranked((one for one in providers.having(DayReader) if one.enabled), "CN")


async def read_day(router: Router, provider: ConfiguredProvider, day: date) -> MarketDay:
    """Return one day of every stock. It has no symbols if the vendor has not published it."""
    market = await patiently(router, DayRead(), provider, day, f"The whole market on {day}")
    if not market.symbols:
        return market
    try:
        events = await patiently(router, DayEventsRead(), provider, day, f"The events of {day}")
    except MarketUnread:
        return market
    return replace(market, with_events=events)


async def read_stocks(router: Router) -> dict[str, Stock]:
    """Return every stock, past and present, by symbol."""
    return (await read_stock_list(router)).stocks


async def read_stock_list(router: Router) -> StockList:
    """Read the whole list from the best provider. No other stands in, since vendors' dates differ."""
    return await stock_list_of(router, _best(router.providers.having(StockLister), _STOCK_LIST))


async def stock_list_of(router: Router, provider: ConfiguredProvider) -> StockList:
    """Read the whole list from this provider."""
    pages, began = Page([], is_last=False), router.clock().timestamp()
    for number in range(1, MOST_PAGES + 1):
        pages = pages.joined(await patiently(router, StockPageRead(), provider, number, _STOCK_LIST))
        if pages.is_last:
            break
    return await keep_stock_list(router, provider, pages, began)


async def keep_stock_list(
    router: Router, provider: ConfiguredProvider, pages: Page, read_at: float
) -> StockList:
    """Check the joined pages, and keep their stocks in the cache for the datasets."""
    try:
        stocks = stock_list(provider, pages)
    except VendorFailure as failure:
        raise refused(_STOCK_LIST, provider, failure) from None
    await router.cache.put(STOCK_LISTS, provider.identity, Cached(stocks, read_at))
    return stocks


def member_source(providers: ProviderRegistry, index: str) -> ConfiguredProvider:
    """Return the one provider whose lists of this index are used, since vendors date theirs differently."""
    listers = providers.having(MemberLister)
    able = [one for one in listers if cast(MemberLister, one.adapter).has_members_of(index)]
    return _best(able, f"The members of {index}")


async def read_members(router: Router, provider: ConfiguredProvider, index: str, day: date) -> MemberList:
    """Return the last list on or before the day. A list of the settled past is read only once."""
    read, query, now = MembersRead(), MembersQuery(index, day), router.clock().timestamp()
    key = read.cache_key(provider, query)
    if (kept := (await router.cache.get(_PAST_LISTS, key)).value) is not None:
        return kept
    members = await patiently(router, read, provider, query, f"The members of {index} on {day}")
    if read.is_settled(query, members, now):
        await router.cache.put(_PAST_LISTS, key, Cached(members, now))
    return members


def _best(providers: list[ConfiguredProvider], what: str) -> ConfiguredProvider:
    in_order = ranked(providers, "CN")
    if steps := how_to_enable(in_order):
        raise MarketUnread(f"{what} cannot be read from any enabled provider. Enable one: {steps}.")
    return next(one for one in in_order if one.enabled)


async def patiently(router: Router, read: Read[Q, V], provider: ConfiguredProvider, query: Q, what: str) -> V:
    """Return the value however long it takes, or raise `MarketUnread`."""
    waited, retried = 0.0, False
    while True:
        (got,) = await router.ask(read, [[(provider, query)]], Budget(inf, "refresh"))
        if got.value is not None:
            return got.value
        attempt = cast(Attempt, got.attempt)
        if attempt.outcome is Outcome.RATE_LIMITED:
            until = (attempt.retry_at - router.clock()).total_seconds() if attempt.retry_at else 0.0
            wait = max(1.0, waited, until)
        elif attempt.outcome in _PASSING and not retried:
            wait, retried = _RETRY_AFTER, True
        else:
            wait = inf
        if (waited := waited + wait) > _LONGEST_WAIT:
            raise _unread(what, attempt)
        await anyio.sleep(wait)


def refused(what: str, provider: ConfiguredProvider, failure: VendorFailure) -> MarketUnread:
    """Return the error for a value that came, but failed a check."""
    attempt = Attempt(
        provider=provider.name, tier=provider.tier, outcome=failure.outcome, detail=failure.detail
    )
    return _unread(what, attempt)


def _unread(what: str, attempt: Attempt) -> MarketUnread:
    cause = ": ".join(filter(None, (attempt.outcome.value, attempt.detail)))
    step = "Try again later, and run `crossquote doctor --deep` if it goes on."
    if attempt.outcome is Outcome.AUTH_FAILED:
        step = "Try again once that is put right."
    elif attempt.retry_at:
        step = f"Try again after {attempt.retry_at:%Y-%m-%d %H:%M} UTC."
    return MarketUnread(f"{what} could not be read from {attempt.provider} ({cause}). {step}", attempt)
