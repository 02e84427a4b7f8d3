import pytest

from .bench import open_bench


@pytest.fixture(scope="module")
def shared_bench():
    with open_bench() as opened:
        yield opened


@pytest.fixture
def bench(shared_bench):
    return shared_bench.reset()
