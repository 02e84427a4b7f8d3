"""Starting child processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import anyio
from anyio.abc import Process

from .threaded_process import ThreadedProcess

# A list of what to keep, because no list of what is secret could be complete.
_INHERITED = frozenset(
    {"APPDATA", "CURL_CA_BUNDLE", "DYLD_LIBRARY_PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "LOCALAPPDATA"}
    | {"PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"}
    | {"SSL_CERT_FILE", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "TZ", "USERPROFILE", "WINDIR"}
)


async def start_program(module: str) -> Process:
    """Start one of our fixed programs in a process that sees no key."""
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    environment |= {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
    # -P: a file in the working folder must not stand in for a library.
    return await open_process(
        [sys.executable, "-P", "-m", module], stderr=subprocess.DEVNULL, env=environment
    )


async def open_process(command: Sequence[str], **options: Any) -> Process:
    """Start a command with pipes to its stdin and stdout, on any event loop."""
    with anyio.CancelScope(shield=True):  # a cancellation would leave the process without an owner
        try:
            process = await anyio.open_process(command, **options)
        except NotImplementedError:
            pipe = subprocess.PIPE
            process = ThreadedProcess(
                subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, **options)
            )
    return process
