"""What a provider declares about itself."""

from dataclasses import dataclass
from datetime import date

from .instrument import Basis, InstrumentType
from .request import Query


@dataclass(frozen=True)
class Offer:
    """A kind of series that a provider has."""

    basis: Basis
    exchanges: tuple[str, ...]
    types: tuple[InstrumentType, ...]
    since: date = date.min
    codes: tuple[str, ...] | None = None  # only these, where the provider has a fixed list
    prefixes: tuple[str, ...] = ("",)  # of the codes

    def covers(self, query: Query) -> bool:
        instrument = query.instrument
        return (
            query.basis == self.basis
            and instrument.exchange in self.exchanges
            and instrument.type in self.types
            and query.end >= self.since
            and instrument.code.startswith(self.prefixes)
            and (self.codes is None or instrument.code in self.codes)
        )


@dataclass(frozen=True)
class Pace:
    """How hard one host may be asked, by all processes together."""

    host: str
    min_interval: float = 0.2
    burst: int = 5
    concurrency: int = 4
    per_day: int | None = None
    # The provider keeps one connection and hands it between processes itself.
    sole_connection: bool = False
