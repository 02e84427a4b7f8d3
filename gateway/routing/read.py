"""Defines what the router must know of one kind of vendor read, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import ClassVar, Generic, Literal, TypeVar

import anyio

from ...bridges.call import Call
from ...contracts.answer import Attempt, CacheInfo
from ...contracts.arguments import CacheMode
from ...contracts.capability import Pace
from ...contracts.instrument import Market, market_today
from ..storage.cache import CachePolicy
from .registry import ConfiguredProvider

Q = TypeVar("Q")  # what one provider is asked
V = TypeVar("V")  # what it answers

# Tiers, in order. The requests of one are made together, and the next is asked for what is still lacking.
Route = Sequence[Sequence[tuple[ConfiguredProvider, Q]]]


@dataclass(frozen=True)
class Budget:
    """What one request may spend on vendors."""

    deadline: float  # on anyio's clock
    cache: CacheMode = "auto"
    # However often a host fails to connect within one request, that counts as one failure.
    unreachable_hosts: set[str] = field(default_factory=set)
    is_shared: bool = False  # by several reads, and so too long for a single one to wait out

    def until(self, deadline: float) -> "Budget":
        return replace(self, deadline=deadline)

    @property
    def seconds_left(self) -> float:
        return self.deadline - anyio.current_time()


@dataclass(frozen=True)
class Sourced(Generic[Q, V]):
    """What came of one request to one provider."""

    provider: ConfiguredProvider
    query: Q
    value: V | None = None  # None if the attempt failed and the cache has no stale value to stand in
    attempt: Attempt | None = None  # None if the cache answered, or if `cache = only` allowed none
    cache: CacheInfo = field(default_factory=CacheInfo)

    @property
    def is_fresh(self) -> bool:
        return self.value is not None and self.cache.state != "stale"


class Read(Generic[Q, V]):
    """One kind of vendor read. A subclass gives `purpose` and `fetch`, and overrides what else differs."""

    purpose: str  # in logs and metrics
    cache: CachePolicy[V] | None = None
    # What becomes of a provider that failed at this request earlier, or whose host seems unreachable:
    # "last" asks it after all others, "probe" in its place but seldom, and "ask" as if it had not failed.
    after_failure: ClassVar[Literal["last", "probe", "ask"]] = "last"
    # The requests of a tier are parts of one answer. They go one by one, and stop at the first failure.
    in_sequence: ClassVar[bool] = False
    # A healthy host can take longer than the deadline over this, so its silence pauses nothing.
    may_be_slow: ClassVar[bool] = False
    # What one request may take under a budget without end, where the configured deadline would be too short.
    own_seconds: ClassVar[float] = 0.0
    # For how long a settled value is reused, where the vendor never revises one and `reuse_for` is too short.
    settled_seconds: ClassVar[float] = 0.0

    async def fetch(self, provider: ConfiguredProvider, query: Q, call: Call) -> V:
        raise NotImplementedError

    def key(self, query: Q) -> str:
        """Name the query, in the cache and among the requests that have failed."""
        return f"{self.purpose}/{query}"

    def cache_key(self, provider: ConfiguredProvider, query: Q) -> str:
        return f"{provider.identity}/{self.key(query)}"

    def check(self, query: Q, value: V) -> V:
        """Return the value to use and store, or raise `VendorFailure` for one that was not asked for."""
        return value

    def enough(self, query: Q, got: Sequence[Sourced[Q, V]]) -> bool:
        """Return whether what has come makes this query needless."""
        return any(one.is_fresh for one in got)

    def split(self, provider: ConfiguredProvider, query: Q, got: Sequence[Sourced[Q, V]]) -> Iterable[Q]:
        """Return the requests that this provider needs for what is still lacking of the query."""
        return [] if self.enough(query, got) else [query]

    def graded(self, value: V, attempt: Attempt) -> Attempt:
        """Return the attempt, marked as empty or partial if its value is."""
        return attempt

    def is_settled(self, query: Q, value: V, read_at: float) -> bool:
        """Return whether the value can no longer change. Any other is reused only briefly."""
        return False

    def pace(self, provider: ConfiguredProvider, query: Q) -> Pace | None:
        """Return the pace of the host that is asked, if that is not the provider's usual one."""
        return None

    def symbol(self, query: Q) -> str | None:
        """Return the one symbol that the query is about, for the log."""
        return None


def day_of_read(market: Market, read_at: float) -> date:
    """Return the market's day at the POSIX time of a read."""
    return market_today(market, datetime.fromtimestamp(read_at, UTC))
