"""Finds what a fund's cumulative NAV shows of its payouts and splits."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan, nan

from ..contracts.arrays import Floats, Mask, np, positions
from ..contracts.reading import Candidate
from ..contracts.series import Event
from .corroboration import CONFIRMED_WITHIN, is_near
from .event_claims import Claim, Weight, is_foreign
from .moves import Moves

UPSTREAM = "cumulative NAV"  # it has a vote beside its own vendor's list
_STEADY_FOR = 3  # sessions on each side of a payout, for which cumulative NAV must follow the unit NAV
_SMALLEST_PAYOUT = 0.002  # of the NAV
_LARGEST_UNPROVEN = 0.2
_FEWEST_MOVES = 5  # to tell how many times a unit counts in the cumulative NAV


class CumulativeNavs:
    """A fund's payouts, each of which is a lasting step in its cumulative NAV minus its unit NAV.

    This serves any source. One that also has the fund's daily returns weighs both itself, and comes first.
    """

    def __init__(self, candidate: Candidate, moves: Moves) -> None:
        """The candidate's cumulative NAVs count on the days on which it has the served unit NAV."""
        self._source, self._unit = candidate.source.name, 10.0**-candidate.series.decimals * 1.01
        own, self._moves = candidate.series.bars.on_days(moves.bars.days), moves
        counts = is_near(own.close, moves.bars.close)
        self._navs = np.where(counts, own.close, moves.bars.close)
        self._totals = np.where(counts, own.cumulative_nav, nan)
        self._paid = self._totals - self._navs

    @property
    def steps(self) -> Iterator[int]:
        changes = np.diff(self._paid)
        # After a split the difference moves every day, and to test each of those days in full would be slow.
        moves_again = np.abs(np.append(changes, nan)[1:]) > self._unit
        rises = positions((changes > 2 * self._unit) & ~moves_again)
        return (before + 1 for before in rises if self._is_steady(before + 1))

    def claim(self, at: int) -> Claim | None:
        (before, nav), (was, now) = self._navs[at - 1 : at + 1].tolist(), self._paid[at - 1 : at + 1].tolist()
        if isnan(was) or isnan(now) or nav == before:
            return None
        # A step that has yet to last may be a late update, and a column that never stepped may be a mere
        # copy of the unit NAV. Either is only a vote.
        is_steady = self._is_steady(at)
        is_proven = is_steady and all(len(side) >= _STEADY_FOR for side in self._sides(at))
        weight = Weight.FUND if is_proven and now > self._unit else Weight.LISTED
        cash, rounding = round(now - was, 6), 2 * self._unit / nav
        if abs(cash) <= self._unit:
            return Claim(self._source, UPSTREAM, weight, (), rounding)
        is_stale = self._totals[at] == self._totals[at - 1] and not is_proven
        if is_stale or not is_steady or cash < max(2 * self._unit, _SMALLEST_PAYOUT * nav):
            return None
        if not is_proven and cash > _LARGEST_UNPROVEN * nav:
            return None  # a split looks the same on its first day
        payout = Event(self._moves.day(at), (nav + cash) / nav, cash)
        return Claim(self._source, UPSTREAM, weight, (payout,), rounding)

    def follows(self, at: int) -> bool:
        """Tell whether cumulative NAV made this move too, which it does not in a split."""
        if isnan(self._paid[at - 1]) or isnan(self._paid[at]):
            return False
        recent = slice(max(0, at - 6), at + 1)
        navs, totals = (np.diff(values[recent]).tolist() for values in (self._navs, self._totals))
        moves: list[tuple[float, float]] = [
            move for move in zip(navs, totals, strict=True) if not isnan(move[1])
        ]
        *earlier, (fall, cumulative) = moves
        # After a split, each unit of NAV counts several times in the cumulative one.
        nav, total = max(earlier, key=lambda move: abs(move[0]), default=(0.0, 0.0))
        units = total / nav if abs(nav) >= 10 * self._unit and total * nav > 0 else 1.0
        return abs(cumulative / units - fall) < abs(fall) / 4

    def bears_out(self, upheld: Mapping[int, Claim]) -> Mask:
        """Tell of each move whether cumulative NAV gains what a holder does under these claims."""
        navs = self._navs
        ratios, splits = np.ones(len(navs)), np.ones(len(navs))
        for at, claim in upheld.items():
            ratios[at], splits[at] = claim.ratio or nan, claim.split

        def fitting(units: Floats | float) -> Mask:
            slack = self._unit * (1 + 1 / units) + CONFIRMED_WITHIN * navs[1:]
            return np.concatenate(([False], np.abs(steps / units - gains) <= slack))

        with np.errstate(all="ignore"):  # a vendor's splits can multiply to anything, which then fits nothing
            steps, gains = self._totals[1:] - self._totals[:-1], navs[1:] * ratios[1:] - navs[:-1]
            known = ~np.isnan(steps + gains)
            # Some funds count a unit once after a split, and others as often as it has ever been split.
            once = fitting(1.0)
            if np.count_nonzero(once) == np.count_nonzero(known):
                return once
            since = splits[:-1].cumprod()
            seen = (steps / gains / since)[known & (np.abs(gains) > 10 * self._unit)]
            at_first = float(np.median(seen)) if len(seen) >= _FEWEST_MOVES else 0
            return max(once, fitting(at_first * since), key=np.count_nonzero) if at_first > 0 else once

    def _is_steady(self, at: int) -> bool:
        """Tell whether the cash paid is level on both sides, as it is not near a split or a late update."""
        sides = self._sides(at)
        is_level = all(side and max(side) - min(side) <= self._unit for side in sides)
        return is_level and max(map(len, sides)) >= _STEADY_FOR

    def _sides(self, at: int) -> list[list[float]]:
        sides = self._paid[max(0, at - 1 - _STEADY_FOR) : at], self._paid[at : at + 1 + _STEADY_FOR]
        return [[paid for paid in side.tolist() if not isnan(paid)] for side in sides]


def cumulative_navs(ranked: Sequence[Candidate], moves: Moves) -> CumulativeNavs | None:
    """Return the cumulative NAVs of the best-ranked source among those with most of the served NAVs."""
    if not moves.is_nav:
        return None

    def days_shared(one: Candidate) -> int:
        own = one.series.bars.on_days(moves.bars.days)
        return int(np.count_nonzero(is_near(own.close, moves.bars.close) & (own.cumulative_nav > 0)))

    best = max((one for one in ranked if not is_foreign(one.series, moves)), key=days_shared)
    return CumulativeNavs(best, moves)
