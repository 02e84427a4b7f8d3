"""What the replies to one read show and settle, by the design's rules. It uses none of the policies."""

from bisect import bisect_left, bisect_right
from datetime import timedelta
from functools import cache, cached_property
from itertools import pairwise
from math import log, prod
from typing import NamedTuple

# The design calls a smaller difference minor, in a close and in an event alike. Either value may be served.
MINOR = 0.005
_EXACT = 0.0003  # prices and reference prices are rounded to a tick
_FREE_SESSIONS = 5  # after a listing; and a suspension of so many lifts the limit


class Claim(NamedTuple):
    """One source's word on the events between two closes."""

    upstream: str
    ratio: float | None
    official: bool  # by the exchange's reference price, or by the fund's own figures
    events: tuple = ()
    repeated: bool = False  # its list has another event of this size within days
    moved: bool = False  # it is listed for another day


def near(value, other, within=MINOR):
    return abs(value - other) <= within * max(value, other) + 1e-9


def upstreams(group):
    return len({getattr(one, "vendor", one).upstream for one in group})


class Evidence:
    def __init__(self, truth, read, source=None):
        self.truth, self.kind, self.read, self.replies = truth, truth.kind, read, read.replies
        self.served = next((one for one in read.replies if one.vendor.name == source), None)
        self.claims = cache(self._claims)

    @cached_property
    def listed(self):
        return next((one.listed for one in self.replies if one.listed), None)

    def is_final(self, day):
        return self.kind.is_final(day, self.read.began)

    @cached_property
    def foreign(self):
        """The vendors whose prices do not move as the served ones do. Their events may be another's too."""
        served = self.served.bars if self.served else self.truth.bars

        def differs(bars):
            shared = sorted(bars.keys() & served.keys())
            steps = (
                (bars[b].close / bars[a].close, served[b].close / served[a].close)
                for a, b in pairwise(shared)
            )
            return sum(not near(*step) for step in steps) > max(2, len(shared) / 2)

        return {one.vendor for one in self.replies if differs(one.bars)}

    # Days

    def holders(self, day):
        return [one for one in self.replies if day in one.bars]

    def deniers(self, day):
        return [one for one in self.replies if day in one.suspended]

    def skipped_by_two(self, day):
        inner = (one for one in self.replies if one.bars and min(one.bars) < day < max(one.bars))
        return self.kind.type == "stock" and upstreams(inner) > 1 and not self.holders(day)

    def shows_no_trade(self, day):
        declared = any(not self._is_disputed(one) or self.is_credible(one) for one in self.deniers(day))
        said = declared or self.skipped_by_two(day) or (self.listed and day < self.listed)
        return bool(said) and not self.holders(day)

    def why_taken_as_suspended(self, day):
        """The excuse for leaving out a day that traded."""
        if self.skipped_by_two(day):
            return "same hole"
        sound = [one for one in self.holders(day) if not self._is_outvoted(one)]
        deniers = [one for one in self.deniers(day) if not self._is_disputed(one) or self._has_ally(one)]
        return upstreams(deniers) > upstreams(sound) and "false suspension"

    def why_taken_as_traded(self, day):
        """The excuse for a bar on a day that did not trade."""
        credible = [one for one in self.replies if self.is_credible(one)]
        deniers = [one for one in self.deniers(day) if one in credible]
        holders = [one for one in self.holders(day) if set(credible).isdisjoint(self._opponents(one))]
        return upstreams(deniers) <= upstreams(holders) and "phantom day"

    def _is_outvoted(self, reply):
        """Upstreams that are wrong alike, or one that shares only a few days, can discredit a true series."""
        return self._is_disputed(reply, by=2)

    def _is_disputed(self, reply, by=1):
        return upstreams(self._opponents(reply)) >= by

    def _opponents(self, reply):
        def contradicts(other):
            shared = reply.bars.keys() & other.bars.keys()
            return 2 * sum(not near(reply.bars[d].close, other.bars[d].close) for d in shared) > len(shared)

        return list(filter(contradicts, self.replies))

    def is_credible(self, reply):
        """Whether more upstreams have this whole series than contradict it."""
        closes = [(day, bar.close) for day, bar in reply.bars.items()]
        if len(closes) < 5:  # so few can agree by chance
            return not self._opponents(reply)
        same = [one for one in self.replies if [(d, bar.close) for d, bar in one.bars.items()] == closes]
        return upstreams(same) > upstreams(self._opponents(reply))

    # Prices

    def sides(self, day, value, column="close"):
        """The replies that bear this value out, and those that have the true one instead."""
        true = self.truth.bars.get(day)
        told = [(one, price) for one in self.holders(day) if (price := getattr(one.bars[day], column))]
        if column != "close":  # a bar with another close is in dispute as a whole
            told = [
                (one, price)
                for one, price in told
                if near(one.bars[day].close, self.served.bars.get(day, true).close)
            ]
        allies = [one for one, price in told if near(price, value)]
        rivals = [one for one, price in told if true and near(price, getattr(true, column), 0)]
        return allies, [one for one in rivals if one not in allies]

    def are_witnessed(self, *bars):
        """Whether two upstreams each have all of these closes."""
        return upstreams(set.intersection(*(set(self.sides(bar.date, bar.close)[0]) for bar in bars))) > 1

    def why_believed(self, bar, column="close"):
        """The excuse for a wrong price, if neither its own bar nor another vendor shows it."""
        value = getattr(bar, column)
        allies, rivals = self.sides(bar.date, value, column)
        if upstreams(allies) > 1:
            return upstreams(allies) > upstreams(rivals) and "same wrong price"
        if upstreams(rivals) == 1 and self._is_true_spike(bar.date, column):
            return "true spike"
        if column == "close":
            is_stray = not (bar.low or value) / 1.2 < value < (bar.high or value) * 1.2
        else:
            # No day spans more than its two limits. Without limits, none spans a factor of three.
            limited = self.kind.limit and not self._may_be_free(self._traded_before(bar.date), bar.date)
            is_stray = abs(log(value / bar.close)) > log(1.25 if limited else 8 if self.kind.limit else 3)
        # A series that is contradicted on most days is no better on the rest.
        is_denied = column == "close" and self._is_disputed(self.served) and not self._has_ally(self.served)
        return (
            not (rivals or is_stray or is_denied or self.is_copy(self.served, bar.date))
            and "lone wrong price"
        )

    def _is_true_spike(self, day, column):
        bars, references, after = self.truth.bars, self.truth.references, self.kind.shifted(day, 1)
        if column != "close":
            return abs(log(getattr(bars[day], column) / bars[day].close)) > log(1.2)
        if after not in bars:
            return False
        away, back = (log(bars[one].close / references[one]) for one in (day, after))
        return away * back < 0 and min(abs(away), abs(back)) > log(1.4)

    def is_copy(self, reply, day):
        """Whether its bar repeats the one before in every column, after days that each differed."""
        bar, earlier = reply.bars[day], [one[1:] for one in reply.bars.values() if one.date < day]
        return bar.volume and bar.high != bar.low and earlier[-1:] == [bar[1:]] and len(set(earlier)) > 2

    def _has_ally(self, reply):
        others = [one for one in self.replies if one.vendor.upstream != reply.vendor.upstream]
        return any(one.bars.keys() & reply.bars.keys() for one in others if one not in self._opponents(reply))

    def settles_price(self, day, column="close"):
        true = getattr(self.truth.bars[day], column)
        allies = [one for one in self.sides(day, true, column)[0] if not self.is_copy(one, day)]
        others = [
            one
            for one in self.holders(day)
            if not near(getattr(one.bars[day], column) or true, true, MINOR / 2)
        ]
        needed = 1 + upstreams(others)
        if column != "close" and abs(log(true / self.truth.bars[day].close)) > log(1.2):
            needed = max(needed, 2)
        return upstreams(one for one in allies if one not in others) >= needed

    def _traded_before(self, day):
        return max((d for d in self.truth.bars if d < day), default=self.kind.sessions[0])

    # Moves

    def _between(self, before, day):
        sessions = self.kind.sessions
        return sessions[bisect_right(sessions, before) : bisect_left(sessions, day)]

    def _may_be_free(self, before, day):
        is_new = day >= self.truth.listed and len(self._between(self.truth.listed, day)) < _FREE_SESSIONS - 1
        return is_new or len(self._between(before, day)) >= _FREE_SESSIONS

    def breaks_limit(self, before, bar, ratio):
        if not self.kind.limit or self._may_be_free(before.date, bar.date):
            return False
        days = 1 + sum(not self.shows_no_trade(day) for day in self._between(before.date, bar.date))
        left = bar.close * ratio / before.close
        return not (1 - self.kind.limit) ** days - 0.01 < left < (1 + self.kind.limit) ** days + 0.01

    def contradicts(self, before, bar, ratio):
        """Whether the prices plainly speak against this ratio, or show an event that it lacks."""
        move, left = log(bar.close / before.close), log(bar.close * ratio / before.close)
        if self.kind.limit and not self._may_be_free(before.date, bar.date):
            return self.breaks_limit(before, bar, ratio)
        if self.kind.limit and len(self._between(before.date, bar.date)) < _FREE_SESSIONS:
            return abs(left) > log(5)  # a new listing moves as it likes
        if abs(move) < 0.05 and abs(left) > 0.2:
            return True
        if self.kind.type == "fund":
            return abs(left) > log(1.3)
        # An event moves the open as well.
        return min(abs(left), abs(log(bar.open * ratio / before.close))) > log(1.9)

    def _claims(self, before, day):
        if self.kind.type == "index":
            return [Claim("an index has no events", 1.0, False)]
        claims = []
        for vendor, factors in self.read.lists:
            if factors.start <= before and day <= factors.end and vendor not in self.foreign:
                events = tuple(event for event in factors.events if before < event.date <= day)
                ratios = [event.ratio for event in events]
                ratio = prod(ratios) if all(one and one > 0 for one in ratios) else None
                repeated = any(_alike(e, other) for e in events for other in factors.events if other is not e)
                claims.append(Claim(vendor.upstream, ratio, factors.by_fund, events, repeated))
        for one in self.replies:
            if before in one.bars and day in one.bars and one.vendor not in self.foreign:
                claims += filter(None, [self._by_reference(one, before, day), self._by_nav(one, before, day)])
        return claims

    def _by_reference(self, reply, before, day):
        if not reply.references:
            return None
        if self.is_copy(reply, day) and reply is not self.served:
            return None
        between = self._between(before, day)
        if not all(
            one in reply.bars or one in reply.suspended or self.shows_no_trade(one) for one in between
        ):
            return None
        steps = pairwise(one for one in (before, *between, day) if one in reply.bars)
        ratio = prod(reply.bars[last].close / (reply.references[then] or 1e-9) for last, then in steps)
        # Beside closes that are not the served ones, an event is only a vote.
        served = self.served.bars.get(day) if self.served else None
        is_scaled = served and served.close != reply.bars[day].close and not near(ratio, 1, _EXACT)
        return Claim(reply.vendor.upstream, ratio, not is_scaled)

    def _by_nav(self, reply, before, day):
        """Until a split, cumulative NAV less unit NAV is the cash paid."""
        is_split = any(event.split and event.date <= day for event in self.truth.events)
        return None if is_split else self._paid(reply.bars[before], reply.bars[day])

    def _paid(self, first, last):
        if not last.cumulative_nav:
            return None
        cash = last.cumulative_nav - last.close - (first.cumulative_nav - first.close)
        if last.close == first.close or cash < -1e-6:
            return None
        return Claim("cumulative NAV", (last.close + cash) / last.close, False)

    def ratios(self, before, bar, *, by_prices=True):
        """Each ratio that an answer may apply between these served bars, with its excuse if it is wrong."""
        true, claims = self.truth.growth(before.date, bar.date), self.claims(before.date, bar.date)
        told = [claim for claim in claims if claim.ratio]
        sound = [claim for claim in told if near(claim.ratio, true, _EXACT)]
        are_true = all(
            one.date in self.truth.bars and near(one.close, self.truth.bars[one.date].close)
            for one in (before, bar)
        )
        # A reference price that differs from a wrong close before it looks like an event.
        measured = [
            Claim(one.vendor.upstream, before.close / one.references[bar.date], True)
            for one in self.holders(bar.date)
            if one.references.get(bar.date) and before != self.truth.bars.get(before.date)
        ]
        # An event that the served prices show within three sessions of its date is moved there.
        for vendor, factors in self.read.lists:
            days = self.kind.shifted(before.date, -3), self.kind.shifted(bar.date, 3)
            nearby = (
                e.ratio
                for e in factors.events
                if days[0] < e.date <= days[1] and not before.date < e.date <= bar.date
            )
            large = (
                ratio
                for ratio in nearby
                if ratio and ratio > 1.1 and near(bar.close * ratio, before.close, 0.11)
            )
            measured += [Claim(vendor.upstream, ratio, False, moved=True) for ratio in large]
        if not are_true and (paid := self._paid(before, bar)):
            measured.append(paid)
        found = {}
        for ratio in {true, 1.0, *(claim.ratio for claim in (*told, *measured))}:
            allies = [
                claim
                for claim in (*told, *measured)
                if near(claim.ratio, ratio, _EXACT if 1 in (ratio, claim.ratio) else MINOR)
            ]
            official, is_proven = any(one.official for one in allies), upstreams(allies) > 1
            is_right = near(ratio, true)
            if by_prices and not (is_right and are_true) and self.contradicts(before, bar, ratio):
                witnessed = self.are_witnessed(before, bar)
                if self.kind.type == "index":
                    is_proven = witnessed
                elif self.breaks_limit(before, bar, ratio):
                    # A reference price cannot be what puts the close past the limit.
                    is_proven = official and self.breaks_limit(before, bar, 1)
                    is_proven = is_proven and (witnessed or self._is_repeated(bar))
                elif self._may_be_free(before.date, bar.date):
                    is_proven = (
                        is_proven
                        or official
                        or (self.kind.limit and 1 < bar.close * ratio / before.close < 2)
                    )
                if not is_proven:
                    continue
            # A vendor that changes its unit changes its reference price with it.
            if not 0.15 < ratio / true < 7 and sound and not self.are_witnessed(before, bar):
                continue
            if is_right:
                found[round(ratio, 12)] = None  # or float noise would multiply the ways to be right
            elif excuse := self._why_applied(
                ratio, allies, sound, told, are_true, self.are_witnessed(before, bar)
            ):
                found[ratio] = excuse
        return found

    def _is_repeated(self, bar):
        """Whether the next reference price is this close, as the exchange's would be."""
        later = min((day for day in self.served.bars if day > bar.date), default=None)
        return any(one.references.get(later) == bar.close for one in self.replies)

    def _why_applied(self, ratio, allies, sound, told, closes_are_true, are_witnessed):
        if not allies:
            # A listed split that the confirmed prices deny is left out, and with it goes a lost payout.
            if ratio == 1 and not closes_are_true:
                return "lone wrong price"
            return ratio == 1 and told and not sound and "lone wrong event"
        official = [claim for claim in allies if claim.official]
        if official and not any(claim.official for claim in sound):
            is_unopposed = upstreams(sound) < 2 or upstreams(allies) > 1
            return (is_unopposed or (are_witnessed and not closes_are_true)) and "wrong official figure"
        if any(claim.official for claim in sound):
            return upstreams(allies) > upstreams(sound) and official and "same wrong event"
        if upstreams(allies) > 1:
            return upstreams(allies) > upstreams(sound) and "same wrong event"
        if any(claim.upstream != allies[0].upstream or not allies[0].moved for claim in sound):
            # Wrong closes can make the true event look false.
            return not closes_are_true and "lone wrong price"
        return not all(claim.repeated for claim in allies) and "lone wrong event"

    def settles_move(self, before, bar):
        """Whether the events between two true closes are beyond doubt."""
        true, claims = self.truth.growth(before.date, bar.date), self.claims(before.date, bar.date)
        sound = [claim for claim in claims if claim.ratio and near(claim.ratio, true, _EXACT)]
        wrong = [claim for claim in claims if claim not in sound]
        witnessed = self.are_witnessed(before, bar)
        is_odd = abs(log(bar.close * true / before.close)) > 0.11
        if not is_odd:  # a reference price that the daily limit refutes is junk, and has no say
            wrong = [
                c
                for c in wrong
                if not (c.official and abs(c.ratio - 1) > MINOR and self.breaks_limit(before, bar, c.ratio))
            ]
        if any(claim.official for claim in wrong) or (is_odd and not witnessed):
            return False
        if any(claim.official for claim in sound):
            is_plain = true == 1 or self.kind.type == "fund"
            return (is_plain and witnessed) or upstreams(wrong) < 2
        # After a long suspension, a price that fits no event does not show that there was none.
        resumes = len(self._between(before.date, bar.date)) >= _FREE_SESSIONS
        denied = [
            claim
            for claim in wrong
            if claim.ratio
            and (claim.ratio == 1 or not resumes)
            and abs(log(claim.ratio / true)) > 0.3
            and self.contradicts(before, bar, claim.ratio)
        ]
        listed = [claim for claim in sound if claim.upstream != "cumulative NAV"]
        if is_odd or any(claim.repeated for claim in sound):
            return upstreams(listed) > max(1, upstreams(wrong))
        if not listed:
            only_splits = all(c.events and all(event.split for event in c.events) for c in wrong)
            return true == 1 and witnessed and only_splits and denied == wrong and upstreams(wrong) == 1
        return upstreams(listed) > upstreams(wrong) or (denied == wrong and upstreams(wrong) == 1)


def _alike(event, other):
    if not (event.ratio and other.ratio and min(event.ratio, other.ratio) > 0):
        return False
    if event.cash and other.cash and event.date != other.date:
        same_size = near(event.cash, other.cash)
    else:
        same_size = abs(log(event.ratio / other.ratio)) <= 0.09 * abs(log(event.ratio))
    return same_size and abs(event.date - other.date) <= timedelta(days=14)
