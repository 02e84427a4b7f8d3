"""One tool call through the real MCP client, to a server in the test's own process."""

import anyio
import mcp
from crossquote.gateway.mcp_server.server import build_server
from crossquote.gateway.starting import Options, started
from mcp.client.extension import advertise

_APPS = [advertise("io.modelcontextprotocol/ui", {"mimeTypes": ["text/html;profile=mcp-app"]})]


def call_tool(name, arguments, settings=None, **options):
    """The client can show charts. `options` are those of a `Gateway`."""

    async def call():
        async with (
            started(Options(settings, **options)) as engine,
            mcp.Client(build_server(engine), extensions=_APPS) as client,
        ):
            return await client.call_tool(name, arguments)

    return anyio.run(call)
