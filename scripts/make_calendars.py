"""Writes gateway/calendars.json from the exchange-calendars package, which needs pandas to load."""

import json
from datetime import date, timedelta
from pathlib import Path

import exchange_calendars

TARGET = Path(__file__).parent.parent / "gateway" / "calendars.json"
# Shanghai announces its holidays a year at a time. The other two follow rules.
EXCHANGES = {
    "CN": ("XSHG", date(1991, 1, 1), date(2026, 12, 31)),
    "HK": ("XHKG", date(1990, 1, 1), date(2040, 12, 31)),
    "US": ("XNYS", date(1970, 1, 1), date(2040, 12, 31)),
}
# The weekdays among the State Council's days off (国办发明电〔2026〕10号). The exchanges publish
# their own list later and can add a day, so these are provisional.
PROVISIONAL_CN = {
    2027: "01-01 02-05 02-08 02-09 02-10 02-11 02-12 04-05 05-03 05-04 05-05 06-09 09-15 "
    "10-01 10-04 10-05 10-06 10-07",
}


def describe(exchange: str, first: date, last: date) -> dict[str, object]:
    calendar = exchange_calendars.get_calendar(exchange, start=first, end=last)
    sessions = {session.date() for session in calendar.sessions}
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
    return {
        "first": str(first),
        "last": str(last),
        "holidays": " ".join(str(day) for day in days if day.weekday() < 5 and day not in sessions),
        "early_closes": {
            str(day.date()): f"{calendar.closes[day].tz_convert(calendar.tz):%H:%M}"
            for day in calendar.early_closes
            if day.year >= 2020  # only the present needs to know when a bar is final
        },
    }


def calendars() -> dict[str, object]:
    made = {market: describe(*exchange) for market, exchange in EXCHANGES.items()}
    for year, days in PROVISIONAL_CN.items():
        made["CN"]["holidays"] += "".join(f" {year}-{day}" for day in days.split())
        made["CN"]["last"] = f"{year}-12-31"
        made["CN"].setdefault("provisional_from", f"{year}-01-01")
    return made


if __name__ == "__main__":
    TARGET.write_text(json.dumps(calendars(), indent=1) + "\n", encoding="utf-8")
