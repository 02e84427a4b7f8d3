"""The MCP server."""

from .server import build_server

__all__ = ["build_server"]
