"""One login on disk, readable by its owner alone and shared by that user's processes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio.to_thread
from filelock import FileLock
from mcp.client.oauth import InMemoryOAuthStore, OAuthUnavailableError, StoredTokens, StoreKey
from pydantic import ValidationError

from .secrets import Secrets

_FORMAT = 1
_LOCK_SECONDS = 10


class LoginStore:
    """This is an `OAuthStore` for the SDK. Its lock on a refresh is in the value, so one process wins it.

    The SDK's own file store is a database, which could not tell without the SDK whether a login exists.
    """

    def __init__(self, file: Path, secrets: Secrets) -> None:
        self._file, self._secrets = file, secrets
        self._unfinished = InMemoryOAuthStore()  # a login starts and ends in one process

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._unfinished.get(key)
        return self._register_secrets(await anyio.to_thread.run_sync(self._get))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if key.kind != "tokens":
            return await self._unfinished.compare_and_set(key, expected, value, ttl)
        return await anyio.to_thread.run_sync(self._swap, expected, self._register_secrets(value))

    def erase(self) -> None:
        """Delete the file, even if it cannot be read as a login."""
        with self._locked():
            self._file.unlink(missing_ok=True)
            self._file.with_suffix(".new").unlink(missing_ok=True)

    def _register_secrets(self, value: str | None) -> str | None:
        with suppress(ValidationError):
            if value and (tokens := StoredTokens.model_validate_json(value).tokens):
                client_secret = tokens.client.client_secret if tokens.client else None
                for secret in filter(None, (tokens.access_token, tokens.refresh_token, client_secret)):
                    self._secrets.add(secret)
        return value

    def _get(self) -> str | None:
        with self._locked():  # Windows cannot replace a file that someone is reading
            return self._read()

    def _swap(self, expected: str | None, value: str | None) -> bool:
        with self._locked():
            if self._read() != expected:
                return False
            if value is None:
                self._file.unlink(missing_ok=True)
            else:
                self._write(value)
            return True

    def _read(self) -> str | None:
        """A damaged file, or one in another format, is no login. The next login replaces it."""
        try:
            stored = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError, RecursionError):
            return None
        match stored:
            case {"format": version, "login": str(value)} if version == _FORMAT:
                return value
        return None

    def _write(self, value: str) -> None:
        draft = self._file.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(json.dumps({"format": _FORMAT, "login": value}).encode())
            file.flush()
            os.fsync(file.fileno())  # the old refresh token may no longer work
        draft.replace(self._file)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        folder = self._file.parent
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
            with FileLock(self._file.with_suffix(".lock"), timeout=_LOCK_SECONDS, mode=0o600):
                yield
        except OSError as error:
            cause = error.strerror or "another process holds its lock"
            message = f"The folder of logins, {folder}, cannot be used: {cause}"
            raise OAuthUnavailableError(message, reason="store_unavailable") from None
