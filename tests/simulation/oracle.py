"""Judges an answer by the true market and by what vendors sent to its read. It uses none of the policies."""

from collections import Counter
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from crossquote.contracts.series import Bar

from .evidence import MINOR, Evidence, near, upstreams
from .figures import Figures
from .schedule import DEADLINE, METRICS, STALLS, are_independent
from .vendors import AVOIDED_FOR, PAUSE, Read

# What no gateway could know or settle from the read. Each is counted, and nothing else is let pass.
EXCEPTIONS = {
    "lone wrong price": "one upstream had a believable wrong price, and no vendor delivered the true one",
    "same wrong price": "more upstreams sent the same wrong price than sent the true one",
    "true spike": "one upstream alone had a true spike, and another had a believable wrong price",
    "lone wrong event": "one upstream had an event wrong, unconfirmed, and no sound source could be had",
    "confirmed alike": "two upstreams were wrong alike, and so confirmed a wrong return",
    "same wrong event": "more upstreams had an event wrong in the same way than had it right",
    "wrong official figure": "a reference price or a fund's own figure was wrong, and not outvoted",
    "same hole": "two upstreams skipped the same inner day, which is how a suspension shows",
    "false suspension": "more upstreams called a traded day suspended than had a credible bar for it",
    "phantom day": "a vendor sent a bar for a day without trade, and no more upstreams credibly denied it",
    "unproven gap": "vendors only skipped days without trade, at an end of what they sent",
}
_CONFIRMED, _NOISE, _LOOKBACK = 0.0005, 1e-9, timedelta(days=30)
_DUE_AFTER, _BRIEFLY, _DAY = timedelta(hours=3), 300, 86400


class Call(NamedTuple):
    """How a caller waited for its answer."""

    caller: object
    ended: float
    alone: bool  # no other call can have asked the vendors lately


class Judgement:
    def __init__(self, world, request, answer, began, call=None):
        """Without `call`, the history is one of several behind an answer, and only its content is judged."""
        self.violations, self.excused, self.checked = [], Counter(), Counter()
        self._world, self._truth, self._request, self._answer = world, world.truth, request, answer
        self._began, self._call, self._kind = began, call, world.truth.kind
        self._now = world.moment(began)
        self._vendors = {vendor.name: vendor for vendor in world.schedule.vendors}
        self.rows = {bar.date: bar for bar in map(self._bar, answer.rows.data)}
        last = min(request.end, self._now.date())
        self._sessions = [day for day in self._kind.sessions if request.start <= day <= last]
        self._traded = [day for day in self._sessions if day in self._truth.bars]
        self._verdict = answer.corroboration and answer.corroboration.verdict
        read = world.behind[int(answer.provenance.version)] if answer.provenance else Read(self._now)
        if call is None:
            read = read.within(request.start - _LOOKBACK, last)
        self.evidence = Evidence(self._truth, read, answer.source)

        self._insist(not read.unsent, "store", read.unsent[:1])
        if call:
            took, has_asked = call.ended - began, call.caller in world.asked_by
            self._insist(took <= DEADLINE + _NOISE, "deadline", f"took {took:.3f} s")
            self._insist(request.cache != "only" or not has_asked, "cache", "asked a vendor")
            self._check_age()
            self._check_availability()
        if answer.status == "no_data":
            self._check_no_data()
        elif answer.status in ("available", "partial") and self.rows:
            self._check_closes()
            self._check_other_columns()
            self._check_days()
            self._check_figures()
            self._check_confirmed_returns()
        else:
            self._insist(answer.status == "unavailable" and not self.rows, "status", answer.status)

    def _bar(self, row):
        day = date.fromisoformat(row[0])
        return Bar(day, row[1]) if self._kind.type == "fund" else Bar(day, row[4], *row[1:4], *row[5:])

    def _recent_reads(self):
        since = (
            self._began
            - {"miss": 0, "stale": _BRIEFLY, "hit": _DAY}[self._answer.cache.state]
            - DEADLINE * (self._answer.cache.state != "miss")
        )
        return [read for read in self._world.reads if read.ended is not None and read.ended >= since]

    def _insist(self, holds, promise, detail, unless=lambda: None):
        if holds:
            return
        if (exception := unless()) == "minor":  # within the design's thresholds
            self.checked["minor differences"] += 1
        elif exception:
            assert exception in EXCEPTIONS
            self.excused[exception] = 1
        else:
            self.violations.append((promise, detail))

    def _check_age(self):
        answer, cache = self._answer, self._answer.cache
        if cache.state == "hit":
            limit = _DAY if answer.status == "available" or self._request.adjust != "none" else _BRIEFLY
            judged = (self._now - self.evidence.read.began).total_seconds()
            fresh = cache.age_seconds <= _DAY and judged <= limit and self._request.cache != "refresh"
            self._insist(fresh, "cache", f"{answer.status} reused after {cache.age_seconds} s")
        self._insist(cache.state != "stale" or answer.status == "partial", "cache", "stale, yet not partial")

    def _check_no_data(self):
        self.checked["no_data"] += 1
        for day in filter(self._is_due, self._traded):
            self._insist(False, "no_data", f"{day} was traded", lambda day=day: self._looked_suspended(day))

    def _check_closes(self):
        answer, evidence, verdict = self._answer, self.evidence, self._verdict
        self._insist(set(self.rows) <= set(self._sessions), "close", "a row is outside the range")
        self._insist(verdict != "conflict" or answer.status == "partial", "close", "conflict is unstated")
        sent = evidence.served.bars
        as_sent = all(
            day in sent and (answer.adjustment.anchor or row.close == sent[day].close)
            for day, row in self.rows.items()
        )
        self._insist(as_sent, "close", f"the rows are not those that {answer.source} sent")
        if verdict == "confirmed":
            self.checked["confirmed"] += 1
            sources = [self._vendors[name] for name in (answer.source, *answer.corroboration.witnesses)]
            self._insist(upstreams(sources) > 1, "close", "confirmed by its own upstream")
        for day in filter(sent.__contains__, self.rows):
            bar, true = sent[day], self._truth.bars.get(day)
            if self._is_named_as_doubtful(day):
                continue
            if true is None:
                self._insist(
                    False, "close", f"{day} did not trade", lambda d=day: evidence.why_taken_as_traded(d)
                )
                continue
            detail = f"{day} is {bar.close}, not {true.close}, and {verdict}"
            if verdict == "confirmed" and not near(bar.close, true.close, 2 * _CONFIRMED):
                alike = [
                    one for one in evidence.holders(day) if near(one.bars[day].close, bar.close, _CONFIRMED)
                ]
                self._insist(
                    False, "close", detail, lambda alike=alike: upstreams(alike) > 1 and "same wrong price"
                )
            self._insist(near(bar.close, true.close), "close", detail, lambda b=bar: evidence.why_believed(b))

    def _check_other_columns(self):
        """A wrong one is left blank. Where nothing says which vendor is right, the answer says so."""
        sent, evidence = self.evidence.served.bars, self.evidence
        for day, row in self.rows.items():
            bar, true = sent.get(day), self._truth.bars.get(day)
            if not (bar and true) or bar == true or bar.close != true.close or self._kind.type == "fund":
                continue
            if self._is_named_as_doubtful(day):
                continue
            self.checked["wrong columns"] += 1
            for column in ("open", "high", "low", "volume"):
                value = getattr(bar, column)
                # Vendors count trades differently, so only a volume in the wrong unit is wrong.
                within = 0.6 if column == "volume" else MINOR
                if getattr(row, column) is None or near(value, getattr(true, column), within):
                    continue
                allies, rivals = evidence.sides(day, value, column)
                in_dispute = 0 < upstreams(rivals) <= upstreams(allies) and self._says(f"on the {column} of")

                def unless(bar=bar, column=column, allies=allies, rivals=rivals):
                    if column != "volume":
                        return evidence.why_believed(bar, column)
                    is_plain = (
                        self._kind.type != "index"
                        and bar.amount
                        and not near(bar.amount, bar.volume * bar.close)
                    )
                    return not is_plain and upstreams(allies) > upstreams(rivals) and "lone wrong price"

                self._insist(in_dispute, "column", f"the {column} of {day} is {value}", unless)

    def _check_days(self):
        answer = self._answer
        reasons = {d: g.reason for g in answer.coverage.gaps for d in self._sessions if g.start <= d <= g.end}
        counted = answer.coverage.present == len(self.rows)
        self._insist(counted, "gap", f"{answer.coverage.present} present, in {len(self.rows)} rows")
        for day in self._sessions:
            if day in self.rows:
                continue
            self.checked["missing days"] += 1
            reason = reasons.get(day)
            detail = f"{day} is missing as {reason}, and the answer is {answer.status}"
            if reason == "suspended":
                self._insist(day not in self._traded, "gap", detail, lambda d=day: self._looked_suspended(d))
            elif reason == "not_listed":
                self._insist(day < self._truth.listed, "gap", detail)
            elif reason == "not_published":
                self._insist(not self._is_due(day), "gap", detail)
            else:
                self._insist(reason == "unexplained" and answer.status == "partial", "gap", detail)

    def _check_figures(self):
        answer = self._answer
        if self.violations:
            return
        figures, faults = Figures(self.evidence, self._request, answer, self.rows, self._now.date()), []
        if answer.adjustment.anchor:
            self.checked["adjusted rows"] += len(self.rows)
            faults += figures.adjusted_rows()
        for name, metric in answer.metrics.items():
            if name not in METRICS:  # `histories.py` judges the others by these
                continue
            self.checked["withheld figures" if metric.value is None else "figures"] += 1
            faults += figures.metric(name, metric)
        for promise, detail, excuse in faults:
            if excuse == "lone wrong event" and (evidence_lacking := self._why_not_alone()):
                self.violations.append(("witness", f"{detail}, though {evidence_lacking}"))
            else:
                self._insist(False, promise, detail, lambda excuse=excuse: excuse)

    def _why_not_alone(self):
        """One upstream's wrong event passes only unconfirmed, and if no sound source was to be had."""
        if self._answer.adjustment.verdict == "confirmed":
            return "the events are confirmed"
        # A stale answer's read may have had no rows, and so needed no events.
        if self._answer.cache.state == "stale" or not self._call:
            return None
        sound = [one for one in self.evidence.read.sound_sources if one not in self.evidence.foreign]
        return sound and f"{sound[0].name} had the right events"

    def _check_confirmed_returns(self):
        answer, served, truth = self._answer, self.evidence.served.bars, self._truth
        if answer.adjustment.verdict != "confirmed":
            return
        sources = (answer.adjustment.factor_source, *answer.adjustment.witnesses)
        self._insist(upstreams(self._vendors[name] for name in sources) > 1, "witness", "confirmed by itself")
        for name in ("period_return", "interval_return"):
            metric = answer.metrics.get(name)
            if not (metric and metric.value is not None and self._verdict == "confirmed"):
                continue
            self.checked["confirmed returns"] += 1
            is_resumed = metric.start not in served
            first = truth.references.get(min(self.rows)) if is_resumed else truth.close(metric.start)
            growth = truth.growth(min(self.rows) if is_resumed else metric.start, metric.end)
            last = truth.close(metric.end)
            is_right = first and last and near(1 + metric.value, last * growth / first, 4 * _CONFIRMED)
            detail = f"{name} is confirmed as {metric.value}"
            self._insist(is_right, "witness", detail, lambda: self._faults_are_shared() and "confirmed alike")

    def _faults_are_shared(self):
        return not are_independent(self._vendors.values(), self.evidence.read.conduct)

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
        rest = PAUSE if self._call.alone and stalled.total() < 3 else AVOIDED_FOR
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
        """Every source of events is sound, and there are two if a true move may look like an event."""
        conduct, truth = self._world.conduct, self._truth
        keepers = [one for one in self._vendors.values() if one.factors]
        sound = self._healthy(AVOIDED_FOR)
        is_odd = any(abs(truth.bars[day].close / truth.references[day] - 1) > 0.11 for day in self._traded)
        ratios = sorted(event.ratio - 1 for event in truth.events)
        has_twins = any(near(one, other, 0.15) for one, other in pairwise(ratios))
        others = [one for one in self._vendors.values() if one.official]
        is_sound = all(one in sound and not conduct[one.name].factors for one in (*keepers, *others))
        return is_sound and upstreams(keepers) > (is_odd or has_twins)

    def _could_not_be_settled(self):
        evidence = (Evidence(self._truth, read) for read in self._recent_reads())
        return next(filter(None, map(self._left_open, (self.evidence, *evidence))), None)

    def _left_open(self, evidence):
        # Before a listing, any bar that is read refutes its date.
        first = self._request.start - _LOOKBACK
        base = max((day for day in self._truth.bars if day < self._request.start), default=first)
        days = [day for day in self._kind.sessions if base <= day <= self._sessions[-1]]
        for day in days:
            holders, true = evidence.holders(day), self._truth.bars.get(day)
            if true is None and holders:
                if excuse := evidence.why_taken_as_traded(day):
                    return excuse
            elif true:
                for close in {one.bars[day].close for one in holders} - {true.close}:
                    if upstreams(evidence.sides(day, close)[0]) > 1 and not near(close, true.close, 0.002):
                        return "same wrong price"
        # Between two closes, two healthy upstreams show a suspension by skipping it.
        closes = [d for d in self._truth.bars if first <= d <= self._sessions[-1] and evidence.is_final(d)]
        outer = [day for day in self._sessions if not closes or not closes[0] <= day <= closes[-1]]
        idle = [d for d in outer if d not in self._traded and (not closes or self._is_due(d, wait=False))]
        unproven = any(not evidence.shows_no_trade(day) and not evidence.holders(day) for day in idle)
        is_unheard = not any(one.bars or one.suspended or one.listed for one in evidence.replies)
        return (unproven or is_unheard) and (idle or not closes) and "unproven gap"

    def _is_due(self, day, *, wait=True):
        """A reading is reused for five minutes, and a caller may join one that is under way."""
        slack = _BRIEFLY if self._answer.cache.state == "hit" else DEADLINE
        day = self._kind.shifted(day, 2) if self._kind.type == "fund" else day
        return self._kind.bell(day) + _DUE_AFTER + timedelta(seconds=slack * wait) <= self._now

    def _is_named_as_doubtful(self, day):
        return self._answer.status == "partial" and day in self._answer.doubtful_days

    def _says(self, words):
        return any(words in warning for warning in self._answer.warnings)

    def _looked_suspended(self, day):
        return self.evidence.why_taken_as_suspended(day)
