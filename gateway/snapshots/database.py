"""DuckDB, set up to read and write local files only."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "memory_limit": "512MB",
            "threads": 2,
            "temp_directory": "",  # the default is in the working folder
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal(path: Path) -> str:
    """Escape a path that DuckDB is to read. It takes one for a pattern, which could match other files."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))


def parquet(path: Path) -> str:
    """Return the SQL that reads one file. A folder named like `a=b` must not add a column to it."""
    pattern = literal(path).replace("'", "''")
    return f"read_parquet('{pattern}', hive_partitioning = false)"


def streamed(result: "DuckDBPyConnection", batch_size: int = 10_000) -> Iterator[tuple[Any, ...]]:
    while batch := result.fetchmany(batch_size):
        yield from batch
