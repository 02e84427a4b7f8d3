"""Sessions for a server that is one of several replicas."""

import json

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from .guard import replaying


class ReplicaSessions(StreamableHTTPSessionManager):
    """Serves a request without a session if its own lives in another process, or nowhere.

    This overrides private parts of the SDK's manager, which has no public way to tell whether it holds a
    session. Its 404 does not show that, because it gives the same for another client's session.
    """

    async def _handle_stateful_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if (session := request.headers.get(MCP_SESSION_ID_HEADER)) is None:
            body = await request.body()
            has_session, receive = _opens_session(body), replaying(body, receive)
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
