"""The list of every stock, for a request with a deadline: from the cache, or by a download that goes on."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import cast

import anyio

from ...policies.selection import tier_budget
from ...providers.listing import Page
from ..routing.market import MarketUnread, keep_stock_list, stock_list_of
from ..routing.market_reads import STOCK_LISTS, StockList
from ..routing.market_slow import SlowRead, unsettled_reuse
from ..routing.read import Budget, Sourced, day_of_read
from ..routing.registry import ConfiguredProvider
from ..routing.router import Router
from ..storage.cache import Cached
from .name_list import NameList
from .slow_download import Downloaded, SlowDownload

# For this long a list is taken not to change. Pages that lie further apart could hide a stock between them.
_UNCHANGED_FOR = 3600.0


async def stock_list_within(
    router: Router, provider: ConfiguredProvider, slow: SlowDownload | None, day: date, budget: Budget
) -> Sourced[date, StockList]:
    """Return a list that knows of `day`. An older one stands in while the download fails or goes on."""

    def reuse_for(cached: Cached[StockList]) -> float:
        seconds = unsettled_reuse(router)
        is_early = day_of_read("CN", cached.read_at) <= day
        return min(seconds, _UNCHANGED_FOR) if is_early else seconds

    download, what = partial(_download, router, provider, slow), "its list of every stock"
    read = SlowRead(router, provider, STOCK_LISTS, provider.identity, what, download, reuse_for)
    return await read.within(day, budget)


async def mainland_names(lists: Sequence[NameList], budget: Budget, *, slow_too: bool) -> dict[str, str]:
    """Return today's name of each stock on the first list that is in hand or comes in time, by symbol."""
    for position, one in enumerate(lists, start=1):
        await one.load()
        if budget.cache != "only" and (not one.slow or (slow_too and not one.entries)):
            one.begin()
            is_last = all(later.slow for later in lists[position:])
            with anyio.move_on_after(tier_budget(budget.seconds_left, later_tier=not is_last)):
                await one.wait()
        if names := {entry.symbol: entry.name for entry in one.entries if entry.type == "stock"}:
            return names
    return {}


async def _download(router: Router, provider: ConfiguredProvider, slow: SlowDownload | None) -> StockList:
    if slow is None:
        return await stock_list_of(router, provider)
    pages, began = await _all_pages(slow)
    if router.clock().timestamp() - began >= _UNCHANGED_FOR:  # it went on from an earlier process's pages
        pages, began = await _all_pages(slow)
    return await keep_stock_list(router, provider, pages, began)


async def _all_pages(slow: SlowDownload) -> tuple[Page, float]:
    slow.hurry()
    await (download := slow.start()).wait()
    attempt, pages, began = cast(Downloaded, download.value)
    if pages is None:
        raise MarketUnread(attempt.detail or attempt.outcome, attempt)
    return pages, began
