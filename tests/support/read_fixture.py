from itertools import count

import pytest
from crossquote.gateway import Gateway


@pytest.fixture
def read(clock, tmp_path):
    """One read from the providers given, with nothing cached. By default, a stock in September 2024."""
    homes = count()

    def read_once(*providers, code="600519.SH", start="2024-09-01", end="2024-09-30", nav=False, **fields):
        settings = {"routing": {"grace": 30, "deadline": 60}}
        with Gateway(settings, home=tmp_path / str(next(homes)), clock=clock, providers=providers) as gateway:
            history = gateway.nav_history if nav or str(code).endswith(".OF") else gateway.price_history
            return history(code, start, end, **fields)

    return read_once
