"""One query, in a process that ends with it: a job as one line on stdin, its result on stdout.

The views read the snapshot's files in place, so the database can open those files, later days and all. It
can open no other. Three things keep a query to what the views show: `guard.check`, a first binding in a
database that has no files, and DuckDB's secure views, which try no condition on a row that they hide.
"""

import faulthandler
import json
import math
import os
import sys
import threading
import time
from importlib import import_module
from typing import Any

import duckdb
import psutil  # type: ignore[import-untyped]

from ...contracts.errors import RequestError, quoted
from ..snapshots.database import connect, name_in_sql, text_in_sql
from . import limits
from .cells import INTEGERS, NESTED, as_text, rows_of_cells
from .guard import check, listed_table
from .limits import Limits

_CELLS_PER_LINE = 10_000
_ROWS_PER_BATCH = 32_768
_TIMES = {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"}
_TYPED = INTEGERS | _TIMES | {"boolean", "float", "double", "decimal", "varchar"}


def _run(
    job: dict[str, Any],
    allowed: Limits,
    database: duckdb.DuckDBPyConnection,
    empty: duckdb.DuckDBPyConnection,
) -> dict[str, Any]:
    query = job["query"]
    _lock(database, allowed, job["files"], job["folder"])
    tree = check(database, query, job["tables"], job["absent"], job["last_restated"])
    for statement in job["setup"]:
        database.execute(statement)
    listed = listed_table(database, tree)  # joins lose the order that a listing should have
    for view, (select, order) in job["views"].items():
        # The sort stands outside the secure view, where a LIMIT can reach it.
        database.execute(f"CREATE SECURE VIEW shown_{view} AS {select}")
        sort = f"ORDER BY {order}" if order and view == listed else ""
        database.execute(f"CREATE VIEW {view} AS FROM shown_{view} {sort}")
    query = _without_semicolons(query)
    if job["files"]:
        with empty:
            _lock(empty, allowed, [])
            _bind_without_files(database, empty, query, job["tables"])
    database.execute("BEGIN TRANSACTION READ ONLY")
    relation = database.sql(query)
    columns = _distinct(relation.columns)
    if allowed.whole:
        return {"columns": columns, **_send_whole(database, relation, allowed)}
    return {"columns": columns, **_send_cells(database, relation, columns, allowed)}


def _lock(
    database: duckdb.DuckDBPyConnection, allowed: Limits, files: list[str], folder: str | None = None
) -> None:
    """Let a new database open only these files, and lock its settings."""
    if folder:
        os.chdir(folder)  # so that no statement or message holds a path
    database.execute(
        f"SET memory_limit = '{allowed.database_bytes}B'; "
        "SET TimeZone = 'UTC'; SET parquet_metadata_cache = true; SET enable_external_file_cache = false; "
        f"SET allowed_paths = [{', '.join(map(text_in_sql, files))}]; "
        "SET enable_external_access = false; SET lock_configuration = true"
    )


def _bind_without_files(
    database: duckdb.DuckDBPyConnection, empty: duckdb.DuckDBPyConnection, query: str, tables: list[str]
) -> None:
    """Raise DuckDB's error unless the query makes sense with empty tables in place of the views."""
    for table in map(name_in_sql, tables):
        shape = database.sql(f"FROM {table}")
        columns = map("{} {}".format, map(name_in_sql, shape.columns), shape.types)
        empty.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
    empty.sql(query)


def _send_whole(
    database: duckdb.DuckDBPyConnection, relation: duckdb.DuckDBPyRelation, allowed: Limits
) -> dict[str, Any]:
    """Write the result as an Arrow stream."""
    import pyarrow

    columns, kinds = [], []
    for at, kind in enumerate(relation.types, 1):
        is_typed = _is_typed(kind)
        columns.append(f"{f'#{at}' if is_typed else as_text(f'#{at}', kind.id)} AS c{at}")
        kinds.append(kind.id if is_typed or kind.id not in NESTED else "varchar")
    result = database.execute(relation.project(", ".join(columns)).sql_query())
    batches: Any = result.to_arrow_reader(_ROWS_PER_BATCH)
    output = pyarrow.PythonFile(sys.stdout.buffer, "w")
    with pyarrow.ipc.new_stream(output, batches.schema) as stream:
        while True:
            try:
                batch = batches.read_next_batch()
            except StopIteration:
                break
            except OSError as error:  # Arrow passes on only the text of DuckDB's error
                raise duckdb.Error(str(error)) from None
            if output.tell() + batch.nbytes > allowed.result_bytes:
                raise RequestError(
                    f"The result is over {allowed.result_bytes >> 20:,} MiB, so none of it is returned. "
                    "Select fewer columns, or ask for a part of the days at a time."
                )
            stream.write_batch(batch)
    return {"kinds": kinds, "bytes": output.tell()}


def _is_typed(kind: Any) -> bool:
    """Tell whether Arrow, pandas and Polars all hold this type. A value of any other travels as text."""
    if kind.id in ("list", "struct"):
        return all(_is_typed(child) for _, child in kind.children)
    return kind.id in _TYPED


def _send_cells(
    database: duckdb.DuckDBPyConnection,
    relation: duckdb.DuckDBPyRelation,
    columns: list[str],
    allowed: Limits,
) -> dict[str, Any]:
    """Write the rows that fit, in short lines, so that the gateway can serve other calls between them."""
    most, longest = min(limits.MAX_ROWS, limits.MAX_CELLS // len(columns)), limits.MAX_CELL_CHARACTERS
    data: list[list[Any]] = []
    not_finite: set[str] = set()
    size, cut, kinds = 0, False, [kind.id for kind in relation.types]
    for cells in rows_of_cells(database, relation.limit(most + 1), kinds, longest + 1):
        for at, cell in enumerate(cells):
            if isinstance(cell, str) and len(cell) > longest:
                raise RequestError(
                    f"A value of {quoted(columns[at])} has more than {longest:,} characters. "
                    "Return it as rows, or shorten it."
                )
            if isinstance(cell, float) and not math.isfinite(cell):
                cells[at] = None
                not_finite.add(columns[at])
        size += len(json.dumps(cells))
        if cut := len(data) == most or size > allowed.result_bytes:
            break
        data.append(cells)
    length = max(1, _CELLS_PER_LINE // len(columns))
    starts = range(0, len(data), length)
    for at in starts:
        _send_line(data[at : at + length])
    return {"lines": len(starts), "cut": cut, "not_finite": sorted(not_finite)}


def _send_line(value: object) -> None:
    sys.stdout.buffer.write(b"\n" + json.dumps(value).encode())


def _watch_memory(allowed: Limits) -> None:
    process = psutil.Process()
    while process.memory_info().rss < allowed.process_bytes:
        time.sleep(0.02)
    os._exit(limits.OUT_OF_MEMORY)


def main() -> None:
    """Do first what needs no job, since a process that was started ahead has time to spare."""
    if limits.LOAD_ARROW in sys.argv:
        import_module("pyarrow")
    database, empty = (
        connect(autoload_known_extensions=False, python_enable_replacements=False) for _ in range(2)
    )
    job = json.loads(sys.stdin.buffer.readline())
    allowed = Limits(*job["limits"])
    faulthandler.dump_traceback_later(allowed.seconds + 10, exit=True)  # should the gateway be killed
    threading.Thread(target=_watch_memory, args=[allowed], daemon=True).start()
    try:
        reply = _run(job, allowed, database, empty)
    except RequestError as error:
        reply = {"error": str(error)}
    except (duckdb.OutOfMemoryException, MemoryError):
        reply = {"error": allowed.needs_memory}
    except RecursionError:
        reply = {"error": "The query is nested too deeply. Split it into steps with WITH."}
    except duckdb.Error as error:
        reply = {"error": f"The query failed. {' '.join(str(error)[:600].split())}"}
    _send_line(reply)
    sys.stdout.buffer.flush()
    os._exit(0)


def _without_semicolons(query: str) -> str:
    """Blank out the semicolons, so that the query can stand as a subquery."""
    text = bytearray(query.encode())
    for at, _ in duckdb.tokenize(query):
        if text[at : at + 1] == b";":
            text[at] = ord(" ")
    return text.decode()


def _distinct(names: list[str]) -> list[str]:
    """Number the repeated names, ignoring case as DuckDB does, so that the result can be queried again."""
    given, taken, found = {name.lower() for name in names}, set[str](), []
    for name in names:
        new, number = name, 0
        while new.lower() in taken or (number and new.lower() in given):
            number += 1
            new = f"{name}_{number}"
        taken.add(new.lower())
        found.append(new)
    return found


if __name__ == "__main__":
    main()
