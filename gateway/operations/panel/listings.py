"""Whether a symbol without values had yet to be listed, as opposed to being unreadable."""

from datetime import date

import anyio

from ....contracts.answer import Answer
from ....contracts.outcomes import Outcome
from ....contracts.request import HistoryRequest
from ..operation import Context


async def is_before_listing(context: Context, request: HistoryRequest, unread: Answer) -> bool:
    """Return whether every day of an `unavailable` answer comes before the listing.

    The proof lies after those days, so this looks past the range and past `as_of`. Only the yes or no
    leaves here, and that much was known on the day.
    """
    last = min(unread.requested_end, unread.as_of or date.max)
    if snapshot := context.snapshot:
        return unread.instrument.symbol in await anyio.to_thread.run_sync(snapshot.listed_after, last)
    if not any(attempt.outcome is Outcome.EMPTY for attempt in unread.attempts):
        return False
    # One vendor's register can settle it within the same days. Otherwise the first values must be seen.
    for end in (last, None) if unread.as_of else (None,):
        days = {"start": unread.requested_start, "end": end, "as_of": None}
        wider = request.model_copy(update=days | {"adjust": "none"})
        later = await context.series.answer(unread.basis, wider, context.budget())
        reasons = {gap.reason for gap in later.coverage.gaps if gap.start <= last}
        if reasons == {"not_listed"} and (later.actual_start or date.max) > last:
            return True
    return False
