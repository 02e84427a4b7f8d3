"""Connects to DuckDB for local files only, and quotes what goes into its statements."""

import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_USUAL_CAUSES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)


def connect(**settings: Any) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "memory_limit": "512MB",
            "threads": 2,
            "temp_directory": "",  # the default is in the working folder
            **settings,
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal(path: Path) -> str:
    """Escape a path that DuckDB is to read. It takes one for a pattern, which could match other files."""
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path))


def parquet(*paths: Path) -> str:
    """Return the SQL that reads these files. A folder named like `a=b` must not add a column to them."""
    names = ", ".join(text_in_sql(literal(path)) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false)"


def streamed(result: "DuckDBPyConnection", batch_size: int = 10_000) -> Iterator[tuple[Any, ...]]:
    while batch := result.fetchmany(batch_size):
        yield from batch


def cause_of(error: Exception) -> str:
    """Return the system's own words for a failed write. DuckDB wraps them in offsets and JSON."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    said = str(error)
    known = (words for words in map(os.strerror, _USUAL_CAUSES) if words in said)
    return next(known, said.partition("{")[0].strip(" :."))


def ordinal(column: str) -> str:
    """Return the SQL that counts a column's dates as `date.toordinal` does."""
    return f"({name_in_sql(column)} - DATE '0001-01-01' + 1)"


def name_in_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text_in_sql(text: object) -> str:
    """Quote a value as text. For a bound parameter, DuckDB would import pandas."""
    return "'" + str(text).replace("'", "''") + "'"
