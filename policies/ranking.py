"""Choosing the one series that is served."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from ..contracts.answer import Verdict
from ..contracts.reading import Candidate
from ..contracts.series import Bar
from .as_of import end_of, known_candidates
from .calendar import Calendar
from .checks import is_real_day
from .corroboration import Finding, Testimony, corroborate
from .coverage import Covered, Evidence
from .planning import Plan


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    bars: Sequence[Bar]  # within the plan's range
    base: Bar | None  # the last close before it, where the plan needs one
    covered: Covered
    complete: bool
    lacks_base: bool

    @property
    def name(self) -> str:
        return self.candidate.source.name


@dataclass(frozen=True)
class Choice:
    primary: Ranked
    ranked: Sequence[Ranked]
    finding: Finding
    evidence: Evidence

    @property
    def settled(self) -> bool:
        """Good enough to stop asking."""
        return self.primary.complete and self.finding.report.verdict != "conflict"


def choose(plan: Plan, candidates: Sequence[Candidate], calendar: Calendar, now: datetime) -> Choice | None:
    """Ranks by coverage, then priority, then newest data. The order of `candidates` does not matter."""
    if as_of := plan.request.as_of:
        candidates, now = (
            known_candidates(plan, candidates, calendar),
            min(now, end_of(as_of, calendar.market)),
        )
    if not candidates:
        return None
    evidence = Evidence(plan, candidates, calendar, now)
    ranked = sorted((_measure(plan, candidate, evidence, calendar) for candidate in candidates), key=_rank)
    finding = corroborate([_testimony(one) for one in ranked])
    return Choice(next(one for one in ranked if one.name == finding.primary), ranked, finding, evidence)


def verdicts_with(name: str, choice: Choice) -> dict[str, Verdict]:
    """How one provider's series compares with each other's."""
    testimonies = {one.name: _testimony(one) for one in choice.ranked}
    own = testimonies.pop(name)
    return {other: corroborate([own, theirs]).report.verdict for other, theirs in testimonies.items()}


def _measure(plan: Plan, candidate: Candidate, evidence: Evidence, calendar: Calendar) -> Ranked:
    query = plan.query
    # Again by the calendar, which may have grown since the series was checked.
    by_day = {
        bar.date: bar
        for bar in candidate.series.bars
        if query.start <= bar.date <= query.end
        and is_real_day(bar.date, query, calendar)
        and bar.date not in evidence.unannounced
        and bar.date not in evidence.outvoted
    }
    covered = evidence.cover(by_day)
    bars = [bar for day, bar in by_day.items() if day >= plan.start]
    # Without a calendar, no rows at all prove nothing.
    complete = not covered.unexplained and bool(bars or (evidence.exists and not evidence.doubtful_days))
    base = by_day[covered.base] if covered.base and plan.needs_base and bars else None
    return Ranked(candidate, bars, base, covered, complete, plan.needs_base and covered.base_lost)


def _rank(one: Ranked) -> tuple[int, bool, bool, int, int, str]:
    newest = one.bars[-1].date if one.bars else date.min
    priority = one.candidate.source.priority
    return len(one.covered.unexplained), not one.bars, one.lacks_base, priority, -newest.toordinal(), one.name


def _testimony(one: Ranked) -> Testimony:
    closes = {bar.date: bar.close for bar in (one.base, *one.bars) if bar}
    return Testimony(one.name, one.candidate.source.upstream, closes, one.candidate.series.decimals)
