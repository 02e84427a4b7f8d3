"""OAuth logins to MCP servers. The SDK is slow to import, so only what needs it loads it."""

import re
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from .secrets import Secrets

if TYPE_CHECKING:
    import httpx2

    from .mcp_client import KnownServer
    from .oauth import Login


class Logins:
    """Each stored login belongs to a name and an address, so its token never goes to another address."""

    def __init__(self, folder: Path, secrets: Secrets, *, use_proxy: bool) -> None:
        self._folder, self._secrets, self._use_proxy = folder, secrets, use_proxy
        self._known: dict[str, KnownServer] = {}

    def register_server(self, url: str, server: "KnownServer") -> None:
        """Note what a login to this address needs, in case its server does not publish that."""
        self._known[url] = server

    def has(self, name: str, url: str) -> bool:
        """Tell whether the user has logged in to this server, without loading the SDK."""
        try:
            return self._file(name, url).is_file()
        except OSError:
            return False

    def auth(self, name: str, url: str) -> "httpx2.Auth":
        """Return what adds and refreshes the token. It never opens a browser, but raises `OAuthError`."""
        return self.login(name, url).auth

    def login(self, name: str, url: str) -> "Login":
        from .login_store import LoginStore
        from .oauth import Login

        store = LoginStore(self._file(name, url), self._secrets)
        return Login(name, url, store, self._known.get(url), use_proxy=self._use_proxy)

    def _file(self, name: str, url: str) -> Path:
        label = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:40]
        digest = sha256(f"{name}\n{url}".encode()).hexdigest()[:16]
        return self._folder / f"{label}-{digest}.json"
