"""What a provider adds to give exchange rates."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import ClassVar
from zoneinfo import ZoneInfo

from ..bridges.call import Call
from ..contracts.arrays import Days, Floats, dates_of, np
from ..contracts.datasets import Dataset, Table
from ..contracts.instrument import Market
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.rates import USUAL_PAIR, Pair, RatePart, Rates
from .tabular import Tabular, VendorTable

FX_RATES = Dataset("fx_rates", "macro", "Daily exchange rates of a pair, such as USD/CNY", "pair start end")
_LARGEST = 1e4  # no currency here is worth a thousand of another
_DIGITS = 6  # significant ones; no source publishes more


def rate_table(api: str, since: date, note: str, *, is_fallback: bool = False) -> Table:
    params = {"pair": "{pair}", "start": "{start}", "end": "{end}"}
    table = Table(FX_RATES, api, params, "date rate", dated_by="date", public_on="date", lines="rate")
    return table._replace(note=note, since=since, is_fallback=is_fallback)


class RateSource(Tabular):
    """Mix this into a `Provider`, and give it one of `rate_table` among its `tables`."""

    zone: ClassVar[str]
    published_at: ClassVar[time]  # of each business day's rates, in `zone`
    closes_with: ClassVar[Market | None] = None  # the market whose holidays it keeps
    values_funds: ClassVar[bool] = False  # mainland funds value their foreign assets at its rates

    def holidays(self, year: int) -> Sequence[date]:
        """Return the days without rates, other than weekends and the holidays of `closes_with`."""
        return ()

    @abstractmethod
    def rate_parts(self, start: date, end: date, today: date) -> list[RatePart]:
        """Return the parts that hold these days, oldest first. Each is cached under its name."""

    @abstractmethod
    async def rates(self, part: RatePart, call: Call) -> Rates:
        """Return the rates of every currency in `CURRENCIES` that it has."""

    def local_time(self, now: datetime) -> datetime:
        return now.astimezone(ZoneInfo(self.zone))

    async def table(
        self, api: str, params: Mapping[str, str], fields: Sequence[str], page_rows: int, call: Call
    ) -> VendorTable:
        pair = Pair.parse(params["pair"]) if "pair" in params else USUAL_PAIR
        start, end = date.fromisoformat(params["start"]), date.fromisoformat(params["end"])
        parts = self.rate_parts(start, end, self.local_time(call.now).date())
        days, rates = rates_of(pair, [checked_rates(await self.rates(part, call)) for part in parts])
        rows = zip(dates_of(days), rates.tolist(), strict=True)
        return VendorTable(["date", "rate"], [[str(day), rate] for day, rate in rows if start <= day <= end])


def checked_rates(rates: Rates) -> Rates:
    """Raise `VendorFailure` for a reply that is empty, or that cannot be a table of rates."""
    if not rates.days:
        raise VendorFailure(Outcome.EMPTY, "has no rates for these days")
    if len(set(rates.days)) < len(rates.days):
        raise invalid("a day has two rows")
    for pair, column in rates.pairs.items():
        given = (rate for rate in column if rate is not None)
        if len(column) != len(rates.days) or not all(1 / _LARGEST < rate < _LARGEST for rate in given):
            raise invalid(f"{pair} has an impossible rate, or lacks one")
    return rates


def rates_of(pair: Pair, parts: Sequence[Rates]) -> tuple[Days, Floats]:
    """Return the days that have the pair's rate, and those rates. Where parts overlap, the later counts."""
    days = np.array([day for part in parts for day in part.days], np.int64)
    rates = np.concatenate(
        [np.empty(0), *(_worth(pair.base, part) / _worth(pair.quote, part) for part in parts)]
    )
    known = ~np.isnan(rates)
    days, last = np.unique(days[known][::-1], return_index=True)
    return days, np.array([float(f"{rate:.{_DIGITS}g}") for rate in rates[known][::-1][last].tolist()])


def _worth(currency: str, rates: Rates) -> Floats:
    """Return what one unit is worth in the source's own currency."""
    if (direct := rates.pairs.get(f"{currency}/{rates.currency}")) is not None:
        return np.array(direct, np.float64)
    if (inverse := rates.pairs.get(f"{rates.currency}/{currency}")) is not None:
        return 1 / np.array(inverse, np.float64)
    return np.full(len(rates.days), 1.0 if currency == rates.currency else np.nan)
