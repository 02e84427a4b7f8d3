"""One session of the MCP SDK. Importing this module is slow."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .call import Spawn
from .mcp_client import SessionExpired
from .mcp_http import EXCHANGE, PROTOCOL, Exchange, McpHttp
from .secrets import Secrets

_CLIENT = types.Implementation(name="crossquote", version=version("crossquote"))


class Connection:
    def __init__(self, url: str, secrets: Secrets, auth: httpx2.Auth | None, *, use_proxy: bool) -> None:
        self.retired = False
        self._url = url
        self._http = McpHttp(secrets, auth, use_proxy=use_proxy)
        self._session: ClientSession | None = None
        self._in_flight = 0
        self._ready, self._closing, self._closed = anyio.Event(), anyio.Event(), anyio.Event()

    async def open(self, spawn: Spawn) -> None:
        spawn(self._hold)
        try:
            await self._ready.wait()
            hello = types.InitializeRequestParams(
                protocol_version=PROTOCOL, capabilities=types.ClientCapabilities(), client_info=_CLIENT
            )
            with self._exchange() as (session, _):
                request = types.InitializeRequest(params=hello)
                session.adopt(await session.send_request(request, types.InitializeResult))
            await session.send_notification(types.InitializedNotification())
        except BaseException:
            self._closing.set()
            raise

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # The SDK's `call_tool` would also list the tools, to check the result against their schemas.
        params = types.CallToolRequestParams(name=name, arguments=dict(arguments))
        with self._exchange() as (session, exchange):
            await session.send_request(types.CallToolRequest(params=params), types.CallToolResult)
        return exchange.result

    async def aclose(self) -> None:
        self._closing.set()
        await self._closed.wait()

    @contextmanager
    def _exchange(self) -> Iterator[tuple[ClientSession, Exchange]]:
        closed = VendorFailure(Outcome.UNREACHABLE, "the connection has closed", transient=True)
        if self._session is None:
            raise closed
        exchange = Exchange()
        token = EXCHANGE.set(exchange)
        self._in_flight += 1
        try:
            yield self._session, exchange
        except MCPError:
            if exchange.defect:
                raise exchange.defect from None
            failure = exchange.failure or closed
            if (
                failure is closed
                or isinstance(failure, SessionExpired)
                or failure.outcome is Outcome.AUTH_FAILED
            ):
                self.retired = True
            raise failure from None
        except ValidationError:
            raise invalid("the reply does not follow the protocol") from None
        finally:
            EXCHANGE.reset(token)
            exchange.scope.cancel()
            self._in_flight -= 1
            # Calls that are under way may have been paid for, so they finish first.
            if self.retired and not self._in_flight:
                self._closing.set()

    async def _hold(self) -> None:
        """The SDK's contexts must be entered and left by one task, which outlives any call."""
        try:
            with anyio.CancelScope() as everything:
                transport = streamable_http_client(
                    self._url, http_client=self._http, terminate_on_close=False
                )
                async with transport as streams, ClientSession(*streams) as self._session:
                    self._ready.set()
                    await self._closing.wait()
                    # An orderly exit would hand an abandoned reply to a closed session, and raise.
                    everything.cancel()
        finally:
            self.retired, self._session = True, None
            self._ready.set()
            with anyio.CancelScope(shield=True):
                await self._http.aclose()
            self._closed.set()
