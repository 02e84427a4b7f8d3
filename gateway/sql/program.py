"""One query, in a process that ends with it: a job on stdin, its result on stdout.

The tables are copied into memory, already cut to `as_of`, and then all files are locked away. So what the
query must not see is not in the database at all.
"""

import faulthandler
import json
import os
import sys
import threading
import time
from typing import Any

import duckdb
import psutil  # type: ignore[import-untyped]

from ...contracts.errors import RequestError
from . import limits
from .cells import result_of
from .guard import check

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": f"{limits.DATABASE_BYTES}B",
    "threads": 2,
    "temp_directory": "",
}


def _run(job: dict[str, Any]) -> dict[str, Any]:
    database = duckdb.connect(config=_SETTINGS)
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    check(database, job["query"], job["tables"], job["absent"], job["last_restated"])
    for statement in job["setup"]:
        database.execute(statement)
    database.execute("SET enable_external_access = false; SET lock_configuration = true")
    database.execute("BEGIN TRANSACTION READ ONLY")
    return result_of(database, job["query"])


def _watch_memory() -> None:
    process = psutil.Process()
    while process.memory_info().rss < limits.PROCESS_BYTES:
        time.sleep(0.02)
    os._exit(limits.OUT_OF_MEMORY)


def main() -> None:
    faulthandler.dump_traceback_later(limits.MAX_SECONDS + 10, exit=True)  # should the gateway be killed
    threading.Thread(target=_watch_memory, daemon=True).start()
    try:
        reply = _run(json.load(sys.stdin.buffer))
    except RequestError as error:
        reply = {"error": str(error)}
    except (duckdb.OutOfMemoryException, MemoryError):
        reply = {"error": limits.NEEDS_MEMORY}
    except RecursionError:
        reply = {"error": "The query is nested too deeply. Split it into steps with WITH."}
    except duckdb.Error as error:
        reply = {"error": f"The query failed. {' '.join(str(error)[:600].split())}"}
    print("\n" + json.dumps(reply), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
