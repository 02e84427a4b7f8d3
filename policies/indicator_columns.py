"""Adds indicators to a history's rows. A cell holds the right value, or is null with a stated cause."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from math import isnan, nan
from typing import NamedTuple

from ..contracts.answer import Answer, Metric, Rows
from ..contracts.arrays import Floats, Mask, np, positions
from ..contracts.day_table import DayTable
from ..contracts.errors import counted
from ..contracts.indicators import Indicator
from ..contracts.notices import Notice
from ..contracts.request import Frequency
from .checked_days import CheckedDays
from .indicators import bars_needed, values_of
from .resampling import Periods, ends_its_period
from .rounding import powers_of_ten

# A recursive value is given once the bars that are not known weigh no more than this in it.
_UNSEEN_WEIGHT = 1e-6
# No longer read gets past a flaw, or the start of every vendor's records. There this will do, with a warning.
_TOLERATED_WEIGHT = 1e-3
_PRICE_DIGITS = 6
_ROUGH = "What is not known could change the last digits."


class _Cause(NamedTuple):
    text: str
    is_listing: bool = False  # no such value exists, so no better read could give one


def rows_needed(indicators: Sequence[Indicator]) -> int:
    """Return how many rows must precede one for all its values to be right."""
    return max(bars_needed(one, _UNSEEN_WEIGHT) for one in indicators) - 1


def rows_before(checked: CheckedDays, frequency: Frequency, day: date) -> int:
    ends = checked.days[ends_its_period(checked.days, frequency)]
    return int(ends.searchsorted(day.toordinal()))


def without_values(answer: Answer, indicators: Sequence[Indicator]) -> Answer:
    """Give an answer that has no rows the same columns as any other."""
    names = [name for one in indicators for name in one.columns]
    latest = dict.fromkeys(names, Metric(value=None, reason="There are no rows."))
    rows = Rows(columns=[*answer.rows.columns, *names])
    return answer.model_copy(update={"rows": rows, "indicators": latest})


def with_indicators(
    answer: Answer, indicators: Sequence[Indicator], checked: CheckedDays, why_no_earlier: str
) -> Answer:
    """Return the answer with the indicators' columns, their latest values, and the cause of any null."""
    rows, bars = answer.rows, _AdjustedBars(checked, answer.frequency, why_no_earlier)
    days, closes = rows.days(), rows.numbers("close" if answer.basis == "market_price" else "nav")
    at = bars.days.searchsorted(days)
    scales = closes / bars.prices[0, at]
    columns: dict[str, Floats] = {}
    latest: dict[str, Metric] = {}
    nulls: dict[_Cause, dict[str, Mask]] = {}
    rough: dict[_Cause, dict[str, Mask]] = {}
    for one in indicators:
        values, is_rough = bars.indicator(one)
        values = _rounded(one, values[:, at] * (1 if one.is_oscillator else scales), closes)
        columns.update(zip(one.columns, values, strict=True))
        cause = _Cause("")
        if (is_null := np.isnan(values.sum(axis=0))).any():
            cause = bars.cause(one, at[is_null][-1])
            nulls.setdefault(cause, {})[one.name] = is_null
        if (is_rough := is_rough[at]).any():
            rough.setdefault(bars.cause(one, at[is_rough][-1]), {})[one.name] = is_rough
        # As a return does, the latest value ends a row early while the newest close waits for its factor.
        row = -2 if checked.awaits_factor and is_null[-2:].tolist() == [False, True] else -1
        day, note = date.fromordinal(days[row]), f"Approximate. {_ROUGH}" if is_rough[row] else None
        null = Metric(value=None, date=day, reason=cause.text, undefined=cause.is_listing)
        for name, value in zip(one.columns, values[:, row].tolist(), strict=True):
            latest[name] = null if isnan(value) else Metric(value=value, date=day, note=note)

    def which(cells: dict[str, Mask], state: str) -> str:
        chosen = days[np.any(list(cells.values()), axis=0)]
        last, verb = date.fromordinal(chosen[-1]), "is" if len(cells) == 1 else "are"
        count = f"{'up to ' if len(cells) > 1 else ''}{counted(len(chosen), 'row')}"
        return f"{', '.join(cells)} {verb} {state} in {count}, the last on {last}."

    notices = [
        Notice("remark" if cause.is_listing else "indicators", f"{which(cells, 'null')} {cause.text}")
        for cause, cells in nulls.items()
    ]
    notices += (
        Notice("indicators", f"{which(cells, 'approximate')} {cause.text} {_ROUGH}")
        for cause, cells in rough.items()
    )
    own = {name: rows.numbers(name) for name in rows.columns[1:]} | columns
    table = DayTable(days, list(own), np.array(list(own.values())))
    changes = {"rows": Rows.of_table(table), "indicators": latest}
    return answer.model_copy(update=changes).with_notices(after=notices)


class _AdjustedBars:
    """The checked days as bars of one frequency, with their events undone."""

    def __init__(self, checked: CheckedDays, frequency: Frequency, why_no_earlier: str) -> None:
        self._checked = checked
        periods = Periods(checked.days, frequency, np.ones(len(checked.days), bool))
        close, high, low = checked.prices * checked.multipliers
        self.days = periods.days
        self._breaks: Mask = periods.column("high", checked.breaks.astype(float)) > 0
        self.prices = np.array(
            [periods.column(*one) for one in (("close", close), ("high", high), ("low", low))]
        )
        self.prices[1:, self._breaks] = nan
        first = date.fromordinal(checked.days[0])
        self._beginning, self._first_weight = {
            "listing": (_Cause(f"The history starts on {first}.", is_listing=True), 1.0),
            "records": (_Cause(f"No source gave a value before {first}."), _TOLERATED_WEIGHT),
            "range": (_Cause(why_no_earlier), _UNSEEN_WEIGHT),
        }[checked.begins_at]

    def indicator(self, indicator: Indicator) -> tuple[Floats, Mask]:
        """Return the values for each bar, and where they still owe something to bars that are not known."""
        values = np.full((len(indicator.columns), len(self.days)), nan)
        is_rough, settled = np.zeros(len(self.days), bool), bars_needed(indicator, _UNSEEN_WEIGHT) - 1
        for start, end in self._runs(indicator):
            weight = self._first_weight if start == 0 else _TOLERATED_WEIGHT
            first = start + (bars_needed(indicator, weight) - 1 if weight < 1 else 0)
            if first < end:
                values[:, first:end] = values_of(indicator, self.prices[:, start:end])[:, first - start :]
                is_rough[first : min(end, start + settled)] = weight < 1
        return values, is_rough

    def cause(self, indicator: Indicator, at: int) -> _Cause:
        """Return what last interrupted the bars up to this one."""
        if not (flawed := positions((~self._usable(indicator) | self._breaks)[: at + 1])):
            return self._beginning
        causes = dict(self._checked.causes)
        if indicator.uses_highs_and_lows:
            causes = {**self._checked.range_causes, **causes}
        return _Cause(causes[max(day for day in causes if day.toordinal() <= self.days[flawed[-1]])])

    def _usable(self, indicator: Indicator) -> Mask:
        usable: Mask = ~np.isnan(self.prices[: 3 if indicator.uses_highs_and_lows else 1]).any(axis=0)
        return usable

    def _runs(self, indicator: Indicator) -> Iterator[tuple[int, int]]:
        """Yield the bounds of each run of bars that are all usable, and compare with one another."""
        usable = self._usable(indicator)
        edges = positions(np.diff(usable, prepend=False) | self._breaks)
        return ((start, end) for start, end in pairwise([*edges, len(usable)]) if usable[start])


def _rounded(indicator: Indicator, values: Floats, closes: Floats) -> Floats:
    """Keep the decimals of six digits of the row's close: two at least, and four in a plain average."""
    places = np.full(len(closes), 2)
    if not indicator.is_oscillator:
        least = 4 if indicator.kind in ("ma", "boll") else 2
        places = np.clip(_PRICE_DIGITS - 1 - np.floor(np.log10(closes)), least, 12).astype(np.intp)
    power = powers_of_ten()[places]
    rounded: Floats = np.rint(values * power) / power + 0.0  # which leaves no negative zero
    return rounded
