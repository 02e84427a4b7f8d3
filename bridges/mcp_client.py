"""How a provider calls a vendor's MCP tools. The MCP SDK is not loaded until the first call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from ..contracts.outcomes import invalid
from .call import Call, Spawn
from .secrets import Secrets
from .tap import current_tap

if TYPE_CHECKING:
    import httpx2

    from .mcp_vendor import VendorConnection


@dataclass(frozen=True)
class ToolReply:
    text: str  # all text blocks, joined
    is_error: bool
    raw: dict[str, Any]


@dataclass(frozen=True)
class KnownServer:
    """A login needs these, and a server may not publish them. The endpoints serve where discovery fails."""

    registration_endpoint: str
    authorization_endpoint: str
    token_endpoint: str
    scopes: tuple[str, ...]
    repeats_redirect_in: str | None = None  # a second parameter that must hold the redirect address


@dataclass(eq=False)
class McpServer:
    """A provider calls its vendor's MCP server through this. `auth` is called for each new session."""

    url: str
    spawn: Spawn
    secrets: Secrets
    use_proxy: bool
    auth: Callable[[], "httpx2.Auth | None"]
    _connection: "VendorConnection | None" = field(default=None, init=False)

    async def call_tool(self, name: str, arguments: Mapping[str, Any], call: Call) -> ToolReply:
        """Call a tool, or raise `VendorFailure`. This takes a turn, so the caller must not hold one."""
        if self._connection is None:
            # The SDK takes most of a second to load, which other reads should not wait for.
            with call.queued():
                module = await anyio.to_thread.run_sync(
                    import_module, ".mcp_vendor", __package__, abandon_on_cancel=True
                )
            self._connection = self._connection or module.VendorConnection(
                self.url, self.spawn, self.secrets, self.auth, self.use_proxy
            )
        params, tap = {"name": name, "arguments": {**arguments}}, current_tap()
        send = partial(self._connection.request, "tools/call", params)
        async with call.turn():
            result = await (tap.mcp(self.url, params, send) if tap else send())
        return ToolReply(self.secrets.scrub(_text_of(result)), result.get("isError") is True, result)

    async def aclose(self) -> None:
        if self._connection is not None:
            await self._connection.aclose()


def _text_of(result: Mapping[str, Any]) -> str:
    blocks = result.get("content", [])
    if not isinstance(blocks, list):
        raise invalid("the tool's content is not a list")
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return "\n".join(text for text in texts if isinstance(text, str))


def bearer(token: str) -> "httpx2.Auth":
    """Authenticate with a fixed token. Call this only inside `auth`, by when the SDK has been loaded."""
    from mcp.client.oauth import BearerAuth

    return BearerAuth(token)
