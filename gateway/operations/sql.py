"""One read-only SELECT over a snapshot, or over the tables of earlier answers."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from pydantic import BeforeValidator

from ...contracts.answer import Preview, Rows, TableAnswer
from ...contracts.arguments import AsOf, Request, Strict
from ...contracts.errors import RequestError, quoted
from ...contracts.notices import coded
from ...policies import messages
from ..sql import limits
from ..sql.view_names import VIEWS
from ..storage.linked_tables import PREFIX, Caveats
from .operation import Context, Operation, Tool

if TYPE_CHECKING:
    from ..snapshots.snapshot import Snapshot
    from ..sql.job import QueryResult
    from ..sql.views import Views

_LINK = re.compile(re.escape(PREFIX) + r"\w+")
_TO_LIST = "To list them, call describe with topic=snapshots, or run `crossquote snapshot list`."
_LINKED = "A linked table has the units of the answer that gave the link."


def _query(given: object) -> str:
    if not isinstance(given, str):
        raise ValueError("give one SELECT, as text.")
    if len(given) > limits.MAX_QUERY_CHARACTERS:
        raise ValueError(f"it has more than {limits.MAX_QUERY_CHARACTERS:,} characters. Shorten it.")
    if re.search("[\0\ud800-\udfff]", given):
        raise ValueError("it has a null character or broken Unicode. Remove that.")
    return given


class SqlRequest(Request):
    when_missing = {"query": "query: give one SELECT, as text."}
    never_blank = ("as_of", "snapshot")

    query: Annotated[str, BeforeValidator(_query)]
    snapshot: Any = None  # a name; the CLI's --snapshot is the gateway's, and may be a folder
    as_of: AsOf = None
    strict: Strict = False


async def _select(request: SqlRequest, context: Context, *, whole: bool = False) -> TableAnswer:
    """Raise `RequestError` for a query that is refused, fails or is stopped."""
    from ..sql.job import prepared, run_apart

    snapshot = await anyio.to_thread.run_sync(_snapshot, context, request.snapshot)
    opened = await _linked(context, request)
    linked = {link: rows for link, (rows, _) in opened.items()}
    caveats = {link: said for link, (_, said) in opened.items()}
    allowed, started = limits.LIBRARY if whole else limits.SERVED, False
    with anyio.move_on_after(allowed.seconds):
        async with context.query_processes.slots:
            started = True
            views, job = await anyio.to_thread.run_sync(
                prepared, request.query, snapshot, request.as_of, linked, allowed, abandon_on_cancel=True
            )
            result = await run_apart(job, allowed, context.query_processes)
            return _answer(context, result, snapshot, views, caveats)
    if not started:
        raise RequestError(f"{limits.AT_ONCE} other queries are running. Try again when they end.")
    raise RequestError(
        f"The query was stopped after {allowed.seconds:g} seconds. Filter or aggregate earlier."
    )


def _snapshot(context: Context, name: object) -> "Snapshot | None":
    from ..snapshots.snapshot import Snapshot, is_path

    pinned = context.snapshot
    if name is None or (pinned and name == pinned.name):
        return pinned
    if pinned:
        raise RequestError(f"Only the snapshot {quoted(pinned.name)} is served. Leave out `snapshot`.")
    if not isinstance(name, str) or is_path(name):
        raise RequestError(f"snapshot: give a name, not a path. {_TO_LIST}")
    return Snapshot.open(name, context.configuration.snapshots_dir)


async def _linked(context: Context, request: SqlRequest) -> dict[str, tuple[Rows, Caveats]]:
    links = sorted(set(_LINK.findall(request.query)))
    if len(links) > limits.MAX_LINKS:
        raise RequestError(f"A query can read {limits.MAX_LINKS} linked tables at most. Use fewer.")
    # Links open only under the ceiling that they were made under, so that day needs no cut.
    if links and request.as_of != context.ceiling:
        raise RequestError(
            "A linked table cannot be cut to as_of: it does not record when its values became public. "
            "Give as_of to the call that makes the table, and leave it out here."
        )
    return {link: await context.tables.with_caveats(link) for link in links}


def _answer(
    context: Context,
    result: "QueryResult",
    snapshot: "Snapshot | None",
    views: "Views | None",
    linked: dict[str, Caveats],
) -> TableAnswer:
    rows, origin = result.rows, context.configuration.origin
    made_up = None
    if snapshot and snapshot.made_up:
        made_up = messages.MADE_UP_SNAPSHOT
    elif origin == "sandbox" and (linked or not snapshot):
        made_up = messages.SANDBOX
    reason = step = None
    if rows.truncated:
        reason = f"The result was cut at its size limit: it has more rows than these {rows.total:,}."
        step = "Filter or aggregate, or read on with ORDER BY and OFFSET in the query."
    elif views and views.lacks_rows:
        reason, step = "The snapshot is incomplete.", "Check whether the result depends on those symbols."
    elif flawed := [link for link, said in linked.items() if said.status != "available"]:
        reason = f"The answer behind {', '.join(flawed)} was partial."
        step = "Check whether the result depends on what its warnings name."
    remarks = views.warnings() if views else []
    said_once = {made_up, *remarks, context.ceiling and messages.ceiling(context.ceiling).text}
    for link, said in linked.items():
        lead = f"Of {link}: " if len(linked) > 1 else ""
        remarks += [lead + notice for notice in said.notices if notice not in said_once]
    if names := result.not_finite:
        remarks.append(f"NaN or infinity is shown as null in: {', '.join(map(quoted, names[:10]))}.")
    return TableAnswer(
        status="partial" if reason else "available",
        reason=reason,
        next_step=step,
        name="sql",
        source="sql",
        origin="snapshot" if snapshot else origin,
        snapshot_id=snapshot.id if snapshot else None,
        as_of=context.as_of,
        notices=[
            *coded("made_up", [made_up]),
            *coded("remark", dict.fromkeys([*remarks, _LINKED if linked else None])),
        ],
        rows=rows,
        preview=Preview(first=True),
        typed_rows=result.typed_rows,
    )


OPERATION = Operation(
    "sql",
    SqlRequest,
    TableAnswer,
    run=_select,
    replays=True,
    summary="One read-only SELECT, in DuckDB's dialect, over a snapshot or linked tables.\n\n"
    f"A snapshot's views are {', '.join(VIEWS)}. "
    '"DESCRIBE bars" lists the columns of one.',
    tool=Tool(
        "run_sql",
        'One DuckDB SELECT over a link (FROM "data://table/ID") or a snapshot\'s views: bars, bars_adjusted '
        "(for returns), daily, members, navs, fundamentals, more in describe.",
        use="SELECT over a snapshot or a linked table",
        guide="Views: bars(symbol, date, open, high, low, close, volume, amount), as traded. bars_adjusted: "
        "the same and previous_close, forward-adjusted, null where the factor is unknown. navs(symbol, date, "
        "nav, cumulative_nav, announced, nav_adjusted). instruments(symbol, market, type, name, currency, "
        "listed, delisted, status, reason, source, verdict). fundamentals(symbol, statement, period, "
        "announced, version, source, field, value, text): the latest version that was public. "
        "fundamentals_versions: every version, with `superseded`; use it to choose by `announced`. "
        "daily(symbol, date, previous_close: the exchange's reference, st, limit_up, limit_down, turnover "
        "in percent, pe_ttm, pb, float_value): null is not known. members(symbol, start, end): stays in the "
        'universe; join ON date BETWEEN start AND coalesce("end", date). '
        "factors(symbol, start, end, factor). events(symbol, date, ratio, cash, split). "
        "gaps(symbol, start, end, reason), such as suspended. calendar(market, date). Best performers: "
        "SELECT symbol, arg_max_null(close, date) / arg_min_null(previous_close, date) - 1 AS gain FROM "
        "bars_adjusted GROUP BY symbol ORDER BY gain DESC LIMIT 10. as_of cuts the views, and is refused "
        "with a link. Every table has a link. Limits: 20 s, 1 GiB, 100,000 rows.",
        hints={"snapshot": "A name from describe topic=snapshots"},
    ),
)

# The library's caller has the memory for a whole result, and no other client waits for it.
WHOLE_RESULT = replace(OPERATION, run=partial(_select, whole=True))
