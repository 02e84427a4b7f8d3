"""Paces the requests to a host: it allows a small burst, and then keeps a minimum interval."""

from dataclasses import dataclass, replace

from ..contracts.capability import Pace

_DAY = 86400


@dataclass(frozen=True)
class Usage:
    """How much of a host's pace and daily allowance is used. Times are POSIX seconds."""

    rested_at: float = 0.0  # when the whole burst is available again
    day: int = 0
    count: int = 0

    def merged(self, other: "Usage") -> "Usage":
        """Merge two usage records by keeping the higher count and the later time."""
        day, count = max((self.day, self.count), (other.day, other.count))
        return Usage(max(self.rested_at, other.rested_at), day, count)


def take_turn(
    usage: Usage, pace: Pace, now: float, shares: int = 1, requests: int = 1
) -> tuple[Usage, float]:
    """Return the usage after making `requests` now and 0, or else the old usage and the seconds to wait.

    `shares` is the number of replicas that cannot see each other. Each counts a request as if all made one.
    """
    if shares > 1:
        pace = replace(pace, min_interval=pace.min_interval * shares, burst=1)
    day = int(now // _DAY)
    count = usage.count if usage.day == day else 0
    if pace.per_day is not None and count + requests > pace.per_day:
        return usage, (day + 1) * _DAY - now
    # The upper bound keeps a clock that was set back from blocking the host.
    rested_at = min(max(usage.rested_at, now), now + pace.burst * pace.min_interval)
    wait = rested_at - (pace.burst - requests) * pace.min_interval - now
    if wait > 1e-6:
        return Usage(rested_at, day, count), wait
    return Usage(rested_at + requests * pace.min_interval, day, count + requests * shares), 0.0
