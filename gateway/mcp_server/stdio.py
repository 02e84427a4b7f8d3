"""Serving one host on stdin and stdout, until it hangs up or `stop` is set."""

import asyncio
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from ...contracts.errors import SettingsError, quoted, unknown_name
from ..mounting import mounts_of
from ..starting import Options, started
from .calls import AttemptLog, Calls
from .exact_writer import ExactWriter
from .server import OWN_TOOLS, build_server, collecting_seldom, running_mounts


class StdioFailed(Exception):
    """The host can no longer be heard or answered. The thread that reads stdin may still be waiting."""


async def serve_stdio(options: Options, stop: anyio.Event) -> None:
    async with started(options) as engine, running_mounts(engine) as mounts:
        engine.activity.watchers.append(AttemptLog())
        calls = Calls(OWN_TOOLS, mounts.names if mounts else ())
        streams_worked = await _serve(calls.around(build_server(engine, mounts)), stop)
    _check_streams(streams_worked)


async def serve_mount(options: Options, name: str, stop: anyio.Event) -> None:
    async with started(options) as engine:
        streams_worked = None
        if name in (names := engine.configuration.settings.native):
            mounts = mounts_of(engine)
            async with mounts.running():
                streams_worked = await _serve(Calls(proxied=name).around(mounts.server_for(name)), stop)
    if streams_worked is not None:
        _check_streams(streams_worked)
        return
    raise SettingsError(
        unknown_name("mount", name, names)
        if names
        else f"Unknown mount {quoted(name)}. The settings have none: add a [native.NAME] table."
    )


def _check_streams(streams_worked: bool) -> None:
    if not streams_worked:
        raise StdioFailed(
            "Cannot serve MCP on stdio: stdout is full or was closed, or stdin cannot be read. "
            "Let an MCP host start this command (see `crossquote host-config`)."
        )


async def _serve(server: Server[Any], stop: anyio.Event) -> bool:
    """Serve until the host hangs up or `stop` is set. Return whether stdin and stdout worked to the end."""
    serving, served, failed = anyio.CancelScope(), anyio.Event(), anyio.Event()

    async def serve() -> None:
        try:
            async with stdio_server() as (reader, writer):
                try:
                    with serving, collecting_seldom():
                        await server.run(reader, ExactWriter(writer), server.create_initialization_options())
                except asyncio.CancelledError:  # which is how the SDK passes on a failed read or write
                    failed.set()
                    raise
                served.set()
        except* OSError:
            failed.set()

    async def end_on_stop() -> None:
        await stop.wait()
        serving.cancel()
        await served.wait()

    # The SDK's read of stdin holds a cancellation back until the next line, so no task group may wait for it.
    running, *watching = (asyncio.create_task(job()) for job in (serve, end_on_stop, failed.wait))
    done, _ = await asyncio.wait([running, *watching], return_when=asyncio.FIRST_COMPLETED)
    for task in watching:
        task.cancel()
    for task in done:
        task.result()
    return not failed.is_set()
