"""A user's mistakes. Each message names the cause and the next step; a vendor's failure is an outcome."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .answer import Answer


class CrossquoteError(Exception):
    """Base of the errors that the user can put right."""


class RequestError(CrossquoteError, ValueError):
    """The request cannot be understood, or could mean more than one thing."""


class SettingsError(CrossquoteError):
    """The settings cannot be read or used."""


class StrictError(CrossquoteError):
    """A strict read got less than a complete, fresh answer without an open conflict."""

    def __init__(self, message: str, answer: "Answer") -> None:
        super().__init__(message)
        self.answer = answer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.answer)  # a process pool sends errors back by pickle


def unknown_name(what: str, given: object, known: Iterable[str]) -> str:
    names = list(known)
    nearest = get_close_matches(str(given).lower(), names, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"Unknown {what} {quoted(given)}. {hint}Choose from: {', '.join(names)}."


def quoted(given: object) -> str:
    text = repr(given)
    return text if len(text) <= 60 else text[:57] + "..."


class PanelWarning(UserWarning):
    """Some symbols of a panel are partial or could not be read."""
