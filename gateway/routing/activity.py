"""What the gateway does, as told to a server's log and metrics."""

from typing import NamedTuple, Protocol

from ...contracts.answer import Answer, Attempt


class Attempted(NamedTuple):
    attempt: Attempt
    purpose: str
    symbol: str | None
    asked: bool  # False where a pause, an earlier failure or our own pacing held it back


class Watcher(Protocol):
    def attempted(self, event: Attempted) -> None: ...

    def answered(self, answer: Answer) -> None: ...


class Activity:
    def __init__(self) -> None:
        self.watchers: list[Watcher] = []

    def attempted(self, event: Attempted) -> None:
        for watcher in self.watchers:
            watcher.attempted(event)

    def answered(self, answer: Answer) -> None:
        for watcher in self.watchers:
            watcher.answered(answer)
