"""Judges an answer by the true market and by what vendors sent. It uses none of the policies."""

from collections import Counter
from datetime import date, timedelta

from .market import SESSIONS, bell
from .schedule import DEADLINE, STALLS
from .vendors import PAUSE

# What no gateway could know, or could not settle. Each is counted, and nothing else is let pass.
EXCEPTIONS = {
    "same wrong close": "two upstreams sent the same wrong close, so their faults were not independent",
    "same hole": "two upstreams skipped the same inner day, which is how a suspension shows",
    "false suspension": "a vendor called a traded day suspended, and no source of the answer had that day",
    "false dividend": "the named factor source had a dividend wrong, and no sound reference price showed it",
    "phantom day": "a vendor sent a bar for a suspended day, and no more upstreams declared the suspension",
    "unproven suspension": "healthy vendors only skip a suspension, and no final bar in the range follows",
}
_CONFIRMED, _AGREED, _NOISE = 0.0005, 0.005, 1e-9
_DUE_AFTER, _BRIEFLY, _DAY, _AVOIDED_FOR = timedelta(hours=3), 300, 86400, 10800
_FINAL_AFTER = timedelta(minutes=30)


class Judgement:
    def __init__(self, world, caller, request, answer, began, ended, alone):
        self.violations, self.excused, self.checked = [], Counter(), Counter()
        self._world, self._truth, self._request, self._answer = world, world.truth, request, answer
        self._began, self._alone = began, alone
        self._now = world.schedule.begins + timedelta(seconds=began)
        self._vendors = {vendor.name: vendor for vendor in world.schedule.vendors}
        self._rows = {date.fromisoformat(row[0]): row[4] for row in answer.rows.data}
        last = min(request.end, self._now.date())
        self._sessions = [day for day in SESSIONS if request.start <= day <= last]
        self._traded = [day for day in self._sessions if day in self._truth.closes]
        report = answer.corroboration
        self._verdict = report and report.verdict
        self._sources = [answer.source, *report.witnesses] if report else []

        self._insist(ended - began <= DEADLINE + _NOISE, "deadline", f"took {ended - began:.3f} s")
        self._insist(request.cache != "only" or caller not in world.asked_by, "cache", "asked a vendor")
        self._check_age()
        self._check_availability()
        if answer.status == "no_data":
            self._check_no_data()
        elif answer.status in ("available", "partial"):
            self._check_closes()
            self._check_days()
            self._check_returns()
        else:
            self._insist(answer.status == "unavailable" and not self._rows, "status", answer.status)

    def _insist(self, holds, promise, detail, unless=lambda: None):
        if holds:
            return
        if exception := unless():
            assert exception in EXCEPTIONS
            self.excused[exception] = 1
        else:
            self.violations.append((promise, detail))

    def _check_age(self):
        answer, cache = self._answer, self._answer.cache
        if cache.state == "hit":
            limit = _DAY if answer.status == "available" or self._request.adjust != "none" else _BRIEFLY
            fresh = cache.age_seconds <= limit and self._request.cache != "refresh"
            self._insist(fresh, "cache", f"{answer.status} reused after {cache.age_seconds} s")
        self._insist(cache.state != "stale" or answer.status == "partial", "cache", "stale, yet not partial")

    def _check_no_data(self):
        self.checked["no_data"] += 1
        for day in filter(self._is_due, self._traded):
            self._insist(False, "no_data", f"{day} was traded", lambda day=day: self._looked_suspended(day))

    def _check_closes(self):
        answer, report = self._answer, self._answer.corroboration
        self._insist(set(self._rows) <= set(self._sessions), "close", "a row is outside the range")
        self._insist(
            self._verdict != "conflict" or answer.status == "partial", "close", "conflict is unstated"
        )
        anchor = answer.adjustment.anchor
        if anchor is None:
            sent = any(self._rows.items() <= one.items() for one in self._world.sent[answer.source])
            self._insist(sent, "close", f"the rows are not those that {answer.source} sent")
        if self._verdict == "confirmed":
            self.checked["confirmed"] += 1
            upstreams = {self._vendors[name].upstream for name in self._sources}
            self._insist(len(upstreams) > 1, "close", "confirmed by its own upstream")
            within = _CONFIRMED
        elif self._verdict in ("majority", "minor_difference") and not self._says("No independent vendor"):
            within = _AGREED
        else:
            return
        if anchor and self._verdict != "confirmed":
            return
        for day, close in self._rows.items():
            true = self._truth.closes.get(day, 0) * (self._truth.growth(anchor, day) if anchor else 1)

            def unless(day=day, close=close, true=true):
                return self._wrong_alike([day], within) or (anchor and self._false_dividend(close, true))

            detail = f"{day} is {close}, not {true}, and {report.verdict}"
            self._insist(_near(close, true, within), "close", detail, unless)

    def _check_days(self):
        answer = self._answer
        reasons = {d: g.reason for g in answer.coverage.gaps for d in self._sessions if g.start <= d <= g.end}
        counted = answer.coverage.present == len(self._rows)
        self._insist(counted, "gap", f"{answer.coverage.present} present, in {len(self._rows)} rows")
        for day in self._sessions:
            if day in self._rows:
                continue
            self.checked["missing days"] += 1
            reason = reasons.get(day)
            detail = f"{day} is missing as {reason}, and the answer is {answer.status}"
            if reason == "suspended":
                true = day not in self._truth.closes
                self._insist(
                    true, "gap", detail, lambda day=day: self._looked_suspended(day) or self._outvoted(day)
                )
            elif reason == "not_published":
                self._insist(not self._is_due(day), "gap", detail)
            else:
                self._insist(reason == "unexplained" and answer.status == "partial", "gap", detail)

    def _check_returns(self):
        if self._verdict != "confirmed":
            return
        closes, start = self._truth.closes, self._request.start
        for name, metric in self._answer.metrics.items():
            if metric.value is None:
                continue
            self.checked["returns"] += 1
            ends = (metric.start, metric.end)
            true = 0
            if all(day in closes for day in ends):
                true = closes[metric.end] / closes[metric.start] * self._truth.growth(*ends)

            def unless(ends=ends, served=1 + metric.value, true=true):
                return self._wrong_alike(ends, _CONFIRMED) or self._false_dividend(served, true)

            detail = f"{name} is {metric.value}, not {true - 1:.6f}"
            self._insist(_near(1 + metric.value, true, 2.01 * _CONFIRMED), "return", detail, unless)
            if name == "period_return":
                base = max(day for day in closes if day < start)
                detail = f"{name} starts on {metric.start}, not {base}"
                self._insist(
                    metric.start == base,
                    "return",
                    detail,
                    lambda ends=ends, base=base: (
                        self._looked_suspended(base) or self._wrong_alike(ends, _CONFIRMED)
                    ),
                )
            whole = metric.end >= max(self._rows) or metric.note
            self._insist(whole, "return", f"{name} ends early, on {metric.end}, without a note")

    def _check_availability(self):
        answer, request = self._answer, self._request
        if answer.cache.state == "hit" or request.cache == "only" or not self._two_healthy_had_time():
            return
        if request.adjust != "none" and not self._factors_to_be_had():
            return
        self.checked["had to be available"] += 1
        found = answer.status in ("available", "no_data")
        self._insist(found, "availability", f"{answer.status}: {answer.reason}", self._could_not_be_settled)

    def _two_healthy_had_time(self):
        """A healthy vendor has time unless three of its tier stall, and so hold every slot."""
        conduct = self._world.conduct
        stalled = Counter(one.tier for one in self._vendors.values() if conduct[one.name].reach in STALLS)
        # One that has recovered is tried last, once in 30 s, and not while its host is paused.
        rest = PAUSE if self._alone and stalled.total() < 3 else _AVOIDED_FOR
        ready = [one for one in self._healthy(rest) if stalled[one.tier] < 3]
        return len({one.upstream for one in ready}) >= 2

    def _healthy(self, rested_for=0):
        world = self._world
        return [
            one
            for one in self._vendors.values()
            if world.conduct[one.name].healthy
            and self._began - world.troubled_at.get(one.name, -_DAY) > rested_for
        ]

    def _factors_to_be_had(self):
        conduct = self._world.conduct
        keepers = [one for one in self._vendors.values() if one.factors]
        sound = self._healthy(_AVOIDED_FOR)
        return keepers and all(one in sound and not conduct[one.name].factors for one in keepers)

    def _could_not_be_settled(self):
        gaps = [gap for gap in self._answer.coverage.gaps if gap.reason == "unexplained"]
        if self._verdict == "conflict":
            days = [dispute.date for dispute in self._answer.corroboration.disputes]
            return self._wrong_alike(days, _AGREED) or self._could_not_be_shown_suspended(days)
        lost = [day for day in self._sessions if not self._rows or any(g.start <= day <= g.end for g in gaps)]
        return self._could_not_be_shown_suspended(lost)

    def _could_not_be_shown_suspended(self, lost):
        # An unfinished bar is no close, and does not show that the days before it have been loaded.
        lost = [day for day in lost if self._is_finished(day)]
        traded = list(filter(self._is_finished, self._traded))
        if not lost or any(day in traded for day in lost):
            return None
        answered = {a.provider for a in self._answer.attempts if a.outcome.answered}
        declaring = {v.upstream for v in self._healthy() if v.suspensions != "skipped" and v.name in answered}
        if claiming := {upstream for upstream, one in self._replies() if not one.keys().isdisjoint(lost)}:
            return len(declaring) <= len(claiming) and "phantom day"
        return not declaring and not any(day > lost[0] for day in traded) and "unproven suspension"

    def _is_finished(self, day):
        return bell(day) + _FINAL_AFTER <= self._now

    def _is_due(self, day):
        """A reading is reused for five minutes, and a caller may join one that is under way."""
        slack = _BRIEFLY if self._answer.cache.state == "hit" else DEADLINE
        return bell(day) + _DUE_AFTER + timedelta(seconds=slack) < self._now

    def _says(self, words):
        return any(words in warning for warning in self._answer.warnings)

    def _replies(self):
        return [
            (self._vendors[name].upstream, one) for name, sent in self._world.sent.items() for one in sent
        ]

    def _wrong_alike(self, days, within):
        for day in days:
            true = self._truth.closes.get(day)
            wrong = [
                (self._vendors[name].upstream, one[day])
                for name in self._world.bent
                for one in self._world.sent[name]
                if one.get(day, true) != true
            ]
            if any(one != other and _near(x, y, within) for one, x in wrong for other, y in wrong):
                return "same wrong close"
        return None

    def _looked_suspended(self, day):
        holders = {name for name, sent in self._world.sent.items() if all(day in one for one in sent)}
        if holders & set(self._sources):
            return None
        if (
            len({up for up, one in self._replies() if one and min(one) < day < max(one) and day not in one})
            > 1
        ):
            return "same hole"
        return day in self._world.called_suspended and "false suspension"

    def _outvoted(self, day):
        """Two upstreams that are wrong alike refute a third, and with it its bar on a day that they deny."""
        source = self._answer.source
        denied = day in self._world.called_suspended and any(day not in s for s in self._world.sent[source])
        served_wrong = [d for d, close in self._rows.items() if close != self._truth.closes.get(d)]
        is_majority = self._verdict == "majority" and source in self._world.bent
        return denied and is_majority and self._wrong_alike(served_wrong, _AGREED)

    def _false_dividend(self, served, true):
        """A wrong split breaks the price limit, so it is never excused."""
        world = self._world
        sound = (self._vendors[name] for name in self._sources if name not in world.bent)
        shown = any(vendor.references and self._shows_every_event(vendor) for vendor in sound)
        lied = self._answer.adjustment.factor_source in world.false_factors
        return lied and not shown and _near(served, true, 0.13) and "false dividend"

    def _shows_every_event(self, vendor):
        """A reference price shows no event after the last bar, nor one that follows a skipped row."""
        closes, last = self._truth.closes, max(self._rows)
        for event in self._truth.events:
            before = SESSIONS[SESSIONS.index(event.date) - 1]
            skipped = vendor.suspensions == "skipped" and not (before in closes and event.date in closes)
            if before <= last and (skipped or event.date > last):
                return False
        return True


def _near(value, true, within):
    return abs(value - true) <= within * max(value, true) + _NOISE
