"""What a server leaves out of its start, loaded in a thread when the first tool is called."""

from importlib import import_module

import anyio

from ...contracts.answer import Part
from ..engine import Engine

# Each is imported where it is first used, which would stop the event loop for up to a tenth of a second.
_LIBRARIES = ("numpy", "filelock", "tenacity", "httpx", "httpcore")


class WarmUp:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._loading, self._is_loaded = engine, anyio.Lock(), False

    async def wait(self) -> None:
        if not self._is_loaded:
            async with self._loading:  # The calls that waited then start one by one, an iteration apart.
                if not self._is_loaded:
                    await anyio.to_thread.run_sync(self._load)
                    self._is_loaded = True

    def _load(self) -> None:
        for name in _LIBRARIES:
            import_module(name)
        self._engine.context.load_series()
        _build(Part)


def _build(model: type[Part]) -> None:
    """Build the validators of every part of an answer."""
    for kind in model.__subclasses__():
        kind.model_rebuild(raise_errors=False)
        _build(kind)
