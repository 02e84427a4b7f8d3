"""Leaves out of a history's daily prices all that is in doubt. Indicators are computed from the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import nan
from typing import Literal

from ..contracts.arrays import Days, Floats, Mask, aligned, among, dates_of, days_of, np, union
from . import messages
from .adjustment import ValidFactors
from .assessment import Assessment, factors_for
from .column_votes import Dissent
from .corroboration import CONFIRMED_WITHIN, CONFLICT_ABOVE
from .ranking import Choice

_PRICES = ("close", "high", "low")
_MOST_STRETCHES = 20  # each weighs all events again

Beginning = Literal["listing", "records", "range"]


@dataclass(frozen=True, eq=False)
class CheckedDays:
    """The days that traded or could not be read. Those of a suspension are not among them."""

    days: Days
    prices: Floats  # closes, highs and lows as traded, with NaN for one that is lost or in doubt
    multipliers: Floats  # these undo the events from one break to the next; NaN where they are not known
    breaks: Mask  # the day's prices do not compare with those of the day before
    causes: Mapping[date, str]  # of each break, and of each NaN among the closes and multipliers
    range_causes: Mapping[date, str]  # of each NaN among the highs and lows
    begins_at: Beginning  # "records" where no source has an earlier value, though none shows a listing
    awaits_factor: bool  # only the last day has no factor, and no event is in doubt on it

    def agreeing_with(self, shown: "CheckedDays") -> "CheckedDays":
        """Also leave out what a shorter reading doubts or contradicts, since its rows are the ones shown."""
        judged = among(self.days, shown.days)
        theirs = aligned(shown.prices, shown.days, self.days)
        apart = judged & ~(np.abs(theirs / self.prices - 1) <= CONFLICT_ABOVE) & ~np.isnan(self.prices)
        ratios = aligned(shown.multipliers[None], shown.days, self.days)[0] / self.multipliers
        breaks = np.abs(np.diff(np.log(ratios), prepend=nan)) > CONFIRMED_WITHIN
        breaks |= among(self.days, shown.days[shown.breaks])

        def disputed(chosen: Mask) -> dict[date, str]:
            return {day: f"Vendors disagree on {day}." for day in dates_of(self.days[chosen])}

        return replace(
            self,
            prices=np.where(apart, nan, self.prices),
            breaks=self.breaks | breaks,
            causes={**disputed(apart[0] | breaks), **shown.causes, **self.causes},
            range_causes={**disputed(apart[1] | apart[2]), **shown.range_causes, **self.range_causes},
        )


def checked_days(assessment: Assessment, choice: Choice, dissents: Sequence[Dissent]) -> CheckedDays:
    primary, evidence = choice.primary, choice.evidence
    bars, lost, first = primary.bars, primary.covered.unexplained, primary.bars.day(0)
    begins_at: Beginning = "range"
    if evidence.listed and evidence.listed >= assessment.plan.start:
        begins_at = "listing"
    elif not evidence.listed and evidence.first_known == first and lost and lost[0] < first:
        begins_at, lost = "records", [day for day in lost if day > first]
    days = union(bars.days, days_of(lost))
    prices = aligned(np.array([bars.column(name) for name in _PRICES]), bars.days, days)
    doubtful = {day: f"{why}." for day, why in messages.doubtful_closes(choice).items()}
    prices[:, among(days, days_of(doubtful))] = nan
    range_causes = _without_unsure_ranges(days, prices, dissents)

    multipliers, breaks = np.full(len(days), nan), np.zeros(len(days), bool)
    of_events: dict[date, str] = {}
    for factors in _stretches(assessment, choice):
        if (covered := factors.covered(days)).any():
            breaks[covered.argmax()] = not np.isnan(multipliers).all()
            multipliers[covered] = factors.multipliers(days[covered])
        of_events |= {doubt.date: doubt.reason for doubt in factors.doubts} | dict(factors.undated)
    unknown = dates_of(days[np.isnan(multipliers) | breaks])
    why = "" if assessment.factors and assessment.factors.doubts else f" {messages.no_factors(assessment)}"
    causes = {day: of_events.get(day, f"The prices of {day} cannot be adjusted.{why}") for day in unknown}
    causes |= {day: f"The close of {day} could not be read." for day in lost} | doubtful
    last = date.fromordinal(days[-1])
    awaits_factor = np.isnan(multipliers[-2:]).tolist() == [False, True] and last not in of_events
    return CheckedDays(days, prices, multipliers, breaks, causes, range_causes, begins_at, awaits_factor)


def _without_unsure_ranges(days: Days, prices: Floats, dissents: Sequence[Dissent]) -> dict[date, str]:
    """Blank the highs and lows that are disputed, and return why each day with a close lacks one."""
    close, high, low = prices
    disputed = {one.date: one.column for one in dissents if one.column in _PRICES}
    is_sure = (high > 0) & (low > 0) & ~among(days, days_of(disputed))
    # A closing auction can end outside the day's reported range.
    prices[1:] = np.where(is_sure, [np.maximum(high, close), np.minimum(low, close)], nan)
    return {
        day: f"Vendors disagree on the {disputed[day]} of {day}."
        if day in disputed
        else f"The high or low of {day} is not known."
        for day in dates_of(days[~is_sure & ~np.isnan(close)])
    }


def _stretches(assessment: Assessment, choice: Choice) -> Iterator[ValidFactors]:
    """Yield the factors of each stretch between doubts. An assessment has only those of the first."""
    factors, primary, reading = assessment.factors, choice.primary, assessment.reading
    first = primary.first
    for count in range(1, _MOST_STRETCHES + 2):
        if factors is None:
            return
        yield factors
        days = primary.whole.days
        first = max(first + 1, int(days.searchsorted(factors.end.toordinal(), "right")))
        if count == _MOST_STRETCHES:  # the newest days matter most
            first = max([first, *(primary.whole.position(doubt.date) for doubt in factors.doubts[-1:])])
        if first >= len(days):
            return
        later = replace(choice, primary=replace(primary, first=first))
        factors = factors_for(later, reading.factors, reading.candidates)
