"""Decides whose series to trust as a whole. One with wrong closes may be another day's or instrument's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from ..contracts.reading import Candidate
from ..contracts.request import Query
from .corroboration import Closes, closes_of, days_in_conflict, holds_against
from .votes import largest_camp, votes

# A shifted series is near the true one on some days by chance, so allies must agree on many, and nearly all.
_ALLIES_SHARE_DAYS = 5
_ALLIES_CONFLICT_AT_MOST = 0.1
_RIVALS_CONFLICT_ABOVE = 0.5


@dataclass(frozen=True)
class Standing:
    trusted: bool  # nobody contradicts it, or more upstreams bear it out than stand together against it
    refuted: bool  # a trusted series contradicts it


def standings(candidates: Sequence[Candidate], query: Query) -> list[Standing]:
    """Return the standing of each candidate, judged by its closes on the query's days."""
    everyone = [_closes(candidate, query) for candidate in candidates]
    allies = {one: [one] for one in everyone}
    rivals: dict[Closes, list[Closes]] = {one: [] for one in everyone}
    for one, other in combinations(everyone, 2):
        conflicts, shared = days_in_conflict(one, other)
        allied = shared >= _ALLIES_SHARE_DAYS and conflicts <= shared * _ALLIES_CONFLICT_AT_MOST
        if allied or conflicts > shared * _RIVALS_CONFLICT_ABOVE:
            side = allies if allied else rivals
            side[one].append(other)
            side[other].append(one)

    def are_compatible(one: Closes, other: Closes) -> bool:
        return other not in rivals[one]

    trusted = {one for one in everyone if votes(allies[one]) > largest_camp(rivals[one], are_compatible)}
    return [Standing(one in trusted, not trusted.isdisjoint(rivals[one])) for one in everyone]


def still_stands(source: str, older: Sequence[Candidate], newer: Sequence[Candidate], query: Query) -> bool:
    """Tell whether the closes that `source` gave hold against each vendor's latest ones."""
    latest = {one.source.name: _closes(one, query) for one in older}
    served = latest[source]
    for one in (_closes(candidate, query) for candidate in newer):
        before = latest.get(one.provider, one)
        latest[one.provider] = replace(one, closes={**before.closes, **one.closes})
    return holds_against(served, list(latest.values()))


def _closes(candidate: Candidate, query: Query) -> Closes:
    return closes_of(
        candidate, [bar for bar in candidate.series.bars if query.start <= bar.date <= query.end]
    )
