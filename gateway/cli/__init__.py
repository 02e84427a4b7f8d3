"""The `crossquote` command. Data goes to stdout, all else to stderr."""

from .app import main

__all__ = ["main"]
