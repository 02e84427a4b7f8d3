"""What a query's process is given: the query, and the statements that make its views and linked tables."""

import json
import re
from datetime import date

from ...contracts.answer import Rows
from ..snapshots.snapshot import Snapshot
from .linked import table_of
from .views import STATEMENT_VIEWS, VIEWS, Views


def prepared(
    query: str, snapshot: Snapshot | None, day: date | None, linked: dict[str, Rows]
) -> tuple[Views | None, bytes]:
    # A word that only looks like a view's name costs a needless load; the parser says what is read.
    wanted = set(re.findall(r"\w+", query.lower())) & set(VIEWS)
    views = Views(snapshot, day, wanted) if snapshot else None
    absent = dict.fromkeys(() if snapshot else VIEWS, "needs a snapshot. Name one with `snapshot`")
    if snapshot and not snapshot.has("fundamentals"):
        absent |= dict.fromkeys(
            STATEMENT_VIEWS, "is not in this snapshot. Create one that freezes fundamentals"
        )
    setup = [*(views.statements() if views else []), *(table_of(*item) for item in linked.items())]
    job = {"query": query, "tables": [*(set(VIEWS) - set(absent)), *linked], "absent": absent, "setup": setup}
    return views, json.dumps(job | {"last_restated": views and views.last_restated()}).encode()
