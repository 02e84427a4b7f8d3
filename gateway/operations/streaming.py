"""Polls quotes, and passes on those that changed."""

from collections.abc import Awaitable, Callable
from itertools import count

from ...contracts.errors import RequestError
from ...contracts.quotes import QuotesAnswer
from ...policies.quotes import MIN_INTERVAL, next_wait

# The time is left out, since vendors' stamps run on while nothing trades.
_VALUES = {"state", "session", "last", "previous_close", "open", "high", "low", "volume", "amount"}
_LONGEST_INTERVAL = 86400


async def follow(
    read: Callable[[], Awaitable[QuotesAnswer]],
    show: Callable[[QuotesAnswer], None],
    sleep: Callable[[float], Awaitable[None]],
    interval: float,
    polls: int | None = None,
) -> QuotesAnswer:
    """Give `show` each answer with only its changed quotes and new warnings, and return the last whole."""
    if not MIN_INTERVAL <= interval <= _LONGEST_INTERVAL:
        raise RequestError(
            f"interval: give {MIN_INTERVAL:g} to {_LONGEST_INTERVAL} seconds. Vendors ban faster polling."
        )
    shown: dict[str, object] = {}
    warned: list[str] = []
    failures = 0
    for poll in count(1):
        answer = await read()
        changed = []
        for quote in answer.quotes:
            values = quote.model_dump(include=_VALUES), quote.verdict == "conflict"
            if quote.source and shown.get(quote.code) != values:
                shown[quote.code] = values
                changed.append(quote)
        news = [warning for warning in answer.warnings if warning not in warned]
        warned = answer.warnings
        show(answer.model_copy(update={"quotes": changed, "warnings": news}))
        if poll == polls or answer.status == "unsupported":
            break
        failures = failures + 1 if answer.status == "unavailable" else 0
        sessions = {quote.session for quote in answer.quotes if quote.source}
        await sleep(next_wait(interval, failures, quiet=bool(sessions) and sessions <= {"closed", "break"}))
    return answer
