"""A company's statements as they were public on a day."""

import re
from datetime import date
from typing import Any

from ....contracts.answer import TableAnswer
from ....contracts.arguments import check_order
from ....contracts.errors import RequestError
from ....contracts.instrument import Instrument, InstrumentType
from ....contracts.notices import coded
from ....policies.identity import taken_as
from ..operation import Context, Operation, Tool
from .request import AMOUNTS, FundamentalsRequest, StatementName, usual_start

__all__ = ["OPERATION", "StatementName"]

_FILER_NUMBER = re.compile(r"CIK[ :]?([0-9]{1,10})", re.IGNORECASE)


async def _read(request: FundamentalsRequest, context: Context) -> TableAnswer:
    """Return a row for each period that ends from `start` to `end`, oldest first."""
    day, snapshot, taken = min(request.as_of, context.today), context.snapshot, None
    if number := _FILER_NUMBER.fullmatch(request.code.strip()):
        code, parts = f"CIK{int(number[1])}", await _us_parts(context, request, int(number[1]), day)
    else:
        company, taken = await _company(context, request.code)
        code = company.symbol
        if company.is_mainland_stock:
            from .mainland import mainland_parts

            parts = await mainland_parts(context, request, code, day)
        else:
            parts = await _us_parts(context, request, code, day)
    if request.cache == "only" and not snapshot and parts["status"] == "unavailable":
        parts["next_step"] = "Ask again with `cache = auto`."
    arguments = {"code": code, "start": str(parts.pop("start")), "end": str(request.end or parts["as_of"])}
    answer = TableAnswer(
        **parts,
        arguments=arguments | ({"frequency": request.frequency} if request.frequency else {}),
        origin=context.origin,
        snapshot_id=snapshot.id if snapshot else None,
    )
    notices = [
        *coded("taken_as", [taken]),
        *coded("made_up", ["The numbers are made up: they are from the sandbox."] if context.made_up else []),
    ]
    return answer.with_notices(before=notices)


async def _company(context: Context, code: str) -> tuple[Instrument, str | None]:
    """Return the company, and what the code was taken as if it could have meant another."""
    # A bare code of digits, such as 000001, can only mean the stock here. Every request has an `as_of`, so
    # that cannot be a reason to go without the lists of names.
    type: InstrumentType | None = "stock" if code.isdigit() else None
    company, _, warning = await context.resolver.identify(
        code, "market_price", None, type, download=context.cache != "only", within=("CN", "US")
    )
    if company.market == "US" and company.type != "index":
        return company, warning
    if not company.is_mainland_stock:
        elsewhere = " If the company is also listed in one of those markets, give that code."
        step = elsewhere if company.type == "stock" else ""
        raise RequestError(
            f"Only mainland and US stocks have statements here, and {company.symbol} is not one.{step}"
        )
    return company, company.name and taken_as(code, company)


async def _us_parts(
    context: Context, request: FundamentalsRequest, company: str | int, day: date
) -> dict[str, Any]:
    from ....policies.us_statements import Wanted
    from .us import us_parts

    statement, last = request.statement or "income", min(request.end or day, day)
    if context.snapshot:
        raise RequestError(
            "A snapshot holds no US statements. Ask without it: as_of gives the filings of any past day."
        )
    if statement not in AMOUNTS:
        raise RequestError(
            f"Only mainland stocks have {statement}. For a US stock, ask for {', '.join(AMOUNTS)}, or name "
            "concepts in `fields`."
        )
    first = request.start or usual_start(last)
    check_order(first, request.end)
    wanted = Wanted(statement, request.fields, request.frequency, first, last)
    name = "filings" if request.fields and not request.statement else statement
    return await us_parts(context, company, wanted, day) | {"name": name, "as_of": day, "start": first}


OPERATION = Operation(
    "fundamentals",
    FundamentalsRequest,
    TableAnswer,
    run=_read,
    replays=True,
    summary="A mainland or US company's statements, as they were public on a day.",
    tool=Tool(
        "get_fundamentals",
        "A CN or US stock's financial statements by period, as they were public on as_of.",
        use="statements as public on a day",
        guide="A row for each period, in the version that was public on as_of. start and end bound the "
        "periods' last days; the default is three calendar years back. Mainland: flows are year to date, not "
        "single quarters. `indicators` and the tables of ratios need no key, and fields may mix them; "
        "fields=['all'] shows a table's every field. US: income, balance and cashflow, once the provider of "
        "filings has a `contact`. `span` says what each row covers, and frequency=quarterly gives single "
        "quarters. fields takes any concept, such as ResearchAndDevelopmentExpense. A code such as CIK320193 "
        "reaches a company that has lost its ticker.",
        hints={"fields": "Vendor's names, US concepts, or all"},
        unlisted=("cache",),
    ),
)
