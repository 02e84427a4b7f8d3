"""The structured path: from a request, through vendors and the cache, to an answer. It names no vendor."""

from .core import Engine

__all__ = ["Engine"]
