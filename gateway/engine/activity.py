"""What the engine does, told to those who watch: a server's log and metrics. Elsewhere nobody does."""

from dataclasses import dataclass
from typing import Literal, Protocol

from ...contracts.answer import Answer, Attempt

Purpose = Literal["series", "factors", "calendar", "quotes", "names", "table"]


@dataclass(frozen=True)
class Attempted:
    attempt: Attempt
    request: str  # the key under which a failure is avoided
    asked: bool  # False where a pause, an earlier failure or our own pacing held it back

    @property
    def purpose(self) -> Purpose:
        match self.request.split("/"):
            case ["names"]:
                return "names"
            case ["calendar", *_]:
                return "calendar"
            case [_, "quote", *_]:
                return "quotes"
            case [_, "market_price" | "unit_nav", *_, last]:
                return "factors" if last == "factors" else "series"
        return "table"

    @property
    def symbol(self) -> str | None:
        return self.request.partition("/")[0] if self.purpose in ("series", "factors") else None


class Watcher(Protocol):
    def attempted(self, event: Attempted) -> None: ...

    def answered(self, answer: Answer) -> None: ...


class Activity:
    def __init__(self) -> None:
        self.watchers: list[Watcher] = []

    def attempted(self, attempt: Attempt, request: str, *, asked: bool) -> None:
        for watcher in self.watchers:
            watcher.attempted(Attempted(attempt, request, asked))

    def answered(self, answer: Answer) -> None:
        for watcher in self.watchers:
            watcher.answered(answer)
