"""Handing on a vendor's JSON-RPC error with the fields that the protocol does not define."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from mcp import MCPError
from mcp_types import ErrorData, JSONRPCError

from ...bridges.mcp_channel import Json

_users = 0


def vendor_error(error: Json) -> MCPError:
    raised = MCPError(0, "")
    raised.error = ErrorData.model_validate(error | {"message": str(error.get("message", ""))})
    return raised


@contextmanager
def unknown_error_fields_kept() -> Iterator[None]:
    """Let the SDK's error models hold unknown fields for as long as any mounts run in this process.

    The SDK writes every error through these two models, even one of a subclass, and has no hook around that.
    """
    _count_user(+1)
    try:
        yield
    finally:
        _count_user(-1)


def _count_user(change: int) -> None:
    global _users
    _users += change
    extra: Literal["allow", "ignore"] = "allow" if _users else "ignore"
    if ErrorData.model_config.get("extra") != extra:
        ErrorData.model_config["extra"] = extra
        ErrorData.model_rebuild(force=True)
        JSONRPCError.model_rebuild(force=True)
