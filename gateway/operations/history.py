"""The prices of one instrument over time."""

from dataclasses import replace
from datetime import date
from functools import partial

import anyio

from ...contracts.answer import Answer
from ...contracts.errors import RequestError
from ...contracts.indicators import indicator
from ...contracts.instrument import Basis, Instrument
from ...contracts.notices import coded
from ...contracts.request import HistoryRequest
from ..routing.read import Budget
from ..routing.registry import how_to_enable
from .operation import Context, Operation, Tool

RANGE_HINTS = {"start": "2024-09-30, 2024-09, 2024, ytd, 6m. Default: 1y", "end": "Inclusive. Default: today"}
SERIES_HINTS = {
    **RANGE_HINTS,
    "indicators": "ma5, ema12, rsi14, macd, boll20",
    "last": "Only the last N rows",
}
GUIDE = (
    "Rows are as traded unless `adjust` is forward (anchored on the last day) or backward (on the first). "
    "start=1y begins after the same day a year before end. `last` without start is the range. "
    "Metrics cover the whole range. period_return (splits and payouts included), annualized_return (over "
    "calendar days) and price_return (splits only) run from the last close before start, interval_return "
    "from the first close in the range. price_change is as traded, and highs and lows are as the rows are. "
    "Indicators count rows, take any length, as in ma60 or macd(5,35,5), and come from adjusted prices on "
    "each row's scale, with earlier days read. ema weighs 2/(n+1). rsi and atr use Wilder's 1/n (Chinese "
    "software's atr is a plain mean). macd is 12,26,9, and macd_hist is dif-dea (Chinese software doubles "
    "it). boll is 2 population deviations wide. kdj is 9,3,3, smoothed by 1/3, with j=3k-2d. A NAV has no "
    "atr or kdj. `provider` pins one source, `as_of` leaves out what came after that day, and cache=refresh "
    "asks the vendors again."
)
_EARLIEST_SOUGHT = date(1970, 1, 1)  # for `last` and for indicators


async def _read(basis: Basis, request: HistoryRequest, context: Context) -> Answer:
    found, _, taken_as = await context.identify(request.code, basis, request.market, request.type)
    request = context.dated(request, found.market)
    if found.type == "other":
        taken_as = None  # the answer's reason says what it is
    elif found.name:
        request = request.model_copy(update={"code": found.symbol, "type": found.type})
    if request.indicators or request.last:
        answer = await _over_ranges(basis, request, found, context)
    else:
        answer = await _read_range(basis, context, context.budget(), request)
    answer = await context.resolver.currencies.in_answer(answer, download=context.may_download)
    for notify in context.activity.on_answer:
        notify(answer)
    return answer.with_notices(before=coded("taken_as", [taken_as])) if taken_as else answer


async def _read_range(basis: Basis, context: Context, budget: Budget, request: HistoryRequest) -> Answer:
    if context.snapshot:
        from ..snapshots.replay import replayed

        return await anyio.to_thread.run_sync(replayed, context.snapshot, basis, request)
    budget = budget if budget.cache == request.cache else replace(budget, cache=request.cache)
    return await context.series.answer(basis, request, budget)


async def _over_ranges(basis: Basis, request: HistoryRequest, found: Instrument, context: Context) -> Answer:
    from ...policies.as_of import end_of
    from ..routing.series.ranges import Ranges

    if basis == "unit_nav" and (names := [n for n in request.indicators if indicator(n).uses_highs_and_lows]):
        raise RequestError(
            f"A NAV has no daily high and low, so it has no {' or '.join(names)}. Leave that out."
        )
    market = found.market
    if snapshot := context.snapshot:
        context = replace(context, snapshot=await anyio.to_thread.run_sync(snapshot.holding, [found.symbol]))
        earliest, now = snapshot.start, end_of(snapshot.end, market)
        calendar = snapshot.calendar(market)
        why = f"The snapshot starts on {earliest}. One that starts earlier would have them."
    else:
        earliest, now, calendar = _EARLIEST_SOUGHT, context.now, await context.calendars.known(market)
        why = f"No earlier days are sought before {earliest}."
    latest = calendar.due_through(basis, min(now, end_of(request.as_of, market)) if request.as_of else now)
    read = partial(_read_range, basis, context, context.budget())
    return await Ranges(read, calendar, earliest, why, latest).answer(request)


def series_operation(basis: Basis, name: str, summary: str, tool: Tool) -> Operation[HistoryRequest, Answer]:
    def to_enable(context: Context) -> str | None:
        able = [one for one in context.providers if any(offer.basis == basis for offer in one.adapter.offers)]
        return how_to_enable(able, most=3)

    run = partial(_read, basis)
    return Operation(
        name,
        HistoryRequest,
        Answer,
        run,
        summary,
        tool,
        to_enable,
        replays=True,
        has_chart=True,
        knows_market=True,
    )


OPERATION = series_operation(
    "market_price",
    "history",
    "Prices of a stock, index or ETF, such as 600519.SH, 000300.SH, 00700.HK or AAPL.",
    Tool(
        "get_price_history",
        "Cross-checked bars, return, drawdown and volatility of one CN, HK or US stock, index or ETF.",
        use="a stock, index or ETF over time",
        guide=GUIDE,
        hints={
            "code": "600519.SH, 000300.SH, 00700.HK, AAPL, ^GSPC, or a name",
            **SERIES_HINTS,
            "indicators": f"{SERIES_HINTS['indicators']}, atr14, kdj",
        },
    ),
)
