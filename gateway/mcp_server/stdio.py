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
from .server import OWN_TOOLS, build_server, collecting_seldom, running_mounts


async def serve_stdio(options: Options, stop: anyio.Event) -> None:
    async with started(options) as engine, running_mounts(engine) as mounts:
        engine.activity.watchers.append(AttemptLog())
        calls = Calls(OWN_TOOLS, mounts.names if mounts else ())
        await _speak(calls.around(build_server(engine, mounts)), stop)


async def serve_mount(options: Options, name: str, stop: anyio.Event) -> None:
    async with started(options) as engine:
        if name in (names := engine.configuration.settings.native):
            mounts = mounts_of(engine)
            async with mounts.running():
                await _speak(Calls(mirrored=name).around(mounts.server_for(name)), stop)
            return
    raise SettingsError(
        unknown_name("mount", name, names)
        if names
        else f"Unknown mount {quoted(name)}. The settings have none: add a [native.NAME] table."
    )


async def _speak(server: Server[Any], stop: anyio.Event) -> None:
    serving, served = anyio.CancelScope(), anyio.Event()

    async def speak() -> None:
        async with stdio_server() as (reader, writer):
            with serving, collecting_seldom():
                await server.run(reader, writer, server.create_initialization_options())
            served.set()

    async def end_on_stop() -> None:
        await stop.wait()
        serving.cancel()
        await served.wait()

    # The SDK's read of stdin holds a cancellation back until the next line, so no task group may wait for it.
    speaking, stopping = asyncio.create_task(speak()), asyncio.create_task(end_on_stop())
    done, _ = await asyncio.wait([speaking, stopping], return_when=asyncio.FIRST_COMPLETED)
    stopping.cancel()
    for task in done:
        task.result()
