"""What the engine lends to a provider."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from datetime import datetime
from typing import Protocol

from ..contracts.capability import Pace

Release = Callable[[], Awaitable[None]]
Spawn = Callable[[Callable[[], Awaitable[None]]], None]


class Call(Protocol):
    """One read from one provider. The engine cancels it at its deadline."""

    @property
    def now(self) -> datetime: ...

    @property
    def seconds_left(self) -> float: ...

    @property
    def late(self) -> bool:
        """Whether the read goes on in the background, with nobody waiting for its answer."""

    def turn(self, pace: Pace | None = None) -> AbstractAsyncContextManager[None]:
        """Surrounds each request, which waits here for the provider's pace or for that of another host."""

    def queued(self) -> AbstractContextManager[None]:
        """Surrounds any other wait that is ours and not the vendor's, so that it is never a `timeout`."""

    def give_way(self) -> None:
        """Ends this read soon if it is late, because it holds up another."""


class Locks(Protocol):
    @property
    def cut_off(self) -> bool:
        """Whether the other replicas are out of reach, so that a lock binds none of them."""

    @property
    def locks_are_private(self) -> bool:
        """Whether the last lock could not be written down, so that it binds no other process."""

    async def try_lock(self, name: str, *, fleeting: bool = False) -> Release | None:
        """A lock among all processes that share their state, or None while another holds it.

        A `fleeting` name is one of endless many, so nothing of it may stay behind.
        """
