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
    return {market: describe(*exchange) for market, exchange in EXCHANGES.items()}


if __name__ == "__main__":
    TARGET.write_text(json.dumps(calendars(), indent=1) + "\n", encoding="utf-8")
