"""The count of the requests that all processes make against a rate limit."""

from ...contracts.capability import Pace
from ...policies.pacing import Usage, take_turn
from .store import Records, Store


class UsageCounter:
    def __init__(self, store: Store, prefix: str) -> None:
        self._store = store
        self._usage = Records(store, prefix, Usage, Usage(), keep_for=2 * 86400, merge=Usage.merged)

    async def take(self, pace: Pace, *, divided: bool = False, requests: int = 1) -> float:
        """Count `requests` and return 0, or return the seconds to wait. An outage slows a `divided` pace."""
        wait = 0.0

        def take(usage: Usage) -> Usage:
            nonlocal wait
            shares = self._store.pace_shares if divided else 1  # An outage may have begun just now.
            usage, wait = take_turn(usage, pace, self._store.time(), shares, requests)
            return usage

        await self._usage.update(pace.host, take)
        return wait
