"""The operations, the routing and storage under them, and three thin shells: library, CLI and MCP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..contracts.answer import Answer
    from ..contracts.errors import CrossquoteError, PanelWarning, RequestError, SettingsError, StrictError
    from .library.async_gateway import AsyncGateway
    from .library.gateway import Gateway

__all__ = [
    "Answer",
    "AsyncGateway",
    "CrossquoteError",
    "Gateway",
    "PanelWarning",
    "RequestError",
    "SettingsError",
    "StrictError",
]
_MODULES = {
    "Answer": "..contracts.answer",
    "AsyncGateway": ".library.async_gateway",
    "Gateway": ".library.gateway",
}


def __getattr__(name: str) -> Any:
    # These load on first use, so that a worker or a command that needs none of them does not pay for them.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "..contracts.errors"), __name__), name)
