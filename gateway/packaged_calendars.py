"""The exchanges' calendars as shipped. `scripts/make_calendars.py` writes the data."""

import json
from datetime import date, time
from functools import cache
from importlib.resources import files

from ..contracts.instrument import Market
from ..policies.calendar import Calendar


@cache
def packaged_calendar(market: Market) -> Calendar:
    known = json.loads(files(__package__).joinpath("calendars.json").read_bytes())[market]
    return Calendar(
        market,
        date.fromisoformat(known["first"]),
        date.fromisoformat(known["last"]),
        frozenset(map(date.fromisoformat, known["holidays"].split())),
        {date.fromisoformat(day): time.fromisoformat(at) for day, at in known["early_closes"].items()},
        date.fromisoformat(known["provisional_from"]) if "provisional_from" in known else None,
    )
