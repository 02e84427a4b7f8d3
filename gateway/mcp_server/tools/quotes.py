"""Latest quotes."""

from math import ceil

from ...quotes.latest import MAX_CODES, Quotes, quoted_codes
from .text import compact
from .tool import Invocation, OwnTool, Reply, text, texts

_CODES_IN_A_CALL = 10  # most vendors quote many in one request
_COLUMNS = (
    *("symbol", "name", "state", "last", "currency", "previous_close", "change_percent", "open", "high"),
    *("low", "volume", "time", "age_seconds", "session", "source", "verdict"),
)
_GUIDE = (
    "state is traded, stale (older than the market's latest trading), no_trade, suspended, delisted, "
    "not_listed, unavailable (could not be read), unsupported or bad_code. Only traded and stale have a last "
    "price. `time` is the vendor's stamp, which can run on after the close; HK and US quotes may be delayed. "
    "session is open, auction, break, closed or unknown. Volume is in shares. `market` (CN, HK, US) and "
    "`type` (stock, index, etf) settle an ambiguous code, and `provider` pins one source."
)


async def _quotes(call: Invocation) -> Reply:
    strict = call.switch("strict", False)
    fields = {"codes": None} | call.take("codes", "market", "type", "provider")
    answer = await call.engine.part(Quotes).latest(**fields, strict=strict)
    return Reply(
        compact(answer.warnings, [f"status: {answer.status}"], answer.table(*_COLUMNS)),
        answer.model_dump(mode="json"),
        is_error=answer.status in ("unavailable", "unsupported"),
    )


TOOLS = [
    OwnTool(
        "get_quotes",
        "Latest prices of stocks, indices and ETFs, with their age and whether the market is open.",
        {
            "codes": texts(f"Up to {MAX_CODES} codes or names"),
            "market": text(),
            "type": text(),
            "provider": text(),
        },
        _quotes,
        required=("codes",),
        to_enable=lambda engine: engine.part(Quotes).to_enable(),
        counts_as=lambda arguments: ceil(len(quoted_codes(arguments.get("codes"))) / _CODES_IN_A_CALL),
        guide=_GUIDE,
    )
]
