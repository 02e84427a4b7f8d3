"""A bare SDK server: `speed_bare.py FILE [stateless|sessions]`. FILE maps each tool to its fixed result.

The unlisted tool `add` takes more such results as its arguments.
"""

import json
import sys
from pathlib import Path

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolResult, ListToolsResult, Tool


def built(results):
    return {name: CallToolResult.model_validate(result) for name, result in results.items()}


RESULTS = built(json.loads(Path(sys.argv[1]).read_bytes()))


async def list_tools(context, params):
    return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"}) for name in RESULTS])


async def call_tool(context, params):
    if params.name == "add":
        RESULTS.update(built(params.arguments))
        return CallToolResult(content=[])
    return RESULTS[params.name]


server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)


async def on_stdio():
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def on_http(stateless):
    import socket

    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    app = server.streamable_http_app(stateless_http=stateless)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).run([listener])


if __name__ == "__main__":
    if len(sys.argv) > 2:
        on_http(sys.argv[2] == "stateless")
    else:
        anyio.run(on_stdio)
