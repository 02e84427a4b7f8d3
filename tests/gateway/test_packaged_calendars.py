import json
import runpy
from datetime import date
from pathlib import Path

import pytest
from crossquote.contracts.series import CalendarSpan
from crossquote.gateway.packaged_calendars import packaged_calendar
from support.fixed import sessions

# Later releases of the package may still change what lies ahead.
LAST_SETTLED = "2025-12-31"


def settled(calendar):
    holidays = [day for day in calendar["holidays"].split() if day <= LAST_SETTLED]
    early_closes = {day: at for day, at in calendar["early_closes"].items() if day <= LAST_SETTLED}
    return calendar["first"], calendar["last"], holidays, early_closes


def test_the_packaged_calendars_are_what_the_script_makes():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_calendars.py"))
    packaged = json.loads(script["TARGET"].read_bytes())
    made = script["calendars"]()
    assert {m: settled(one) for m, one in packaged.items()} == {m: settled(one) for m, one in made.items()}


@pytest.mark.parametrize(
    ("start", "end", "trades_until", "known_until"),
    [
        ("2027-01-01", "2027-12-31", "2027-12-30", "2027-12-31"),
        ("2027-01-01", "2027-12-31", "2027-03-31", "2027-03-31"),
        ("2027-01-01", "2027-12-31", "2027-01-01", "2026-12-31"),
        ("2027-01-01", "2027-01-08", "2027-01-01", "2026-12-31"),
        ("2027-01-04", "2027-12-31", "2027-12-31", "2026-12-31"),
    ],
    ids=["whole", "filled in part", "not filled", "short and not filled", "does not join"],
)
def test_a_vendor_extends_the_calendar_only_as_far_as_it_knows(start, end, trades_until, known_until):
    span = CalendarSpan(*map(date.fromisoformat, (start, end)), tuple(sessions("2027-01-04", trades_until)))
    calendar = packaged_calendar("CN").extended(span)
    assert (str(calendar.last_confirmed), str(calendar.last)) == (known_until, "2027-12-31")
    assert not calendar.may_trade(date(2027, 10, 1))


def test_a_vendor_overrules_the_provisional_holidays():
    opened, closed = date(2027, 2, 5), date(2027, 2, 4)
    days = sorted({*sessions("2027-01-04", "2027-12-31"), opened} - {closed})
    calendar = packaged_calendar("CN").extended(
        CalendarSpan(date(2027, 1, 1), date(2027, 12, 31), tuple(days))
    )
    assert len(sessions("2027-01-01", "2027-12-31")) == 243
    assert (calendar.may_trade(opened), calendar.may_trade(closed), calendar.provisional_from) == (
        True,
        False,
        None,
    )
