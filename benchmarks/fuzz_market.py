"""The reads of a whole market, and what a damaged reply may do to each."""

from itertools import count
from types import SimpleNamespace

import numpy as np
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.request import Query
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.routing.market_reads import MembersQuery, MembersRead, stock_list
from crossquote.gateway.routing.market_series import series_by_symbol
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.policies.checks import checked
from crossquote.providers.listing import Page
from crossquote.providers.market import DayReader, IndustryLister, MemberLister, StockLister
from fuzz_vendors import CALL, END, EX_DAY, INDEX, NOW, START


def market_reads(provider):
    """By name: a read, given a provider, and the judge of its result."""
    reads = {}
    if isinstance(provider, StockLister):
        reads["parsed stocks"] = _stocks, _judge_stocks
    if isinstance(provider, MemberLister):
        reads["parsed members"] = _members, _judge_members
    if isinstance(provider, IndustryLister):
        reads["parsed industries"] = lambda one: one.industries(END, CALL), _judge_industries
    if isinstance(provider, DayReader):
        reads["parsed facts"] = _facts, _judge_series
        reads["parsed market day"] = _market_day, _judge_series
        reads["parsed day's events"] = lambda one: one.going_ex(EX_DAY, CALL), _judge_events
    return reads


async def _stocks(provider):
    pages, numbers = Page([], is_last=False), count(1)
    while not pages.is_last:
        pages = pages.joined(await provider.stock_page(next(numbers), CALL))
    return stock_list(SimpleNamespace(adapter=provider), pages)


def _judge_stocks(listed, sound, damage):
    for symbol, stock in listed.stocks.items() if damage != "other" else ():
        if symbol not in listed.undated:
            assert stock[2:] == sound.stocks[symbol][2:], f"dates are {stock}"


async def _members(provider):
    return MembersRead().check(MembersQuery(INDEX, END), await provider.members(INDEX, END, CALL))


def _judge_members(members, sound, damage):
    assert members.day <= END, "list is later than the day asked"
    if members.is_whole and damage != "other" and members.day == sound.day:
        assert members.names.keys() == sound.names.keys(), "members differ"


def _judge_industries(listed, sound, damage):
    assert sound.industries, "the undamaged reply has no industries"
    assert all(one.strip() for one in listed.industries.values()), "industry is blank"


def _query(symbol, start):
    return Query(resolve_symbol(symbol), "market_price", start, END, wants_facts=True)


async def _facts(provider):
    query = _query("600036.SH", START)
    return {"600036.SH": checked(await provider.series(query, CALL), query, packaged_calendar("CN"), NOW)}


async def _market_day(provider):
    sound = {}
    for symbol, series in series_by_symbol([await provider.market_day(END, CALL)]).items():
        try:
            sound[symbol] = checked(series, _query(symbol, END), packaged_calendar("CN"), NOW)
        except VendorFailure:
            continue  # an update reads this one by itself
    return sound


def _judge_series(by_symbol, sound, damage):
    for symbol, series in by_symbol.items():
        assert not np.isinf(series.facts.values).any(), "facts are infinite"
        if damage != "other":
            true = sound[symbol]
            closes = true.bars.on_days(series.bars.days).close
            assert (series.bars.close == closes).all(), f"close of {symbol} is {series.bars.close}"
            # A ratio can be any number, so only the reference close and the ST mark must be true or blank.
            facts = series.facts.values[:2]
            real = true.facts.values[:2, true.facts.days.searchsorted(series.facts.days)]
            assert damage == "loss" or (np.isnan(facts) | (facts == real)).all(), f"facts are {facts}"


def _judge_events(symbols, sound, damage):
    assert sound, "the undamaged reply has no events"
    assert damage != "nonsense" or sound <= symbols, f"events are {symbols}"
