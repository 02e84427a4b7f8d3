"""OAuth logins to MCP servers."""

from pathlib import Path
from typing import TYPE_CHECKING

from .secrets import Secrets

if TYPE_CHECKING:
    import httpx2


class Logins:
    def __init__(self, folder: Path, secrets: Secrets, *, use_proxy: bool) -> None:
        self._folder, self._secrets, self._use_proxy = folder, secrets, use_proxy

    def has(self, name: str, url: str) -> bool:
        """Whether the user has logged in to this server. Quick, and imports nothing."""
        return False

    def auth(self, name: str, url: str) -> "httpx2.Auth":
        """Adds and refreshes the token. It never opens a browser, but raises the SDK's `OAuthError`."""
        raise NotImplementedError
