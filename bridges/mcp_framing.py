"""Finds the JSON-RPC reply in a body of JSON or of server-sent events, whatever its content type says."""

import json
from collections.abc import AsyncIterable
from typing import Any

from ..contracts.outcomes import invalid
from .secrets import Secrets


async def read_reply(chunks: AsyncIterable[bytes], secrets: Secrets) -> dict[str, Any]:
    """Returns at the event that holds it: a server may leave the stream open."""
    body, read, data = bytearray(), 0, list[bytes]()
    async for chunk in chunks:
        body += chunk
        end = body.rfind(b"\n", len(body) - len(chunk)) + 1
        for line in bytes(body[read:end]).splitlines():
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif not line and data:
                if reply := _in_event(data, secrets):
                    return reply
                data = []
        read = max(read, end)
    if body.startswith(b"data:", read):
        data.append(bytes(body[read + 5 :]))
    if reply := _in_event(data, secrets) if data else _decoded(bytes(body), secrets):
        return reply
    raise invalid("the reply is not a JSON-RPC message")


def _in_event(data: list[bytes], secrets: Secrets) -> dict[str, Any] | None:
    """Some servers put several messages in one event, the reply last."""
    return _decoded(b"\n".join(data), secrets) or _decoded(data[-1], secrets)


def _decoded(text: bytes, secrets: Secrets) -> dict[str, Any] | None:
    try:
        # Written out again first, so that no escape hides a secret.
        plain = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        message = json.loads(secrets.scrub_bytes(plain))
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and ("result" in message or "error" in message) else None
