"""The limits on one query's size, time and memory."""

from typing import NamedTuple

MAX_QUERY_CHARACTERS = 20_000
MAX_LINKS = 8
AT_ONCE = 3

# These cut a result that is sent as cells, as the command and the MCP tool send it.
MAX_ROWS = 100_000
MAX_CELLS = 2_000_000
MAX_CELL_CHARACTERS = 10_000

OUT_OF_MEMORY = 86  # the exit status of a process that went over
LOAD_ARROW = "--arrow"  # tells a process to import Arrow while it waits for its job


class Limits(NamedTuple):
    seconds: float
    database_bytes: int
    result_bytes: int
    whole: bool  # the result comes whole, as Arrow, or not at all

    @property
    def process_bytes(self) -> int:
        """DuckDB's own limit does not count what a function allocates for one value."""
        return self.database_bytes * 3 // 2

    @property
    def needs_memory(self) -> str:
        return (
            f"The query was stopped: it needs more than {self.database_bytes >> 30} GiB of memory. "
            "Filter or aggregate earlier, or use a smaller snapshot."
        )


SERVED = Limits(seconds=20, database_bytes=1 << 30, result_bytes=32 << 20, whole=False)
LIBRARY = Limits(seconds=600, database_bytes=4 << 30, result_bytes=4 << 30, whole=True)
