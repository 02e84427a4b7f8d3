"""Each market's time zone, hours and currency."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo


class Exchange(NamedTuple):
    market: str
    zone: ZoneInfo
    opens: time
    closes: time
    currency: str

    def today(self, now: datetime) -> date:
        return now.astimezone(self.zone).date()

    def last_day_past(self, hour: time, now: datetime) -> date:
        """Return the latest calendar day on which the local clock has reached `hour`."""
        local = now.astimezone(self.zone)
        return local.date() - timedelta(days=local.time() < hour)

    def timestamp(self, day: date, hour: time) -> int:
        return int(datetime.combine(day, hour, self.zone).timestamp())


CHINA = Exchange("CN", ZoneInfo("Asia/Shanghai"), time(9, 30), time(15), "CNY")
HONG_KONG = Exchange("HK", ZoneInfo("Asia/Hong_Kong"), time(9, 30), time(16), "HKD")
NEW_YORK = Exchange("US", ZoneInfo("America/New_York"), time(9, 30), time(16), "USD")


def exchange_of(symbol: str) -> Exchange:
    return {"HK": HONG_KONG, "US": NEW_YORK}.get(symbol.rpartition(".")[2], CHINA)
