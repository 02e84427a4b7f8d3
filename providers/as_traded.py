"""Tells adjusted prices from traded ones. Vendors adjust the prices, but leave volume and amount alone.

No check here suits an index, whose level is not the price of what trades.
"""

from collections.abc import Iterable, Iterator

from ..contracts.outcomes import invalid
from ..contracts.series import Bar

# Trades outside the session count in the totals but not in the day's range, so one stray day proves nothing.
_DAYS_IN_A_ROW = 3
_RANGE_SLACK = 0.001
_AVERAGE_SLACK = 0.0002


def stray_averages(
    bars: Iterable[Bar], *, volume_step: int = 1, amount_step: int = 1, slack: float = 0, tick: float = 0
) -> Iterator[bool]:
    """Yield, for each day that can be tested, whether amount over volume lies outside its range.

    The steps are the vendor's rounding. `slack`, a share of the price, and `tick` widen the range.
    An adjustment smaller than the daily range need not show.
    """
    for bar in bars:
        if bar.volume and bar.amount and bar.low and bar.high and bar.volume > volume_step:
            least = (bar.amount - amount_step) / (bar.volume + volume_step)
            most = (bar.amount + amount_step) / (bar.volume - volume_step)
            yield least > bar.high * (1 + slack) + tick or most < bar.low * (1 - slack) - tick


def check_amounts(bars: Iterable[Bar], *, tick: float) -> None:
    """Refuse bars, given in date order, whose average is out of range several days in a row or on all."""
    run = checked = 0
    for outside in stray_averages(bars, slack=_RANGE_SLACK, tick=tick):
        run, checked = run + 1 if outside else 0, checked + 1
        if run == _DAYS_IN_A_ROW:
            break
    if run and run in (_DAYS_IN_A_ROW, checked):
        raise invalid(
            "gave adjusted prices, not prices as traded: amount over volume is outside the day's range"
        )


def check_average(bar: Bar, average: float, *, tick: float) -> None:
    """Refuse a bar whose vendor has adjusted its average price. This shows even a small dividend."""
    if not (bar.volume and bar.amount) or bar.volume < 0:
        return
    traded = bar.amount / bar.volume
    if abs(average - traded) > traded * _AVERAGE_SLACK + tick + 1 / bar.volume:
        raise invalid(
            f"gave adjusted prices, not prices as traded: on {bar.date} the average price is {average:g},"
            f" but amount over volume is {traded:g}"
        )
