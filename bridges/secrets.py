"""Keys and tokens: the one place that reads them, and that takes them out of whatever a vendor sends back."""

import html
import json
import logging
import re
import traceback
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

HIDDEN = "[secret]"
# A filter holds for one logger, and not for those below it.
_LOGGERS = (
    *(f"httpcore{n}.{part}" for n in ("", "2") for part in ("connection", "http11", "proxy", "socks")),
    *("httpx", "httpx2", "crossquote"),
)

_in_use: list["Secrets"] = []


def is_distinctive(secret: str) -> bool:
    """Tell whether a secret can be replaced anywhere. A shorter one could be a word, or part of a price."""
    mixed = re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)
    return len(secret) >= (6 if mixed else 8)


def scrub_everywhere(text: str) -> str:
    """Remove the secrets of every running gateway, for a log that all of a process's loggers share."""
    for secrets in _in_use:
        text = secrets.scrub(text)
    return text


def _in_json(texts: set[str]) -> set[str]:
    escaped = {json.dumps(text, ensure_ascii=plain)[1:-1] for text in texts for plain in (True, False)}
    # Go escapes these three characters too, and PHP the slash.
    as_in_go = {re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", text) for text in escaped}
    return escaped | as_in_go | {text.replace("/", "\\/") for text in escaped}


def _in_base64(secret: str) -> set[str]:
    """Return the letters that the secret alone decides, at each of the three places where it can start."""
    raw = secret.encode(errors="replace")
    return {
        encode(bytes(lead) + raw).decode()[(4 * lead + 2) // 3 : 4 * (lead + len(raw)) // 3]
        for encode in (b64encode, urlsafe_b64encode)
        for lead in range(3)
    }


def spellings_of(secret: str) -> set[str]:
    """Return the forms in which a reply could repeat a secret."""
    in_url = {spell(secret, safe, errors="replace") for spell in (quote, quote_plus) for safe in ("", "/")}
    in_url |= {re.sub("%..", lambda found: found[0].lower(), text) for text in in_url}
    in_json, in_base64 = _in_json({secret}), filter(is_distinctive, _in_base64(secret))
    # A vendor's JSON often comes as text inside the protocol's.
    return {secret, html.escape(secret), *in_url, *in_base64, *in_json, *_in_json(in_json)}


class Secrets:
    """This reads keys from the environment, and remembers each so that it can be scrubbed from text."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._spellings: list[str] = []
        self._whole: set[str] = set()

    def get(self, variable: str) -> str | None:
        """Read a variable, without the spaces and quotes that pasting or `set NAME="…"` leave around it."""
        value = self._environment.get(variable, "").strip().strip("\"'")
        return self.add(value) if value else None

    def problem(self, variable: str) -> str | None:
        """Say what the user must do before the variable can be used, if anything."""
        if (value := self.get(variable)) is None:
            return f"set {variable}"
        if not (value.isascii() and value.isprintable()):
            return f"correct {variable}, which holds a character that no key has"
        return None

    def add(self, secret: str) -> str:
        """Register a secret, such as a login's token, so that all its spellings are scrubbed."""
        self._whole.add(secret)
        if is_distinctive(secret) and secret not in self._spellings:
            self._spellings = sorted({*self._spellings, *spellings_of(secret)}, key=len, reverse=True)
        return secret

    def is_secret(self, value: str) -> bool:
        """Tell whether the whole value is a secret, even one that is too short to be scrubbed."""
        return value in self._whole

    def scrub(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        return text

    @contextmanager
    def kept_out_of_logs(self) -> Iterator[None]:
        """Scrub the logs of the HTTP libraries, whose addresses and headers can hold a key."""

        def scrub(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.scrub(record.getMessage()), None
            if record.exc_info and record.exc_info[1]:
                trace = "".join(traceback.format_exception(record.exc_info[1]))
                record.exc_info, record.exc_text = None, self.scrub(trace)
            return True

        loggers = [logging.getLogger(name) for name in _LOGGERS]
        for logger in loggers:
            logger.addFilter(scrub)
        _in_use.append(self)
        try:
            yield
        finally:
            _in_use.remove(self)
            for logger in loggers:
                logger.removeFilter(scrub)

    def scrub_bytes(self, body: bytes) -> bytes:
        for spelling in self._spellings:
            body = body.replace(spelling.encode(errors="replace"), HIDDEN.encode())
        return body
