"""A lock among all processes of this machine, whatever their homes and users."""

import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_runtime_dir


def try_machine_lock(name: str) -> Callable[[], None] | None:
    """Return what releases the lock, or None while it is taken. Raise `OSError` if it cannot be locked."""
    import filelock  # not at the top: an answer from the cache takes no lock

    # TMPDIR is ignored, because an MCP host does not pass it on. On Windows this is the temporary folder.
    folder = user_runtime_dir() if sys.platform == "win32" else "/tmp"
    file = Path(folder, f"crossquote-{sha256(name.encode()).hexdigest()[:24]}.lock")
    lock = filelock.FileLock(file, mode=0o666, thread_local=False, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        return None

    def release() -> None:
        with suppress(OSError):  # Windows removes no open file, and filelock does it there
            file.unlink()
        lock.release()

    return release
