"""What the engine runs on: an event loop whose clock jumps, and a store in memory."""

import asyncio
import selectors
from dataclasses import replace
from datetime import datetime, timedelta
from unittest.mock import patch

from crossquote.gateway.configuration import configure
from crossquote.gateway.engine import Engine
from crossquote.gateway.storage import stores

_MAX_STEPS = 200_000
BEGINS = datetime.fromisoformat("2026-10-16T20:00+08:00")


class Stuck(Exception):
    pass


class _Jumping(selectors.SelectSelector):
    now = 0.0
    steps = 0

    def select(self, timeout=None):
        self.steps += 1
        if timeout is None or self.steps > _MAX_STEPS:
            raise Stuck("every task waits for ever" if timeout is None else "tasks spin without ending")
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)
        # With the 16 ms of Windows' clock, a short timer would fire before this clock had moved.
        self._clock_resolution = 1e-9

    def time(self):
        return self._jumping.now


class MemoryStore:
    """Outlives the engines that use it, as a folder would."""

    cut_off, pace_shares = False, 1

    def __init__(self, time):
        self.values, self.locks, self.time = {}, set(), time

    async def get(self, key, merge=None):
        value, expires = self.values.get(key, (None, 0))
        return value if asyncio.get_running_loop().time() < expires else None

    async def get_many(self, keys):
        return [await self.get(key) for key, _ in keys]

    async def put(self, key, value, keep_for):
        await self.update(key, lambda _: value, keep_for)

    async def update(self, key, change, keep_for, merge=None):
        self.values[key] = (change(await self.get(key)), asyncio.get_running_loop().time() + keep_for)

    async def delete(self, key):
        self.values.pop(key, None)

    async def behind(self, work):
        await work()

    async def keys(self, prefix):
        return sorted(key for key in self.values if key.startswith(prefix))

    async def size(self):
        return sum(len(value) for value, _ in self.values.values())

    async def try_lock(self, name, fleeting=False):
        if name in self.locks:
            return None
        self.locks.add(name)

        async def release():
            self.locks.discard(name)

        return release

    async def aclose(self):
        pass


def on_virtual_clock(story, providers, **routing):
    """Run `story(context)` on an engine that has only these providers, and return its result."""
    loop = VirtualLoop()

    def now():
        return BEGINS + timedelta(seconds=loop.time())

    async def play():
        settings = configure({"routing": routing}, home="never-written", providers=())
        async with Engine(replace(settings, clock=now, providers=providers)).running() as engine:
            return await story(engine.context)

    try:
        with patch.object(stores, "EmbeddedStore", lambda _: MemoryStore(lambda: now().timestamp())):
            return loop.run_until_complete(play())
    finally:
        loop.close()
