"""Mounts in this process, raw hosts to talk to them, and a made-up vendor that misbehaves on request."""

import contextlib
import json
import math
import os
import sys
from pathlib import Path

from .raw_host import RawHost
from .raw_server import ERAS, PROTOCOL, STATELESS, RawServer, RpcError
from .raw_transports import HttpListener, serve_stdio

QUESTION = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {}}, "x-own": None}
TOOLS = ("echo", "hang", "ask", "huge", "fail", "about", "step", "portfolio_add")


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def unruly_vendor(eras=ERAS, tools=None):
    """`calls` holds every tool call that reached it."""

    def call_tool(call):
        vendor.calls.append(call)
        match call.params["name"]:
            case "hang":
                call.progress(progress=1, message=str(os.getpid()))
                call.cancelled.wait(60)
            case "step":
                call.progress(progress=1, message=call.arguments["who"])
            case "ask" if not call.stateless:
                return text(call.ask("elicitation/create", QUESTION))
            case "ask" if "inputResponses" in call.params:
                return text(call.params["inputResponses"]["q"])
            case "ask":
                question = {"method": "elicitation/create", "params": QUESTION}
                return {"resultType": "input_required", "inputRequests": {"q": question}}
            case "huge":
                return text("x" * call.arguments["size"])
            case "fail":
                raise RpcError(7, "No", data=call.arguments)
            case "about":
                return text({"pid": os.getpid(), "environment": dict(os.environ)})
        return text(call.arguments) | {"structuredContent": call.arguments}

    listed = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS] if tools is None else tools
    methods = {"tools/list": lambda call: {"tools": listed}, "tools/call": call_tool}
    vendor = RawServer("made-up", methods, {"tools": {"listChanged": True}}, "Made up.", eras)
    vendor.calls = []
    return vendor


def vendor_command(*arguments):
    start = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import support.mounted as m"
    return [sys.executable, "-c", f"{start}; m.main(*sys.argv[1:])", *map(str, arguments)]


def main(era, port=None):
    if port is None:
        serve_stdio(unruly_vendor([era]))
    else:
        with HttpListener(unruly_vendor([era]), int(port)) as listener:
            print(listener.server_port, flush=True)
            listener.serve_forever()


class PipedHost(RawHost):
    def __init__(self, portal, server, era, capabilities):
        import anyio

        super().__init__(era)
        self._portal, self._capabilities = portal, capabilities
        self._out, server_in = anyio.create_memory_object_stream(math.inf)
        server_out, arrivals = anyio.create_memory_object_stream(math.inf)

        async def read():
            with arrivals:
                async for item in arrivals:
                    self._take(item.message.model_dump_json(by_alias=True, exclude_unset=True))

        portal.start_task_soon(read)
        self._served = portal.start_task_soon(
            server.run, server_in, server_out, server.create_initialization_options()
        )

    def __exit__(self, *error):
        self._portal.call(self._out.close)
        self._served.result(20)

    def call(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def tool_names(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def reply_to(self, key):
        return self.wait_for(lambda message: message.get("id") == key and "method" not in message)

    def heard(self, method):
        return self.wait_for(lambda message: message.get("method") == method)

    def answer(self, question, result):
        self._send({"jsonrpc": "2.0", "id": question["id"], "result": result})

    def _send(self, message):
        from mcp.shared.message import SessionMessage
        from mcp_types import jsonrpc_message_adapter

        if message.get("method") == "initialize":
            message["params"]["capabilities"] = self._capabilities
        elif self.era == STATELESS and "id" in message:
            message["params"]["_meta"][PROTOCOL + "clientCapabilities"] = self._capabilities
        self._portal.call(self._out.send, SessionMessage(jsonrpc_message_adapter.validate_python(message)))


class Mounted(contextlib.ExitStack):
    """Our own server here has one tool, `own`, and no resource."""

    def __init__(self, folder, tables, environment=None):
        from datetime import UTC, datetime

        import mcp_types as types
        from anyio.from_thread import start_blocking_portal
        from crossquote.bridges.logins import Logins
        from crossquote.bridges.secrets import Secrets
        from crossquote.gateway.native.call_log import CallLog
        from crossquote.gateway.native.mount import Mount
        from crossquote.gateway.native.mounts import Mounts
        from crossquote.gateway.native.vendor import Vendor
        from mcp import MCPError
        from mcp.server import Server

        async def list_tools(ctx, params):
            return types.ListToolsResult(tools=[types.Tool(name="own", input_schema={"type": "object"})])

        async def call_tool(ctx, params):
            return types.CallToolResult(content=[])

        async def list_resources(ctx, params):
            return types.ListResourcesResult(resources=[])

        async def read_resource(ctx, params):
            raise MCPError(types.INVALID_PARAMS, "There is no such resource.")

        super().__init__()
        secrets, self._log = Secrets(environment or {}), folder / "calls.jsonl"
        logins = Logins(folder, secrets, use_proxy=False)
        log = CallLog(self._log, secrets, lambda: datetime.now(UTC))
        mounts = [Mount.model_validate({"name": name, "tools": ["*"]} | tables[name]) for name in tables]
        self.mounts = Mounts([Vendor(mount, secrets, logins, log, False) for mount in mounts], secrets)
        self._server = Server(
            "ours",
            on_list_tools=list_tools,
            on_call_tool=call_tool,
            on_list_resources=list_resources,
            on_read_resource=read_resource,
        )
        self.mounts.attach(self._server, ["own"])
        self.portal = self.enter_context(start_blocking_portal())
        self.enter_context(self.portal.wrap_async_context_manager(self.mounts.running()))

    def host(self, era, mount=None, **capabilities):
        server = self.mounts.server_for(mount) if mount else self._server
        return self.enter_context(PipedHost(self.portal, server, era, capabilities))

    def state(self, name):
        return next(entry for entry in self.portal.call(self.mounts.state) if entry["name"] == name)

    def logged(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]
