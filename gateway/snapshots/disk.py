"""Writes a folder so that a failure leaves nothing behind, and says why it failed."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_USUAL_CAUSES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)
# Its input closes when the writer ends, however that happens.
_CLEANER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def cause_of(error: Exception) -> str:
    """Return the system's own words for a failed write. DuckDB wraps them in offsets and JSON."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    said = str(error)
    known = (words for words in map(os.strerror, _USUAL_CAUSES) if words in said)
    return next(known, said.partition("{")[0].strip(" :."))


@contextmanager
def appearing_whole(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes `folder` if the block ends well and else is removed."""
    beside, prefix = next(filter(Path.exists, folder.parents)), f".{folder.name[:64]}.exporting-"
    with TemporaryDirectory(prefix=prefix, dir=beside, ignore_cleanup_errors=True) as name:
        aside = Path(name)
        with _removed_if_killed(aside):
            _remove_leftovers(aside, prefix)
            (out := aside / "out").mkdir()
            yield out
            folder.parent.mkdir(parents=True, exist_ok=True)
            out.rename(folder)


def _remove_leftovers(aside: Path, prefix: str) -> None:
    """Remove what a power cut left of an earlier try."""
    with suppress(OSError):
        for other in aside.parent.iterdir():
            if other.name.startswith(prefix) and other != aside:
                # It is moved first, so that a writer that is still alive fails and publishes nothing.
                shutil.rmtree(other.rename(aside / other.name))


@contextmanager
def _removed_if_killed(folder: Path) -> Iterator[None]:
    """Start a small process that removes the folder, since a killed one cannot clean up after itself."""
    command = [sys.executable, "-I", "-S", "-c", _CLEANER, str(folder)]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ):
        yield
