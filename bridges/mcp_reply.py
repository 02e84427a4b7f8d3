"""Finds the JSON-RPC reply in a body of JSON or of server-sent events, whatever its content type says."""

import json
from collections.abc import AsyncIterable, Iterable
from typing import Any

from ..contracts.outcomes import invalid
from .framing import Events
from .secrets import Secrets


async def read_reply(chunks: AsyncIterable[bytes], secrets: Secrets) -> dict[str, Any]:
    """Returns at the event that holds it: a server may leave the stream open."""
    body, events = bytearray(), Events()
    async for chunk in chunks:
        body += chunk
        if reply := _among(events.feed(chunk), secrets):
            return reply
    # A server may also end the stream without ending its last event.
    if reply := _among(events.feed(b"\n\n"), secrets) or _decoded(bytes(body), secrets):
        return reply
    raise invalid("the reply is not a JSON-RPC message")


def _among(events: Iterable[tuple[bytes, bytes]], secrets: Secrets) -> dict[str, Any] | None:
    for _, data in events:
        # Some servers put several messages in one event, the reply last.
        if reply := _decoded(data, secrets) or _decoded(data.rpartition(b"\n")[2], secrets):
            return reply
    return None


def _decoded(text: bytes, secrets: Secrets) -> dict[str, Any] | None:
    try:
        # Written out again first, so that no escape hides a secret.
        plain = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        message = json.loads(secrets.scrub_bytes(plain))
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and ("result" in message or "error" in message) else None
