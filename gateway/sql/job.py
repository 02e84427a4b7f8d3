"""Prepares a query's job, and runs it in a process of its own."""

import json
import re
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import anyio

from ...contracts.answer import Rows
from ...contracts.day_table import LazyRows
from ...contracts.errors import RequestError
from ..snapshots.snapshot import Snapshot
from . import limits
from .limits import Limits
from .processes import QueryProcesses
from .tables import table_of
from .view_names import VIEWS
from .views import Views, absent_views


def prepared(
    query: str, snapshot: Snapshot | None, day: date | None, linked: dict[str, Rows], allowed: Limits
) -> tuple[Views | None, bytes]:
    """Return the views, and the job: the query with the statements that make its tables."""
    absent = absent_views(snapshot)
    # A word that only looks like a view's name costs needless work; the parser says what is read.
    wanted = set(re.findall(r"\w+", query.lower())).intersection(VIEWS).difference(absent)
    views = Views(snapshot, day, wanted) if snapshot else None
    job = {
        "query": query,
        "limits": allowed,
        "tables": [*wanted, *linked],
        "absent": absent,
        "setup": [*(views.setup if views else []), *(table_of(*item) for item in linked.items())],
        "views": views.queries if views else {},
        "folder": snapshot and str(snapshot.folder),
        "files": sorted(views.files) if views else [],
        "last_restated": views and views.last_restated(),
    }
    return views, json.dumps(job).encode()


class QueryResult(NamedTuple):
    rows: Rows
    not_finite: list[str]  # the columns in which NaN or infinity became null
    typed_rows: LazyRows | None = None


async def run_apart(job: bytes, allowed: Limits, processes: QueryProcesses) -> QueryResult:
    """Run a job in a new process. An interrupt cannot stop DuckDB inside a function, but a kill can."""
    output = bytearray()
    async with processes.new(allowed) as process:
        assert process.stdin and process.stdout
        with suppress(anyio.BrokenResourceError, OSError):  # its exit status tells why
            # A line ends the job. Closing the pipe would not, while a fork of this process has a copy of it.
            await process.stdin.send(job + b"\n")
        async for chunk in process.stdout:
            output += chunk
        status = await process.wait()
    if status == limits.OUT_OF_MEMORY:
        raise RequestError(allowed.needs_memory)
    if status:
        raise RequestError(f"The query's process ended with status {status}. Try a simpler query.")
    end = output.rindex(b"\n")
    reply: dict[str, Any] = json.loads(output[end:])
    if "error" in reply:
        raise RequestError(reply["error"])
    if allowed.whole:
        return await anyio.to_thread.run_sync(_whole, memoryview(output)[end - reply["bytes"] : end], reply)
    *lines, _ = await anyio.to_thread.run_sync(output.splitlines)
    data = []
    for line in lines[len(lines) - reply["lines"] :]:
        data += json.loads(line)
        await anyio.lowlevel.checkpoint()
    # The query's process has made the cells, and checking them again would hold up other calls.
    rows = Rows.model_construct(
        columns=reply["columns"], data=data, total=len(data), returned=len(data), truncated=reply["cut"]
    )
    return QueryResult(rows, reply["not_finite"])


def _whole(stream: memoryview, reply: dict[str, Any]) -> QueryResult:
    from .whole_result import read  # a server never needs Arrow

    result, not_finite = read(stream, reply["columns"], reply["kinds"])
    return QueryResult(Rows.of_lazy(reply["columns"], result), not_finite, result)
