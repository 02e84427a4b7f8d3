"""Answers from the store alone: with current values, or with old ones where that beats a failed read."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from weakref import ref

from cachetools import LRUCache

from ....contracts.answer import Answer, Attempt, Origin
from ....contracts.outcomes import Outcome
from ....contracts.reading import PastRead, Reading, Source
from ....policies import answering
from ....policies.assessment import Assessment, assess, lacks_payouts
from ....policies.calendar import Calendar
from ....policies.freshness import Grade, grade, reusable_until
from ....policies.planning import Plan
from ....policies.renewal import days_held
from ...storage.series_store import SeriesIndex, SeriesStore
from ..registry import ProviderRegistry
from .replies import NO_ROWS, PlannedRead, Replies, Slot, is_empty
from .stored import StoredSeries, StoredValue

_MAX_ROWS_IN_MEMORY = 200_000
_ROWS_FOR_THE_REST = 300  # what an answer weighs without its rows


@dataclass(frozen=True)
class CachedAnswer:
    """What the store makes of one plan. It holds while the index and the calendar stay as they are."""

    answer: Answer
    index: ref[SeriesIndex]  # weak, or each hit would keep one of its outdated versions
    calendar: Calendar
    renewed_at: datetime  # of the oldest value in it
    judged_at: datetime
    until: datetime

    def holds(self, index: SeriesIndex, calendar: Calendar, now: datetime) -> bool:
        return self.judged_at <= now < self.until and self.index() is index and self.calendar == calendar


class Judged(NamedTuple):
    hit: CachedAnswer
    assessment: Assessment  # not kept with the hit, since its many objects would slow the garbage collector


def _asking_nobody(planned: PlannedRead) -> PastRead:
    """Return a read that heard no vendor, so that one with nothing stored does not seem to be missing."""

    def unasked(source: Source, purpose: Literal["factors"] | None) -> Attempt:
        name, detail = source.name, "the store has nothing of it"
        return Attempt(
            provider=name, tier=source.tier, outcome=Outcome.AVOIDED, detail=detail, purpose=purpose
        )

    plan, route, _, now, _ = planned
    series = tuple(unasked(source, None) for source in route.series)
    factors = tuple(unasked(source, "factors") for source in route.factors)
    return PastRead(route.providers, plan.start, plan.last_day, now, True, series, factors)


def _size(hit: CachedAnswer) -> int:
    table = hit.answer.rows.unbuilt
    return min(_ROWS_FOR_THE_REST + (table.weight if table else 0), _MAX_ROWS_IN_MEMORY)


class SeriesCache:
    def __init__(
        self, store: SeriesStore, providers: ProviderRegistry, reuse_for: float, origin: Origin
    ) -> None:
        self._store, self._providers, self._origin = store, providers, origin
        self._reuse_for = timedelta(seconds=reuse_for)
        self._hits: LRUCache[tuple[str, Plan], CachedAnswer] = LRUCache(_MAX_ROWS_IN_MEMORY, getsizeof=_size)

    async def stored(self, planned: PlannedRead, index: SeriesIndex | None = None) -> StoredSeries:
        index = index or await self._store.index(planned.route.key)
        return await StoredSeries.load(self._store, Replies(self._providers, planned), index, self._reuse_for)

    async def fresh(self, planned: PlannedRead) -> Answer | None:
        plan, route, calendar, now, _ = planned
        index = await self._store.index(route.key)
        hit = self._hits.get((route.providers, plan))
        if not (hit and hit.holds(index, calendar, now)):
            if not index.stretches and not index.reads:
                return None
            if (judged := self.judge(planned, await self.stored(planned, index))) is None:
                return None
            hit = judged.hit
        return answering.as_hit(hit.answer, max(now - hit.renewed_at, timedelta()))

    def judge(self, planned: PlannedRead, stored: StoredSeries) -> Judged | None:
        """Judge the current values, if a read of these days has lately asked whomever else it could."""
        plan, route, calendar, now, budget = planned
        chosen, renewal = stored.current(), stored.renewal
        read = next((one for one in stored.index.reads if renewal.is_covered_by(one, route.providers)), None)
        if read is None or not {(source.name, kind) for source, kind in chosen} >= set(read.gave):
            if budget.cache != "only" or not chosen:
                return None
            read = _asking_nobody(planned)
        times = [held.stretch.renewed_at for held in chosen.values()]
        assessment = self._assessment(planned, chosen, read, max([read.read_at, *times]))
        until = min(
            [
                reusable_until(assessment, read, self._reuse_for),
                *(renewal.current_until(held.stretch) for held in chosen.values()),
            ]
        )
        is_past = read in stored.index.reads
        if not is_past and grade(assessment) is not Grade.SOUND:  # those not asked might have set it right
            return None
        if is_past and lacks_payouts(plan, assessment.factors, assessment.choice) and budget.cache != "only":
            asked = {attempt.provider for attempt in read.supporting_attempts}
            unasked = (source for source in route.factors if source.name not in asked)
            if any(map(Replies(self._providers, planned).lists_payouts, unasked)):
                return None
        served = assessment.choice.primary.name if assessment.choice else None
        if until <= now or stored.are_disputed(chosen, served):
            return None
        answer = answering.compose(assessment, self._origin)
        hit = CachedAnswer(answer, ref(stored.index), calendar, min(times, default=read.read_at), now, until)
        if is_past:
            self._hits[route.providers, plan] = hit
        return Judged(hit, assessment)

    async def instead_of(self, failed: Answer, planned: PlannedRead) -> Answer:
        """Return an answer from old values, marked stale, if it has more days and nothing disputes it."""
        if 0 < failed.coverage.expected == failed.coverage.present:
            return failed
        plan, now, stored = planned.plan, planned.now, await self.stored(planned)
        chosen = stored.at_any_age()
        series = {source.name: held for (source, kind), held in chosen.items() if kind == "series"}
        # This runs after the deadline, when vendors are down and calls pile up. Judging is what costs.
        if all(
            days_held(one.value, plan.start, plan.last_day) <= failed.coverage.present
            for one in series.values()
        ):
            return failed
        old = answering.compose(self._assessment(planned, chosen, _asking_nobody(planned), now), self._origin)
        if old.coverage.present <= failed.coverage.present or stored.are_disputed(chosen, old.source):
            return failed
        used = (old.source, old.adjustment.factor_source)
        oldest = min(held.stretch.renewed_at for (source, _), held in chosen.items() if source.name in used)
        return answering.as_stale(old, failed, now - oldest)

    def _assessment(
        self, planned: PlannedRead, chosen: Mapping[Slot, StoredValue], read: PastRead, at: datetime
    ) -> Assessment:
        """Judge the stored values. The past read's attempts stand for the providers that have none."""
        replies, plan = Replies(self._providers, planned._replace(now=at)), planned.plan
        made: dict[Slot, Attempt] = {}
        for (source, kind), held in chosen.items():
            attempt = Attempt(provider=source.name, tier=source.tier, outcome=Outcome.OK)
            if is_empty(value := held.within(plan.query)):
                attempt = attempt.with_outcome(Outcome.EMPTY, NO_ROWS)
            else:
                replies.add(source.name, value)
            made[source, kind] = attempt
        past = {(one.provider, one.purpose): one for one in (*read.attempts, *read.supporting_attempts)}
        attempts = (
            replies.graded(own) if (own := made.get(replies.slot(source))) else past.get((source.name, None))
            for source in planned.route.series
        )
        supporting = (
            replies.for_factors(source, own)
            if (own := made.get(replies.slot(source, factors=True)))
            else past.get((source.name, "factors"))
            for source in (planned.route.factors if plan.has_events else ())
        )
        reading = Reading(
            start=plan.start,
            end=plan.last_day,
            read_at=at,
            candidates=replies.candidates,
            factors=replies.found,
            waited_for_factors=read.waited_for_factors,
            attempts=tuple(filter(None, attempts)),
            supporting_attempts=tuple(filter(None, supporting)),
        )
        return assess(plan, reading, planned.calendar, at, replies.choice)
