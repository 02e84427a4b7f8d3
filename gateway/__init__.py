"""The engine, its stores, and three thin shells: library, CLI and MCP server."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .library.gateways import (
        Answer,
        AsyncGateway,
        CrossquoteError,
        Gateway,
        PanelWarning,
        RequestError,
        SettingsError,
        StrictError,
    )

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


def __getattr__(name: str) -> Any:
    # On first use, so that `crossquote --help` does not load the engine.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .library import gateways

    return getattr(gateways, name)
