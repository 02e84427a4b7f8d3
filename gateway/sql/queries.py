"""From a query to an answer."""

import json
import re
from datetime import date
from typing import TYPE_CHECKING, Any

import anyio

from ...contracts.answer import Rows
from ...contracts.dates import parse_date
from ...contracts.errors import RequestError, quoted
from ...contracts.table import TableAnswer
from ...policies import messages
from ...policies.strictness import insist_on_table
from ..snapshots.snapshot import Snapshot, is_path
from ..storage.linked_tables import PREFIX, Caveats, Tables
from . import limits
from .linked import table_of
from .process import run_apart
from .views import STATEMENT_VIEWS, VIEWS, Views

if TYPE_CHECKING:
    from ..engine import Engine

_LINK = re.compile(re.escape(PREFIX) + r"\w+")
_LINKED = "A linked table has the units of the answer that gave the link."


class Sql:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._slots = anyio.Semaphore(limits.AT_ONCE)

    async def run(
        self, query: object, *, as_of: object = None, snapshot: object = None, strict: bool = False
    ) -> TableAnswer:
        """Raises `RequestError` for a query that is refused, fails or is stopped."""
        text, day = _checked(query), self._day(as_of)
        chosen = await anyio.to_thread.run_sync(self._snapshot, snapshot)
        opened = await self._linked(text, day)
        linked = {link: rows for link, (rows, _) in opened.items()}
        caveats = {link: said for link, (_, said) in opened.items()}
        started = False
        with anyio.move_on_after(limits.MAX_SECONDS):
            async with self._slots:
                started = True
                views, job = await anyio.to_thread.run_sync(
                    _prepared, text, chosen, day, linked, abandon_on_cancel=True
                )
                answer = self._answer(await run_apart(job), chosen, day, views, caveats)
                if strict or self._engine.strict:
                    insist_on_table(answer)
                return answer
        if not started:
            raise RequestError(f"{limits.AT_ONCE} other queries are running. Try again when they end.")
        raise RequestError(
            f"The query was stopped after {limits.MAX_SECONDS:g} seconds. Filter or aggregate earlier."
        )

    def _day(self, as_of: object) -> date | None:
        try:
            asked = None if as_of is None else parse_date(as_of)
        except ValueError as error:
            raise RequestError(f"as_of: {error}") from None
        return min(filter(None, (asked, self._engine.as_of)), default=None)

    def _snapshot(self, name: object) -> Snapshot | None:
        pinned = self._engine.snapshot
        if name is None or (pinned and name == pinned.name):
            return pinned
        if pinned:
            raise RequestError(f"Only the snapshot {quoted(pinned.name)} is served. Leave out `snapshot`.")
        if not isinstance(name, str) or is_path(name):
            raise RequestError("snapshot: give a name from `crossquote snapshot list`, not a path.")
        return Snapshot.open(name, self._engine.configuration.snapshots_dir)

    async def _linked(self, query: str, day: date | None) -> dict[str, tuple[Rows, Caveats]]:
        links = sorted(set(_LINK.findall(query)))
        if len(links) > limits.MAX_LINKS:
            raise RequestError(f"A query can read {limits.MAX_LINKS} linked tables at most. Use fewer.")
        # Links open only under the ceiling that they were made under, so that day needs no cut.
        if links and day != self._engine.as_of:
            raise RequestError(
                "A linked table cannot be cut to as_of: it does not record when its values became public. "
                "Give as_of to the call that makes the table, and leave it out here."
            )
        return {link: await self._engine.part(Tables).with_caveats(link) for link in links}

    def _answer(
        self,
        result: dict[str, Any],
        snapshot: Snapshot | None,
        day: date | None,
        views: Views | None,
        linked: dict[str, Caveats],
    ) -> TableAnswer:
        engine, count = self._engine, len(result["data"])
        warnings = views.warnings() if views else []
        if snapshot and snapshot.made_up:
            warnings.insert(0, messages.MADE_UP_SNAPSHOT)
        elif engine.configuration.origin == "sandbox" and (linked or not snapshot):
            warnings.insert(0, messages.SANDBOX)
        reason = step = None
        if result["cut"]:
            reason = f"The result was cut at its size limit: it has more rows than these {count:,}."
            step = "Filter or aggregate, or read on with ORDER BY and OFFSET in the query."
        elif views and views.lacks_rows:
            reason, step = "The snapshot is incomplete.", "Check whether the result depends on those symbols."
        elif flawed := [link for link, said in linked.items() if said.status != "available"]:
            reason = f"The answer behind {', '.join(flawed)} was partial."
            step = "Check whether the result depends on what its warnings name."
        for link, said in linked.items():
            lead = f"Of {link}: " if len(linked) > 1 else ""
            warnings += [lead + notice for notice in said.notices if notice not in warnings]
        if names := result["not_finite"]:
            warnings.append(f"NaN or infinity is shown as null in: {', '.join(map(quoted, names[:10]))}.")
        if linked:
            warnings.append(_LINKED)
        if day and day == engine.as_of:
            warnings.append(messages.ceiling(day))
        return TableAnswer(
            status="partial" if reason else "available",
            reason=reason,
            next_step=step,
            name="sql",
            source="sql",
            origin="snapshot" if snapshot else engine.configuration.origin,
            snapshot_id=snapshot.id if snapshot else None,
            as_of=day,
            warnings=list(dict.fromkeys(warnings)),
            rows=Rows(
                columns=result["columns"],
                data=result["data"],
                total=count,
                returned=count,
                truncated=result["cut"],
            ),
        )


def _checked(query: object) -> str:
    if not isinstance(query, str) or not query.strip():
        raise RequestError("query: give one SELECT, as text.")
    if len(query) > limits.MAX_QUERY_CHARACTERS:
        raise RequestError(f"query: it has more than {limits.MAX_QUERY_CHARACTERS:,} characters. Shorten it.")
    if re.search("[\0\ud800-\udfff]", query):
        raise RequestError("query: it has a null character or broken Unicode. Remove that.")
    return query


def _prepared(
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
