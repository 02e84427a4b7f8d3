"""Chooses the one series that is served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

from ..contracts.answer import Verdict
from ..contracts.arrays import among, dates_of, days_of, union
from ..contracts.reading import Candidate
from ..contracts.series import Bar, Bars
from .as_of import end_of, known_candidates
from .calendar import Calendar
from .checks import on_real_days
from .column_votes import PRICES, Dissent, days_apart, dissents_from
from .corroboration import Closes, Finding, closes_of, corroborate, days_in_conflict, standings
from .coverage import Covered, Evidence
from .moves import Moves
from .outliers import Outlier, Witnesses, find_outliers, without_outliers
from .planning import Plan


@dataclass(frozen=True)
class Ranked:
    """A candidate, with what was measured of it for one request."""

    candidate: Candidate
    whole: Bars  # `earlier`, and then `bars`
    first: int  # where `bars` begin in it
    base: Bar | None  # the last close before the range, where the plan needs one
    covered: Covered
    complete: bool
    lacks_base: bool
    outliers: Sequence[Outlier]  # in `whole`, where all but the closes are now blank
    outvoted: Sequence[Dissent] = ()  # values in the range that most upstreams contradict, now left blank

    @cached_property
    def bars(self) -> Bars:
        """The bars within the plan's range."""
        return self.whole[self.first :]

    @property
    def earlier(self) -> Bars:
        """The bars before the range, which show what an ordinary move is."""
        return self.whole[: self.first]

    @property
    def used(self) -> Bars:
        """The bars that the answer's figures use, which start at the base if there is one."""
        return self.whole[self.first - 1 :] if self.base else self.bars

    @property
    def screened(self) -> Candidate:
        """The candidate with only its bars in the range, and with its outliers left blank."""
        return replace(self.candidate, series=replace(self.candidate.series, bars=self.bars))

    @property
    def spikes(self) -> list[date]:
        """The days that the answer uses, and whose close is an outlier."""
        if not (self.outliers and self.bars):
            return []
        first = self.used.day(0)
        return [one.date for one in self.outliers if one.column == "close" and one.date >= first]

    @property
    def name(self) -> str:
        return self.candidate.source.name


@dataclass(frozen=True)
class Choice:
    primary: Ranked
    ranked: Sequence[Ranked]
    finding: Finding
    evidence: Evidence
    needs_votes: bool  # the series lie apart in some open, high, low or size

    @property
    def settled(self) -> bool:
        """Whether the result is good enough to stop asking vendors."""
        return self.primary.complete and self.finding.report.verdict != "conflict" and not self.primary.spikes

    @property
    def has_all_prices(self) -> bool:
        """Whether it is settled, and also has the close before the range if that is needed."""
        return self.settled and not self.primary.lacks_base

    @property
    def doubtful_closes(self) -> frozenset[date]:
        return self.finding.unsettled | {one.date for one in self.primary.outliers if one.column == "close"}

    def dissents(self) -> list[Dissent]:
        """Return the objections to the served bars, and to the values that were outvoted and left blank."""
        if not self.needs_votes:
            return []
        others = [one.screened for one in self.ranked if one is not self.primary]
        return [*self.primary.outvoted, *dissents_from(self.primary.candidate, self.primary.bars, others)]


def choose(plan: Plan, candidates: Sequence[Candidate], calendar: Calendar, now: datetime) -> Choice | None:
    """Rank by coverage, outliers, priority and newest data. The order of `candidates` does not matter."""
    if as_of := plan.request.as_of:
        candidates = known_candidates(plan, as_of, candidates, calendar)
        now = min(now, end_of(as_of, calendar.market))
    if not candidates:
        return None
    evidence = Evidence(plan, candidates, calendar, now)
    measured = [_measure(plan, one, candidates, evidence, calendar) for one in candidates]
    shown = [one.bars for one in measured]
    needs_votes = len(shown) > 1 and len(days_apart(shown, union(*(one.days for one in shown)))) > 0
    ranked = sorted(_without_outvoted(measured) if needs_votes else measured, key=_rank)
    finding = _with_wider_dispute(corroborated(ranked), ranked, plan)
    primary = next(one for one in ranked if one.name == finding.primary)
    return Choice(primary, ranked, finding, evidence, needs_votes)


def corroborated(ranked: Sequence[Ranked]) -> Finding:
    """Compare the closes, leaving out the spikes of a witness that otherwise agrees."""
    best = _closes(ranked[0])

    def heard(witness: Ranked) -> Closes:
        rest = _closes(witness, leaving_out=witness.spikes)
        return _closes(witness) if witness.spikes and days_in_conflict(best, rest)[0] else rest

    finding, base = corroborate([best, *map(heard, ranked[1:])]), ranked[0].base
    if base is None or base.date not in finding.unsettled:
        return finding

    def with_base(witness: Ranked) -> Closes:
        """A witness without a bar in the range can still settle the close before it."""
        if witness.bars or any(one.date == base.date for one in witness.outliers):
            return heard(witness)
        return closes_of(witness.candidate, witness.earlier.between(base.date, base.date))

    return corroborate([best, *map(with_base, ranked[1:])])


def _with_wider_dispute(finding: Finding, ranked: Sequence[Ranked], plan: Plan) -> Finding:
    """Put all days in doubt if the primary is contradicted on those where it can be compared."""
    position, primary = next((at, one) for at, one in enumerate(ranked) if one.name == finding.primary)
    if len(ranked) == 1 or finding.report.days_compared == len(primary.used):
        return finding
    candidates = [one.candidate for one in ranked]
    if standings(candidates, plan.query)[position].trusted:
        return finding
    whole = [closes_of(one.candidate, one.whole) for one in ranked]
    wider = corroborate([whole.pop(position), *whole])
    if wider.primary == finding.primary and wider.report.verdict != "conflict":
        return finding
    witnesses = Witnesses(candidates, primary.candidate.source.upstream)
    unchecked = set(dates_of(primary.used.days[~witnesses.bear_out_closes(primary.used)]))
    report = wider.report.model_copy(
        update={"verdict": "conflict", "days_compared": finding.report.days_compared}
    )
    return Finding(finding.primary, report, finding.unsettled | unchecked)


def _without_outvoted(measured: Sequence[Ranked]) -> Sequence[Ranked]:
    """Leave blank each open, high, low or size that most upstreams contradict. That takes three series."""
    if len(measured) < 3:
        return measured
    voters = [one.screened for one in measured]

    def checked(one: Ranked) -> Ranked:
        others = [voter for voter in voters if voter.source.name != one.name]
        lost = [vote for vote in dissents_from(one.candidate, one.bars, others) if vote.outvoted]
        blanks = [Outlier(vote.date, vote.column, vote.served) for vote in lost]
        return replace(one, whole=without_outliers(one.whole, blanks), outvoted=lost)

    return [checked(one) for one in measured]


def verdicts_with(name: str, choice: Choice) -> dict[str, Verdict]:
    """Return the verdict on one provider's series against each other provider's."""
    closes = {one.name: _closes(one) for one in choice.ranked}
    own = closes.pop(name)
    return {other: corroborate([own, theirs]).report.verdict for other, theirs in closes.items()}


def _measure(
    plan: Plan, candidate: Candidate, everyone: Sequence[Candidate], evidence: Evidence, calendar: Calendar
) -> Ranked:
    query = plan.query
    # The days are checked again, because the calendar may have grown since the series was read.
    held = on_real_days(candidate.series.bars.between(query.start, query.end), query, calendar)
    if len(evidence.void):
        held = held.where(~among(held.days, evidence.void))
    covered = evidence.cover(held.days)
    outliers = find_outliers(
        Moves(held, evidence.limits(held.days)), Witnesses(everyone, candidate.source.upstream)
    )
    first = held.position(plan.start)
    has_bars = first < len(held)
    complete = not covered.unexplained and (has_bars or evidence.exists)
    base = held[first - 1] if covered.base and plan.needs_base and has_bars else None
    lacks_base = plan.needs_base and covered.base_lost
    return Ranked(
        candidate, without_outliers(held, outliers), first, base, covered, complete, lacks_base, outliers
    )


def _rank(one: Ranked) -> tuple[int, bool, bool, int, int, int, int, str]:
    first, newest = (one.bars.day(0), one.bars.day(-1)) if one.bars else (date.max, date.min)
    outliers = sum(outlier.date >= first for outlier in one.outliers)
    flaws = len(one.spikes), outliers + sum(vote.column in PRICES for vote in one.outvoted)
    coverage = len(one.covered.unexplained) + flaws[0], not one.bars, one.lacks_base
    return *coverage, *flaws, one.candidate.source.priority, -newest.toordinal(), one.name


def _closes(one: Ranked, leaving_out: Sequence[date] = ()) -> Closes:
    bars = one.used
    return closes_of(
        one.candidate, bars.where(~among(bars.days, days_of(leaving_out))) if leaving_out else bars
    )
