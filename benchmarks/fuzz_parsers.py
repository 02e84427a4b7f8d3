"""Each way from a provider's parser to an answer, and what a damaged reply may do to that answer."""

import math
from functools import partial

from crossquote.contracts.outcomes import invalid
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.request import HistoryRequest, Query
from crossquote.contracts.series import Factors
from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.gateway.storage.store import codec
from crossquote.policies import answering, quotes
from crossquote.policies.assessment import assess
from crossquote.policies.checks import checked, checked_factors
from crossquote.policies.planning import make_plan
from crossquote.providers.listing import Lister
from crossquote.providers.quoting import Quoter
from crossquote.providers.rates import RateSource
from fuzz_market import market_reads
from fuzz_vendors import CALL, END, NOW, START, SYMBOLS, has_own_factor_read, record_reads, table_reads
from pydantic_core import to_json

_QUOTED = ("last", "previous_close", "change_percent", "open", "high", "low", "volume", "amount")


def parser_reads(provider):
    """By name: a read, given a provider, and the judge of its result."""
    reads = {}
    for symbol in SYMBOLS[provider.name]:
        instrument = resolve_symbol(symbol)
        query = Query(instrument, instrument.basis, START, END)
        if any(one.covers(query) for one in provider.offers):
            reads[f"parsed history {symbol}"] = partial(history, instrument), judge_history
        if has_own_factor_read(provider, query) and not provider.factors_come_with_series:
            reads[f"parsed factors {symbol}"] = partial(_factors, query), _judge_factors
        if isinstance(provider, Quoter) and any(one.covers(instrument) for one in provider.quote_offers):
            reads[f"parsed quote {symbol}"] = partial(_quote, instrument), _judge_quote
    if provider.calendars:
        reads["parsed calendar"] = lambda one: one.calendar("CN", START, END, CALL), _judge_calendar
    if isinstance(provider, Lister):
        reads["parsed list"] = lambda one: one.entries(CALL), _judge_list
    judge = _judge_rates if isinstance(provider, RateSource) else _judge_table
    reads |= {f"parsed {name}": (read, judge) for name, read in table_reads(provider).items()}
    reads |= {f"parsed {name}": (read, _judge_record) for name, read in record_reads(provider).items()}
    return reads | market_reads(provider)


async def history(instrument, provider):
    calendar = packaged_calendar(instrument.market)
    request = HistoryRequest(code=instrument.symbol, start=START, end=END)
    plan = make_plan(request, instrument, instrument.basis, calendar, NOW)
    query = plan.query
    series = checked(await provider.series(query, CALL), query, calendar, NOW)
    factors = series.factors
    if not provider.factors_come_with_series and any(one.covers(query) for one in provider.factor_offers):
        factors = checked_factors(await provider.factors(query, CALL), query)
    candidate = Candidate(Source(provider.name, provider.upstream, 1, 1), series)
    offered = (SourcedFactors(provider.name, factors),) if factors else ()
    reading = Reading(query.start, query.end, NOW, (candidate,), offered)
    codec(Reading).validate_json(codec(Reading).dump_json(reading))  # as the cache keeps it
    answer = answering.compose(assess(plan, reading, calendar, NOW), "sandbox")
    answer.model_dump_json()
    return answer


def judge_history(answer, sound, damage):
    assert sound.status == "available", "the undamaged read is not available"
    if damage == "loss" and answer.source == "yfinance":
        damage = "other"  # Yahoo's prices are restated by its list of splits, and nothing shows one lost
    true = {row[0]: row for row in sound.rows.data}
    for row in answer.rows.data:
        _all_possible(cell for cell in row if not isinstance(cell, str))
        if damage != "other":
            for column, cell, real in zip(answer.rows.columns, row, true[row[0]], strict=True):
                assert cell in (None, real), f"{column} is {cell}, not {real}"
    assert all(math.isfinite(metric.value or 0) for metric in answer.metrics.values()), answer.metrics
    if damage != "other":
        assert answer.status != "no_data", answer.reason
    if damage == "nonsense" and len(answer.rows.data) == len(true):
        for name, metric in answer.metrics.items():
            real = sound.metrics[name]
            if metric.value is not None and not metric.note and metric.start == real.start:
                assert metric.value == real.value, f"{name} is {metric.value}, not {real.value}"


async def _factors(query, provider):
    factors = checked_factors(await provider.factors(query, CALL), query)
    return codec(Factors).validate_json(codec(Factors).dump_json(factors))


def _judge_factors(factors, sound, damage):
    _all_possible(figure for event in factors.events for figure in (event.ratio, event.cash, event.split))
    if damage == "nonsense":

        def sizes(one):
            events = (event for event in one.events if factors.start < event.date <= factors.end)
            return {event.date: (event.ratio, event.cash if one.in_cash else None) for event in events}

        read, true = sizes(factors), sizes(sound)
        for day in {*read, *true}:
            assert read.get(day) == true.get(day) or read.get(day, [1])[0] is None, f"events are {read}"


async def _quote(instrument, provider):
    tick = (await provider.quotes([instrument], CALL))[instrument.symbol]
    if isinstance(tick, Exception):
        raise tick
    if not quotes.is_possible(tick):
        raise invalid("impossible")
    calendar = packaged_calendar(instrument.market)
    quote = quotes.compose(
        instrument.code, instrument, {provider.name: tick}, {provider.name: provider.upstream}, calendar, NOW
    )
    quote.model_dump_json()
    return quote


def _judge_quote(quote, sound, damage):
    _all_possible(getattr(quote, field) for field in _QUOTED if field != "change_percent")
    assert math.isfinite(quote.change_percent or 0), quote.change_percent
    for field in _QUOTED if damage == "nonsense" else ():
        value, real = getattr(quote, field), getattr(sound, field)
        assert value in (None, real), f"{field} is {value}, not {real}"


def _judge_calendar(span, sound, damage):
    if damage == "nonsense":
        assert span.sessions == tuple(day for day in sound.sessions if span.start <= day <= span.end), span


def _judge_list(entries, sound, damage):
    assert all(isinstance(entry.symbol, str) and isinstance(entry.name, str) for entry in entries)


def _judge_table(table, sound, damage):
    assert all(len(row) == len(table.columns) for row in table.rows), "a row does not fit the columns"
    assert all(math.isfinite(cell) for row in table.rows for cell in row if isinstance(cell, float))


def _judge_rates(table, sound, damage):
    _judge_table(table, sound, damage)
    true = dict(sound.rows)
    for day, rate in table.rows if damage == "nonsense" else ():
        assert rate == true[day], f"rate is {rate}, not {true[day]}"


def _judge_record(record, sound, damage):
    to_json(record)  # as the cache keeps it


def _all_possible(figures):
    for figure in figures:
        assert figure is None or 0 < figure < math.inf, f"{figure} is served"
