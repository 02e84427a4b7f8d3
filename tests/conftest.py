import gc
import os
import signal
from contextlib import ExitStack
from uuid import uuid4

import pytest
from crossquote.bridges import children
from crossquote.gateway import Gateway
from hypothesis import HealthCheck, settings
from support import forked_workers
from support.clock import Clock
from support.loopback import loopback_settings
from support.redis_server import MISSING, PROGRAM, RedisServer
from support.stand_ins import stand_ins
from support.wine import UNDER_WINE, start_volume_service

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

# Otherwise numpy spins a thread for each core at the start of every process that the tests run.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--update-docs", action="store_true", help="write today's outputs into the manual")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # many tests wait for a deadline or a pace, and leave their core idle


def pytest_collection_modifyitems(items):
    if UNDER_WINE:
        items.sort(key=lambda item: "duckdb_patterns" in item.fixturenames)  # last, as they slow the rest


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # What the imports made stays, so later collections need not search it.
    gc.set_threshold(50_000, 20, 100)  # The stand-ins' rows would otherwise set off a tenth of all the work.


@pytest.fixture(scope="module", autouse=True)
def leaks_show_in_their_own_file():
    """An unclosed file or socket warns only when it is collected, which could be in any later test."""
    yield
    gc.collect()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the user's own settings, cache, proxy or keys."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(
            ("WIND_", "TUSHARE_", "WESTOCK_", "CROSSQUOTE_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "")  # or tables would wrap at the width of the user's terminal
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setenv("CROSSQUOTE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def open_or_fork():
    return forked_workers.forking(children.open_process) if forked_workers.IS_POSSIBLE else None


@pytest.fixture(autouse=True)
def quick_workers(request, open_or_fork, monkeypatch):
    if open_or_fork and not request.node.get_closest_marker("starts_workers_anew"):
        monkeypatch.setattr(children, "open_process", open_or_fork)


@pytest.fixture
def keep_current(request):
    """Checks that a page has the given text, or with --update-docs writes it."""

    def check(page, text):
        if request.config.getoption("--update-docs"):
            page.write_text(text, encoding="utf-8", newline="\n")
        assert page.read_text(encoding="utf-8") == text, "Run the tests with --update-docs."

    return check


@pytest.fixture
def duckdb_patterns():
    """Lets DuckDB read a path with `[`, `*` or `?` in it, for which it asks Windows about the volume."""
    if UNDER_WINE:
        start_volume_service()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def vendors(clock):
    with stand_ins(clock) as running:
        yield running


@pytest.fixture
def connect(vendors, clock):
    """Opens a gateway on the stand-ins, with the providers named or else all. Each shares the test's home."""
    with ExitStack() as stack:

        def open_gateway(*only, **tables):
            return stack.enter_context(Gateway(loopback_settings(vendors, only, **tables), clock=clock))

        yield open_gateway


@pytest.fixture(scope="session")
def start_redis():
    if PROGRAM is None:
        pytest.skip(MISSING)
    return RedisServer


@pytest.fixture(scope="session")
def shared_redis(start_redis):
    with start_redis() as server:
        yield server


@pytest.fixture
def state_settings():
    """The `[state]` table of a test's gateways."""
    return {}


@pytest.fixture(params=["embedded", "redis"])
def either_store(request, state_settings):
    if request.param == "redis":
        state_settings.update(url=request.getfixturevalue("shared_redis").url, prefix=uuid4().hex)
    return request.param
