"""What the engine lends to a provider."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from datetime import datetime
from typing import Protocol

from ..contracts.capability import Pace

Release = Callable[[], Awaitable[None]]
Spawn = Callable[[Callable[[], Awaitable[None]]], None]


class Call(Protocol):
    """A call is one read from one provider. The engine cancels it at its deadline."""

    @property
    def now(self) -> datetime: ...

    @property
    def seconds_left(self) -> float: ...

    @property
    def late(self) -> bool:
        """Tell whether the read goes on in the background, with nobody waiting for its answer."""

    def turn(self, pace: Pace | None = None) -> AbstractAsyncContextManager[None]:
        """Wrap each request in this. It waits for the provider's rate limit, or for that of `pace`."""

    def queued(self) -> AbstractContextManager[None]:
        """Wrap any other wait of our own in this, so that it never counts as the vendor's `timeout`."""

    def give_way(self) -> None:
        """End this read soon if it is late, because it holds up another."""


class Locks(Protocol):
    """The gateway's store gives these locks, which hold among processes and replicas."""

    @property
    def cut_off(self) -> bool:
        """Tell whether the other replicas are out of reach, so that a lock binds none of them."""

    @property
    def locks_are_private(self) -> bool:
        """Tell whether the last lock could not be stored, so that it binds no other process."""

    async def try_lock(self, name: str, *, fleeting: bool = False) -> Release | None:
        """Take a lock among all processes that share their state, or return None while another holds it.

        Set `fleeting` if there is no end to such names, so that the lock leaves nothing behind.
        """
