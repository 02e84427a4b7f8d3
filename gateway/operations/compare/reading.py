"""Reads each instrument of a comparison once, over all the days that its figures need."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from ....contracts.answer import Answer
from ....contracts.arguments import MAX_CODE_LENGTH, naming
from ....contracts.comparison import Comparison
from ....contracts.dates import span_start
from ....contracts.errors import RequestError, counted, one_line
from ....contracts.instrument import Market, market_today
from ....contracts.notices import coded
from ....contracts.outcomes import Outcome
from ....contracts.periods import Period, periods_up_to
from ....contracts.request import HistoryRequest, MetricName
from ....policies.comparison import Measured, ReadInstrument, Refused, compare, measure
from ....policies.identity import benchmark_type
from ....policies.performance import WholeHistory
from ...tasks import task_group
from ..operation import Context, Operation
from .currency import Converter
from .request import CompareRequest

_Histories = Mapping[str, Operation[HistoryRequest, Answer]]
_METRICS: tuple[MetricName, ...] = ("period_return", "interval_return", "max_drawdown", "volatility")
_DEADLINES = 2  # for all its reads together
_ITERATIONS_OF_A_CALL = 8  # of the event loop, which a cached call over HTTP takes


class _WithEvidence(HistoryRequest):
    keeps_evidence = True


class _Days(NamedTuple):
    """The range and the periods, as they fall in one market."""

    start: date
    end: date
    periods: list[Period]
    first: date  # to be read


async def compared(request: CompareRequest, context: Context, histories: _Histories) -> Comparison:
    seconds = _DEADLINES * context.configuration.settings.routing.deadline
    deadline = anyio.current_time() + seconds - context.waited
    context = replace(context, shared_deadline=min(deadline, context.shared_deadline or deadline))
    reader = _Reader(request, context, histories)
    read = await reader.read_all()
    benchmark = read.pop() if request.benchmark else None
    # Two spellings of one instrument count once.
    unique: dict[object, ReadInstrument | Refused] = {}
    for index, one in enumerate(read):
        unique.setdefault(
            one.history.whole.instrument.symbol if isinstance(one, ReadInstrument) else index, one
        )

    async def measured(one: ReadInstrument | Refused, against: ReadInstrument | Refused | None) -> Measured:
        if request.periods or request.benchmark or request.currency:  # these would hold up other calls
            return await anyio.to_thread.run_sync(measure, one, against, request.risk_free)
        return measure(one, against, request.risk_free)

    instruments = [await measured(one, benchmark) for one in unique.values()]
    of_benchmark = await measured(benchmark, None) if benchmark else None
    comparison = compare(instruments, of_benchmark, request.risk_free, context.origin)
    wholes = [one.history.whole for one in (*unique.values(), benchmark) if isinstance(one, ReadInstrument)]
    taken_as = coded("taken_as", (reader.taken_as[index] for index in sorted(reader.taken_as)))
    unfinished = coded("incomplete", [_unfinished(wholes, seconds)])
    if converter := reader.converter:
        status = "partial" if converter.flaws and comparison.status == "available" else comparison.status
        named = {"status": status, "currency": converter.currency, "rate_source": converter.source}
        converted = converter.notices([*instruments, *filter(None, [of_benchmark])])
        comparison = comparison.model_copy(update=named).with_notices(after=converted)
    return comparison.with_notices(before=[*taken_as, *context.made_up], after=unfinished)


class _Reader:
    def __init__(self, request: CompareRequest, context: Context, histories: _Histories) -> None:
        self._request, self._context, self._histories = request, context, histories
        self.taken_as: dict[int, str | None] = {}  # the warning about each code, by its position
        kind = _WithEvidence if request.periods or request.benchmark else HistoryRequest
        terms = {"cache": request.cache, "as_of": request.as_of, "strict": request.strict}
        self._history = kind.model_validate({"code": "", "adjust": "backward", "metrics": _METRICS, **terms})
        self._days: dict[Market, _Days] = {}
        self._benchmarks_market: Market | None = None
        self._benchmark_is_identified = anyio.Event()
        days = self._days_in("CN")  # dates that cannot be are refused for the whole comparison
        self.converter: Converter | None = None
        if request.currency:
            first = days.first
            with suppress(RequestError):  # where it is still yesterday, `ytd` can begin a year earlier
                first = min(first, self._days_in("US").first)
            self.converter = Converter(
                context, request.currency, first, days.end, at_fund_rates=request.at_fund_rates
            )

    async def read_all(self) -> list[ReadInstrument | Refused]:
        """Return the instruments in order, and then any benchmark."""
        request, context = self._request, self._context
        codes = [*request.codes, *filter(None, [request.benchmark])]
        results: dict[int, ReadInstrument | Refused] = {}

        async def read(index: int) -> None:
            code = one_line(str(codes[index]), 40)
            try:
                results[index] = await self._read(index, codes[index], code, tasks)
            except RequestError as error:
                if context.strict:  # a comparison without it would not be whole
                    raise
                results[index] = Refused(code, str(error))
                if index == len(request.codes):  # the others must not wait for it
                    self._benchmark_is_identified.set()
            context.on_progress(len(results), len(codes))

        context.on_progress(0, len(codes))
        async with task_group() as tasks:
            # Every relative figure needs the benchmark, so it is first in the vendors' queues.
            for index in (*range(len(request.codes), len(codes)), *range(len(request.codes))):
                tasks.start_soon(read, index)
                # Stored series need no wait, so they would hold up other calls.
                for _ in range(_ITERATIONS_OF_A_CALL):
                    await anyio.lowlevel.checkpoint()
        return [results[index] for index in range(len(codes))]

    async def _read(self, index: int, given: object, code: str, tasks: TaskGroup) -> ReadInstrument:
        request, context, converter = self._request, self._context, self.converter
        is_plain = isinstance(given, str) and 0 < len(given.strip()) <= MAX_CODE_LENGTH
        typed = str(given) if is_plain else HistoryRequest.parse({"code": given}).code
        is_benchmark = index == len(request.codes)
        hint = benchmark_type(typed) if is_benchmark else request.type
        found, basis, self.taken_as[index] = await context.identify_preferring(typed, hint)
        if is_benchmark:
            self._benchmarks_market = found.market
            self._benchmark_is_identified.set()
        elif request.benchmark:
            await self._benchmark_is_identified.wait()
        # For half of each day the US has an earlier date, and spans must be the benchmark's to be compared.
        days = self._days_in(self._benchmarks_market or found.market)
        kind = found.type if found.type != "other" and (found.name or hint) else None
        fields = {"code": found.symbol, "type": kind, "start": days.first, "end": days.end}
        own = self._history.model_copy(update=fields)
        if converter and found.currency not in (None, converter.currency):
            tasks.start_soon(converter.read)
        whole = await context.run(self._histories[basis], own)
        if snapshot := context.snapshot:
            from ...snapshots.replay import pinned

            history = WholeHistory(whole, snapshot.calendar(found.market), partial(pinned, snapshot))
        else:
            history = WholeHistory(whole, await context.calendars.known(found.market))
        if converter and history.is_read:
            history.conversion = await converter.conversion(whole.instrument.currency)
        return ReadInstrument(code, history, days.start, days.end, days.periods)

    def _days_in(self, market: Market) -> _Days:
        if market not in self._days:
            context = self._context
            request, snapshot = context.dated(self._request, market), context.snapshot
            today = snapshot.end if snapshot else market_today(market, context.now)
            today = min(today, request.as_of or today)
            given = request.start or (snapshot.start if snapshot else None)
            end = request.end or max(today, given or today)
            start = given or span_start("1y", min(end, today))
            with naming("periods"):
                periods = periods_up_to(min(end, today), request.periods, given)
            first = min(
                [start, *(max(one.start, snapshot.start if snapshot else date.min) for one in periods)]
            )
            self._days[market] = _Days(start, end, periods, first)
        return self._days[market]


def _unfinished(histories: Sequence[Answer], seconds: float) -> str | None:
    def lacked_time(answer: Answer) -> bool:
        attempts = (*answer.attempts, *answer.supporting_attempts)
        return any(one.queued or one.outcome is Outcome.LATE for one in attempts)

    if count := sum(one.status in ("partial", "unavailable") and lacked_time(one) for one in histories):
        return (
            f"The vendors could not give {counted(count, 'instrument')} within the comparison's "
            f"{seconds:g} s. What they gave is stored, so ask again to go on from there."
        )
    return None
