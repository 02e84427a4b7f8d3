"""Made-up exchange rates, which the stand-ins of both sources report."""

from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from math import sin

from .faults import Fault, kept

# Each currency's usual worth in dollars, and how far it swings.
_USUAL = {
    "USD": (1.0, 0.0),
    "CNY": (0.145, 0.05),
    "HKD": (0.1282, 0.003),
    "EUR": (1.15, 0.08),
    "JPY": (0.008, 0.12),
    "GBP": (1.35, 0.08),
    "AUD": (0.72, 0.1),
    "CAD": (0.77, 0.06),
    "CHF": (1.08, 0.07),
    "SGD": (0.74, 0.04),
    "KRW": (0.0008, 0.08),
}
CURRENCIES = tuple(_USUAL)
_WAVES = ((419.0, 1.0), (53.0, 0.25), (3.1, 0.03), (0.7, 0.015))  # each one's days and height


def rate(base: str, quote: str, day: date) -> float:
    """Return the price of one unit of `base` in `quote`."""
    return _in_dollars(base, day.toordinal()) / _in_dollars(quote, day.toordinal())


@lru_cache(maxsize=1 << 17)
def _in_dollars(currency: str, day: int) -> float:
    (usual, swing), phase = _USUAL[currency], CURRENCIES.index(currency)
    return usual * (1 + swing * sum(height * sin(day / days + phase * days) for days, height in _WAVES))


def distorted(days: Sequence[date], faults: Sequence[Fault]) -> list[tuple[date, float]]:
    """Return the days that are left, newest first, each with the factor by which its dollar rate is wrong."""
    rows = [(day, 1.0) for day in kept(days[::-1], faults)]
    for fault in faults:
        if fault.kind == "gap":
            rows = [row for row in rows if row[0] not in fault.days]
        elif fault.kind == "wrong_values":
            rows = [(day, fault.factor if day in (fault.days or [day]) else old) for day, old in rows]
    return rows
