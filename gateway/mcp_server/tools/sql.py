"""A query over a snapshot, or over the tables of earlier answers."""

from .table_reply import table_reply
from .tool import PAGING, Invocation, OwnTool, Reply, text


async def _run_sql(call: Invocation) -> Reply:
    from ...sql import Sql

    paging, strict = call.paging(), call.switch("strict", False)
    given = {"query": ""} | call.take("query", "snapshot", "as_of")
    return await table_reply(await call.engine.part(Sql).run(**given, strict=strict), paging, first=True)


TOOLS = [
    OwnTool(
        "run_sql",
        'One DuckDB SELECT over a link (FROM "data://table/ID") or a snapshot\'s views: bars, bars_adjusted '
        "(for returns), navs, instruments, fundamentals.",
        {"query": text(), "snapshot": text("Name"), "as_of": text(), **PAGING},
        _run_sql,
        required=("query",),
        guide="Views: bars(symbol, date, open, high, low, close, volume, amount), as traded. bars_adjusted: "
        "the same and previous_close, forward-adjusted, null where the factor is unknown. navs(symbol, date, "
        "nav, cumulative_nav, announced, nav_adjusted). instruments(symbol, market, type, name, currency, "
        "listed, delisted, status, reason, source, verdict). fundamentals(symbol, statement, period, "
        "announced, version, source, field, value, text): the latest version that was public. "
        "fundamentals_versions: every version, with `superseded`; use it to choose by `announced`. "
        "Best performers: "
        "SELECT symbol, arg_max_null(close, date) / arg_min_null(previous_close, date) - 1 AS gain FROM "
        "bars_adjusted GROUP BY symbol ORDER BY gain DESC LIMIT 10. as_of cuts the views, and is refused "
        "with a link. as_file on any tool gives a link. Limits: 20 s, 1 GiB, 100,000 rows.",
    )
]
