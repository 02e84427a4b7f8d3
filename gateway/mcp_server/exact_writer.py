"""Writing a mount's long numbers back into the messages that go to a host on stdout."""

from dataclasses import replace
from typing import Any, Self, cast

from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCMessage

from ...bridges.long_numbers import restored


class _Exact:
    """Stands in for a message. The SDK's stdio transport only asks for its JSON, and has no hook for that."""

    def __init__(self, message: JSONRPCMessage) -> None:
        self._message = message

    def model_dump_json(self, **options: Any) -> str:
        return restored(self._message.model_dump_json(**options).encode()).decode()


class ExactWriter:
    """Wraps the SDK's write stream, whose type is not public."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer

    async def send(self, item: SessionMessage) -> None:
        await self._writer.send(replace(item, message=cast(JSONRPCMessage, _Exact(item.message))))

    async def aclose(self) -> None:
        await self._writer.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()
