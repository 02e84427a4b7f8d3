"""Reads a provider's list of instruments, whole or page by page, and its suggestions for a name."""

import re
from hashlib import sha256
from typing import cast

import anyio

from ...bridges.call import Call
from ...contracts.capability import Pace
from ...contracts.outcomes import invalid
from ...contracts.search import Entry
from ...policies.matching import folded
from ...providers.listing import Lister, Page, SlowLister, Suggester
from ..storage.cache import CachePolicy
from .read import Read
from .registry import ConfiguredProvider

_LEAST_SHARE = 0.9  # of the list that it would replace
_SYMBOL = re.compile(r"[0-9]{6}\.(SH|SZ|BJ|OF)|[0-9]{5}\.HK|[A-Z]{1,6}(\.[ABC])?\.US")


class NameListRead(Read[int, list[Entry]]):
    """The query is the length of the list in hand, which a much shorter one must not replace."""

    purpose = "names"
    may_be_slow = True
    after_failure = "ask"  # a list has its own interval between downloads

    async def fetch(self, provider: ConfiguredProvider, query: int, call: Call) -> list[Entry]:
        entries = await cast(Lister, provider.adapter).entries(call)
        return await anyio.to_thread.run_sync(whole_list, entries, query)  # it is too long for `check`

    def key(self, query: int) -> str:
        return self.purpose


def whole_list(entries: list[Entry], in_hand: int) -> list[Entry]:
    """Return the sound entries, or refuse a list that is much shorter than the one in hand."""
    sound = _sound(entries)
    if not sound or len(sound) < _LEAST_SHARE * in_hand:
        raise invalid(f"the list is cut short, at {len(sound)} names")
    return sound


def _sound(entries: list[Entry]) -> list[Entry]:
    sound = (one for one in entries if _SYMBOL.fullmatch(one.symbol) and _has_letters(one.name))
    return list({one.symbol: one for one in sound}.values())


def _has_letters(name: str) -> bool:
    return name[:1].isalnum() or bool(folded(name))  # The first test spares nearly all the slow second.


class NamePageRead(Read[int, Page]):
    """The query is the number of the page."""

    purpose = "names"
    may_be_slow = True

    async def fetch(self, provider: ConfiguredProvider, query: int, call: Call) -> Page:
        return await cast(SlowLister, provider.adapter).page(query, call)

    def key(self, query: int) -> str:
        return self.purpose


class SuggestionRead(Read[str, list[Entry]]):
    """The query is the user's words."""

    purpose = "suggestions"
    cache = CachePolicy("1/suggestions/", list[Entry])
    after_failure = "probe"

    async def fetch(self, provider: ConfiguredProvider, query: str, call: Call) -> list[Entry]:
        return await cast(Suggester, provider.adapter).suggestions(query, call)

    def key(self, query: str) -> str:
        # Keys reach the shared store and its reports, where the words have no place.
        return f"{self.purpose}/{sha256(query.encode()).hexdigest()[:32]}"

    def check(self, query: str, value: list[Entry]) -> list[Entry]:
        return _sound(value)

    def is_settled(self, query: str, value: list[Entry], read_at: float) -> bool:
        return True

    def pace(self, provider: ConfiguredProvider, query: str) -> Pace:
        return cast(Suggester, provider.adapter).suggestion_pace
