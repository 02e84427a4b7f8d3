"""Sessions for a server that is one of several replicas."""

import json

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send


class ReplicaSessions(StreamableHTTPSessionManager):
    """A request whose session lives in another process, or nowhere, is served without one."""

    async def _handle_stateful_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if (session := request.headers.get(MCP_SESSION_ID_HEADER)) is None:
            body = await request.body()
            has_session, receive = _opens_session(body), _replaying(body, receive)
        else:
            has_session = session in self._server_instances
        if has_session:
            await super()._handle_stateful_request(scope, receive, send)
        else:
            version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
            await self._handle_stateless_request(version, scope, receive, send)


def _opens_session(body: bytes) -> bool:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return False
    return isinstance(message, dict) and message.get("method") == "initialize"


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
