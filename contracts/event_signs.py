"""Defines how a split shows in prices, for the policies and for the providers that repair prices."""

from collections.abc import Sequence
from datetime import timedelta
from statistics import median_low

TWINS_WITHIN = timedelta(days=14)  # one event is filed twice a session or two apart, across any holiday
MISDATED_BY = 3  # sessions, at most, between an event's listed day and the day on which the prices show it
USUAL_SESSIONS = 10  # this many sessions next to a day show what is usual
_SURGE = 3


def turnover_surges(turnover: float, usual: Sequence[float]) -> bool:
    """Tell whether trade was as heavy as in a real crash. A split leaves price times volume as it is."""
    return bool(usual) and turnover >= _SURGE * median_low(usual) > 0
