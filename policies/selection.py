"""Who is asked, and in which order."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ..contracts.reading import Source

AT_ONCE = 3
TIER_SHARE = 0.6


def in_tiers(sources: Iterable[Source]) -> list[list[Source]]:
    ordered = sorted(sources, key=lambda source: (source.tier, source.priority))
    return [list(tier) for _, tier in groupby(ordered, key=lambda source: source.tier)]


def next_to_ask(waiting: Sequence[Source], upstreams_in_play: Iterable[str]) -> Source:
    """A new upstream first: a second route to the same one could never confirm anything."""
    taken = set(upstreams_in_play)
    return min(waiting, key=lambda source: (source.upstream in taken, source.priority))


def tier_budget(seconds_left: float, *, later_tier: bool) -> float:
    return seconds_left * TIER_SHARE if later_tier else seconds_left
