"""A user's mistakes, and how text from outside is made safe to show.

Each message names the cause and the next step. A vendor's failure is not an error but an outcome.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any


class CrossquoteError(Exception):
    """Base of the errors that the user can put right."""


class RequestError(CrossquoteError, ValueError):
    """The request cannot be understood, or could mean more than one thing."""


class SettingsError(CrossquoteError):
    """The settings cannot be read or used."""


class StrictError(CrossquoteError):
    """A strict read got less than a complete, fresh answer without an open conflict."""

    def __init__(self, message: str, answer: Any) -> None:
        super().__init__(message)
        self.answer = answer  # what the operation would have returned

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.answer)  # a process pool sends errors back by pickle


class PanelWarning(UserWarning):
    """Some symbols of a panel are partial or could not be read."""


def unknown_name(what: str, given: object, known: Iterable[str]) -> str:
    """Return a message that lists the known names, and suggests one only if `given` is a slip for it."""
    names = list(known)
    meant = [name for name in names if _is_slip(_words(str(given)), _words(name))]
    hint = f"Did you mean {' or '.join(map(repr, meant))}? " if 0 < len(meant) <= 2 else ""
    return f"Unknown {what} {quoted(given)}. {hint}Choose from: {', '.join(names)}."


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _is_slip(typed: list[str], name: list[str]) -> bool:
    """Compare word by word: min_drawdown is spelled much like max_drawdown, and means something else."""
    if "".join(typed) == "".join(name):
        return True
    return len(typed) == len(name) and all(map(_is_misspelled, typed, name))


def _is_misspelled(typed: str, word: str) -> bool:
    if typed == word:
        return True
    # In a number or an abbreviation, as in m1 or ppi, every character carries meaning.
    if typed.isdigit() or typed[0] != word[0] or max(len(typed), len(word)) < 3:
        return False
    return sorted(typed) == sorted(word) or SequenceMatcher(None, typed, word).ratio() >= 0.75


def counted(count: int, one: str, many: str | None = None) -> str:
    """Write "1 day" or "2 days". Give `many` where adding an s is not enough, as in "days have"."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """List the first names, and count the others."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def quoted(given: object) -> str:
    text = repr(given)
    return text if len(text) <= 60 else text[:57] + "..."


def one_line(text: str, limit: int = 300) -> str:
    """Drop control characters, which could drive a terminal or forge a line of an answer."""
    if not (text := text[: limit * 2]).isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."
