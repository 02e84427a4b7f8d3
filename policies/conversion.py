"""Converts values between currencies, at the rate that stood on each day."""

from dataclasses import dataclass, field
from datetime import date
from typing import get_args

from ..contracts.arrays import Days, Floats, days_of, np, positions
from ..contracts.errors import counted
from ..contracts.rates import Currency, Pair

LONGEST_CARRY = 5  # days, unless the source is closed on all of them
_SPIKE = 0.03  # the yuan's largest move in a day, in August 2015, was under 2%


def without_spikes(pair: Pair, days: Days, rates: Floats) -> tuple[Days, Floats]:
    """Put NaN for each rate that jumps and comes back, which these managed currencies never do."""
    if not set(pair) <= set(get_args(Currency)) or len(rates) < 3:
        return days, rates
    moves, is_next = np.diff(np.log(rates)), np.diff(days) <= LONGEST_CARRY
    jumps = np.where(is_next & (np.abs(moves) > _SPIKE), np.sign(moves), 0)
    is_spike = np.concatenate(([False], jumps[:-1] * jumps[1:] < 0, [False]))
    # The first and the last have one neighbour, which must itself be sound.
    is_spike[0], is_spike[-1] = jumps[0] and not jumps[1], jumps[-1] and not jumps[-2]
    return days, np.where(is_spike, np.nan, rates)


@dataclass(frozen=True, eq=False)
class Conversion:
    """The published rates of one pair, from one source."""

    pair: Pair
    days: Days = field(default_factory=lambda: days_of(()))
    rates: Floats = field(default_factory=lambda: np.empty(0))
    business_days: Days | None = None  # the source's; its last rate stands through any holiday
    why_none: str = ""  # why there are no rates at all

    def on(self, days: Days) -> Floats:
        """Return the rate of each day, or the last one before it if that still stands, or else NaN."""
        if not len(self.days):
            return np.full(len(days), np.nan)
        at = np.maximum(0, self.days.searchsorted(days, "right") - 1)
        dated = self.days[at]
        stands = days - dated <= LONGEST_CARRY
        if (open_days := self.business_days) is not None:
            stands |= open_days.searchsorted(days, "right") == open_days.searchsorted(dated, "right")
        return np.where(stands & (dated <= days), self.rates[at], np.nan)

    def lack(self, days: Days) -> str | None:
        """Return why some of these days cannot be converted, if that is so."""
        if not (missing := positions(np.isnan(self.on(days)))):
            return None
        first = date.fromordinal(days[missing[0]])
        days_lack = counted(len(missing), "day lacks", "days lack")
        return self.why_none or f"{days_lack} a sound {self.pair} rate, first {first}."

    def ages(self, days: Days) -> Days:
        """Return how many days old each day's rate is, with 0 where it has none."""
        if not len(self.days):
            return np.zeros_like(days)
        dated = self.days[self.days.searchsorted(days, "right") - 1]
        return np.where(np.isnan(self.on(days)), 0, days - dated)
