"""The dataset `macro`: several series from other datasets, in one table with plain column names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import anyio

from ....contracts.answer import CacheInfo, Plot, Preview, Rows, TableAnswer
from ....contracts.errors import RequestError, unknown_name
from ....contracts.notices import Notice, by_subject
from ....policies import macro
from ....policies.table_rows import number, period
from ....providers.macro_series import DEFAULT_SERIES, MEANINGS, SERIES, MacroSeries
from ...tasks import task_group
from ..operation import Context
from . import vendors
from .answer import changed, shown
from .builder import Builder, DatasetCall, to_enable
from .coverage import with_coverage
from .request import Arguments

_CELLS_SHOWN = 130  # a model is shown a table of this size whole, and as many of a longer one's last cells
_PERIODS = "Monthly and quarterly figures are dated by their period, and most come out weeks after it."
_CHOICES = [*SERIES, "lpr", "shibor", "yields"]


class _Part(NamedTuple):
    """What came of one series."""

    series: MacroSeries
    answer: TableAnswer
    points: macro.Points


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


_MEANINGS = {_plain(name): meant for name, meant in MEANINGS.items()}


def _series_in(text: str) -> list[MacroSeries]:
    """Read a list of names. Spaces part two names, unless the words together are one."""
    names: list[str] = []
    for phrase in re.split(r"[,;、|+和]|\band\b", unicodedata.normalize("NFKC", text)):
        for word in filter(_plain, [phrase] if _plain(phrase) in _MEANINGS else phrase.split()):
            if _plain(word) not in _MEANINGS:
                raise RequestError(unknown_name("macro series", word.lower(), _CHOICES))
            names += _MEANINGS[_plain(word)]
    return [SERIES[name] for name in dict.fromkeys(names)] or _series_in(DEFAULT_SERIES)


def _is_daily(wanted: Sequence[MacroSeries]) -> bool:
    return any(one.dated_by == "day" for one in wanted)


async def _read(call: DatasetCall) -> TableAnswer:
    wanted = _series_in(call.given.get("series", ""))
    arguments = vendors.filled(call, await vendors.calendar_for(call))
    is_daily = _is_daily(wanted)
    start = arguments["start"] if is_daily else arguments["start"].replace(day=1)
    arguments = {"series": ",".join(one.name for one in wanted), "start": start, "end": arguments["end"]}
    tables = await _datasets(call, wanted, start, arguments["end"])
    answers = {one: await with_coverage(call, tables[one.dataset], one.columns.split()) for one in wanted}
    base = changed(call.base, attempts=[attempt for one in tables.values() for attempt in one.attempts])
    compose = partial(_composed, base, arguments, answers)
    # Years of daily rows would hold up other calls.
    return await anyio.to_thread.run_sync(compose) if is_daily else compose()


def _composed(
    base: TableAnswer, arguments: Arguments, answers: Mapping[MacroSeries, TableAnswer]
) -> TableAnswer:
    start, end, wanted = arguments["start"], arguments["end"], list(answers)
    parts = [_part(one, answers[one], start, end) for one in wanted]
    served = [part for part in parts if part.points]
    answer = changed(base, arguments=shown(arguments))
    if not served:
        return _without_rows(answer, parts)
    points = {part.series.name: part.points for part in parts}
    fixings = [one.name for one in wanted if one.dated_by == "fixing"]
    rows = macro.by_day(points) if _is_daily(wanted) else macro.by_month(points, fixings)
    sources = {part.series.name: part.answer.source for part in served}
    answer = changed(
        answer,
        status="available" if all(p.points and p.answer.status == "available" for p in parts) else "partial",
        source=", ".join(dict.fromkeys(filter(None, sources.values()))),
        cache=CacheInfo.of_parts([part.answer.cache for part in served]),
    )
    return _with_rows(answer.with_notices(after=_notices(parts, start)), rows, sources)


async def _datasets(
    call: DatasetCall, wanted: Sequence[MacroSeries], start: date, end: date
) -> dict[str, TableAnswer]:
    """Read each dataset once, and all side by side, so that a silent vendor uses up no other's time."""
    answers = dict.fromkeys((one.dataset for one in wanted), call.base)

    async def read(name: str) -> None:
        series = [one for one in wanted if one.dataset == name]
        if end < (since := series[0].since):
            reason = f"It has been set in this way only since {since}."
            answers[name] = changed(call.base, reason=reason, next_step=f"Ask for days from {since}.")
            return
        # Where vendors name a column differently, naming it would rule some of them out.
        fields = [one.columns for one in series if " " not in one.columns]
        answers[name] = await vendors.other_dataset(call, name, fields, start=max(start, since), end=end)

    async with task_group() as tasks:
        for name in answers:
            tasks.start_soon(read, name)
    return answers


def _part(series: MacroSeries, answer: TableAnswer, start: date, end: date) -> _Part:
    column = next((name for name in series.columns.split() if name in answer.rows.columns), None)
    cells = []
    if column and answer.plot:
        cells = [(period(answer.plot.dated_by, one), number(one[column])) for one in answer.rows.records()]
    points = macro.dated(cells, start, end)
    if answer.rows.data and not points:
        reason = f"{answer.source}'s rows have no such figure on these dates."
        answer = changed(answer, status="unavailable", reason=reason, next_step="Try a wider range.")
    return _Part(series, answer, points)


def _notices(parts: Sequence[_Part], start: date) -> list[Notice]:
    said = []
    for series, answer, points in parts:
        if not points:
            said.append((series.name, Notice("incomplete", f"{answer.reason} {answer.next_step}")))
            continue
        said += [(series.name, one) for one in answer.notices if one.code not in ("remark", "fallback")]
        if any(one.code == "fallback" for one in answer.notices):
            text = f"from {answer.source}, since the first source failed or was empty."
            said.append((series.name, Notice("fallback", text)))
        if start < series.since:
            text = f"Before {series.since} this name meant another rate, which is left out."
            said.append((series.name, Notice("remark", text)))
    return by_subject(said)


def _without_rows(answer: TableAnswer, parts: Sequence[_Part]) -> TableAnswer:
    reasons = by_subject(
        [(part.series.name, Notice("incomplete", part.answer.reason or "")) for part in parts]
    )
    return changed(
        answer,
        status="unsupported" if all(part.answer.status == "unsupported" for part in parts) else "unavailable",
        reason=" ".join(one.text for one in reasons),
        next_step=" ".join(dict.fromkeys(filter(None, (part.answer.next_step for part in parts)))),
    )


def _with_rows(answer: TableAnswer, rows: Rows, sources: Mapping[str, str | None]) -> TableAnswer:
    series = [SERIES[name] for name in rows.columns if name in SERIES]
    summary = {one.name: macro.latest(rows, one.name, is_period=one.dated_by == "period") for one in series}
    drawn = [name for name, figures in summary.items() if figures["latest"] is not None]
    for name in drawn:
        summary[name]["source"] = sources.get(name, answer.source)
    if any(SERIES[name].dated_by == "period" for name in drawn):
        answer = answer.with_notices(after=[Notice("remark", _PERIODS)])
    most = max(3, _CELLS_SHOWN // len(rows.columns))
    return changed(
        answer,
        units={one.name: one.unit for one in series},
        summary=summary,
        rows=rows,
        plot=Plot(rows.columns[0], " ".join(drawn), ""),
        preview=Preview(rows=min(most, 13), whole_up_to=most),
    )


def _replay(base: TableAnswer, given: Arguments, rows: Rows) -> TableAnswer:
    """A snapshot keeps the sources of the whole table, so each series is given all of them."""
    return _with_rows(changed(base, status="available"), rows, {})


def _to_enable(context: Context) -> str | None:
    steps = [to_enable(context, name) for name in dict.fromkeys(one.dataset for one in SERIES.values())]
    return steps[0] if all(steps) else None


BUILDER = Builder(_read, to_enable=_to_enable, point_in_time=False, replay=_replay)
