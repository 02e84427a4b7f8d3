"""Words what an answer says: what is unsure, why there are no rows, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING

from ..contracts.answer import Attempt, Gap, GapReason
from ..contracts.arrays import positions
from ..contracts.errors import counted
from ..contracts.notices import Notice, coded
from ..contracts.outcomes import Outcome
from ..contracts.series import Bars
from .calendar import DAY, NAV_DUE_SESSIONS
from .planning import LOOKBACK, Plan
from .resampling import period_of

if TYPE_CHECKING:  # a server starts without the rules
    from .assessment import Assessment
    from .coverage import Covered
    from .ranking import Choice, Ranked

SANDBOX = "Sandbox: these numbers are made up. They come from stand-in vendors on this machine."
MADE_UP_SNAPSHOT = "Sandbox: these numbers are made up. The snapshot was taken from stand-in vendors."
NAV_LAG = (
    "A NAV counts from its announcement date. Where that is unknown, it counts from "
    f"{NAV_DUE_SESSIONS} trading days after its own date."
)

AS_TRADED = "Ask for rows as traded (adjust none), or for a range whose splits and distributions are known."

_MOST_NAMED = 3
_GAP_EVIDENCE: dict[GapReason, str] = {
    "suspended": "trading was suspended",
    "not_listed": "it was not yet listed",
    "delisted": "it was no longer listed",
    "not_published": "no value has been published",
    "unexplained": "no value could be read",
}
_REMEDIES: dict[Outcome, str] = {
    Outcome.UNREACHABLE: "Check the network and any proxy settings (HTTPS_PROXY), then try again.",
    Outcome.TIMEOUT: "Try again; on a slow network, raise `deadline` under [routing].",
    Outcome.AUTH_FAILED: "Renew the credentials of the provider that refused them.",
    Outcome.PARTIAL: "Try again later: the vendor may not have loaded every day yet.",
    Outcome.EMPTY: "Check the code and the dates: an empty reply does not prove that there is no data.",
    Outcome.INVALID_RESULT: "Try another provider; if the reply stays invalid, report it.",
    Outcome.VENDOR_ERROR: "Try again later.",
}


def ceiling(day: date) -> Notice:
    text = f"This gateway is held to {day}: nothing later is shown, and no request can lift that."
    return Notice("ceiling", text)


def span(start: date, end: date) -> str:
    return f"on {start}" if start == end else f"from {start} to {end}"


def causes(attempts: Sequence[Attempt]) -> str:
    def cause(attempt: Attempt) -> str:
        return f"{attempt.provider}: {attempt.outcome}" + (f" ({attempt.detail})" if attempt.detail else "")

    return "; ".join(dict.fromkeys(cause(one) for one in attempts if one.outcome is not Outcome.OK))


def next_step(attempts: Sequence[Attempt]) -> str:
    outcomes = {attempt.outcome for attempt in attempts}
    steps = [remedy for outcome, remedy in _REMEDIES.items() if outcome in outcomes][:2]
    if times := [attempt.retry_at for attempt in attempts if attempt.retry_at]:
        steps.append(f"A provider that is on hold can be asked again at {min(times).isoformat()}.")
    elif Outcome.RATE_LIMITED in outcomes:
        steps.append("Send fewer requests at once, then try again.")
    return " ".join(steps) or "Try again later."


def unproven_start(choice: Choice, covered: Covered) -> date | None:
    """Return the first day that any source knows, if all gaps lie before it and no listing says why."""
    first, lost = choice.evidence.first_known, covered.unexplained
    return first if first and lost and lost[-1] < first and not choice.evidence.listed else None


def nothing_before(first: date) -> str:
    return f"No source gave a value before {first}: its history may begin there, or only their records."


def step_before(first: date, attempts: Sequence[Attempt]) -> str:
    if failed := [attempt for attempt in attempts if not attempt.outcome.answered]:
        return f"Ask from {first} on. A provider that failed may have earlier days. {next_step(failed)}"
    return f"Ask from {first} on. Earlier days, if there are any, need another provider."


def nothing_to_read(plan: Plan) -> str:
    if plan.start > plan.last_day:
        limit = f"was not public by {plan.request.as_of}" if plan.request.as_of else "is in the future"
        return f"The range that starts on {plan.start} {limit}."
    return f"The {plan.instrument.market} market was closed {span(plan.start, plan.last_day)}."


def nobody_serves(plan: Plan) -> str:
    who = (
        f"{plan.request.provider} is off or does not serve"
        if plan.request.provider
        else "No enabled provider serves"
    )
    return f"{who} {plan.instrument.symbol} {span(plan.start, plan.last_day)}."


def age(elapsed: timedelta) -> str:
    seconds = int(elapsed.total_seconds())
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def no_values(choice: Choice, plan: Plan) -> str:
    gaps = choice.primary.covered.gaps()
    facts = [f"{span(gap.start, gap.end)} {_GAP_EVIDENCE[gap.reason]}" for gap in gaps[:3]]
    reasons = {gap.reason for gap in gaps}
    if "not_listed" in reasons:
        facts.append(f"its history starts on {choice.evidence.listed}")
    if "delisted" in reasons:
        facts.append(f"it was delisted on {choice.evidence.delisted}")
    return (
        f"{plan.instrument.symbol} has no values here: {'; '.join(facts)}." if gaps else nothing_to_read(plan)
    )


def no_base(choice: Choice, plan: Plan) -> str:
    if choice.primary.covered.base_lost:
        cause = f"The last close before {plan.start} could not be read."
    elif choice.evidence.listed and choice.evidence.listed >= plan.start:
        cause = f"There is no close before {plan.start}: the history starts on {choice.evidence.listed}."
    else:
        cause = f"There was no close in the {LOOKBACK.days} days before {plan.start}."
    return f"{cause} interval_return runs from the first close in the range."


def no_factors(assessment: Assessment) -> str:
    """Say why splits and distributions are not known for some days, or for any."""
    asked = assessment.reading.factor_attempts
    if factors := assessment.factors:
        failed = causes(asked)
        return factors.extent + (f" Other sources failed: {failed}." if failed else "")
    if not asked:
        return "No enabled provider has this instrument's splits and distributions."
    return f"Splits and distributions could not be read: {causes(asked) or 'they do not cover this range'}."


def why_not_adjusted(assessment: Assessment, choice: Choice) -> str:
    factors, primary = assessment.factors, choice.primary
    first, last = (primary.base or primary.bars[0]).date, primary.bars[-1].date
    doubt = factors and (factors.doubt_between(first, last) or next(iter(factors.undated.values()), None))
    return doubt or no_factors(assessment)


def doubtful_closes(choice: Choice) -> dict[date, str]:
    spikes = {day: _spike(choice.primary, day) for day in choice.primary.spikes}
    return spikes | {day: f"Vendors disagree on {day}" for day in choice.finding.unsettled}


def _spike(one: Ranked, day: date) -> str:
    return f"Neither the prices around it nor another upstream bear out {one.name}'s close on {day}"


def shortfall(assessment: Assessment, choice: Choice, unadjusted: int) -> tuple[str | None, str | None]:
    """Return why an answer with rows is partial and the next step, or nothing if it is sound."""
    primary, factors = choice.primary, assessment.factors
    first, last = primary.bars[0].date, primary.bars[-1].date
    steps = [d for d in (factors.doubts if factors else ()) if d.of_closes and first < d.date <= last]
    in_conflict, lost = choice.finding.report.verdict == "conflict", primary.covered.unexplained
    begins = None if in_conflict else unproven_start(choice, primary.covered)
    reasons = [
        "Vendors disagree." if in_conflict else None,
        "Trading days are missing." if lost else None,
        nothing_before(begins) if begins else None,
        f"{_spike(primary, primary.spikes[0])}." if primary.spikes else None,
        f"Left out: {counted(unadjusted, 'row')} that cannot be adjusted." if unadjusted else None,
        why_not_adjusted(assessment, choice) if unadjusted else steps[0].reason if steps else None,
    ]
    if not any(reasons):
        return None, None
    if begins:
        step = step_before(begins, assessment.reading.attempts)
    elif in_conflict or lost:
        step = "Check the days named before relying on them, or try again in five minutes."
    elif unadjusted:
        step = AS_TRADED
    else:
        step = "Check the day named against another source, or ask for a range on one side of it."
    return " ".join(filter(None, reasons)), step


def when_to_ask(assessment: Assessment, choice: Choice) -> str:
    """Return the next step for a range that has no values, or none yet."""
    plan, calendar, now = assessment.plan, assessment.calendar, assessment.reading.read_at
    waiting = [gap.end for gap in choice.primary.covered.gaps() if gap.reason == "not_published"]
    if plan.request.as_of or not waiting or waiting[-1] <= calendar.due_through(plan.basis, now):
        return "Ask for other dates."
    if plan.basis == "unit_nav":
        return f"A NAV comes in the evening, or up to {NAV_DUE_SESSIONS} trading days later. Ask again then."
    close = calendar.close(waiting[-1])
    if now >= close:
        return "The market has closed, and vendors have yet to load the day. Use quotes for its last price."
    state = "is open" if now >= calendar.opening(waiting[-1]) else "has yet to open"
    return (
        f"The market {state}, so use quotes for the latest price. "
        f"Today's bar comes after the close at {close:%H:%M} ({close.tzinfo})."
    )


def _is_paused(attempt: Attempt) -> bool:
    """Tell whether a vendor refuses us for now. That gets a notice of its own."""
    return attempt.outcome is Outcome.RATE_LIMITED and attempt.retry_at is not None and not attempt.queued


def doubts(assessment: Assessment, choice: Choice) -> list[Notice]:
    """Return the notices of an answer that has rows, gravest first."""
    paused = (
        f"{attempt.provider} is paused until {attempt.retry_at.isoformat()}: {attempt.detail}."
        for attempt in assessment.reading.attempts
        if attempt.retry_at and _is_paused(attempt)
    )
    return [
        *coded("witnesses", _about_witnesses(assessment, choice)),
        *coded("outliers", _about_outliers(choice)),
        *coded("incomplete", _about_days(choice, choice.primary.covered)),
        *coded("events", _about_events(assessment, choice)),
        *coded("incomplete", _about_periods(assessment, choice)),
        *coded("outliers", _about_extremes(choice.primary.bars)),
        *coded("remark", choice.primary.candidate.series.notes),
        *coded("paused", paused),
        *coded("fallback", _about_queues(assessment, choice)),
    ]


def _about_queues(assessment: Assessment, choice: Choice) -> Iterator[str]:
    served = choice.primary.name
    better = takewhile(lambda attempt: attempt.provider != served, assessment.reading.attempts)
    if passed_over := [attempt.provider for attempt in better if attempt.queued]:
        yield (
            f"The rows are {served}'s. Too many requests were waiting for {' and '.join(passed_over)}, "
            "which would otherwise come first."
        )


def _about_extremes(bars: Bars) -> Iterator[str]:
    if odd := positions((bars.low > bars.close) | (bars.high < bars.close)):
        days, first = counted(len(odd), "day"), bars.day(odd[0])
        yield f"The close lies outside the day's high and low on {days}, first on {first}."


def _about_outliers(choice: Choice) -> Iterator[str]:
    primary = choice.primary
    for one in choice.ranked:
        if one.spikes:
            served = "" if one is primary else f" The rows are {primary.name}'s."
            yield f"{_spike(one, one.spikes[0])}.{served}"
    if strays := [
        one for one in primary.outliers if one.column != "close" and one.date >= primary.bars[0].date
    ]:
        day, column, value = strays[0]
        yield (
            f"{counted(len(strays), 'price is', 'prices are')} left blank, being out of line with the day's "
            "close or the other vendors' bars. "
            f"The first is {primary.name}'s {column} of {value:.10g} on {day}."
        )


def _about_witnesses(assessment: Assessment, choice: Choice) -> Iterator[str]:
    report = choice.finding.report
    if report.disputes:
        worst = report.disputes[0]
        values = ", ".join(f"{provider} {value:.10g}" for provider, value in worst.values.items())
        days = f"{counted(report.dispute_count, 'day')}, most on {worst.date} ({values})"
        if report.verdict == "conflict":
            yield f"Vendors disagree on {days}, and nothing settles it. The rows are {choice.primary.name}'s."
        elif report.verdict == "majority":
            yield f"Vendors disagree on {days}. The rows are {choice.primary.name}'s, with the majority."
        else:
            yield f"Vendors differ slightly on {days}."
    if report.verdict == "single_source":
        asked = (one for one in assessment.reading.attempts if one.provider != choice.primary.name)
        others = causes([one for one in asked if not _is_paused(one)])
        yield "No independent vendor checked these values" + (f": {others}." if others else ".")
    elif report.verdict == "partly_checked":
        days_were = counted(report.days_compared, "day was", "days were")
        yield f"No single witness has every day; {days_were} checked."
    elif unchecked := len(choice.primary.bars) + bool(choice.primary.base) - report.days_compared:
        yield f"No independent vendor checked {unchecked} of the days."


def _about_days(choice: Choice, covered: Covered) -> Iterator[str]:
    def listed(gaps: Sequence[Gap]) -> str:
        more = f" and in {len(gaps) - 3} more gaps" if len(gaps) > 3 else ""
        return ", ".join(span(gap.start, gap.end) for gap in gaps[:3]) + more

    gaps = covered.gaps()
    if lost := [gap for gap in gaps if gap.reason == "unexplained"]:
        days_are = counted(len(covered.unexplained), "trading day is", "trading days are")
        yield f"{days_are} missing without explanation: {listed(lost)}."
    if outvoted := choice.evidence.outvoted:
        yield (
            f"A vendor has bars for {counted(len(outvoted), 'day')}, first on {outvoted[0]}, that more "
            "vendors call suspended. Such bars are left out."
        )
    if unknown := choice.evidence.unknown_days:
        yield (
            f"The trading calendar is unknown {span(unknown[0], unknown[-1])}"
            ", so a holiday there counts as a missing day."
        )
    elif lost and choice.evidence.provisional:
        yield "The trading calendar is provisional here, and the exchanges may have added a holiday."


def _about_events(assessment: Assessment, choice: Choice) -> Iterator[str]:
    plan, factors, bars = assessment.plan, assessment.factors, choice.primary.bars
    if factors is None:
        yield f"{no_factors(assessment)} The rows are as traded, and may jump on an ex-date."
        return
    first, last = (choice.primary.base or bars[0]).date, bars[-1].date
    crossed = [doubt.reason for doubt in factors.doubts if first < doubt.date <= last]
    yield from list(dict.fromkeys(crossed))[:_MOST_NAMED]
    if not (crossed or (factors.covers(first) and factors.covers(last)) or factors.undated):
        yield factors.extent
    yield from [note for day, note in factors.notes.items() if first < day <= last][-_MOST_NAMED:]
    alone = factors.check.unchecked if plan.needs_factors else ()
    if first_alone := next(filter(factors.covers, alone), None):
        failed = causes(assessment.reading.factor_attempts)
        last_alone = next(filter(factors.covers, reversed(alone)))
        days = span(first_alone, last_alone) if factors.check.witnesses else "in this range"
        yield f"No second vendor checked the splits and distributions {days}{failed and ': '}{failed}."
    events = [event.date for event in factors.events if bars[0].date < event.date <= bars[-1].date]
    if events and plan.request.adjust == "none":
        spanned = counted(len(events), "split or distribution,", "splits or distributions, the last")
        yield (
            f"The rows are not adjusted and span {spanned} on "
            f"{events[-1]}. Take returns from the metrics, or ask for adjusted rows."
        )


def _about_periods(assessment: Assessment, choice: Choice) -> Iterator[str]:
    plan, bars = assessment.plan, choice.primary.bars
    opens, _ = period_of(bars[0].date, plan.request.frequency)
    _, closes = period_of(bars[-1].date, plan.request.frequency)
    if assessment.calendar.possible_sessions(opens, plan.start - DAY):
        yield f"The first {plan.request.frequency} bar covers only part of its period, from {bars[0].date}."
    if assessment.calendar.possible_sessions(bars[-1].date + DAY, closes):
        yield f"The last {plan.request.frequency} bar covers only part of its period, to {bars[-1].date}."
