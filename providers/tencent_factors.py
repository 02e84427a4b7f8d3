"""Hong Kong and US events, worked out by comparing Tencent's adjusted K-lines with its traded ones.

These were checked against a recording, of a few days of 2024 for 00700, AAPL and NVDA:

- Hong Kong's `hfq` is traded * f + c, to three decimals. A step in c over f is cash per share. 00700's c is
  its dividends plus the value of its two distributions in kind, so those count as cash. `qfq` has the same
  steps, but every event restates it, so it is not read.
- The US `qfq` is traded * f, to two decimals, and a step in f is an event's ratio. Each event's multiplier
  seems to have four decimals (AAPL's 0.99865 is 0.9986), so every ratio can be 0.01% off, and no cash is
  given.

That a step in Hong Kong's f is a split is inferred from 00700's f of 5. No recording shows a consolidation, a
bonus or rights issue, a spin-off or an ETF. Sina is reported to have the same c for 00700, so the two may
share a supplier of Hong Kong events.

`Factors.rounding` bounds the error of each ratio and the size of an event that went unseen, provided that no
other event is within a month of that one. The span leaves out days whose digits would add more than 0.05% to
the bound in the US (adjusted prices under 5 to 20 dollars), or 0.1% in Hong Kong (under about a dollar).
On such days it still tells a crash from a split.
It never includes today, whose event the vendor may not have applied yet.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from itertools import groupby, pairwise
from math import inf, log
from typing import NamedTuple

from ..contracts.arrays import among, dates_of, np
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.series import Bar, Bars, Event, Factors
from .ranges import Range
from .tencent_fit import PairedDay, Run, fits_alone, narrowed, runs_of, step_between

_HALF = 0.505  # of the last digit, with room for the vendor's floating point
_TRADED_DIGIT = 0.001
_MOST_MISFITS = 0.1  # of the days
_LONGEST_HOLIDAY = timedelta(days=7)
_SHORTEST_RUN = 3  # days between two payouts; fewer may be odd rows
_SHORTEST_SPAN = 20  # days, where most others had to be left out
_NEAR = 5  # days beside a step, in which an unseen event would count towards that step
_DRIFT_WITHIN = timedelta(days=60)
_SMALLEST_PLAIN_SPLIT = 1.25  # a smaller ratio can be a round fraction by chance
_SCALE_KNOWN_TO = 0.01
_LARGE_MOVE, _NO_SPLIT_WITHIN = log(1.15), 0.05
_ALIKE = 0.3  # of a step's size
_LARGE_PAYOUT = 0.1  # one can fall on the day on which a false split is undone


class Method(NamedTuple):
    """A method says how the vendor adjusts one market's prices."""

    adds_cash: bool
    decimals: int
    own_error: float  # of an event's multiplier, apart from the rounding of the prices
    coarsest: float  # the largest error that the rounding may cause

    @property
    def digit(self) -> float:
        return 10.0**-self.decimals


HONG_KONG = Method(adds_cash=True, decimals=3, own_error=0.0, coarsest=0.001)
UNITED_STATES = Method(adds_cash=False, decimals=2, own_error=0.0001, coarsest=0.0005)


@dataclass
class _Move:
    """A move is what happened from the close of `since` to that of `day`."""

    since: date
    day: date
    error: float  # infinite where nothing can be vouched for
    ratio: float = 1.0
    cash: float | None = None
    split: float | None = None
    cause: str | None = None
    is_event: bool = False


def derive_factors(
    traded: Sequence[Bar],
    adjusted: Sequence[Bar],
    method: Method,
    wanted: tuple[date, date],
    today: date,
    noted: Mapping[date, bool],
) -> Factors:
    """Return the events of the sound stretch that has most of the `wanted` days.

    `noted` holds the days on which the vendor's notes name an event, and whether that is a rights issue.
    """
    traded, adjusted = Bars.of(traded), Bars.of(adjusted)
    runs = runs_of(_paired(traded, adjusted, method, today), has_offset=method.adds_cash)
    steps = [_step(old, new, method) for old, new in pairwise(runs)]
    listed = dates_of(np.union1d(traded.days, adjusted.days))
    _doubt_odd_steps(steps, runs, listed)
    around = pairwise([None, *steps, None])
    quiet = (move for run, ends in zip(runs, around, strict=False) for move in _quiet_moves(run, *ends))
    moves = sorted((one for one in (*steps, *quiet) if wanted[0] < one.day < today), key=lambda one: one.day)
    _doubt_by_notes(moves, noted)

    def is_sound(move: _Move) -> bool:
        return move.error <= method.coarsest or (move.cause is not None and move.error < inf)

    stretches = [list(stretch) for sound, stretch in groupby(moves, is_sound) if sound]
    best = max(reversed(stretches), key=lambda one: sum(move.day <= wanted[1] for move in one), default=None)
    real_moves = _real_moves(moves, traded, wanted[1])
    if best is None or best[0].since > wanted[1] or len(best) < min(_SHORTEST_SPAN, len(moves) / 2):
        if real_moves:
            return Factors(wanted[0], wanted[0], real_moves=real_moves)
        raise VendorFailure(
            Outcome.EMPTY, "has too few adjusted prices or digits to show events on these days"
        )
    events = tuple(event for move in best for event in _events(move, listed))
    error = max((move.error for move in best if move.cause is None), default=0.0)
    start, end, rounding = max(best[0].since, wanted[0]), best[-1].day, error + method.own_error
    outside = tuple(day for day in real_moves if not start < day <= end)
    return Factors(start, end, events, rounding=rounding, real_moves=outside)


def _real_moves(moves: Sequence[_Move], traded: Bars, last: date) -> tuple[date, ...]:
    """Find the large moves that the adjusted prices make too. Even a few digits show that."""
    closes = dict(zip(traded.dates, traded.close.tolist(), strict=True))
    return tuple(
        move.day
        for move in moves
        if move.day <= last and move.error <= _NO_SPLIT_WITHIN and not (move.is_event or move.cause)
        if abs(log(closes[move.day] / closes[move.since])) > _LARGE_MOVE
    )


def _paired(traded: Bars, adjusted: Bars, method: Method, today: date) -> list[PairedDay]:
    """Return the days that both series have, apart from a few whose own prices fit no adjustment."""
    if any((np.diff(bars.days) <= 0).any() for bars in (traded, adjusted)):
        raise invalid("the rows are out of order, or give a day twice")
    traded = traded.where(among(traded.days, adjusted.days) & (traded.close > 0))
    days = _days(traded, adjusted.where(among(adjusted.days, traded.days)), method, today)
    fitting = [day for day in days if fits_alone(day, has_offset=method.adds_cash)]
    if len(days) - len(fitting) > max(1, _MOST_MISFITS * len(days)):
        raise invalid("its adjusted prices do not follow from its traded ones")
    if fitting and all(_is_as_traded(day) for day in fitting):
        raise VendorFailure(Outcome.EMPTY, "adjusted no price, which does not show that there were no events")
    return fitting


def _days(traded: Bars, adjusted: Bars, method: Method, today: date) -> list[PairedDay]:
    """Pair the prices of bars that have the same days. A day without any pair is left out."""
    prices, shown = (np.array([one.open, one.close, one.high, one.low]).T for one in (traded, adjusted))
    is_pair = (prices > 0) & ~np.isnan(shown)
    is_pair[traded.position(today) :, 1:] = False  # the rest of today's bar can change between two requests
    prices, shown, slack = prices[is_pair], shown[is_pair], method.digit * _HALF
    with np.errstate(over="ignore"):
        # US prices under a dollar have a fourth decimal, which is not sent.
        unsent = np.where(
            (prices < 1) & (not method.adds_cash), _TRADED_DIGIT * _HALF * abs(shown) / prices, 0
        )
    least, most = shown - (slack + unsent), shown + (slack + unsent)
    pairs = list(zip(prices.tolist(), least.tolist(), most.tolist(), strict=True))
    by_day = (pairs[first:end] for first, end in pairwise([0, *is_pair.sum(axis=1).cumsum().tolist()]))
    days = map(PairedDay, traded.dates, traded.close.tolist(), adjusted.close.tolist(), by_day)
    return [day for day in days if day.prices]


def _is_as_traded(day: PairedDay) -> bool:
    return all(least <= traded <= most for traded, least, most in day.prices)


def _quiet_moves(run: Run, first: _Move | None, last: _Move | None) -> Iterator[_Move]:
    """Yield the moves between two steps, each with the largest event that it could hide."""
    # Forward-adjusted prices that have come to equal the traded ones are not rounded.
    is_exact = last is None and run.scales is None and all(map(_is_as_traded, run.days))
    for at, (before, day) in enumerate(pairwise(run.days), start=1):
        after = [(1.0, 0.0)] if is_exact else run.fits_from[at]
        hidden = step_between(run.fits_up_to[at - 1], after, before.adjusted_close).error_of(1)
        steps = (first, at), (last, len(run.days) - at)
        near = (step.error for step, distance in steps if step and distance < _NEAR)
        yield _Move(before.date, day.date, min([hidden, *near]))


def _step(old: Run, new: Run, method: Method) -> _Move:
    before, day = old.days[-1], new.days[0]
    closes = (before.adjusted_close + side * method.digit * _HALF for side in (-1, 1))
    either = [step_between(old.fits_up_to[-1], new.fits_from[0], close) for close in closes]
    bounds = Range(min(one.low for one in either), max(one.high for one in either))
    if bounds.low <= 0 or day.date - before.date > _LONGEST_HOLIDAY:  # a hole can hold several events
        return _Move(before.date, day.date, inf)
    step = _Move(before.date, day.date, 0.0, bounds.middle)
    last_digit = method.digit / (before.close * min(old.fits_up_to[-1])[0])
    is_undated = bool(narrowed(new.fits_from[0], before))
    unknowns = 2 if method.adds_cash else 1  # each can be a digit off
    if is_undated or abs(step.ratio - 1) < max(unknowns * last_digit, 2 * method.own_error):
        # If the step came earlier, the old run holds days of the new one, and its bounds are too narrow.
        step.error = bounds.error_of(1) + last_digit * is_undated
    else:
        step.is_event = True
        if method.adds_cash:
            _as_split_and_cash(step, bounds, old, new, method)
            step.error = bounds.error_of(step.ratio)
        else:
            _as_split_or_ratio(step, bounds, method)
        if step.error > method.coarsest:
            step.cause = step.cause or "its adjusted prices have too few digits"
    if step.ratio < 1 and not step.split:
        step.cause = "its adjustment steps the wrong way for a payout"
    return step


def _as_split_or_ratio(step: _Move, bounds: Range, method: Method) -> None:
    """Size a US step. The smaller its multiplier, the more the vendor's rounding of that matters."""
    own_error = method.own_error * max(1, step.ratio)
    step.error = bounds.error_of(step.ratio)
    if max(bounds.high, 1 / bounds.low) + own_error >= _SMALLEST_PLAIN_SPLIT:
        widened = Range(bounds.low / (1 + own_error), bounds.high * (1 + own_error))
        step.split = _round_fraction(widened, denominators=4)
    if step.split:
        step.ratio, step.error = step.split, 2 * step.error
    else:
        step.error += own_error - method.own_error


def _as_split_and_cash(step: _Move, bounds: Range, old: Run, new: Run, method: Method) -> None:
    """Take a Hong Kong step apart, as far as the digits tell the two kinds from each other."""
    close = old.days[-1].close
    if old.scales and new.scales and old.scales != new.scales:
        split = _round_fraction(new.scales.over(old.scales), denominators=50)
        if split is None or 1 / _SMALLEST_PLAIN_SPLIT < split < 1 or bounds.high < split:
            step.cause = "it is neither a split nor a payout, and may be a rights issue"
            return
        step.split = split
        if bounds.low <= split:
            step.ratio = split
            return
    split = step.split or 1.0
    paid = Range(close * (1 - split / bounds.low), close * (1 - split / bounds.high))
    cash = round(paid.middle, method.decimals)
    is_settled = paid.high - paid.low <= 3 * method.digit and _shows_its_scale(old) and _shows_its_scale(new)
    if is_settled and 0 < cash < close:
        step.cash, step.ratio = cash, split * close / (close - cash)
    else:
        step.split = None  # it would not account for the ratio


def _shows_its_scale(run: Run) -> bool:
    """Tell whether its prices vary enough for a small bonus issue not to pass for cash."""
    prices = [price for day in run.days for price in day.prices]
    (_, least, most), (_, highest, _) = min(prices), max(prices)
    return most - least < (highest - least) * _SCALE_KNOWN_TO


def _round_fraction(bounds: Range, denominators: int) -> float | None:
    """Return the simplest ratio of whole shares within the bounds, unless they are too wide to name one."""
    if bounds.error_of(bounds.middle) > 2 * _SCALE_KNOWN_TO:
        return None
    larger = Fraction(max(bounds.middle, 1 / bounds.middle))
    for denominator in range(1, denominators + 1):
        simple = larger.limit_denominator(denominator)
        ratio = float(simple if bounds.middle > 1 else 1 / simple)
        if bounds.low <= ratio <= bounds.high:
            return ratio
    return None


def _doubt_odd_steps(steps: Sequence[_Move], runs: Sequence[Run], listed: Sequence[date]) -> None:
    """Take the size from each step that a fault in the rows would explain as well as an event."""
    for step in steps:
        if step.is_event and len(_days_of(step, listed)) > 1:
            step.cause = "its adjusted and traded rows do not match around that day"
    for (first, second), between in zip(pairwise(steps), runs[1:], strict=False):
        # A split can have a payout on the next day.
        beside_a_split = bool(first.split) != bool(second.split) and not (first.cause or second.cause)
        if len(between.days) < _SHORTEST_RUN and not beside_a_split:
            _doubt("its adjustment changes twice within days", first, second)
    for first, second in pairwise(step for step in steps if not step.is_event and step.error < inf):
        if second.day - first.day <= _DRIFT_WITHIN:
            _doubt("its adjustment drifts", first, second)
    for step in steps:
        if step.ratio < 1:
            _doubt_what_is_undone(step, steps)
    if steps and steps[0].since == listed[0]:  # an odd first row is likelier than an event so soon
        steps[0].error = inf
    if steps and len(runs[-1].days) == 1:  # nothing shows that the step lasts
        steps[-1].error = inf


def _doubt_what_is_undone(fall: _Move, steps: Sequence[_Move]) -> None:
    """A fall may be one end of a stretch of wrong rows. The other end is its opposite, or is in an event."""
    slack = _LARGE_PAYOUT if fall.split else -_ALIKE * log(fall.ratio)
    if rises := [step for step in steps if step.ratio > 1 and abs(log(fall.ratio * step.ratio)) <= slack]:
        first, last = sorted(
            [fall.day, min((rise.day for rise in rises), key=lambda day: abs(day - fall.day))]
        )
        between = (step for step in steps if first <= step.day <= last)
        _doubt("its adjustment takes a step that it later undoes", *rises, *between)
    elif fall.is_event and not fall.split:
        events = [step for step in steps if step.is_event]
        at = events.index(fall)
        _doubt("its adjustment goes wrong on one side of that day", *events[max(0, at - 1) : at + 2])


def _doubt_by_notes(moves: Sequence[_Move], noted: Mapping[date, bool]) -> None:
    for day, is_rights_issue in noted.items():
        at = bisect_left(moves, day, key=lambda move: move.day)
        if at < len(moves) and moves[at].since < day:
            if is_rights_issue:
                _doubt("its notes name a rights issue", moves[at])
            elif not moves[at].is_event:
                _doubt("its notes name an event that its adjusted prices do not show", moves[at])


def _doubt(cause: str, *moves: _Move) -> None:
    for move in moves:
        move.cause = move.cause or cause


def _days_of(move: _Move, listed: Sequence[date]) -> Sequence[date]:
    return listed[bisect_right(listed, move.since) : bisect_right(listed, move.day)]


def _events(move: _Move, listed: Sequence[date]) -> list[Event]:
    if move.cause:
        return [Event(day, None, cause=move.cause) for day in _days_of(move, listed)]
    return [Event(move.day, move.ratio, move.cash, move.split)] if move.is_event else []
