"""Decides which providers are asked, and in which order."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ..contracts.reading import Source

if TYPE_CHECKING:  # a server starts without the rules
    from .ranking import Choice

AT_ONCE = 3
TIER_SHARE = 0.6


def in_tiers(sources: Iterable[Source]) -> list[list[Source]]:
    ordered = sorted(sources, key=lambda source: (source.tier, source.priority))
    return [list(tier) for _, tier in groupby(ordered, key=lambda source: source.tier)]


def next_to_ask(waiting: Sequence[Source], upstreams_in_play: Iterable[str]) -> Source:
    """Prefer a new upstream, since a second route to the same one could never confirm anything."""
    taken = set(upstreams_in_play)
    return min(waiting, key=lambda source: (source.upstream in taken, source.priority))


def several_to_ask(waiting: Iterable[Source], upstreams_in_play: Iterable[str], count: int) -> list[Source]:
    """Return the first `count` sources that `next_to_ask` would give, one after another."""
    left, taken, chosen = list(waiting), list(upstreams_in_play), list[Source]()
    while left and len(chosen) < count:
        left.remove(source := next_to_ask(left, taken))
        taken.append(source.upstream)
        chosen.append(source)
    return chosen


def tier_budget(seconds_left: float, *, later_tier: bool) -> float:
    """Return how long a tier may take. It leaves part of the time to any that could follow."""
    return seconds_left * TIER_SHARE if later_tier else seconds_left


def free_slots(choice: "Choice | None", running: int, asked: Iterable[Source]) -> int:
    """Return how many more may be asked. A complete result keeps its slot, unless there is a conflict."""
    if choice is None or not choice.settled:
        return AT_ONCE - running
    complete = {one.name for one in choice.ranked if one.complete}
    return AT_ONCE - running - sum(source.name in complete for source in asked)


def cannot_be_bettered(choice: "Choice | None", still_to_answer: Iterable[Source]) -> bool:
    if choice is None or not choice.has_all_prices:
        return False
    priority = choice.primary.candidate.source.priority
    return choice.finding.report.verdict == "confirmed" and all(
        source.priority > priority for source in still_to_answer
    )
