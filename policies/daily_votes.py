"""Counts the votes of upstreams on many days at once."""

from collections.abc import Iterable

from ..contracts.arrays import Mask, Positions, np
from .votes import Voter


def daily_votes(voters: Iterable[Voter], in_favour: Iterable[Mask]) -> Positions:
    """Return how many upstreams are in favour on each day. `in_favour` has one mask for each voter."""
    by_upstream: dict[str, Mask] = {}
    for voter, days in zip(voters, in_favour, strict=True):
        by_upstream[voter.upstream] = days | by_upstream.get(voter.upstream, False)
    counts: Positions = np.add.reduce(list(by_upstream.values()), dtype=np.intp)
    return counts
