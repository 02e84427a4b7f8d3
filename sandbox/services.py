"""A stand-in for a vendor with several services, each in a module of its own."""

from collections.abc import Callable
from typing import NamedTuple

from .http_stand_in import HttpStandIn, Request, Response


class Service(NamedTuple):
    """A service answers some of a vendor's paths. `identify` gives None for a request to any other."""

    operations: tuple[str, ...]
    identify: Callable[[Request], tuple[str, str | None] | None]
    answer: Callable[[HttpStandIn, Request], Response]
