"""Opens diskcache with a format of bytes alone. A server starts without this module."""

import sqlite3
from io import BytesIO
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_BINARY, MODE_RAW  # `Disk.fetch` is given these, but they are not exported.

MAX_DISK_BYTES = 1 << 30
# By default each process would come to hold 96 MB of the file, which the system caches anyway.
_SQLITE = {"sqlite_mmap_size": 0, "sqlite_cache_size": 512}
Busy: type[Exception] = diskcache.Timeout
# diskcache trusts its own tables, so damage to them can surface as nearly anything.
DAMAGE = (sqlite3.Error, OSError, ValueError, TypeError, LookupError, AttributeError)


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """A format of bytes alone. The default unpickles rows, which would run code from a shared folder."""

    def get(self, key: Any, raw: bool) -> Any:
        return key

    def store(self, value: bytes, read: bool, key: Any = None) -> Any:
        # Given bytes, diskcache writes line by line, and columns of numbers hold thousands of newlines.
        is_large = len(value) >= self.min_file_size
        return super().store(BytesIO(value) if is_large else value, is_large, key)

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes:
        content = super().fetch(mode, filename, value, read) if mode in (MODE_RAW, MODE_BINARY) else None
        if not isinstance(content, bytes):
            raise OSError("not bytes")  # diskcache takes this for a miss.
        return content


class _Cache(diskcache.Cache):  # type: ignore[misc]
    """A cache that keeps no file open after its constructor, even one that failed."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        try:
            super().__init__(*arguments, **settings)
        finally:
            # Each thread has a connection of its own, and Windows cannot remove a damaged file that is open.
            self.close()


def opened(folder: Path) -> diskcache.Cache:
    return _Cache(str(folder), timeout=0.02, disk=_BytesOnly, size_limit=MAX_DISK_BYTES, **_SQLITE)
