"""Takes whatever is secret or personal out of a recording and its report."""

import getpass
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from ...bridges.secrets import HIDDEN, Secrets, is_distinctive, spellings_of

# The names under which a request carries a credential, or a reply tells of the account.
_PRIVATE_NAME = (
    r"(?:[a-z]*[_-]?(?:token|secret|password|cookie|crumb)|api[_-]?key|authorization|e?mail|phone|mobile"
    r"|(?:user|account|session|client|login|nick)[_-]?(?:id|name|ip|info)?"
    r"|(?:open|union)[_-]?id|uid|uin|balance|credits?)"
)
_IS_PRIVATE = re.compile(_PRIVATE_NAME, re.IGNORECASE)
_PRIVATE_MEMBER = re.compile(
    rf'("{_PRIVATE_NAME}"\s*:\s*)(?:"(?:[^"\\]|\\.)*+"|-?[0-9][0-9.]*+|\{{[^{{}}]*+\}})', re.IGNORECASE
)
# A firewall's page often shows the client's address.
_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}(?:@|%40|\\u0040)[a-z0-9-]+(?:\.[a-z0-9-]+)+"
    r"|(?<![0-9.])(?!127\.)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\.?[0-9])"
    r"|\b[23][0-9a-f]{3}(?::[0-9a-f]{0,4}){3,7}",
    re.ASCII | re.IGNORECASE,
)


class Privacy:
    """Hides keys, addresses and private members wherever they stand."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def hide(self, values: Iterable[str], request: str) -> None:
        """Treat cookies and the like as keys, except those that repeat the request or could be a figure."""
        for value in values:
            for spelling in {value, unquote(value)}:
                is_figure = re.fullmatch(r"[0-9.:/ -]{0,13}", spelling)
                if is_distinctive(spelling) and not is_figure and spelling not in request:
                    self._secrets.add(spelling)

    def text(self, text: str) -> str:
        return _ADDRESS.sub(HIDDEN, _PRIVATE_MEMBER.sub(rf'\1"{HIDDEN}"', self._secrets.scrub(text)))

    def data(self, value: Any) -> Any:
        """Clean each text of decoded JSON, and blank each member that has a private name."""
        if isinstance(value, dict):
            return {
                self.text(str(name)): HIDDEN if _IS_PRIVATE.fullmatch(str(name)) else self.data(item)
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        if isinstance(value, str):
            return HIDDEN if self._secrets.is_secret(value) else self.text(value)
        return value


class PersonalWord(Privacy):
    """Hides one personal value. A short one, or a number, counts only where it stands alone."""

    def __init__(self, value: str) -> None:
        super().__init__(Secrets({}))
        self._spellings = sorted(spellings_of(value), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_pattern_of, self._spellings)), re.ASCII)

    def text(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text) if any(one in text for one in self._spellings) else text


def _pattern_of(spelling: str) -> str:
    if is_distinctive(spelling) and not spelling.isdecimal():
        return re.escape(spelling)
    # An escape such as %2F or \\n ends in a letter or digit, and still parts two words.
    return rf"(?:(?<![^\W_])(?<!\d\.)|(?<=%\w\w)|(?<=\\[nrt])){re.escape(spelling)}(?![^\W_]|\.\d)"


def personal_words() -> list[PersonalWord]:
    """Return the user's name, home and proxy login, the longest first."""
    values = {value for value in (*_of_the_user(), *_of_proxies()) if len(value.encode(errors="replace")) > 2}
    return [PersonalWord(value) for value in sorted(values, key=len, reverse=True)]


def _of_the_user() -> Iterator[str]:
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        yield getpass.getuser()
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path's version raises where there is no home)
    if home.name:
        yield from (str(home), home.as_posix())


def _of_proxies() -> Iterator[str]:
    for address in getproxies().values():
        with suppress(ValueError):
            parts = urlsplit(address if "://" in address else f"//{address}")
            if parts.username or parts.password:
                user, password = unquote(parts.username or ""), unquote(parts.password or "")
                yield from (user, password, f"{user}:{password}")
