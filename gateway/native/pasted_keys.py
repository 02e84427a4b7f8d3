"""Finding the keys that a user has pasted into a mount's address, headers or command.

Whatever is found is replaced in every vendor's results, so an ordinary argument must not be taken for a key.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from ...bridges.secrets import Secrets, is_distinctive

# These three match a name as `_words` writes it.
_SECRET_NAME = re.compile(
    r"(?<!mon)(?<!hot)key(id|code)?\b|api ?keys|token(?!iz)|secret|passw(or)?d|passphrase|credential|cookie"
    r"|\bauth(?!ors?\b|ority)|\b(bearer|pass|pwd|pat|sig|signature|ak|sk)\b"
)
_ONLY_ABOUT_A_SECRET = re.compile(
    r"^(no|use|with|without|enable|disable|require|skip|allow|max|min)\b"
    r"|\b(sort|primary|foreign|partition|group|cache|index|join|date|time) key$"
    r"|\b(file|path|dir|store|env|var|name|header|prefix|mode|type|method|scheme|provider|scopes?|url|uri"
    r"|endpoint|host|server|domain|port|limit|size|ttl|timeout|column|field)$"
)
_IDENTIFIER_NAME = re.compile(
    r"\b(id|uuid|commit|rev|ref|tag|sha|hash|name|model|file|path|dir|root|from|with|package|project"
    r"|workspace|tenant|database|db|bucket|codes?|symbols?)$"
)

_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_PAIR = re.compile(r"(-{0,2}[A-Za-z_][\w.-]*)(?:=|:(?!//))\s*(.+)", re.DOTALL)
_ADDRESS = re.compile(r"\b[a-z][a-z\d+.-]{0,30}://[^\s\"']+", re.IGNORECASE)
_JSON_PAIR = re.compile(r"""["']([\w.-]+)["']\s*:\s*(["'])((?:(?!\2)[^\\]|\\.)+)\2""")
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s;&|"'])+""")
_SCHEME = re.compile(r"(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[A-Z][A-Za-z-]{1,15} +(\S*[\dA-Z]\S*)")
_VARIABLE = re.compile(r"\$\{[\w:-]+\}|\$[A-Z_][A-Z\d_]*|%\w+%|\{token\}")
_PATH = re.compile(r"(\.{1,2}|~|[A-Za-z]:)[/\\].*|.*\.(pem|key|crt|p12|json|txt|env|toml|ya?ml|py|[cm]?js)")

_KEY_PREFIX = re.compile(r"((sk|pk|gh[opsu]|github_pat|glpat|xox[abp])[-_]|hf_)\S{12}|eyJ[\w-]+\.[\w-]+\.")
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{7}", re.IGNORECASE)
# Long, with a run that is no word: a server's name may rightly stand in a reply.
_NOT_WORDS = re.compile(r"(?=.{16}).*?(?=[a-zA-Z]*\d|(?:[a-z]*[A-Z]){4})[a-zA-Z\d]{8}")


class _Key(NamedTuple):
    value: str
    name: str = ""


def register_pasted_keys(
    secrets: Secrets, settings: Mapping[str, str], address: str = "", command: Sequence[str] = ()
) -> None:
    """Register as secrets the keys in headers or variables (`settings`), an address or a command."""
    places = [(_in_address(address), address), (_in_arguments(command), " ".join(command))]
    places += [(_in_value(name, value), value) for name, value in settings.items()]
    for keys, source in places:
        for key in keys:
            for text in _to_hide(key, source):
                secrets.add(text)


def _to_hide(key: _Key, source: str) -> list[str]:
    """Return the texts to hide. A key that could be a price or a word is hidden only beside its name."""
    value, name = key
    common_word = value.isalpha() and value.islower() and len(value) < 12 and source.count(value) > 1
    if is_distinctive(value) and not common_word and not re.fullmatch(r"[\d.-]{,11}", value):
        return [value]
    separators = ["=", " ", ":", ": ", *(["', '", '", "', '","'] if name.startswith("-") else [])]
    return [name + separator + value for separator in separators if name]


def _in_arguments(arguments: Sequence[str]) -> Iterator[_Key]:
    for before, argument in pairwise(["", *arguments]):
        is_its_value = _OPTION.fullmatch(before) and not re.match(r"--[a-z]|-[A-Za-z]$", argument)
        yield from _in_value(before if is_its_value else "", argument)


def _in_value(name: str, value: str) -> Iterator[_Key]:
    value, words = _unquoted(value.strip()), _words(name)
    if _ADDRESS.fullmatch(value):
        yield from _in_address(value, is_argument=True)
    elif _names_a_secret(name):
        yield from _in_credential(name, value)
    elif with_scheme := _SCHEME.fullmatch(value):
        yield from _in_credential(name, with_scheme[1])
    elif words in ("u", "user", "proxy user") and re.fullmatch(r"[^\s:]+:\S*[^\d\s]\S*", value):
        user, _, password = value.partition(":")
        yield _Key(password, user)
    elif re.fullmatch(r"[\w+/=.-]+", value) and not re.search("=[^=]", value):
        if _is_random_argument(value) and not _IDENTIFIER_NAME.search(words):
            yield _Key(value)
    else:
        yield from _in_text(value)


def _in_text(text: str) -> Iterator[_Key]:
    """Find keys in `NAME=value`, a header, JSON, a connection string or a line for a shell."""
    for name, _, value in _JSON_PAIR.findall(text):
        yield from _in_value(name, value)
    for address in _ADDRESS.findall(text):
        yield from _in_address(address, is_argument=True)
    if pair := _PAIR.fullmatch(text):
        yield from _in_value(pair[1], pair[2])
    if len(words := _SHELL_WORD.findall(text)) > 1:
        yield from _in_arguments(words)


def _in_credential(name: str, value: str) -> Iterator[_Key]:
    if with_scheme := _SCHEME.fullmatch(value) or _OTHER_SCHEME.fullmatch(value):
        value = with_scheme[1]
    is_a_method = _words(name) == "auth" and re.fullmatch(r"[a-z_-]+2?", value) and not _is_random(value)
    if not value or _VARIABLE.fullmatch(value) or _is_path(value) or is_a_method:
        return
    yield _Key(value, name)
    # A server may repeat one part alone: a cookie, one key of several, or a password without its user.
    parts = (part for part in re.split(r"[;,:=] ?", value) if " " not in part)
    yield from (_Key(part) for part in parts if _is_random(part) or _NOT_WORDS.match(part))
    if pair := re.fullmatch(r"([^\s:]+):(\S+)", value):
        yield _Key(pair[2], pair[1])


def _in_address(url: str, *, is_argument: bool = False) -> Iterator[_Key]:
    scheme, _, rest = url.partition("://")
    authority, *items = re.split(r"[/?&#;]", rest)
    user, _, password = authority.rpartition("@")[0].partition(":")
    if password and not _VARIABLE.fullmatch(password):
        yield from (_Key(password, user), _Key(unquote(password), user))
    if _is_random(user):
        yield _Key(user)
    # Among arguments, an address can also be that of a package, a folder or a database.
    is_a_server = not is_argument or (
        re.fullmatch(r"https?|wss?", scheme.lower()) and not re.search(r"\.(whl|zip|t?gz|git)\b", rest)
    )
    for item in items:
        name, _, value = item.partition("=")
        if _names_a_secret(name):
            for spelling in {value, unquote(value), unquote_plus(value)}:
                yield from _in_credential(name, spelling)
        for piece in (name, value) if is_a_server else ():
            plain = unquote(piece)
            if _is_random(plain, changes=4) or _NOT_WORDS.match(plain) or re.fullmatch("[a-z]{24,}", plain):
                yield from (_Key(piece), _Key(plain))


def _names_a_secret(name: str) -> bool:
    words = _words(name)
    return bool(_SECRET_NAME.search(words)) and not _ONLY_ABOUT_A_SECRET.search(words)


def _is_random_argument(value: str) -> bool:
    if {"mcp", "server"} & set(re.split("[-_/.]", value)):  # a package
        return False
    could_be_a_path = "." in value or ("/" in value and not re.search(r"\+|=$", value))
    return bool(_KEY_PREFIX.match(value)) or (len(value) >= 16 and not could_be_a_path and _is_random(value))


def _is_random(text: str, changes: int = 5) -> bool:
    """Tell whether a text has a key's prefix, or mixes letters, digits and cases as no name does."""
    if _KEY_PREFIX.match(text):
        return True
    if len(text) < 12 or re.search(r"[\s,]", text):
        return False
    digits = len(re.findall(r"(?<=[a-zA-Z])\d|(?<=\d)[a-zA-Z]", text))
    cases = len(re.findall(r"[a-z][A-Z](?![a-z]{2})", text))
    return digits + cases >= changes or (
        len(text) >= 16 and text.isalpha() and bool(_CONSONANTS.search(text))
    )


def _is_path(value: str) -> bool:
    # A key in base64 can begin with a slash.
    absolute = value.startswith("/") and (re.fullmatch(r"[a-z/._-]+", value) or os.path.lexists(value))
    return bool(absolute or _PATH.fullmatch(value))


def _words(name: str) -> str:
    """Write `--api-key`, `API_KEY` and `apiKey` alike, as `api key`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
