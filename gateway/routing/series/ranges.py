"""Reads the histories that take several ranges: the last N rows, and the earlier days that indicators need.

Each range is an ordinary read, live or replayed. The one that is shown is judged by itself, so no day
outside it can change its status, coverage or metrics.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

import anyio

from ....contracts.answer import Answer, Preview, Rows
from ....contracts.arrays import among
from ....contracts.indicators import Indicator, indicator
from ....contracts.notices import Notice, coded
from ....contracts.request import HistoryRequest
from ....policies import indicator_columns
from ....policies.calendar import DAY, Calendar
from ....policies.checked_days import CheckedDays
from ....policies.corroboration import UNWITNESSED
from ....policies.resampling import period_of, start_of_periods

_MOST_WIDENINGS = 5
_WIDER_BY = 3  # times, when a suspension or a fund's sparse NAVs leave too few rows
_LEAST_WIDENING = timedelta(days=60)
_SPARE_ROWS = 10  # so that a short suspension costs no further read
_CELLS_SHOWN_WHOLE = 150
_INLINE_CELLS = 20_000  # days times indicators; more would hold the event loop


@dataclass(frozen=True)
class Ranges:
    read: Callable[[HistoryRequest], Awaitable[Answer]]
    calendar: Calendar
    earliest: date  # no read may start before this
    why_no_earlier: str
    latest: date  # the last day whose value is due

    async def answer(self, request: HistoryRequest) -> Answer:
        whole = request.model_copy(update={"last": None})
        if request.last and not request.start:
            answer = await self._ending_with(whole, request.last)
        else:
            answer = await self.read(whole)
        answer = _last_rows(answer, request.last) if request.last else answer
        if not request.indicators:
            return answer
        answer = await self._with_indicators(answer, whole)
        if request.last:
            return answer
        # The latest values are the answer, unless the rows are few or were counted out.
        preview = Preview(whole_up_to=max(Preview().rows, _CELLS_SHOWN_WHOLE // len(answer.rows.columns)))
        return answer.model_copy(update={"preview": preview})

    async def _ending_with(self, request: HistoryRequest, count: int) -> Answer:
        """Read the range that holds just this many rows. The calendar usually tells it at once."""
        end = min(request.end or self.latest, self.latest)
        earliest = min(self.earliest, end)
        start = max(earliest, start_of_periods(end, count, request.frequency, self.calendar))
        answer = await self.read(request.model_copy(update={"start": start}))
        for _ in range(_MOST_WIDENINGS):
            if answer.rows.total >= count or start == earliest or not _may_have_earlier_rows(answer):
                break
            start = max(earliest, period_of(self._widened(start, end), request.frequency)[0])
            answer = _with_attempts_of(await self.read(request.model_copy(update={"start": start})), answer)
        if answer.rows.total < count:
            return answer
        first, _ = period_of(date.fromordinal(answer.rows.days()[-count]), request.frequency)
        if answer.rows.total == count and not self.calendar.possible_sessions(start, first - DAY):
            return answer
        cache = "auto" if request.cache == "refresh" else request.cache  # these days have just been read
        exact = await self.read(request.model_copy(update={"start": first, "cache": cache}))
        return _with_attempts_of(exact, answer) if exact.rows.total >= count else answer

    async def _with_indicators(self, answer: Answer, request: HistoryRequest) -> Answer:
        wanted = list(map(indicator, request.indicators))
        if not answer.rows.total:
            return indicator_columns.without_values(answer, wanted)
        earlier, why_no_earlier = await self._with_earlier_days(answer, request, wanted)
        checked: CheckedDays = answer.checked_days
        if earlier is not answer:
            checked = earlier.checked_days.agreeing_with(checked)
            answer = _with_attempts_of(answer, earlier).with_notices(
                after=_about_earlier_days(earlier, answer)
            )
        answer = answer.model_copy(update={"checked_days": None})
        add = partial(indicator_columns.with_indicators, answer, wanted, checked, why_no_earlier)
        return (
            add() if len(checked.days) * len(wanted) < _INLINE_CELLS else await anyio.to_thread.run_sync(add)
        )

    async def _with_earlier_days(
        self, shown: Answer, request: HistoryRequest, wanted: list[Indicator]
    ) -> tuple[Answer, str]:
        """Return a history that starts early enough for the first row, or else why none does."""
        frequency, needed = request.frequency, indicator_columns.rows_needed(wanted)
        days, best = shown.rows.days(), shown
        first = date.fromordinal(days[0])
        spare = _SPARE_ROWS if frequency == "daily" else 1
        start = start_of_periods(first, needed + 1 + spare, frequency, self.calendar)
        plain = {"frequency": "daily", "adjust": "none", "metrics": (), "limit": None, "offset": None}
        for _ in range(_MOST_WIDENINGS):
            checked, held_from = best.checked_days, best.requested_start
            if (
                checked.begins_at != "range"
                or indicator_columns.rows_before(checked, frequency, first) >= needed
            ):
                break
            if held_from <= self.earliest:
                return best, self.why_no_earlier
            start = max(start, self.earliest) if start < held_from else self._widened(held_from, first)
            longer = await self.read(request.model_copy(update={**plain, "start": start}))
            if not (longer.checked_days and among(days, longer.checked_days.days).all()):
                return best, f"The days before {held_from} could not be read. {longer.reason or ''}".strip()
            best = longer
            if longer.cache.state == "stale" and longer.checked_days.begins_at == "records":
                # These are only the days that the store happened to have.
                stored = replace(longer.checked_days, begins_at="range")
                why = f"The days before {longer.actual_start} could not be read."
                return longer.model_copy(update={"checked_days": stored}), why
        return best, f"There are too few values from {best.requested_start} on."

    def _widened(self, start: date, end: date) -> date:
        reach = max(_LEAST_WIDENING, _WIDER_BY * (end - start))
        return end - min(reach, end - self.earliest)


def _may_have_earlier_rows(answer: Answer) -> bool:
    """A day that could not be read counts as a row, so that an older one does not take its place."""
    reasons = {gap.reason for gap in answer.coverage.gaps}
    return answer.status in ("available", "partial", "no_data") and not reasons & {
        "unexplained",
        "not_listed",
    }


def _last_rows(answer: Answer, count: int) -> Answer:
    if (total := answer.rows.total) <= count:
        return answer
    page = answer.rows.page(total - count, count)
    rows = Rows.of_table(page.unbuilt) if page.unbuilt else Rows.whole(page.columns, page.data)
    remark = f"These are the last {count} of {total} rows. Metrics and coverage are those of the whole range."
    return answer.model_copy(update={"rows": rows}).with_notices(after=[Notice("remark", remark)])


def _with_attempts_of(answer: Answer, other: Answer) -> Answer:
    """Turn a hit into a miss if another of the request's reads asked a vendor."""
    if answer.cache.state != "hit" or other.cache.state != "miss" or not other.attempts:
        return answer
    asked = {name: getattr(other, name) for name in ("cache", "attempts", "supporting_attempts")}
    return answer.model_copy(update=asked)


def _about_earlier_days(earlier: Answer, shown: Answer) -> list[Notice]:
    """Say where the indicators rest on less than the rows do."""

    def unchecked(answer: Answer) -> set[str]:
        closes = answer.corroboration and answer.corroboration.verdict
        verdicts = {"closes": closes, "splits and distributions": answer.adjustment.verdict}
        return {name for name, verdict in verdicts.items() if verdict in UNWITNESSED}

    notices = []
    if earlier.source != shown.source:
        notices += coded(
            "fallback", [f"The indicators are from {earlier.source}'s prices, which served the earlier days."]
        )
    if subjects := " or the ".join(sorted(unchecked(earlier) - unchecked(shown))):
        notices += coded(
            "witnesses",
            [f"No second vendor checked all the {subjects} of the earlier days that the indicators use."],
        )
    return notices
