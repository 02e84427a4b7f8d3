"""The packaged Shanghai calendar is confirmed to 2026-12-31, and provisional for 2027."""

import pytest
from support.scripted import INDEX, OTHER_INDEX, SEPTEMBER, Vendor, fail, hang, outcomes, sessions

JANUARY = ("2027-01-04", "2027-01-22")
DAYS = 14  # 15 weekdays, less the made-up holiday


@pytest.fixture(autouse=True)
def in_2027(clock):
    clock.set("2027-01-23T12:00+08:00")


def test_a_vendor_extends_it_once_for_all_processes(gateway):
    keeper = Vendor("a", calendar=[])
    first = gateway(keeper).price_history(INDEX, *JANUARY)
    assert (first.status, first.coverage.expected, first.coverage.calendar_provisional) == (
        "available",
        DAYS,
        False,
    )
    assert [(one.purpose, one.outcome) for one in first.supporting_attempts] == [("calendar", "ok")]
    gw = gateway(keeper)
    assert not gw.price_history(OTHER_INDEX, *JANUARY).coverage.calendar_provisional
    assert gw.price_history(INDEX, "2027-01-13", "2027-01-13").status == "no_data"
    assert (keeper.calendar.calls, keeper.calls) == (1, 2)


def test_it_is_not_asked_for_where_the_packaged_one_reaches(gateway):
    keeper = Vendor("a", calendar=[])
    assert gateway(keeper).price_history(INDEX, *SEPTEMBER).supporting_attempts == []


def test_the_extension_shows_a_missing_day(gateway, clock):
    missing = sessions(clock().date().replace(day=19), clock().date())[:1]
    answer = gateway(Vendor("a", calendar=[], skips=missing)).price_history(INDEX, *JANUARY)
    assert (answer.status, [gap.start for gap in answer.coverage.gaps]) == ("partial", missing)


@pytest.mark.parametrize("calendar", [None, [fail()], [hang]])
def test_without_one_the_days_are_served_and_the_calendar_is_called_provisional(gateway, calendar):
    answer = gateway(Vendor("a", calendar=calendar), grace=0.05).price_history(INDEX, *JANUARY)
    assert (answer.status, answer.rows.total, answer.coverage.calendar_provisional) == ("partial", DAYS, True)
    assert any("calendar" in warning for warning in answer.warnings)


def test_one_that_timed_out_is_left_alone_for_five_minutes(gateway, clock):
    keeper = Vendor("a", calendar=[hang])
    with gateway(keeper, deadline=0.7) as gw:
        assert outcomes(gw.price_history(INDEX, *JANUARY).supporting_attempts)["a"] in ("late", "timeout")
    keeper.calendar.steps = []
    gw = gateway(keeper)
    assert gw.price_history(OTHER_INDEX, *JANUARY).supporting_attempts == []
    clock.advance(minutes=5)
    assert not gw.price_history(INDEX, *JANUARY, cache="refresh").coverage.calendar_provisional


def test_a_request_for_an_earlier_year_renews_the_whole_calendar_once(gateway, clock):
    clock.set("2028-03-01T16:00+08:00")
    gw = gateway(keeper := Vendor("a", calendar=[]))
    gw.price_history(INDEX, "2028-02-01", "2028-02-10")
    clock.advance(days=8)
    for _ in range(3):
        gw.price_history(INDEX, *JANUARY, cache="refresh")
        clock.advance(minutes=6)
    assert keeper.calendar.calls == 2
