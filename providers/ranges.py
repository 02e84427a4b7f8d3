"""The range of values that a rounded figure may stand for."""

from math import inf
from typing import NamedTuple

_FLOAT_NOISE = 1e-9


class Range(NamedTuple):
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def holds(self, value: float, slack: float = 0) -> bool:
        return self.low - slack - _FLOAT_NOISE <= value <= self.high + slack + _FLOAT_NOISE

    def overlap(self, other: "Range", slack: float = 0) -> "Range | None":
        """Return the common part. Ranges that miss by no more than `slack` give the space between them."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(*sorted((low, high))) if low - high <= slack + _FLOAT_NOISE else None

    def roundest(self, most_decimals: int) -> float | None:
        """Return the number in the range that has the fewest decimals."""
        candidates = (round(self.middle, decimals) for decimals in range(most_decimals + 1))
        return next((value for value in candidates if value and self.holds(value)), None)

    def over(self, other: "Range") -> "Range":
        """Divide by a range of positive numbers."""
        return Range(self.low / other.high, self.high / other.low)

    def error_of(self, value: float) -> float:
        """Return how far, as a share, the truth can be from `value` if it lies in this range."""
        return max(self.high / value, value / self.low) - 1 if self.low > 0 else inf
