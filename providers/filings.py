"""What a provider adds to be a source of US companies' filings."""

from abc import ABC, abstractmethod
from typing import ClassVar

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.filings import CompanyFacts, Filers


class FilingReader(ABC):
    """Mix this into a `Provider` to serve the statements of US companies."""

    filers_pace: ClassVar[Pace]  # of the host that has the list of tickers

    @abstractmethod
    async def filers(self, call: Call) -> Filers:
        """Return today's whole list of tickers."""

    @abstractmethod
    async def company_facts(self, cik: int, call: Call) -> CompanyFacts:
        """Return all that the filer has ever stated, in every filing that stated it."""
