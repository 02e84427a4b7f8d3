"""Computes the statistics of daily closes. Yearly figures count 252 sessions."""

from math import sqrt
from typing import NamedTuple

from ..contracts.arrays import Days, Floats, np

SESSIONS_A_YEAR = 252


class Returns(NamedTuple):
    """The returns from each close to the next, and how many sessions each of them spans."""

    returns: Floats
    sessions: Days

    @classmethod
    def between(cls, days: Days, closes: Floats, sessions: Days) -> "Returns":
        """Return the moves between the closes. `sessions` holds every day that could have had one."""
        returns = closes[1:] / closes[:-1] - 1
        if days.tobytes() == sessions.tobytes():  # as for most series, which spares the search
            return cls(returns, np.ones(len(returns), np.int64))
        return cls(returns, np.maximum(1, np.diff(sessions.searchsorted(days))))

    def less(self, other: "Returns") -> "Returns":
        return Returns(self.returns - other.returns, self.sessions)

    @property
    def yearly_mean(self) -> float:
        return float(self.returns.sum() / self.sessions.sum()) * SESSIONS_A_YEAR

    @property
    def volatility(self) -> float:
        """A move over several sessions, as a fund that publishes weekly makes, is scaled to one."""
        return sqrt((self.returns / np.sqrt(self.sessions)).var(ddof=1) * SESSIONS_A_YEAR)

    def beta(self, benchmark: "Returns") -> float:
        spread = benchmark.returns - benchmark.returns.mean()
        return float((spread * self.returns).sum() / (spread * spread).sum())


def deepest_fall(closes: Floats) -> tuple[float, int, int]:
    """Return the largest fall from an earlier close, with the positions of its peak and its trough."""
    falls = closes / np.maximum.accumulate(closes) - 1
    trough = int(falls.argmin())
    peak = trough - int(closes[trough::-1].argmax())  # of equal peaks, the last
    return float(falls[trough]), peak, trough
