"""Reads the list of US filers, and one filer's facts."""

from datetime import date, timedelta
from typing import NamedTuple, cast

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.capability import Pace
from ...contracts.filings import CompanyFacts, Filers
from ...contracts.outcomes import Outcome
from ...providers.filings import FilingReader
from ..storage.cache import CachePolicy
from .read import Read, day_of_read
from .registry import ConfiguredProvider

_SETTLES_IN = timedelta(days=1)  # a day's last filings can be loaded on the next


class FilersRead(Read[None, Filers]):
    purpose = "filers"
    cache = CachePolicy("1/filers/", Filers, worth=lambda filers: bool(filers.ciks))
    after_failure = "probe"

    async def fetch(self, provider: ConfiguredProvider, query: None, call: Call) -> Filers:
        return await cast(FilingReader, provider.adapter).filers(call)

    def graded(self, value: Filers, attempt: Attempt) -> Attempt:
        return attempt if value.ciks else attempt.with_outcome(Outcome.EMPTY, "sent no tickers")

    def is_settled(self, query: None, value: Filers, read_at: float) -> bool:
        return bool(value.ciks)

    def pace(self, provider: ConfiguredProvider, query: None) -> Pace:
        return cast(FilingReader, provider.adapter).filers_pace


class FactsQuery(NamedTuple):
    cik: int
    as_of: date  # no part of the key, since one reply serves every day before it was read


class FactsRead(Read[FactsQuery, CompanyFacts]):
    purpose = "filings"
    cache = CachePolicy("1/company-facts/", CompanyFacts, worth=lambda company: bool(company.filings))
    after_failure = "probe"

    async def fetch(self, provider: ConfiguredProvider, query: FactsQuery, call: Call) -> CompanyFacts:
        return await cast(FilingReader, provider.adapter).company_facts(query.cik, call)

    def key(self, query: FactsQuery) -> str:
        return f"{self.purpose}/{query.cik}"

    def is_settled(self, query: FactsQuery, value: CompanyFacts, read_at: float) -> bool:
        read_on = day_of_read("US", read_at)
        return bool(value.filings) and query.as_of < read_on - _SETTLES_IN
