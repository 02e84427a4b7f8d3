"""Splitting a stream into lines or server-sent events, within the limit on a reply's size."""

from collections.abc import Iterator

from .wire import MAX_REPLY_BYTES

_EDGE = 200


class Oversize(bytes):
    """This is the start or the end of a message too large to keep, which is enough to find its id."""


class LineSplitter:
    def __init__(self, limit: int = MAX_REPLY_BYTES) -> None:
        self._limit, self._held, self._skipping = limit, bytearray(), False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        parts = chunk.split(b"\n")
        for number, part in enumerate(parts, 1):
            self._held += part
            if not self._skipping and len(self._held) > self._limit:
                self._skipping = True
                yield Oversize(self._held[:_EDGE])
            if self._skipping:
                del self._held[:-_EDGE]
            if number < len(parts):
                line = Oversize(self._held) if self._skipping else bytes(self._held).removesuffix(b"\r")
                self._held, self._skipping = bytearray(), False
                yield line


class EventSplitter:
    def __init__(self) -> None:
        self.last_id = ""
        self.retry_seconds = 1.0
        self.restart()

    def restart(self) -> None:
        self._lines = LineSplitter(MAX_REPLY_BYTES + len(b"data: \r"))
        self._name, self._data, self._size = b"message", list[bytes](), 0

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the name and data of each event that this chunk completes."""
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                yield b"message", Oversize(line.removeprefix(b"data:"))
                continue
            field, _, value = line.partition(b":")
            value = value.removeprefix(b" ")
            if not line:
                name, data = self._name, b"\n".join(self._data)
                self._name, self._data, self._size = b"message", [], 0
                if data:
                    yield name, data
            elif field == b"data" and self._size <= MAX_REPLY_BYTES + 1:
                self._data.append(value)
                self._size += len(value) + 1
                if self._size > MAX_REPLY_BYTES + 1:
                    start, self._data = self._data[:8], []
                    yield b"message", Oversize(b"".join(start)[:_EDGE])
            elif field == b"event":
                self._name = value
            elif field == b"id" and value.isascii():
                self.last_id = value.decode()
            elif field == b"retry" and value.isdigit():
                self.retry_seconds = min(max(int(value[:9]) / 1000, 0.05), 30)
