"""Running a job in a process of its own. An interrupt cannot stop DuckDB inside a function; a kill can."""

import json
from contextlib import suppress
from typing import Any

import anyio

from ...bridges.children import start_program
from ...contracts.errors import RequestError
from . import limits


async def run_apart(job: bytes) -> dict[str, Any]:
    process = await start_program(f"{__package__}.program")
    try:
        assert process.stdin and process.stdout
        with suppress(anyio.BrokenResourceError, OSError):  # its exit status tells why
            await process.stdin.send(job)
            await process.stdin.aclose()
        output = b"".join([chunk async for chunk in process.stdout])
        status = await process.wait()
    finally:
        with suppress(OSError):
            process.kill()
        with anyio.move_on_after(2, shield=True), suppress(anyio.BrokenResourceError, OSError):
            await process.aclose()
    if status == limits.OUT_OF_MEMORY:
        raise RequestError(limits.NEEDS_MEMORY)
    if status:
        raise RequestError(f"The query's process ended with status {status}. Try a simpler query.")
    reply: dict[str, Any] = await anyio.to_thread.run_sync(json.loads, output.splitlines()[-1])
    if "error" in reply:
        raise RequestError(reply["error"])
    return reply
