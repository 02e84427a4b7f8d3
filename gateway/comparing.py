"""Reading several instruments for a comparison. One that fails does not sink the rest."""

from collections.abc import Callable, Mapping

import anyio

from ..contracts.answer import Answer
from ..contracts.comparison import MAX_COMPARED, Comparison
from ..contracts.errors import RequestError, unknown_name
from ..contracts.request import HistoryRequest, listed
from ..contracts.text import one_line
from ..policies import comparison as rules
from ..policies import messages
from .engine import Engine
from .search.directory import Directory

FIELDS = ("start", "end", "from", "from_", "to", "cache", "as_of", "strict")
# Each read has a deadline of its own, which must not be spent waiting behind the others.
_AT_ONCE = 4


def listed_codes(given: object) -> list[object]:
    """Return the codes as given, so that a bad one fails alone."""
    codes = listed(given)
    if not 1 <= len(codes) <= MAX_COMPARED:
        raise RequestError(f"codes: give from 1 to {MAX_COMPARED}, not {len(codes)}.")
    return codes


async def compare(
    engine: Engine, codes: object, fields: Mapping[str, object], on_read: Callable[[], None] = lambda: None
) -> Comparison:
    if unknown := next((name for name in fields if name not in FIELDS), None):
        raise RequestError(unknown_name("argument", unknown, ("codes", "start", "end", "cache", "as_of")))
    given = listed_codes(codes)
    common = {**fields, "adjust": "backward", "metrics": rules.METRICS}
    checked = HistoryRequest.parse({"code": "any", **common})
    if checked.start and checked.end and checked.start > checked.end:
        raise RequestError(f"The start, {checked.start}, is after the end, {checked.end}. Swap them.")
    results: dict[int, tuple[Answer | str, str | None]] = {}
    limiter = anyio.CapacityLimiter(_AT_ONCE)

    async def read(index: int) -> None:
        async with limiter:
            results[index] = await _read(
                engine, {"code": given[index], **common}, checked.strict or engine.strict
            )
        on_read()

    try:
        async with anyio.create_task_group() as tasks:
            for index in range(len(given)):
                tasks.start_soon(read, index)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    # Two spellings of one instrument count once.
    unique: dict[object, tuple[str, Answer | str]] = {}
    naming: list[str] = []
    for index, code in enumerate(given):
        result, taken_as = results[index]
        naming += [taken_as] if taken_as else []
        key = index if isinstance(result, str) else result.instrument.symbol
        unique.setdefault(key, (one_line(str(code), 40), result))
    comparison = rules.compare(
        list(unique.values()), "snapshot" if engine.snapshot else engine.configuration.origin
    )
    limits = (messages.NAV_LAG, engine.as_of and messages.ceiling(engine.as_of))
    held = [warning for one in comparison.histories for warning in one.warnings if warning in limits]
    warnings = list(dict.fromkeys([*naming, *comparison.warnings, *held]))
    return comparison.model_copy(update={"warnings": warnings})


async def _read(
    engine: Engine, fields: Mapping[str, object], strict: bool
) -> tuple[Answer | str, str | None]:
    """Return the answer or the reason for a refusal, and any warning about what the code was taken as."""
    warning = None
    try:
        request = HistoryRequest.parse(fields)
        download = request.cache != "only" and request.as_of is None
        found, basis, warning = await engine.part(Directory).identify(
            request.code, None, None, None, download=download
        )
        kind = found.type if found.name and found.type != "other" else None
        coded = request.model_copy(update={"code": found.symbol, "type": kind})
        return await engine.history(basis, coded), warning
    except RequestError as error:
        if strict:  # a comparison without it would not be whole
            raise
        return str(error), warning
