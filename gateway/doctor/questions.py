"""What each provider is asked, going by what it declares."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial
from itertools import product
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ...contracts.capability import Offer
from ...contracts.instrument import MARKETS, Instrument, InstrumentType, Market, basis_of_symbol
from ...contracts.quotes import QuoteOffer
from ...contracts.request import Query
from ...policies.membership import INDEX_OF
from ...providers import Provider
from ...providers.filings import FilingReader
from ...providers.listing import Lister, SlowLister, Suggester
from ...providers.market import DayReader, IndustryLister, MemberLister, StockLister
from ...providers.quoting import Quoter
from ...providers.tabular import Tabular
from .known_answers import KNOWN_HISTORIES, KnownHistory

# "history" is a series whose reply holds its events too. "offer" is one that no question fits.
Kind = Literal[
    "series", "history", "events", "quote", "calendar", "names", "dataset", "statement", "offer",
    "facts", "stocks", "members", "market_day", "day_events", "industries", "sweep",
    "filers", "filings", "suggestions",
]  # fmt: skip

_MARKETS: dict[str, Market] = {"HK": "HK", "US": "US"}
_Day = Annotated[date, Field(ge=date(1990, 1, 1), le=date(2200, 1, 1))]
_TYPES_ON = {"BJ": ("stock", "index"), "CSI": ("index",)}  # an offer may name more than an exchange has
_YEAR = date(2024, 1, 1), date(2024, 12, 31)
_MARKET_DAY = date(2024, 6, 19)  # in the season of dividends


class Question(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    subject: Annotated[str, Field(max_length=200)] = ""  # a symbol, a market, or the name of a table
    type: InstrumentType = "stock"
    start: _Day = _YEAR[0]
    end: _Day = _YEAR[1]

    def __str__(self) -> str:
        if self.kind not in ("series", "history", "events"):
            return f"{self.kind} {self.subject}".strip()
        return f"{self.subject} {_period(self.start, self.end)}" + " events" * (self.kind == "events")

    @property
    def instrument(self) -> Instrument:
        market = _MARKETS.get(self.subject.rpartition(".")[2], "CN")
        currency = MARKETS[market].currency
        return Instrument(symbol=self.subject, market=market, type=self.type, currency=currency)

    @property
    def query(self) -> Query:
        return Query(self.instrument, basis_of_symbol(self.subject), self.start, self.end)

    @property
    def known_history(self) -> KnownHistory:
        asked = (self.subject, self.start, self.end)
        known = (one for one in KNOWN_HISTORIES if (one.symbol, one.start, one.end) == asked)
        return next(known, KnownHistory(self.subject, "stock", self.start, self.end))


def questions_for(provider: Provider, today: date) -> list[Question]:
    series = _for_offers("series", provider.offers, provider, today)
    for events in _for_offers("events", provider.factor_offers, provider, today):
        alone, both = (events.model_copy(update={"kind": kind}) for kind in ("series", "history"))
        if not (provider.factors_come_with_series and any(o.covers(events.query) for o in provider.offers)):
            series.append(events)
        elif alone in series:
            series[series.index(alone)] = both
        else:
            series.append(both)
    others = [Question(kind="calendar", subject=market) for market in provider.calendars]
    if isinstance(provider, Quoter):
        others += (question for offer in provider.quote_offers for question in _for_quotes(offer))
    if isinstance(provider, Lister):
        others.append(Question(kind="names"))
    if isinstance(provider, Suggester):
        others.append(Question(kind="suggestions"))
    others += _for_whole_market(provider)
    if isinstance(provider, FilingReader):
        others += (Question(kind="filers"), Question(kind="filings", subject="AAPL.US"))
    if isinstance(provider, Tabular):
        tables = (table for table in provider.tables if not table.from_lists)
        others += (Question(kind="dataset", subject=table.dataset.name) for table in tables)
        others += (Question(kind="statement", subject=table.name) for table in provider.statements)
    return list(dict.fromkeys([*series, *others]))


def costs_something(provider: Provider, question: Question) -> str | None:
    """Return why the question is asked only with `--paid`, if it is."""
    expectations = provider.expectations
    if expectations.paid:
        return "each call is paid for"
    if question.kind in ("market_day", "industries"):
        return "it takes up to a minute"
    is_rationed = (question.subject or question.kind) in expectations.rationed.split()
    return "a small account has few of these calls" if is_rationed else None


def _for_whole_market(provider: Provider) -> list[Question]:
    on_day, questions = partial(Question, start=_MARKET_DAY, end=_MARKET_DAY), []
    # A slow list's stocks are checked with its names, which are on the same page.
    if isinstance(provider, StockLister) and not isinstance(provider, SlowLister):
        questions.append(Question(kind="stocks"))
    if isinstance(provider, MemberLister):
        indices = filter(provider.has_members_of, (index for name, index in INDEX_OF.items() if name != "cn"))
        questions += (on_day(kind="members", subject=index, type="index") for index in indices)
    if isinstance(provider, DayReader):
        questions += (
            on_day(kind="facts", subject="600519.SH"),
            on_day(kind="day_events"),
            on_day(kind="market_day"),
        )
    if isinstance(provider, IndustryLister):
        questions.append(on_day(kind="industries"))
    if isinstance(provider, Quoter) and provider.quote_sweep:
        questions.append(Question(kind="sweep"))
    return questions


def _for_offers(kind: Kind, offers: Sequence[Offer], provider: Provider, today: date) -> list[Question]:
    """Ask for each offer's first known instrument of each type on each market, or else for recent days."""
    lacks, questions = provider.expectations.lacks.split(), list[Question]()
    known = [
        Question(kind=kind, subject=one.symbol, type=one.type, start=one.start, end=one.end)
        for one in KNOWN_HISTORIES
        if one.symbol not in lacks
    ]
    for offer in offers:
        fixed = [one for one in known if one.start >= offer.since and offer.covers(one.query)]
        asked = _first_of_each_kind(fixed) or _recent(kind, offer, known, today)
        what = "events" if kind == "events" else "NAVs" if offer.basis == "unit_nav" else "prices"
        # A fixed list is the whole of its offer, whichever exchanges that names.
        questions += asked if asked and offer.codes else _with_unfit(what, offer, asked)
    return list(dict.fromkeys(questions))


def _recent(kind: Kind, offer: Offer, known: Sequence[Question], today: date) -> list[Question]:
    days = {"start": today - timedelta(days=35), "end": today - timedelta(days=7)}
    listed = (
        Question(kind=kind, subject=f"{code}.{offer.exchanges[0]}", type=offer.types[0])
        for code in offer.codes or ()
    )
    candidates = (one.model_copy(update=days) for one in (*known, *listed))
    return _first_of_each_kind([one for one in candidates if offer.covers(one.query)])


def _for_quotes(offer: QuoteOffer) -> list[Question]:
    known = (Question(kind="quote", subject=one.symbol, type=one.type) for one in KNOWN_HISTORIES)
    covered = [one for one in known if offer.covers(one.instrument)]
    return _with_unfit("quotes", offer, _first_of_each_kind(covered))


def _first_of_each_kind(questions: Sequence[Question]) -> list[Question]:
    first: dict[tuple[str, str], Question] = {}
    for question in questions:
        first.setdefault((question.instrument.exchange, question.type), question)
    return list(first.values())


def _with_unfit(what: str, offer: Offer | QuoteOffer, asked: list[Question]) -> list[Question]:
    """Add a note of each part of the offer that no question covers, so that the report names it."""
    covered = {(one.instrument.exchange, one.type) for one in asked}
    # Shenzhen's indices and ETFs are read as Shanghai's are, and no saved reply has their answers.
    covered |= {("SZ", type_) for exchange, type_ in covered if exchange == "SH" and type_ != "stock"}
    return asked + [
        Question(kind="offer", subject=f"of {type_} {what} on {exchange}")
        for exchange, type_ in product(offer.exchanges, offer.types)
        if (exchange, type_) not in covered and type_ in _TYPES_ON.get(exchange, offer.types)
    ]


def _period(start: date, end: date) -> str:
    if (start.year, start.month) == (end.year, end.month):
        return f"{start:%Y-%m}"
    if (start.month, end.month) != (1, 12):
        return f"{start} to {end}"
    return str(start.year) if start.year == end.year else f"{start.year}-{end.year}"
