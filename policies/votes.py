"""Counts the votes of upstreams. Each has one, however many providers relay it and whatever their rank."""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol, TypeVar


class Voter(Protocol):
    @property
    def upstream(self) -> str: ...


_Voter = TypeVar("_Voter", bound=Voter)
Agree = Callable[[_Voter, _Voter], bool]


def votes(voters: Iterable[Voter]) -> int:
    return len({one.upstream for one in voters})


def votes_for(voter: _Voter, among: Iterable[_Voter], agree: Agree[_Voter]) -> int:
    return votes(other for other in among if agree(voter, other))


def largest_camp(voters: Collection[_Voter], agree: Agree[_Voter]) -> int:
    """Return the most votes that any of these voters has. Those that contradict each other do not add up."""
    return max((votes_for(one, voters, agree) for one in voters), default=0)
