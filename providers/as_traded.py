"""Tells adjusted prices from traded ones. Vendors adjust the prices, but leave volume and amount alone.

Neither check suits an index, whose level is not the price of what trades.
"""

from collections.abc import Iterable

from ..contracts.outcomes import invalid
from ..contracts.series import Bar

# Trades outside the session count in the totals but not in the day's range, so one stray day proves nothing.
_DAYS_IN_A_ROW = 3
_RANGE_SLACK = 0.001
_AVERAGE_SLACK = 0.0002


def check_amounts(
    bars: Iterable[Bar], *, volume_step: float = 1, amount_step: float = 1, tick: float = 0.01
) -> None:
    """Amount over volume lies in the day's range.

    `bars` are in date order; the steps are the vendor's rounding.
    An adjustment smaller than the daily range can pass.
    """
    run = checked = 0
    for bar in bars:
        if not (bar.volume and bar.amount and bar.low and bar.high) or bar.volume <= volume_step:
            continue
        least = (bar.amount - amount_step) / (bar.volume + volume_step)
        most = (bar.amount + amount_step) / (bar.volume - volume_step)
        outside = least > bar.high * (1 + _RANGE_SLACK) + tick or most < bar.low * (1 - _RANGE_SLACK) - tick
        run, checked = run + 1 if outside else 0, checked + 1
        if run == _DAYS_IN_A_ROW:
            break
    if run and run in (_DAYS_IN_A_ROW, checked):
        raise invalid(
            "gave adjusted prices, not prices as traded: amount over volume is outside the day's range"
        )


def check_average(bar: Bar, average: float, *, tick: float) -> None:
    """For a vendor that adjusts its average price too. This shows even a small dividend, on a single day."""
    if not (bar.volume and bar.amount) or bar.volume < 0:
        return
    traded = bar.amount / bar.volume
    if abs(average - traded) > traded * _AVERAGE_SLACK + tick + 1 / bar.volume:
        raise invalid(
            f"gave adjusted prices, not prices as traded: on {bar.date} the average price is {average:g},"
            f" but amount over volume is {traded:g}"
        )
