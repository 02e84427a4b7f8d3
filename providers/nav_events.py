"""Finds a fund's payouts and splits, by weighing the vendor's list against the fund's own figures.

The list, the daily return and the cumulative NAV each have a vote. Two that agree add an event, size it or
refute it. Where they settle nothing, the event has no size, and no return crosses it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import isnan
from typing import Any, NamedTuple

from ..contracts.arrays import Floats, Mask, Positions, np, positions
from ..contracts.series import Bar, Bars, Event
from .nav_evidence import (
    ANY_SLOPE,
    AT_LAUNCH,
    Point,
    Points,
    by_cumulative_nav,
    by_daily_return,
    is_next_session,
    narrowed,
    returns_fit,
    steady_days,
)
from .ranges import Range

# A daily return that misses the NAV's move by more than this share is more than a slip of the vendor's.
_RETURN_SLACK = 0.02
# The daily return and the cumulative NAV may both have missed an event that moved the NAV by this share.
_JUMP = 0.1
_LARGEST_USUAL_PAYOUT = 0.25  # as a share of the NAV
_PRECISE, _USABLE = 0.0002, 0.004  # widths of a range, as shares of the NAV
_NEARBY_ROWS = 3
_FEWEST_TO_SKIP, _MOST_TO_SKIP = 4, 500  # days that are tested at once


class ListedEvent(NamedTuple):
    """The vendor lists this event, but may leave out its kind or its size."""

    pays: bool = False
    splits: bool = False
    cash: float | None = None
    split: float | None = None

    def worth(self, nav: float) -> float | None:
        """Return what one unit of the day before is worth after this event, if its size is listed."""
        sized = (self.pays, self.splits) == (bool(self.cash), bool(self.split))
        return nav * (self.split or 1) + (self.cash or 0) if sized and (self.pays or self.splits) else None


class NavRow(NamedTuple):
    bar: Bar
    percent: float | None  # the vendor's own daily return, already adjusted
    listed: ListedEvent | None = None
    from_table: bool = False  # `listed` includes what the vendor's table of exact sizes says


@dataclass(frozen=True)
class NavRows:
    """This NAV history has a column for each field of `NavRow`. Indexing gives one."""

    bars: Bars
    percents: Floats
    listed: Any  # an array of objects
    from_table: Mask

    @classmethod
    def of(cls, rows: Sequence[NavRow]) -> "NavRows":
        return cls(
            Bars.of(row.bar for row in rows),
            np.array([row.percent for row in rows], np.float64),
            np.fromiter((row.listed for row in rows), object),
            np.array([row.from_table for row in rows], bool),
        )

    def __len__(self) -> int:
        return len(self.bars)

    def __getitem__(self, at: int) -> NavRow:
        percent = float(self.percents[at])
        return NavRow(
            self.bars[at], None if isnan(percent) else percent, self.listed[at], bool(self.from_table[at])
        )

    def where(self, chosen: Mask | Positions) -> "NavRows":
        return NavRows(
            self.bars.where(chosen), self.percents[chosen], self.listed[chosen], self.from_table[chosen]
        )

    def updated(self, rows: "NavRows") -> "NavRows":
        """Add the rows, in place of any of the same day, and sort all by day."""
        bars = Bars.joined(self.bars, rows.bars)
        pairs: Any = (
            (self.percents, rows.percents),
            (self.listed, rows.listed),
            (self.from_table, rows.from_table),
        )
        _, from_the_end = np.unique(bars.days[::-1], return_index=True)
        return NavRows(bars, *map(np.concatenate, pairs)).where(len(bars) - 1 - from_the_end)


class FoundEvent(NamedTuple):
    event: Event
    since: date  # the day of the NAV before it
    exact: bool = False  # whether its kind and size are beyond doubt


@dataclass(slots=True)
class _DayEvidence:
    """Each range here says what one unit of the day before is worth."""

    row: NavRow
    before: Point
    point: Point
    slope: Range
    by_return: Range | None
    by_cumulative: Range | None

    @property
    def tick(self) -> float:
        return (self.before.tick + self.point.tick) / 2

    @property
    def firm_return(self) -> Range | None:
        """Return the daily return, if it counts by itself. The vendor also writes 0 where it has none."""
        firm = self.row.percent and is_next_session(self.before.date, self.point.date)
        return self.by_return if firm else None

    @property
    def agreed(self) -> Range | None:
        return self.by_return and self.by_cumulative and self.by_return.overlap(self.by_cumulative, self.tick)

    @property
    def step(self) -> float | None:
        """Return the rise in cumulative NAV minus NAV. With a slope of 1, that is an exact payout."""
        if self.before.cumulative is None or self.point.cumulative is None or not self.slope.holds(1):
            return None
        return round(self.point.cumulative - self.point.nav - self.before.cumulative + self.before.nav, 6)

    def shows_event(self, worth: Range | None) -> bool:
        return worth is not None and not worth.holds(self.point.nav, self.tick)


_IN_DOUBT = Range(0, 0)
_SMALLEST_NAV = 1e-9


def find_events(rows: NavRows) -> list[FoundEvent]:
    """Return every event of a NAV history, which is given oldest first."""
    rows = rows.where(rows.bars.close > _SMALLEST_NAV)
    if not rows:
        return []
    found = list(_walk(rows))
    # The slope up to the next event tells whether this one changed it.
    findings = [
        _found_event(day, worth, later.slope) for (day, worth), (later, _) in pairwise(found) if worth
    ]
    first = rows[0]
    if listed := first.listed:
        worth = listed.worth(first.bar.close)
        event = Event(first.bar.date, worth and worth / first.bar.close, listed.cash, listed.split)
        findings.insert(0, FoundEvent(event, first.bar.date, exact=True))  # no return crosses the first day
    return findings


def _walk(rows: NavRows) -> Iterator[tuple[_DayEvidence, Range | None]]:
    """Yield each day with an event and its worth, and at the end a day that holds the last slope."""
    points = Points(rows.bars)
    anchor = points[0]
    slope = AT_LAUNCH if anchor.cumulative == anchor.nav else ANY_SLOPE
    is_notable = rows.listed.astype(bool) | ~returns_fit(points, rows.percents)
    notable, at = [*positions(is_notable), len(rows)], 0
    while (at := at + 1) < len(rows):
        # Nearly every day is ordinary, and those are passed over together.
        end = min(notable[bisect_left(notable, at)], at + _MOST_TO_SKIP, len(rows) - 1)
        if end - at >= _FEWEST_TO_SKIP:
            count, slope = steady_days(points, at, end, anchor, slope)
            at += count
        row, before, point = rows[at], points[at - 1], points[at]
        # A fund that publishes weekly has 0 in place of its returns.
        has_return = row.percent or is_next_session(before.date, point.date)
        by_return = by_daily_return(before, row.percent) if has_return else None
        day = _DayEvidence(row, before, point, slope, by_return, by_cumulative_nav(before, point, slope))
        if not row.listed and day.shows_event(day.by_cumulative) and not day.agreed:
            _drop_stray_cumulative(day, rows, points, at)
        if worth := _listed_worth(day, row.listed) if row.listed else _unlisted_worth(day):
            yield day, worth
            slope, anchor = _slope_after(day, worth), point
        elif day.by_cumulative is None or day.shows_event(day.by_cumulative):
            slope, anchor = ANY_SLOPE if day.by_cumulative else slope, points[at]
        elif fitting := narrowed(slope, anchor, point):
            slope = fitting
        else:
            slope, anchor = ANY_SLOPE, point
    yield _DayEvidence(rows[-1], points[-1], points[-1], slope, None, None), None


def _drop_stray_cumulative(day: _DayEvidence, rows: NavRows, points: Points, at: int) -> None:
    """Ignore a step in the cumulative NAV that is soon taken back, or that misdates a listed event."""
    for later in range(at + 1, min(at + 1 + _NEARBY_ROWS, len(rows))):
        worth = by_cumulative_nav(day.before, points[later], day.slope)
        if worth and worth.holds(points[later].nav, day.tick):
            points.forget_cumulatives(at, later)
            day.by_cumulative = None
            return
    nearby = rows.listed[max(0, at - _NEARBY_ROWS) : at + 1 + _NEARBY_ROWS]
    if day.firm_return and not day.shows_event(day.firm_return) and any(nearby):
        day.by_cumulative = None


def _listed_worth(day: _DayEvidence, listed: ListedEvent) -> Range | None:
    nav, agreed = day.point.nav, day.agreed
    witnesses = list(filter(None, (day.firm_return, day.by_cumulative)))
    if stated := listed.worth(nav):
        supporters = [agreed] if agreed else filter(None, (day.by_return, day.by_cumulative))
        if not witnesses or any(one.holds(stated, day.tick * stated / nav) for one in supporters):
            return Range(stated, stated)
    if agreed and not agreed.holds(nav):
        return agreed
    if agreed:
        return _IN_DOUBT if abs(nav / day.before.nav - 1) > _JUMP else None
    showing = [one for one in witnesses if day.shows_event(one)]
    if stated or len(showing) != 1 or not (listed.pays or listed.splits):
        return _IN_DOUBT
    fits_the_kind = listed.splits or showing[0].low > nav
    return showing[0] if fits_the_kind and showing[0].width <= _USABLE * nav else _IN_DOUBT


def _unlisted_worth(day: _DayEvidence) -> Range | None:
    nav, by_return, by_cumulative = day.point.nav, day.by_return, day.by_cumulative
    in_return = day.shows_event(by_return)
    if in_return and by_cumulative and day.shows_event(agreed := day.agreed):
        if not by_cumulative.holds(nav):
            return agreed
        if day.firm_return and not day.row.from_table:  # the cumulative NAV is too coarse to say
            return _IN_DOUBT
    if by_cumulative and day.shows_event(by_cumulative):
        if day.firm_return:
            return None if day.row.from_table and not in_return else _IN_DOUBT
        if by_cumulative.high < nav and abs(nav / day.before.nav - 1) <= _JUMP:
            return None  # no payout lowers it and no units were merged, so it was restated
        return by_cumulative if by_cumulative.width <= _USABLE * nav else _IN_DOUBT
    if not (in_return and by_return and day.row.percent):
        return None
    far_off = not by_return.holds(nav, _RETURN_SLACK * day.before.nav)
    if by_cumulative and by_cumulative.width <= _USABLE * nav:
        return _IN_DOUBT if far_off and day.firm_return else None
    return (
        _IN_DOUBT if day.firm_return or (far_off and (day.point.date - day.before.date).days <= 4) else None
    )


def _slope_after(day: _DayEvidence, worth: Range) -> Range:
    listed, slope = day.row.listed, day.slope
    if worth is _IN_DOUBT or worth.low <= 0:
        return ANY_SLOPE
    if listed and listed.pays and not listed.splits:
        return slope
    least, most = worth.low / day.point.nav, worth.high / day.point.nav
    if listed and listed.pays:  # the split is then smaller than the ratio of the two together
        least = listed.split or least / 2
    return Range(slope.low * min(1, least), slope.high * max(1, most))


def _found_event(day: _DayEvidence, worth: Range, slope_after: Range) -> FoundEvent:
    today, nav, listed = day.point.date, day.point.nav, day.row.listed or ListedEvent()
    if worth.low <= 0:
        return FoundEvent(Event(today, None), day.before.date)
    if worth.low == worth.high == listed.worth(nav):
        cash, split, exact = listed.cash, listed.split, True
    else:
        cash, split, exact = _parts(day, worth, listed, slope_after)
    # A payout is reinvested at that day's NAV, as the fund itself does it.
    ratio = (nav * (split or 1) + cash) / nav if cash else split or worth.middle / nav
    return FoundEvent(Event(today, ratio, cash, split), day.before.date, exact)


def _parts(
    day: _DayEvidence, worth: Range, listed: ListedEvent, slope_after: Range
) -> tuple[float | None, float | None, bool]:
    """Return the cash and the split that make up `worth`, as far as known, and whether they are exact."""
    nav = day.point.nav
    # The table has room for one event a day, so a split in it may hide a payout.
    if listed.split and (listed.pays or day.row.from_table) and worth.low > nav * listed.split:
        return _cash(day, worth, listed.split), listed.split, day.row.from_table
    if listed.pays and listed.splits:
        if listed.cash and worth.low > listed.cash:
            return listed.cash, _split(day, worth, listed.cash), False
        return None, None, False
    if listed.splits:
        split = _split(day, worth)
        return None, split, split == round(split, 1)
    if listed.pays and worth.low > nav:
        cash = _cash(day, worth)
        return cash, None, cash == day.step or cash == round(cash, 3) or worth.width <= _PRECISE * nav
    if worth.high < nav or nav == 1 or not slope_after.overlap(day.slope):
        return None, _split(day, worth), False
    # A small split that leaves the slope alone looks like a payout, except that it is no round sum.
    cash = _cash(day, worth)
    return cash if cash == round(cash, 3) and cash < _LARGEST_USUAL_PAYOUT * nav else None, None, False


def _cash(day: _DayEvidence, worth: Range, split: float = 1) -> float:
    cash = Range(worth.low - day.point.nav * split, worth.high - day.point.nav * split)
    if (step := day.step) and split == 1 and cash.holds(step):
        return step
    return cash.roundest(6) or cash.middle


def _split(day: _DayEvidence, worth: Range, cash: float = 0) -> float:
    split = Range((worth.low - cash) / day.point.nav, (worth.high - cash) / day.point.nav)
    return split.roundest(1) or round(split.middle, 9)
