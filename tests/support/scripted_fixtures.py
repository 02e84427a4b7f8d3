from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from uuid import uuid4

import pytest
from crossquote.gateway import Gateway

from .scripted import providers


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


@pytest.fixture
def gateway(clock, background, state_settings, home):
    """Opens a gateway on scripted vendors. It closes before `background` waits for its threads.

    With Redis each has a home of its own, so that they share nothing else.
    """
    with ExitStack() as stack:

        def open_gateway(*vendors, kind=Gateway, settings=None, **routing):
            tables = {"routing": {"grace": 30, "deadline": 60} | routing, "state": state_settings}
            own_home = home / uuid4().hex if state_settings else home
            opened = kind(
                tables | (settings or {}), home=own_home, clock=clock, providers=providers(*vendors)
            )
            return stack.enter_context(opened) if kind is Gateway else opened

        yield open_gateway
