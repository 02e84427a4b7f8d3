"""The MCP server."""

from .server import build_server, serve_stdio

__all__ = ["build_server", "serve_stdio"]
