"""Tells a server's log and metrics what the gateway does."""

from collections.abc import Callable
from typing import NamedTuple

from ...contracts.answer import Answer, Attempt


class Attempted(NamedTuple):
    attempt: Attempt
    purpose: str
    symbol: str | None
    asked: bool  # False where a pause, an earlier failure or our own pacing held it back


class Activity:
    def __init__(self) -> None:
        self.on_attempt: list[Callable[[Attempted], None]] = []
        self.on_answer: list[Callable[[Answer], None]] = []
