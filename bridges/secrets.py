"""Keys and tokens: the one place that reads them, and that takes them out of whatever a vendor sends back."""

from collections.abc import Mapping
from urllib.parse import quote

HIDDEN = "[secret]"
# Anything shorter is no real key, and could be part of a price.
_SHORTEST = 8


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._spellings: list[str] = []

    def get(self, variable: str) -> str | None:
        """Without the spaces and quotes that pasting and `set NAME="…"` leave around it."""
        value = self._environment.get(variable, "").strip().strip("\"'")
        return self.add(value) if value else None

    def problem(self, variable: str) -> str | None:
        """What the user must do before the variable can be used."""
        if (value := self.get(variable)) is None:
            return f"set {variable}"
        if not (value.isascii() and value.isprintable()):
            return f"correct {variable}, which holds a character that no key has"
        return None

    def add(self, secret: str) -> str:
        """Registers a secret that came another way, as from a login."""
        if len(secret) >= _SHORTEST and secret not in self._spellings:
            in_url = quote(secret, safe="", errors="replace")
            spellings = {*self._spellings, secret, in_url, secret.replace("/", "\\/")}
            self._spellings = sorted(spellings, key=len, reverse=True)
        return secret

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        return text

    def scrub_bytes(self, body: bytes) -> bytes:
        for spelling in self._spellings:
            body = body.replace(spelling.encode(errors="replace"), HIDDEN.encode())
        return body
