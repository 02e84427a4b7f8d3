from datetime import datetime
from types import SimpleNamespace

import pytest
from crossquote.sandbox import Market
from support.plain_client import (
    SESSIONS,
)
from support.stand_ins import SteeredSandbox


@pytest.fixture
def clock():
    return SimpleNamespace(now=datetime.fromisoformat("2026-03-14T12:00+08:00"))


@pytest.fixture
def box(clock):
    with SteeredSandbox(Market(SESSIONS), clock=lambda: clock.now) as sandbox:
        yield sandbox
