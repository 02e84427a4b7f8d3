"""The limits on one query's size, time and memory."""

MAX_QUERY_CHARACTERS = 20_000
MAX_SECONDS = 20.0
MAX_ROWS = 100_000
MAX_CELLS = 2_000_000
MAX_CELL_CHARACTERS = 10_000
MAX_RESULT_BYTES = 32 << 20
MAX_LINKS = 8
AT_ONCE = 3
DATABASE_BYTES = 1 << 30
PROCESS_BYTES = 3 << 29  # DuckDB's own limit does not count what a function allocates for one value

OUT_OF_MEMORY = 86  # the exit status of a process that went over
NEEDS_MEMORY = (
    f"The query was stopped: it needs more than {DATABASE_BYTES >> 30} GiB of memory. "
    "Filter or aggregate earlier, or use a smaller snapshot."
)
