"""Cases for every operation's request. Most are only parsed, and some are run against the stand-ins."""

from contextlib import suppress
from datetime import date
from functools import partial
from warnings import catch_warnings

import anyio
from crossquote.contracts.answer import Result
from crossquote.contracts.errors import CrossquoteError, PanelWarning, RequestError
from crossquote.gateway.mcp_server.paging import Presentation
from crossquote.gateway.operations import every
from crossquote.gateway.operations.freeze.contents import Contents
from crossquote.providers.catalog import Catalog
from fuzz_bytes import text_from
from fuzz_own import CODES, DATES
from fuzz_structure import BLANKS, NONSENSE, PLAUSIBLE
from fuzz_vendors import END, NOW, QUICKLY, START, dataset_fields

_RANGE = {"start": str(START), "end": str(END)}
# A new operation stops the run until it has a request here.
_SOUND = {
    "search": {"query": "茅台"},
    "history": {"code": "600036.SH", **_RANGE},
    "nav": {"code": "161725.OF", **_RANGE},
    "compare": {"codes": "600036.SH,00005.HK", **_RANGE},
    "fund": {"code": "510300", "periods": "1m", **_RANGE},
    "quote": {"codes": "600036.SH,IBM.US"},
    "fundamentals": {"code": "600036.SH", "as_of": str(END)},
    "dataset": {"dataset": "valuation", "code": "600036.SH"},
    "sql": {"query": "SELECT 1 AS one"},
    "panel": {"symbols": ["600036.SH", "600519.SH"], **_RANGE},
}
_DAYS = [*DATES, "2024", "2024-09", "today", "ytd", "6m", "3y", "1990-01-01", "2026-10-17"]
_TEXTS = {
    **dict.fromkeys(("code", "codes", "symbols", "benchmark"), (*CODES, "600036,AAPL", '["510300"]')),
    **dict.fromkeys(("start", "end", "date", "as_of"), _DAYS),
    **dict.fromkeys(("fields", "field"), ("close", "close,pe_ttm", "revenue", "all")),
    "indicators": ("ma5,ema12,rsi14", "atr14,macd,boll20,kdj"),
    "periods": ("1m,3m,ytd", "1y,3y,years,2024"),
    "risk_free": ("0.02", "2%"),
    "provider": ("tencent", "sina", "baostock", "tushare", "eastmoney"),
    "pair": ("USD/CNY", "美元兑人民币", "HKD=X"),
    "series": ("cpi,lpr", "yields"),
    "industry": ("801120.SI",),
    "frequency": ("5", "30min", "weekly"),
}
_VALUES = [*NONSENSE, *BLANKS, *PLAUSIBLE, 10**400, b"\xff", date.min, date.max, NOW, [None], [0.5]]
_DATASETS = [dataset_fields(one) for one in Catalog(()).datasets.values()]


def _damaged(kind, sound, chance):
    """Return the fields of a sound request, with a few of them set to other values or to junk."""
    fields = dict(chance.choice(_DATASETS) if "dataset" in sound else sound)
    for argument in chance.sample(kind.arguments(), chance.choice([1, 1, 2, 3])):
        choices = [one for one in argument.choices if isinstance(one, str)]
        texts = choices or _TEXTS.get(argument.name) or [str(fields.get(argument.name, 1))]
        value = chance.choice([chance.choice(texts), text_from(texts, chance), chance.choice(_VALUES)])
        fields[argument.name] = [value, chance.choice(texts)] if chance.random() < 0.1 else value
    return fields


async def _judged(fields, work):
    try:
        await work()
    except CrossquoteError:
        return "refused"
    except Exception as error:
        error.add_note(repr(fields))
        raise
    return "ok"


async def _parsed(kind, sound, chance):
    fields = _damaged(kind, sound, chance)

    async def parse():
        kind.parse(fields).on_day(NOW.date())

    return await _judged(fields, parse)


async def _run(operation, context, chance):
    request = None
    while request is None:  # the time is better spent on requests that parse
        fields = _damaged(operation.request, _SOUND[operation.name], chance)
        with suppress(RequestError):
            request = operation.request.parse(fields)

    async def run():
        with anyio.fail_after(10 * QUICKLY), catch_warnings(action="ignore", category=PanelWarning):
            answer = await context.run(operation, request)
        if isinstance(answer, Result):
            answer.model_dump_json()

    return await _judged(fields, run)


async def _snapshot_tables(chance):
    statements = [text_from(["income,balance"], chance)] if chance.random() < 0.3 else []
    datasets = [text_from(["valuation:code=600036,start=2024-05-16", "fx_rates:pair=USD/CNY", "cpi"], chance)]

    async def parse():
        Contents(()).with_tables(statements, datasets)

    return await _judged({"statements": statements, "datasets": datasets}, parse)


def request_parsers():
    parsers = {f"request {one.name}": partial(_parsed, one.request, _SOUND[one.name]) for one in every()}
    return parsers | {
        "request page": partial(_parsed, Presentation, {}),
        "request snapshot": _snapshot_tables,
    }


def operation_runs():
    """By name: one case, given an engine's context and chance."""
    return {f"operation {one.name}": partial(_run, one) for one in every()}
