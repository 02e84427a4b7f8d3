"""Made-up exchange rates, and a source that may fail, lose some days or send a spike."""

from contextvars import ContextVar
from datetime import date, time, timedelta
from functools import cache
from random import Random
from typing import NamedTuple

import anyio
from crossquote.contracts.capability import Pace
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.contracts.rates import RatePart, Rates
from crossquote.providers import Provider
from crossquote.providers.rates import RateSource, rate_table

_FIRST, _LAST = date(2026, 5, 1), date(2026, 12, 31)
_LONGEST_CARRY = 5  # days

current_rate_fault = ContextVar("rate fault")


@cache
def true_rates():
    """Return each weekday's prices in yuan."""
    random, rates, prices = Random("rates"), {}, {"USD": 7.1, "HKD": 0.91}
    for day in map(date.fromordinal, range(_FIRST.toordinal(), _LAST.toordinal() + 1)):
        if day.weekday() < 5:
            prices = {name: round(price * random.uniform(0.99, 1.01), 5) for name, price in prices.items()}
            rates[day] = prices | {"CNY": 1.0}
    return rates


class RateFault(NamedTuple):
    kind: str | None  # error, silent, hole or spike
    day: date
    length: int  # of a hole, in days

    def loses(self, day):
        return self.kind == "hole" and 0 <= (day - self.day).days < self.length

    def rate(self, base, quote, day):
        """Return the rate that may be used for a day: its own, or a recent one in place of a lost one."""
        recent = (day - timedelta(days=age) for age in range(_LONGEST_CARRY + 1))
        dated = next((one for one in recent if one in true_rates() and not self.loses(one)), None)
        return dated and true_rates()[dated][base] / true_rates()[dated][quote]


class SimulatedRates(Provider, RateSource):
    name = upstream = "rates"
    pace, zone, published_at = Pace("rates.invalid"), "Asia/Shanghai", time(9, 15)
    tables = (rate_table("rates", _FIRST, "Made up."),)

    def rate_parts(self, start, end, today):
        return [RatePart("all", _FIRST, _LAST)]

    async def rates(self, part, call):
        fault, local = current_rate_fault.get(), self.local_time(call.now)
        async with call.turn():
            await anyio.sleep(1000 if fault.kind == "silent" else 0.1)
        if fault.kind == "error":
            raise VendorFailure(Outcome.VENDOR_ERROR, "simulated")
        last = local.date() - timedelta(days=local.time() < self.published_at)
        days = [day for day in true_rates() if day <= last and not fault.loses(day)]
        spike = {fault.day: 1.1} if fault.kind == "spike" else {}
        pairs = {"USD/CNY": [true_rates()[day]["USD"] * spike.get(day, 1) for day in days]}
        pairs["HKD/CNY"] = [true_rates()[day]["HKD"] for day in days]
        return Rates("CNY", [day.toordinal() for day in days], pairs)
