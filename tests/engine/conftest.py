from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from crossquote.gateway import Gateway
from support.scripted import providers


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


@pytest.fixture
def gateway(clock, background):
    """Opens a gateway on scripted vendors. It closes before `background` waits for its threads."""
    with ExitStack() as stack:

        def open_gateway(*vendors, kind=Gateway, settings=None, **routing):
            tables = {"routing": {"grace": 30, "deadline": 60} | routing} | (settings or {})
            opened = kind(tables, clock=clock, providers=providers(*vendors))
            return stack.enter_context(opened) if kind is Gateway else opened

        yield open_gateway
