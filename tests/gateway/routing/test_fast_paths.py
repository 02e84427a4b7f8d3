"""What a long-lived process remembers never shows in an answer."""

import csv
import io
import random
from datetime import date
from decimal import Decimal

import mcp
import pytest
from crossquote.contracts.answer import Rows
from crossquote.contracts.series import Event
from crossquote.gateway import Gateway, StrictError
from crossquote.gateway.display.summary import cell_text
from crossquote.gateway.mcp_server.server import build_server
from crossquote.gateway.mcp_server.text import compact
from crossquote.gateway.starting import Options, started
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from support.scripted import (
    INDEX,
    MID_SEPTEMBER,
    OTHER_INDEX,
    SEPTEMBER,
    STOCK,
    Vendor,
    eventually,
    fail,
    providers,
)

pytestmark = pytest.mark.anyio
REQUESTS = [
    {"code": STOCK, "start": "2026-09-01", "end": "2026-09-30"},
    {"code": STOCK, "start": "2026-09-01", "end": "2026-09-30", "adjust": "forward"},
    {"code": STOCK, "start": "2026-09-01", "end": "2026-09-30", "limit": 5, "offset": 3},
    {"code": STOCK, "start": "2026-09-07", "end": "2026-09-18", "frequency": "weekly"},
    {"code": STOCK, "start": "2026-09-01", "as_of": "2026-09-10"},
    {"code": STOCK, "start": "2026-09-01", "strict": True},
]


def two_vendors():
    return [Vendor(name, with_factors=True, events=[Event(MID_SEPTEMBER, 1.001)]) for name in "ab"]


async def called(engine, arguments):
    async with mcp.Client(build_server(engine)) as client:
        result = await client.call_tool("get_price_history", arguments)
    return result.model_dump(mode="json")


@pytest.mark.parametrize("seed", range(2))
async def test_a_warm_server_answers_as_a_new_one_whatever_another_does_to_the_cache(clock, seed):
    chance, vendors, states = random.Random(seed), two_vendors(), set()
    options = Options(clock=clock, providers=providers(*vendors))
    async with started(options) as warm, started(options) as other:
        for step in range(25):
            request = chance.choice(REQUESTS)
            change = chance.choice(["refresh", "refresh", "minutes", "minutes", "day", "clear"])
            if change == "clear":
                await other.clear(["cache"])
            elif change == "refresh":
                vendors[0].scale = {date(2026, 9, 8): 1 + step / 1e4}
                vendors[1].scale = chance.choice([vendors[0].scale, {MID_SEPTEMBER: 1.1}])
                await called(other, request | {"cache": "refresh"})
            else:
                clock.advance(minutes=3 if change == "minutes" else 800)
            for asked in (REQUESTS[0], request):
                async with started(options) as new:
                    expected = await called(new, asked | {"cache": "only"})
                assert await called(warm, asked | {"cache": "only"}) == expected
                states.add(
                    expected["structured_content"] and expected["structured_content"]["cache"]["state"]
                )
    assert {"hit", "miss"} <= states


def containers(value):
    if isinstance(value, list | dict | set):
        yield value
    if isinstance(value, BaseModel):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def test_changing_an_answer_does_not_change_the_next(clock):
    vendors = two_vendors()
    vendors[1].scale = {MID_SEPTEMBER: 1.1}
    with Gateway(clock=clock, providers=providers(*vendors)) as gateway:
        gateway.price_history(STOCK, *SEPTEMBER)
        first = gateway.price_history(STOCK, *SEPTEMBER)
        assert first.cache.state == "hit"
        assert first.corroboration.disputes
        before = first.model_dump_json()
        for container in list(containers(first)):
            container.clear()
        second = gateway.price_history(STOCK, *SEPTEMBER)
        assert second.model_dump_json() == before
        assert not set(map(id, containers(first))) & set(map(id, containers(second)))
        with pytest.raises(StrictError):
            gateway.price_history(STOCK, *SEPTEMBER, strict=True)


def test_a_remembered_answer_follows_a_new_calendar(clock):
    clock.set("2027-01-16T12:00+08:00")
    days, keeper = ("2027-01-04", "2027-01-15"), Vendor("b", calendar=[fail(times=1)])
    with Gateway(clock=clock, providers=providers(Vendor("a"), keeper)) as gateway:
        gateway.price_history(INDEX, *days)
        eventually(lambda: keeper.calendar.ended)
        before = gateway.price_history(INDEX, *days)
        clock.advance(minutes=6)
        gateway.price_history(OTHER_INDEX, *days)
        eventually(lambda: keeper.calendar.answered)
        after = gateway.price_history(INDEX, *days)
    assert (before.cache.state, before.coverage.calendar_provisional) == ("hit", True)
    assert (after.cache.state, after.cache.age_seconds, after.coverage.calendar_provisional) == (
        "hit",
        360,
        False,
    )


@given(st.floats(allow_nan=False, allow_infinity=False) | st.floats(-1e6, 1e6))
def test_a_number_is_written_in_full_with_no_needless_digit(number):
    assert cell_text(number) == format(Decimal(repr(number)).normalize(), "f")


DAYS = st.dates().map(date.isoformat)
PLAIN = st.none() | DAYS | st.integers() | st.integers(0, 10**17).map(float) | st.floats(-1e6, 1e6)
ODD = st.floats() | st.sampled_from(["", "null", "1.0,", "],[", '"', "-", "沪"])


@given(
    st.lists(
        st.tuples(DAYS, PLAIN, PLAIN) | st.tuples(DAYS | ODD, PLAIN | ODD, PLAIN), min_size=1, max_size=3
    )
)
def test_a_table_as_text_holds_each_cell_as_it_is_written_alone(data):
    text = compact([], [], Rows(columns=["a", "b", "c"], data=data))
    assert list(csv.reader(io.StringIO(text)))[1:] == [list(map(cell_text, row)) for row in data]
