"""Spreads a burst of work over many iterations of the event loop, so that other work gets in between."""

import asyncio
from collections import deque


class LoopThrottle:
    """Lets one task through, and the next after `iterations` iterations of the event loop.

    An iteration takes microseconds in an idle loop and longer in a busy one, so tasks pass as fast as the
    processor allows. The newest and the oldest go alternately: a latecomer passes a burst, and none starves.
    """

    def __init__(self, iterations: int) -> None:
        self._iterations = iterations
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._is_running = self._newest_is_next = False

    async def enter(self) -> None:
        loop = asyncio.get_running_loop()
        if self._is_running:
            self._waiting.append(admitted := loop.create_future())
            await admitted
        else:
            self._is_running = True
            loop.call_soon(self._count_down, loop, self._iterations)

    def _count_down(self, loop: asyncio.AbstractEventLoop, left: int) -> None:
        if left > 1:
            loop.call_soon(self._count_down, loop, left - 1)
            return
        self._newest_is_next = not self._newest_is_next
        while self._waiting:
            admitted = self._waiting.pop() if self._newest_is_next else self._waiting.popleft()
            if not admitted.cancelled():
                admitted.set_result(None)
                loop.call_soon(self._count_down, loop, self._iterations)
                return
        self._is_running = False
