"""Answering from the cache: with a fresh reading, or with an old one where that beats a failed read."""

from datetime import datetime, timedelta

from ...contracts.answer import Answer, Origin
from ...policies import answering
from ...policies.assessment import Assessment, assess
from ...policies.calendar import Calendar
from ...policies.freshness import Grade, grade, reusable_until
from ...policies.planning import Plan
from ..stores.readings import Readings

_OLD_READINGS_TRIED = 4


class Recall:
    def __init__(self, readings: Readings, reuse_for: float, origin: Origin) -> None:
        self._readings, self._reuse_for, self._origin = readings, timedelta(seconds=reuse_for), origin

    async def fresh(self, shelf: str, plan: Plan, calendar: Calendar, now: datetime) -> Assessment | None:
        """The best reading that may be reused, and of equals the newest."""
        best: tuple[Grade, Assessment | None] = (Grade.FAILED, None)
        for entry in await self._readings.entries(shelf):
            recent = entry.read_at <= now < entry.read_at + self._reuse_for
            if recent and entry.contains(plan.start, plan.last_day):
                if (reading := await self._readings.load(entry)) is None:
                    continue
                assessment = assess(plan, reading, calendar, reading.read_at)
                if now < reusable_until(assessment, self._reuse_for) and grade(assessment) > best[0]:
                    best = (grade(assessment), assessment)
                if best[0] is Grade.SOUND:
                    break
        return best[1]

    async def instead_of(
        self, failed: Answer, shelf: str, plan: Plan, calendar: Calendar, now: datetime
    ) -> Answer:
        """An old reading's answer, marked stale, if it has more days than `failed`."""
        entries = [
            entry
            for entry in await self._readings.entries(shelf)
            if entry.days_shared(plan.start, plan.last_day) and entry.read_at <= now
        ]
        entries.sort(
            key=lambda e: (-min(e.grade, Grade.UNCHECKED), -e.days_shared(plan.start, plan.last_day))
        )
        best = failed
        for entry in entries[:_OLD_READINGS_TRIED]:
            if reading := await self._readings.load(entry):
                old = answering.compose(assess(plan, reading, calendar, now), self._origin)
                if old.coverage.present > best.coverage.present:
                    best = answering.as_stale(old, failed, now - reading.read_at)
        return best
