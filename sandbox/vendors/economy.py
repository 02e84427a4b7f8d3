"""The made-up economy, which every stand-in reports alike."""

import math
import zlib
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from ..listing import CHINA

SHIBOR = {"on": 1.6, "1w": 1.7, "2w": 1.75, "1m": 1.8, "3m": 1.9, "6m": 1.94, "9m": 1.97, "1y": 2.0}
MONEY = {"m0": 1.2e5, "m0_yoy": 11, "m1": 6.5e5, "m1_yoy": 2, "m2": 3e6, "m2_yoy": 7}
_FIRST_LPR, _LPR_REFORM = date(2013, 10, 25), date(2019, 8, 20)


def wave(name: str, day: date, middle: float, swing: float) -> float:
    return round(middle + swing * math.sin(day.toordinal() / 170 + zlib.crc32(name.encode())), 2)


def near(levels: Mapping[str, float], day: date) -> dict[str, float]:
    return {name: wave(name, day, level, 0.8) for name, level in levels.items()}


def published_months(now: datetime, first_year: int = 2010) -> list[date]:
    """List the months with figures, newest first. These come out some ten days after a month's end."""
    newest = CHINA.today(now) - timedelta(days=40)
    years = range(newest.year, first_year - 1, -1)
    return [
        first for year in years for month in range(12, 0, -1) if (first := date(year, month, 1)) <= newest
    ]


def loan_prime_rates(sessions: Sequence[date], last: date) -> list[tuple[date, float, float | None]]:
    """List each fixing with its rates for 1 and 5 years, newest first.

    Since the reform there is one a month, on the first session from the 20th. Before it, one rate was daily.
    """
    rates: list[tuple[date, float, float | None]] = []
    for before, day in pairwise(sessions):
        if _FIRST_LPR <= day < _LPR_REFORM:
            rates.append((day, 4.31, None))
        elif day >= _LPR_REFORM and before < day.replace(day=20) <= day:
            short = round(wave("lpr", day, 3.3, 0.25) * 20) / 20
            rates.append((day, short, round(short + 0.5, 2)))
    return [rate for rate in reversed(rates) if rate[0] <= last]
