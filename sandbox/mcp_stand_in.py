"""The MCP side of a stand-in: protocol 2025-03-26 alone, written by hand and as loosely as vendors do."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, ClassVar
from uuid import uuid4

from .http_stand_in import JSON, HttpStandIn, Request, Response, compact_json, html_page, json_response
from .market import Market
from .stand_in import MADE_UP_KEYS

SSE = "text/event-stream"
_OPERATIONS = {"initialize": "initialize", "tools/list": "list_tools"}


def text_result(text: str, *, is_error: bool = False) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


class McpStandIn(HttpStandIn):
    """A fault that names no operation reaches the tool calls."""

    data_operations: ClassVar[tuple[str, ...]] = ("history",)
    session_operations: ClassVar[tuple[str, ...]] = ("initialize", "notification", "list_tools")
    tools: ClassVar[Mapping[str, tuple[str, ...]]]  # their names, by the path of each server
    key_variable: ClassVar[str]
    uses_sse = True
    issues_sessions = False

    def __init__(self, market: Market, clock: Callable[[], datetime]) -> None:
        super().__init__(market, clock)
        self._sessions: set[str] = set()

    @abstractmethod
    def symbol_of(self, arguments: Mapping[str, Any]) -> str | None:
        """Return the symbol that a call asks for, as the sandbox spells it."""

    @abstractmethod
    def call_tool(self, tool: str, arguments: Mapping[str, Any], request: Request) -> dict[str, Any]:
        """Return the tool's result, which is usually a `text_result`."""

    def accepts(self, token: str) -> bool:
        return token == MADE_UP_KEYS[self.key_variable]

    def refusal(self, request: Request) -> Response | None:
        """Return the answer to a token that is not accepted, or None to let the request through."""
        return Response(b'{"error":"invalid_token"}', JSON, 401, {"WWW-Authenticate": "Bearer"})

    def expire_sessions(self) -> None:
        """Forget every session, as a server does when it restarts."""
        self._sessions.clear()

    def identify(self, request: Request) -> tuple[str, str | None]:
        message = request.json
        if request.path not in self.tools or "method" not in message:
            return "other", None
        if message["method"] == "tools/call":
            return "history", self.symbol_of(_tool_call(message)[1])
        return _OPERATIONS.get(message["method"], "other") if "id" in message else "notification", None

    def answer_other(self, request: Request) -> Response:
        """An unknown method needs a token and a session like any other, and gets a JSON-RPC error."""
        return self.answer(request)

    def answer(self, request: Request) -> Response:
        if request.path not in self.tools:
            return html_page(404, "404 Not Found")
        if request.method != "POST":
            return html_page(405, "405 Method Not Allowed")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self.accepts(token) and (refusal := self.refusal(request)):
            return refusal
        session = request.headers.get("Mcp-Session-Id")
        if session is not None and session not in self._sessions:
            return html_page(404, "Session not found")
        if request.operation == "notification":
            return Response(b"", JSON, 202)
        if request.operation == "initialize":
            return self._initialize(request)
        if request.operation == "list_tools":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in self.tools[request.path]]
            return self.reply(request, {"tools": tools})
        tool, arguments = _tool_call(request.json)
        if tool not in self.tools[request.path]:
            error = {"code": -32601, "message": "Method not found"}
            return json_response({"jsonrpc": "2.0", "id": None, "error": error})
        return self.reply(request, self.call_tool(tool, arguments, request))

    def reply(
        self, request: Request, result: Mapping[str, Any], headers: Mapping[str, str] | None = None
    ) -> Response:
        body = compact_json({"jsonrpc": "2.0", "id": request.json.get("id"), "result": result})
        if self.uses_sse:
            return Response(f"event: message\r\ndata: {body}\r\n\r\n".encode(), SSE, 200, headers or {})
        return Response(body.encode(), JSON, 200, headers or {})

    def _initialize(self, request: Request) -> Response:
        headers = {"Mcp-Session-Id": uuid4().hex} if self.issues_sessions else {}
        self._sessions.update(headers.values())
        server = {"name": f"made-up {type(self).__name__}", "version": "1"}
        result = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": server}
        return self.reply(request, result, headers)


def _tool_call(message: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    params = message.get("params") or {}
    return params.get("name", ""), params.get("arguments") or {}
