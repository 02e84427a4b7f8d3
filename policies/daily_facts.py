"""Works out what a simulator needs for each day beside its bar.

A day's row depends only on that day's values, the last close, the events between the two, the listing date
and the calendar. So a daily update gets the very floats that a read of the whole history gets.
"""

from math import nan

from ..contracts.arrays import Days, Floats, aligned, among, np, union
from ..contracts.bars import Bars
from ..contracts.day_table import DayTable
from ..contracts.instrument import MARKETS, Instrument, tick_decimals
from ..contracts.market import FACTS
from .adjustment import ADJUSTED_DIGITS
from .assessment import Assessment
from .limit_marks import limit_marks
from .ranking import Choice
from .rounding import powers_of_ten

DAILY_FACTS = ("previous_close", "st", "limit_up", "limit_down", "turnover", "pe_ttm", "pb", "float_value")

_TURNOVER_STEPS = 1e4  # in one percent, since vendors give four decimals


def daily_facts(assessment: Assessment) -> DayTable:
    """Return a row for each served bar from the query's start, and for each suspended day that has facts."""
    choice, instrument = assessment.choice, assessment.plan.instrument
    if choice is None or assessment.plan.basis == "unit_nav":
        return DayTable(np.empty(0, np.int64), DAILY_FACTS, np.empty((len(DAILY_FACTS), 0)))
    bars = choice.primary.whole
    days, reported = _reported(choice)
    traded = slice(None) if len(days) == len(bars) else days.searchsorted(bars.days)
    given, st, turnover, pe_ttm, pb = reported
    if instrument.type != "stock" or instrument.market != "CN":
        st[:] = 0
    previous_close, float_value = np.full((2, len(days)), nan)
    marks = np.zeros((2, len(days)))

    previous_close[traded] = references = given[traded]
    if (lacking := np.isnan(references)).any():
        references = np.where(lacking, _derived_references(assessment, choice), references)
        previous_close[traded] = np.where(lacking, _as_published(references, instrument), references)
    marks[:, traded] = limit_marks(
        instrument, choice.evidence.listed, assessment.calendar, bars, references, st[traded]
    )
    if instrument.type != "index":
        float_value[traded] = _float_values(bars, turnover[traded])
    table = np.array([previous_close, st, *marks, turnover, pe_ttm, pb, float_value])
    return DayTable(days, DAILY_FACTS, table)


def _reported(choice: Choice) -> tuple[Days, Floats]:
    """Return the table's days, and for each of `FACTS` the word of the first source that gives it."""
    primary, bars = choice.primary, choice.primary.whole
    ranked = (primary, *(one for one in choice.ranked if one is not primary))
    sources = [(one, facts) for one in ranked if (facts := one.candidate.series.facts)]
    days = bars.days
    if any(one.candidate.series.suspended for one, _ in sources):
        suspended = choice.evidence.suspensions(days)
        days = union(days, *(suspended[among(suspended, facts.days)] for _, facts in sources))
    found = np.full((len(FACTS), len(days)), nan)
    half_tick = 0.5 * 10.0 ** -tick_decimals(choice.evidence.instrument)
    for one, facts in sources:
        given = aligned(facts.values, facts.days, days)
        wanted = np.isnan(found)
        if one is not primary:
            ours, theirs = (aligned(held.close, held.days, days) for held in (bars, one.whole))
            wanted &= (np.abs(ours - theirs) < half_tick) | (np.isnan(ours) & np.isnan(theirs))
        np.copyto(found, given, where=wanted)
    return days, found


def _derived_references(assessment: Assessment, choice: Choice) -> Floats:
    """Return each bar's last close, divided by the ratio of the events since. NaN is not known."""
    bars, factors = choice.primary.whole, assessment.factors
    references = np.full(len(bars), nan)
    if factors is None or len(bars) < 2:
        return references
    covered = factors.covered(bars.days)
    unread = choice.evidence.limits(bars.days).unread.searchsorted(bars.days)  # each may hide a later close
    references[1:] = np.where(covered[1:] & covered[:-1] & (unread[1:] == unread[:-1]), bars.close[:-1], nan)
    ratios: dict[int, float] = {}
    for event in factors.events:
        if (at := bars.position(event.date)) < len(bars):
            ratios[at] = ratios.get(at, 1.0) * (event.ratio or nan)
    for at, ratio in ratios.items():
        references[at] = float(f"{references.item(at) / ratio:.{ADJUSTED_DIGITS}g}")
    return references


def _as_published(references: Floats, instrument: Instrument) -> Floats:
    """Round half up to the tick, as the mainland's exchanges do. A half may be stored as a little less."""
    if instrument.type == "index" or not MARKETS[instrument.market].has_price_limits:
        return references
    ticks = 10 ** tick_decimals(instrument)
    rounded: Floats = np.floor(references * ticks + 0.500001) / ticks
    return rounded


def _float_values(bars: Bars, turnover: Floats) -> Floats:
    """Return the value of the shares that can trade, with no more digits than the turnover has."""
    turnover = np.where((turnover > 0) & (bars.volume > 0), turnover, nan)
    values, powers = bars.close * bars.volume * 100 / turnover, powers_of_ten()
    digits = powers.searchsorted(turnover * _TURNOVER_STEPS + 0.5, "right")
    units = powers.take(powers.searchsorted(values, "right") - np.maximum(digits, 1), mode="clip")
    rounded: Floats = np.rint(values / units) * units
    return rounded
