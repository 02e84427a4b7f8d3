"""DuckDB, set up to read and write local files only."""

from pathlib import Path
from typing import TYPE_CHECKING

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
    """A path to read. DuckDB takes it for a pattern, which could match another folder's files."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))
