"""The certificates that connections to MCP servers trust."""

from functools import cache
from ssl import SSLContext

import httpx2


@cache
def trusted_certificates(use_environment: bool) -> SSLContext:
    """Load the certificates once, because that stops the event loop for tens of milliseconds."""
    return httpx2.create_ssl_context(trust_env=use_environment)
