"""Answering from the cache: with a fresh reading, or with an old one where that beats a failed read."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from operator import attrgetter

from cachetools import LRUCache

from ....contracts.answer import Answer, Origin
from ....contracts.reading import Reading
from ....policies import answering
from ....policies.assessment import Assessment, assess
from ....policies.calendar import Calendar
from ....policies.corroboration import standings, still_stands
from ....policies.freshness import Grade, grade, reusable_until
from ....policies.planning import Plan
from ...storage.readings import Entry, Readings

_OLD_READINGS_TRIED = 4
_NEWER_READINGS_HEARD = 8  # each may have to be loaded before a hit
_CLOCKS_DIFFER_BY = timedelta(seconds=5)  # at most, between replicas
_MAX_ROWS_IN_MEMORY = 50_000


@dataclass(frozen=True)
class _Judged:
    """What one reading makes of one plan under one calendar. None of it depends on the time of asking."""

    calendar: Calendar
    grade: Grade
    reusable_until: datetime
    answer: Answer
    stands_against: set[str] = field(default_factory=set)  # digests of newer readings


def _size(judged: _Judged) -> int:
    return min(200 + judged.answer.rows.total, _MAX_ROWS_IN_MEMORY)  # the rest weighs as much as many rows


def _most_days(reading: Reading, plan: Plan) -> int:
    """Return a bound on the days of any answer from this reading."""
    day = attrgetter("date")
    series = (candidate.series.bars for candidate in reading.candidates)
    counts = (
        bisect_right(bars, plan.last_day, key=day) - bisect_left(bars, plan.start, key=day) for bars in series
    )
    return max(counts, default=0)


def _refutes(newest: Reading | None, old: Answer, its_reading: Reading, plan: Plan) -> bool:
    """Return whether the newest reading refutes an old answer, if only by the closes before its range."""
    if newest is None or newest.read_at <= its_reading.read_at:
        return False
    served = [one.source.name for one in its_reading.candidates].index(old.source or "")
    return standings([*its_reading.candidates, *newest.candidates], plan.query)[served].refuted


class SeriesCache:
    def __init__(self, readings: Readings, reuse_for: float, origin: Origin) -> None:
        self._readings, self._reuse_for, self._origin = readings, timedelta(seconds=reuse_for), origin
        self._judged: LRUCache[tuple[str, Plan], _Judged] = LRUCache(_MAX_ROWS_IN_MEMORY, getsizeof=_size)

    async def add(self, key: str, assessment: Assessment) -> None:
        if (its_grade := grade(assessment)) > Grade.FAILED:
            await self._readings.add(key, assessment.reading, its_grade)

    async def fresh(self, key: str, plan: Plan, calendar: Calendar, now: datetime) -> Answer | None:
        if (best := await self._best(key, plan, calendar, now)) is None:
            return None
        return answering.as_hit(best[0].answer.detached(), max(now - best[1].read_at, timedelta()))

    async def fresh_reading(self, key: str, plan: Plan, calendar: Calendar, now: datetime) -> Reading | None:
        best = await self._best(key, plan, calendar, now)
        return best and await self._readings.load(best[1])

    async def _best(
        self, key: str, plan: Plan, calendar: Calendar, now: datetime
    ) -> tuple[_Judged, Entry] | None:
        """Return the best reading that may be reused, and of equals the newest."""
        best: tuple[_Judged, Entry] | None = None
        entries = await self._readings.entries(key)
        for position, entry in enumerate(entries):
            recent = entry.read_at - _CLOCKS_DIFFER_BY <= now < entry.read_at + self._reuse_for
            if recent and entry.contains(plan.start, plan.last_day):
                if (judged := await self._judge(entry, plan, calendar)) is None:
                    continue
                if now < judged.reusable_until and judged.grade > (best[0].grade if best else Grade.FAILED):
                    if await self._disputed(judged, entry, entries[:position], plan):
                        continue
                    best = (judged, entry)
                    if judged.grade is Grade.SOUND:
                        break
        return best

    async def _disputed(self, judged: _Judged, entry: Entry, newer: list[Entry], plan: Plan) -> bool:
        source, last_row = judged.answer.source, judged.answer.actual_end
        if source is None or last_row is None:
            return False
        overlapping = [one for one in newer if one.days_shared(plan.start, last_row)]
        for other in overlapping[:_NEWER_READINGS_HEARD]:
            if other.digest not in judged.stands_against:
                old, new = await self._readings.load(entry), await self._readings.load(other)
                query = replace(plan.query, end=last_row)  # an unfinished bar may differ
                # One that cannot be loaded, or not yet, may hold a correction.
                if not (old and new and still_stands(source, old.candidates, new.candidates, query)):
                    return True
                judged.stands_against.add(other.digest)
        return False

    async def _judge(self, entry: Entry, plan: Plan, calendar: Calendar) -> _Judged | None:
        if (reading := await self._readings.load(entry)) is None:
            return None
        judged = self._judged.get((entry.digest, plan))
        if judged is None or judged.calendar != calendar:
            assessment = assess(plan, reading, calendar, reading.read_at)
            until = reusable_until(assessment, self._reuse_for)
            answer = answering.compose(assessment, self._origin)
            judged = self._judged[entry.digest, plan] = _Judged(calendar, grade(assessment), until, answer)
        return judged

    async def instead_of(
        self, failed: Answer, key: str, plan: Plan, calendar: Calendar, now: datetime
    ) -> Answer:
        """Return an old reading's answer, marked stale, if it has more days and is not refuted."""
        if 0 < failed.coverage.expected == failed.coverage.present:
            return failed
        entries = [
            entry
            for entry in await self._readings.entries(key)
            if entry.days_shared(plan.start, plan.last_day) and entry.read_at <= now
        ]
        newest = await self._readings.load(entries[0]) if entries else None
        entries.sort(
            key=lambda e: (-min(e.grade, Grade.UNCHECKED), -e.days_shared(plan.start, plan.last_day))
        )
        loaded = [await self._readings.load(entry) for entry in entries[:_OLD_READINGS_TRIED]]
        held = [(_most_days(reading, plan), reading) for reading in loaded if reading]
        best = failed
        # This runs after the deadline, when vendors are down and calls pile up. Composing is what costs.
        for most, reading in sorted(held, key=lambda one: -one[0]):
            if most > best.coverage.present:
                old = answering.compose(assess(plan, reading, calendar, now), self._origin)
                if old.coverage.present > best.coverage.present and not _refutes(newest, old, reading, plan):
                    best = answering.as_stale(old, failed, now - reading.read_at)
        return best
