"""A vendor's MCP server, as a provider uses it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio
import anyio.to_thread

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .call import Call, Spawn
from .secrets import Secrets

if TYPE_CHECKING:
    import httpx2

    from .mcp_connection import Connection


@dataclass(frozen=True)
class ToolReply:
    text: str  # of all text blocks
    is_error: bool
    raw: dict[str, Any]


class SessionExpired(VendorFailure):
    """The server turned the request away unread, so sending it again costs nothing."""

    def __init__(self) -> None:
        super().__init__(Outcome.VENDOR_ERROR, "the server does not keep the session that it opened")


class McpServer:
    """One connection, opened by the first call and shared by all. `auth` is asked for each new one."""

    def __init__(
        self,
        url: str,
        *,
        spawn: Spawn,
        secrets: Secrets,
        use_proxy: bool,
        auth: Callable[[], "httpx2.Auth | None"],
    ) -> None:
        self._url, self._spawn, self._secrets = url, spawn, secrets
        self._use_proxy, self._auth = use_proxy, auth
        self._sdk_loaded = False
        self._opening = anyio.Lock()
        self._connection: Connection | None = None

    async def call_tool(self, name: str, arguments: Mapping[str, Any], call: Call) -> ToolReply:
        """Takes one turn of `call`, so the caller must not hold one. Raises `VendorFailure`."""
        if not self._sdk_loaded:
            # It takes most of a second, which neither other reads nor an answer from the cache should pay.
            with call.queued():
                await anyio.to_thread.run_sync(
                    import_module, ".mcp_connection", __package__, abandon_on_cancel=True
                )
            self._sdk_loaded = True
        async with call.turn():
            try:
                result = await (await self._connected()).call_tool(name, arguments)
            except SessionExpired:
                result = await (await self._connected()).call_tool(name, arguments)
        return ToolReply(self._secrets.scrub(_text_of(result)), result.get("isError") is True, result)

    async def aclose(self) -> None:
        if self._connection is not None:
            await self._connection.aclose()

    async def _connected(self) -> "Connection":
        from .mcp_connection import Connection

        async with self._opening:
            if self._connection is None or self._connection.retired:
                connection = Connection(self._url, self._secrets, self._auth(), use_proxy=self._use_proxy)
                await connection.open(self._spawn)
                self._connection = connection
            return self._connection


def _text_of(result: Mapping[str, Any]) -> str:
    blocks = result.get("content", [])
    if not isinstance(blocks, list):
        raise invalid("the tool's content is not a list")
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return "\n".join(text for text in texts if isinstance(text, str))


def bearer(token: str) -> "httpx2.Auth":
    """For use inside `auth`, by when the SDK has been loaded."""
    from mcp.client.oauth import BearerAuth

    return BearerAuth(token)
