"""The optional record of native calls, as JSON Lines."""

import json
import logging
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError

FORMAT_VERSION = 1

_log = logging.getLogger("crossquote")


class CallLog:
    def __init__(self, file: Path, secrets: Secrets, clock: Callable[[], datetime]) -> None:
        self._file, self._secrets, self._clock = file, secrets, clock
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except (OSError, ValueError) as error:
            raise SettingsError(f"Cannot write the call log: {error}. Correct `call_log`.") from None

    def record(self, **fields: object) -> None:
        time = self._clock().isoformat(timespec="milliseconds")
        entry = {"version": FORMAT_VERSION, "time": time, **fields}
        try:
            self._append(self._secrets.scrub(json.dumps(entry)).encode() + b"\n")
        except OSError as error:
            _log.warning("A call is missing from the call log: %s", error)

    def _append(self, line: bytes) -> None:
        # One unbuffered write keeps processes' lines apart. Opening the file anew allows rotation.
        with open(
            self._file, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as log:
            log.write(line)
