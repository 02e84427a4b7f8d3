"""The ways in which a stand-in can be told to misbehave."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, TypeVar, get_args

_Row = TypeVar("_Row")

FaultKind = Literal[
    "slow",  # answers after `seconds`
    "silent",  # never answers
    "closed",  # closes cleanly in mid-reply
    "refused",  # the port refuses connections, and open ones drop
    "blocked",  # the vendor's own refusal of the client
    "error",  # a 502 page or an error frame
    "truncated",  # only the newest `keep` rows of the range
    "gap",  # `days` are left out
    "empty",  # success without rows
    "malformed",  # a whole reply with a garbled body
    "wrong_values",  # prices and amount times `factor`, on `days` or else on all
    "wrong_instrument",  # another instrument's identity and data
]

ROW_FAULTS = frozenset({"truncated", "gap", "wrong_values"})
CONTENT_FAULTS = ROW_FAULTS | {"empty", "wrong_instrument"}


@dataclass(frozen=True)
class Fault:
    """A fault hits the next `times` requests for `symbol` and the operation `only`. None means any.

    With both `symbol` and `only`, a fault in the content also hits that symbol's part of a reply on many:
    a batch of quotes, a whole-market day, or a list.
    """

    kind: FaultKind
    symbol: str | None = None
    only: str | None = None
    times: int | None = None
    seconds: float = 1.0
    factor: float = 1.05
    days: tuple[date, ...] = ()
    keep: int = 5

    def __post_init__(self) -> None:
        if self.kind not in get_args(FaultKind):
            raise ValueError(f"unknown fault {self.kind!r}; choose from {', '.join(get_args(FaultKind))}")
        if self.kind == "refused" and (self.symbol, self.only, self.times) != (None, None, None):
            raise ValueError(
                "a refused connection carries no request, so symbol, only and times cannot apply"
            )


def has(faults: Iterable[Fault], kind: FaultKind) -> bool:
    return any(fault.kind == kind for fault in faults)


def truncated(rows: Sequence[_Row], faults: Iterable[Fault]) -> Sequence[_Row]:
    """Return the first rows of a list, as far as the faults of the kind `truncated` keep them."""
    return rows[: min((fault.keep for fault in faults if fault.kind == "truncated"), default=None)]


def kept(rows: Sequence[_Row], faults: Sequence[Fault]) -> Sequence[_Row]:
    """Return what the faults of the kinds `empty` and `truncated` leave of a list."""
    return [] if has(faults, "empty") else truncated(rows, faults)


def faults_for(symbol: str | None, faults: Iterable[Fault]) -> list[Fault]:
    """Return the faults that touch one symbol's part of a reply on many."""
    return [fault for fault in faults if fault.symbol in (None, symbol)]
