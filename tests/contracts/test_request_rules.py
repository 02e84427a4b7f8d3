import os
import time
from datetime import UTC, date, datetime

import pytest
from crossquote.contracts.arguments import listed
from crossquote.contracts.request import HistoryRequest
from crossquote.gateway import RequestError
from hypothesis import given
from hypothesis import strategies as st
from support.fixed import bars, closes, fixed, navs


def parse(**fields):
    return HistoryRequest.parse({"code": "600519"} | fields)


@given(st.dates(date(1900, 1, 1), date(2199, 12, 31)))
def test_a_date_survives_every_usual_spelling(day):
    y, m, d = day.year, day.month, day.day
    wide = str(day).translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    spellings = [str(day), f"{y}{m:02}{d:02}", f"{y}/{m}/{d}", f"{y}.{m}.{d}", f"{y}年{m}月{d}日", wide]
    for spelling in (
        *spellings,
        day,
        datetime(y, m, d, 23, tzinfo=UTC),
        y * 10000 + m * 100 + d,
        f"{day}T00:00:00",
    ):
        assert parse(start=spelling).start == day


@given(st.text() | st.text("0123456789-/.年月日 T:", max_size=12) | st.integers() | st.floats() | st.binary())
def test_anything_else_is_a_date_or_a_request_error(given):
    try:
        start = parse(start=given).start
    except RequestError as error:
        assert str(error).startswith("start: ")
    else:
        assert start is None or str(start.year) in str(given)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2024", "ambiguous"),
        ("03-04-24", "ambiguous"),
        ("2023-02-29", "not a real date"),
        ("2024-13", "not a real year or month"),
        ("6m", "only start"),
        ("2024930", "not a date"),
        ("2024-09-30T23:00:00Z", "without a time"),
        ("2024-09-30" + " " * 60 + "to 2024-10-31", "not a date"),
        ("0224-09-30", "Check the year"),
    ],
)
def test_a_doubtful_date_is_refused_with_the_cause(text, cause):
    with pytest.raises(RequestError, match=cause):
        parse(end=text)


def test_a_legal_form_stays_with_its_name_in_a_list():
    assert listed("Adobe, Inc., AAPL, INC；700") == ["Adobe, Inc.", "AAPL", "INC", "700"]


def test_other_names_are_accepted():
    request = parse(**{"from": "2024-09-01", "to": "2024-09-30"}, adjust="QFQ", metrics="high, low")
    assert (request.start, request.end) == (date(2024, 9, 1), date(2024, 9, 30))
    assert (request.adjust, request.metrics) == ("forward", ("high", "low"))
    assert parse(adjust="hfq").adjust == "backward"


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"frequncy": "daily"}, "Did you mean 'frequency'"),
        ({"frequency": "hourly"}, "daily, weekly, monthly"),
        ({"metrics": ["volatilty"]}, "Did you mean 'volatility'"),
        ({"cache": "never"}, "auto, refresh, only"),
        ({"from": "2024-01-01", "start": "2024-02-01"}, "given twice"),
        ({"start": "2024-10-01"}, "after the end"),
        ({"provider": "nobody"}, "Unknown provider"),
    ],
)
def test_a_bad_field_names_the_way_out(read, fields, advice):
    with pytest.raises(RequestError, match=advice):
        read(fixed("a", bars()), **fields)


def test_the_default_is_the_last_year_daily_and_as_traded(read):
    answer = read(fixed("a", bars("2025-01-01", "2026-10-16")), start=None, end=None)
    assert (str(answer.requested_start), str(answer.requested_end)) == ("2025-10-18", "2026-10-17")
    assert (answer.status, answer.frequency, answer.adjustment.method) == ("available", "daily", "none")
    assert set(answer.metrics) == {
        "period_return",
        "interval_return",
        "max_drawdown",
        "volatility",
        "high",
        "low",
    }


def test_the_default_start_is_a_year_before_a_given_end(read):
    assert str(read(fixed("a", bars()), start=None, end="2024-02-29").requested_start) == "2023-03-01"


def test_both_ends_are_inclusive(read):
    answer = read(fixed("a", bars()), start="2024-09-03", end="2024-09-05")
    assert list(closes(answer)) == ["2024-09-03", "2024-09-04", "2024-09-05"]


def test_as_of_hides_what_was_not_yet_public(read):
    assert str(read(fixed("a", bars()), as_of="2024-09-12").actual_end) == "2024-09-12"
    assert str(read(fixed("a", navs()), code="161725.OF", as_of="2024-09-12").actual_end) == "2024-09-10"


@pytest.fixture(params=["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def host_zone(request):
    if not hasattr(time, "tzset"):
        pytest.skip("this platform cannot change a process's time zone")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("host_zone")
@pytest.mark.parametrize(
    ("code", "market", "today", "last_close"),
    [("600519", "CN", "2024-09-25", "2024-09-24"), ("AAPL", "US", "2024-09-24", "2024-09-23")],
)
def test_today_is_the_exchanges_whatever_the_hosts_zone(read, clock, code, market, today, last_close):
    clock.set("2024-09-24T17:00+00:00")
    answer = read(fixed("a", bars(market=market)), code=code, end=None)
    assert (str(answer.requested_end), str(answer.actual_end)) == (today, last_close)


@pytest.mark.parametrize("fields", [{"code": "贵州\udc9e"}, {"metrics": ["high", "\udc9e"]}])
def test_text_in_another_encoding_is_refused_by_the_name_of_its_argument(fields):
    with pytest.raises(RequestError, match=f"{next(iter(fields))}: it has broken Unicode"):
        parse(**fields)
