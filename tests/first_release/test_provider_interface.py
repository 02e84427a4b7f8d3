"""A plug-in that uses every optional part that "Adding a provider" named in release 0.1.0. It is made up.

The page's own example is in tests/providers/test_plug_in.py.
"""

from datetime import date, datetime, timedelta
from importlib.util import find_spec

import pytest
from crossquote.contracts.capability import Offer, Pace
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.contracts.quotes import QuoteOffer, Tick
from crossquote.contracts.search import Entry
from crossquote.contracts.series import Bar, Event, Factors, Series
from crossquote.gateway import Gateway
from crossquote.providers import Provider
from crossquote.providers.daily import calendar_span
from crossquote.providers.listing import Lister
from crossquote.providers.quoting import Quoter

STOCKS = Offer("market_price", ("SH", "SZ"), ("stock",))
SPLIT_DAY = date(2024, 9, 10)
NOW = datetime.fromisoformat("2026-10-16T15:00+08:00")
MODULES = ["base", "quoting", "listing", "daily", "navs", "fund_company", "as_traded", "registry"]


def days(start, end):
    return [start + timedelta(offset) for offset in range((end - start).days + 1)]


class House(Provider, Quoter, Lister):
    class Settings(Provider.Settings):
        price: float = 1

    name = upstream = "house"
    pace = Pace("prices.example.com", min_interval=0)
    offers = factor_offers = (STOCKS,)
    calendars = ("CN",)
    quote_offers = (QuoteOffer(("SH",)),)
    lists = ("stock",)

    def missing_setup(self):
        return self.toolkit.secrets.problem("HOUSE_KEY")

    async def series(self, query, call):
        if self.toolkit.secrets.get("HOUSE_KEY") != "made-up-house-key":
            raise VendorFailure(Outcome.AUTH_FAILED, "refused the key")
        closed = (date(2024, 9, 16), date(2024, 9, 17))
        bars = tuple(
            Bar(day, self.settings.price * (2 if day < SPLIT_DAY else 1))
            for day in days(query.start, query.end)
            if day.weekday() < 5 and day not in closed
        )
        return Series(symbol=query.instrument.symbol, basis="market_price", bars=bars, decimals=2)

    async def factors(self, query, call):
        return Factors(query.start, query.end, (Event(SPLIT_DAY, 2.0, split=2.0),))

    async def calendar(self, market, start, end, call):
        return calendar_span([(day, day.weekday() < 5) for day in days(start, end)])

    async def quotes(self, instruments, call):
        return {one.symbol: Tick(NOW, last=self.settings.price) for one in instruments}

    async def entries(self, call):
        return [Entry("600519.SH", "stock", "虚构酒业")]


@pytest.fixture
def house(clock, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "made-up-house-key")
    with Gateway({"providers": {"house": {"price": 50}}}, clock=clock, providers=[House]) as gateway:
        yield gateway


def test_the_modules_that_the_page_names_exist():
    assert [module for module in MODULES if not find_spec(f"crossquote.providers.{module}")] == []


def test_settings_of_its_own_and_factors(house):
    answer = house.price_history("600519.SH", "2024-09-02", "2024-09-13", adjust="forward")
    assert set(answer.to_pandas()["close"]) == {50}
    assert (answer.adjustment.factor_source, answer.metrics["period_return"].value) == ("house", 0)


def test_a_calendar(house, clock):
    clock.set("2027-03-20T12:00+08:00")
    answer = house.price_history("600519.SH", "2027-03-08", "2027-03-19")
    assert (answer.coverage.calendar_known, answer.coverage.expected) == (True, 10)


def test_quotes(house):
    (quote,) = house.quotes(["600519.SH"]).quotes
    assert (quote.source, quote.last) == ("house", 50)


def test_names(house):
    assert [match.symbol for match in house.search("虚构酒业").matches] == ["600519.SH"]


def test_a_failure_keeps_its_outcome_and_detail(clock, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "made-up-wrong-key")
    with Gateway(clock=clock, providers=[House]) as gateway:
        (attempt,) = gateway.price_history("600519.SH", "2024-09-02", "2024-09-13").attempts
    assert (attempt.outcome, attempt.detail) == ("auth_failed", "refused the key")


def test_a_missing_key_is_named(clock):
    with Gateway(clock=clock, providers=[House]) as gateway:
        (described,) = gateway.describe()["providers"]
    assert not described["enabled"] and "HOUSE_KEY" in described["to_enable"]
