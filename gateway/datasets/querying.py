"""Answering from the catalog. An answer holds one vendor's rows, under that vendor's field names."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import partial
from typing import Any

import anyio

from ...contracts.answer import Attempt, Rows
from ...contracts.errors import RequestError, unknown_name
from ...contracts.instrument import market_today
from ...contracts.outcomes import Outcome
from ...contracts.table import TableAnswer
from ...policies import messages
from ...policies.strictness import insist_on_table
from ..engine import Engine
from .arguments import Arguments, checked, day_of, field_names, serves, vendor_params, with_defaults
from .catalog import CATALOG, dataset_named
from .entry import Dataset, Source
from .figures import breadth, percentiles
from .other_types import if_index_was_meant
from .reader import CACHE_MODES, TableRead, TableReader
from .records import as_rows, period, public_on, typed
from .replies import check_reply, unkept_terms, within_dates

_SHARE_BEFORE_FALLBACK = 0.6
_DAY = timedelta(days=1)


class Datasets:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._reader = engine, engine.part(TableReader)

    def to_enable(self) -> str | None:
        providers = sorted({source.provider for dataset in CATALOG.values() for source in dataset.sources})
        return None if self._engine.snapshot else self._steps(providers)

    def _steps(self, providers: list[str]) -> str | None:
        steps = {name: self._reader.to_enable(name) for name in providers}
        return (
            "; or ".join(f"for {name}, {step}" for name, step in steps.items())
            if all(steps.values())
            else None
        )

    async def query(
        self,
        name: str,
        arguments: Mapping[str, object],
        *,
        fields: object = None,
        as_of: object = None,
        cache: str = "auto",
        strict: bool = False,
    ) -> TableAnswer:
        """Every row, oldest first. Whatever vendors do ends in an answer, unless the read is strict."""
        engine, dataset, wanted = self._engine, dataset_named(name), field_names(fields)
        if cache not in CACHE_MODES:
            raise RequestError(unknown_name("cache mode", cache, CACHE_MODES))
        asked = None if as_of is None else day_of("as_of", as_of)
        ceiling = min(filter(None, (asked, engine.as_of)), default=None)
        if ceiling and not dataset.point_in_time:
            raise RequestError(
                f"{dataset.name} is not point-in-time: its rows do not say when they became public, so under "
                f"as_of ({ceiling}) it could show later knowledge. Read it without as_of."
            )
        given, warnings = await checked(engine, dataset, arguments, download=cache != "only" and not ceiling)
        if engine.snapshot is None and engine.configuration.origin == "sandbox":
            warnings = [messages.SANDBOX, *warnings]
        blank = TableAnswer(
            status="unavailable",
            name=dataset.name,
            origin=engine.configuration.origin,
            as_of=ceiling,
            point_in_time=dataset.point_in_time,
            warnings=warnings,
            rows=Rows(columns=[]),
        )
        if engine.snapshot is None:
            answer = await self._live(dataset, given, blank, wanted, cache)
        else:
            answer = await anyio.to_thread.run_sync(self._frozen, dataset, arguments, given, blank)
        if answer.status == "unavailable" and (hint := if_index_was_meant(dataset, arguments.get("code"))):
            answer = _with(answer, next_step=f"{hint} {answer.next_step}")
        answer = _narrowed(dataset, answer, wanted)
        if strict or engine.strict:
            insist_on_table(answer)
        return answer

    def _frozen(
        self, dataset: Dataset, as_typed: Mapping[str, object], given: Arguments, blank: TableAnswer
    ) -> TableAnswer:
        from ..snapshots.frozen_tables import dataset_entry, frozen_dataset
        from ..snapshots.snapshot import SnapshotError

        snapshot = self._engine.snapshot
        assert snapshot is not None
        try:
            entry = dataset_entry(snapshot, dataset.name, as_typed)
        except SnapshotError:
            entry = dataset_entry(snapshot, dataset.name, given)
        rows = frozen_dataset(snapshot, dataset.name, entry.given)
        source = next((one for one in dataset.sources if one.provider == entry.source), dataset.sources[0])
        if snapshot.made_up:
            blank = _with(blank, warnings=[messages.MADE_UP_SNAPSHOT, *blank.warnings])
        blank = _with(blank, origin="snapshot", snapshot_id=snapshot.id, arguments=entry.arguments)
        return _composed(dataset, source, given, TableRead(rows.columns, rows.data), blank)

    async def _live(
        self, dataset: Dataset, given: Arguments, blank: TableAnswer, wanted: list[str], cache: str
    ) -> TableAnswer:
        configuration, calendars = self._engine.configuration, self._engine.calendars
        now, routing = configuration.clock(), configuration.settings.routing
        deadline = anyio.current_time() + routing.deadline
        if "date" in dataset.argument_names and cache != "only":
            calendar = await calendars.current("CN", min(routing.grace, routing.deadline / 2))
        else:
            calendar = await calendars.known("CN")
        today = min(market_today("CN", now), blank.as_of or date.max)
        session = calendar.session_before(min(calendar.final_through(now), today) + _DAY)
        arguments = with_defaults(dataset, given, today, session, blank.as_of)
        if (day := arguments.get("date")) and calendar.knows(day) and not calendar.may_trade(day):
            reason, step = f"The market was closed on {day}.", f"Ask for {calendar.session_before(day)}."
            return _with(blank, status="no_data", reason=reason, next_step=step, arguments=_shown(arguments))
        answer = await self._from_sources(dataset, arguments, blank, wanted, cache, deadline)
        if "date" in given or "date" not in arguments:
            return answer
        loading = [one.outcome for one in answer.attempts] in ([], [Outcome.EMPTY])
        if answer.status == "unavailable" and loading and session > calendar.due_through("market_price", now):
            session = arguments["date"] = calendar.session_before(session)
            answer = await self._from_sources(dataset, arguments, blank, wanted, cache, deadline)
        if answer.rows.data and session != today:
            return _with(answer, warnings=[*answer.warnings, f"These rows are for {session}, not {today}."])
        return answer

    async def _from_sources(
        self,
        dataset: Dataset,
        arguments: Arguments,
        blank: TableAnswer,
        wanted: list[str],
        cache: str,
        deadline: float,
    ) -> TableAnswer:
        blank = _with(blank, arguments=_shown(arguments))
        able = [source for source in dataset.sources if serves(source, arguments)]
        able = [source for source in able if set(wanted) <= set(source.columns.split())] or able
        sources = [source for source in able if not self._reader.to_enable(source.provider)]
        if not sources:
            steps = self._steps([source.provider for source in able])
            step = f"Enable a provider: {steps}." if steps else "Check the code, and leave out `provider`."
            reason = f"No enabled provider serves {dataset.name} with these arguments."
            return _with(blank, status="unsupported", reason=reason, next_step=step)
        attempts: list[Attempt] = []
        stale = None
        for source in sources:
            share = 1 if source is sources[-1] else _SHARE_BEFORE_FALLBACK
            until = anyio.current_time() + (deadline - anyio.current_time()) * share
            read = await self._read(source, arguments, cache, until)
            attempts += read.attempts or filter(None, [read.failure])
            if not read.rows:
                continue
            changed = f"{sources[0].provider} failed or was empty: the fields are {source.provider}'s."
            warned = blank if source is sources[0] else _with(blank, warnings=[*blank.warnings, changed])
            answer = _composed(dataset, source, arguments, read, warned)
            if not read.failure:
                return _with(answer, attempts=attempts)
            stale = stale or answer
        return _with(stale or _without_rows(blank, attempts, cache), attempts=attempts)

    async def _read(self, source: Source, arguments: Arguments, cache: str, deadline: float) -> TableRead:
        today, reads = market_today("CN", self._engine.configuration.clock()), []
        for params in vendor_params(source, arguments, today):
            read = await self._reader.read(
                source.provider,
                source.api,
                params,
                fields=source.columns.split() if source.names_columns else (),
                page_rows=source.page_rows,
                cache=cache,
                last_day=arguments.get("end") or arguments.get("date"),
                deadline=deadline,
                check=partial(check_reply, source, arguments),
            )
            if read.failure and not read.rows:
                return read
            reads.append(read)
        return reads[0] if len(reads) == 1 else _joined(reads)


def _joined(reads: list[TableRead]) -> TableRead:
    columns = list(dict.fromkeys(name for read in reads for name in read.columns))
    return TableRead(
        columns,
        as_rows(columns, [record for read in reads for record in read.records()]).data,
        [attempt for read in reads for attempt in read.attempts],
        max((read.cache for read in reads), key=lambda info: (info.state == "stale", info.age_seconds)),
        next((read.failure for read in reads if read.failure), None),
        any(read.cut for read in reads),
    )


def _composed(
    dataset: Dataset, source: Source, arguments: Arguments, read: TableRead, blank: TableAnswer
) -> TableAnswer:
    records = sorted((typed(source, one) for one in read.records()), key=lambda one: period(source, one))
    records = within_dates(source, arguments, records)
    warnings, flaws = [*blank.warnings, *filter(None, [source.note])], []
    if blank.as_of:
        dated = [(public_on(source, one), one) for one in records]
        records = [one for day, one in dated if day and day <= blank.as_of]
        # A blank date marks a stage that is not final; the count of those would itself be later knowledge.
        if any(day is None for day, _ in dated) and source.public_on in ("", source.dated_by):
            flaws.append("Rows without a readable date of publication were left out under as_of.")
    if read.cut:
        flaws.append(f"{source.provider} may have more rows than it gave. Ask for a shorter range.")
    if read.failure:
        flaws.append(f"These rows are from an earlier read. The refresh failed: {_said(read.failure)}.")
    for term in unkept_terms(source, records):
        flaws.append(f"{source.provider} did not keep to {term}: prices may not be as traded.")
    answer = _with(blank, source=source.provider, cache=read.cache, warnings=[*flaws, *warnings])
    if not records:
        reason = (
            f"None of {source.provider}'s rows falls on these dates, which does not prove that none exists."
        )
        return _with(answer, reason=reason, next_step="Try a wider range.")
    figures = {} if read.cut else breadth(records) if dataset.has_breadth else percentiles(source, records)
    return _with(
        answer,
        status="partial" if flaws else "available",
        units={name: unit for name, unit in source.unit_of.items() if name in read.columns},
        summary=figures,
        rows=as_rows(read.columns, records),
    )


def _without_rows(blank: TableAnswer, attempts: list[Attempt], cache: str) -> TableAnswer:
    said = "; ".join(dict.fromkeys(map(_said, attempts))) or "the reply was empty a moment ago"
    if attempts and all(one.outcome is Outcome.UNSUPPORTED for one in attempts):
        return _with(
            blank, status="unsupported", reason=f"{said}.", next_step="Get that permission from the vendor."
        )
    reason = f"No rows could be read ({said}). This does not prove that there are none."
    step = "Ask again with `cache = auto`." if cache == "only" else "Check the arguments, or try again later."
    return _with(blank, reason=reason, next_step=step)


def _narrowed(dataset: Dataset, answer: TableAnswer, wanted: list[str]) -> TableAnswer:
    columns = answer.rows.columns
    if not wanted or not answer.rows.data:
        return answer
    for name in wanted:
        if name not in columns:
            raise RequestError(unknown_name(f"field of {answer.source}'s {answer.name}", name, columns))
    dates = [
        name for one in dataset.sources if one.provider == answer.source for name in one.dated_by.split()
    ]
    kept = [*(name for name in dates if name in columns and name not in wanted), *wanted]
    rows = as_rows(kept, [dict(zip(columns, row, strict=True)) for row in answer.rows.data])
    return _with(answer, rows=rows, units={name: unit for name, unit in answer.units.items() if name in kept})


def _said(attempt: Attempt) -> str:
    return f"{attempt.provider}: {attempt.outcome}" + (f", {attempt.detail}" if attempt.detail else "")


def _shown(arguments: Arguments) -> dict[str, str]:
    return {name: str(value) for name, value in arguments.items()}


def _with(answer: TableAnswer, **changes: Any) -> TableAnswer:
    return answer.model_copy(update=changes)
