"""Each kind of answer as a page for a person."""

from collections.abc import Iterator
from datetime import timedelta

from ...contracts.answer import Answer, Result, TableAnswer
from ...contracts.comparison import Comparison
from ...contracts.fund_answer import FundAnswer
from ...contracts.quotes import QuotesAnswer
from ...contracts.search import SearchResult
from ...policies.messages import age
from . import summary, table_summary
from .comparison import comparison_page
from .fund import fund_page
from .numbers import MISSING, column_text, quantity
from .page import Block, Column, Note, Table, Title, rows_page

_PRICES = ("open", "high", "low", "close")
_NAVS = {"nav": "NAV", "cumulative_nav": "cumulative NAV"}


def page_of(answer: Result, *, abridge: bool = True) -> Iterator[Block]:
    """Yield all of the answer but its notices. Without `abridge`, a history shows every row."""
    match answer:
        case Answer():
            return _history(answer, abridge)
        case Comparison():
            return comparison_page(answer)
        case FundAnswer():
            return fund_page(answer)
        case QuotesAnswer():
            return _quotes(answer)
        case SearchResult():
            return rows_page(answer.table(), {}, abridge=False)
    assert isinstance(answer, TableAnswer)
    return _table(answer)


def _history(answer: Answer, abridge: bool) -> Iterator[Block]:
    yield Title(summary.title(answer))
    yield summary.facts(answer, readable=True)
    unit, decimals = summary.price_unit(answer), summary.price_decimals(answer)
    columns = {
        **dict.fromkeys(_PRICES, Column(None, unit, decimals)),
        **{name: Column(heading, unit, decimals) for name, heading in _NAVS.items()},
        **dict.fromkeys(answer.indicators, Column(least_decimals=2)),
        "volume": Column(unit="shares", most_decimals=0),
        "amount": Column(unit=answer.instrument.currency or "", most_decimals=0),
    }
    yield from rows_page(answer.rows, columns, abridge=abridge)


def _table(answer: TableAnswer) -> Iterator[Block]:
    yield Title(table_summary.title(answer))
    yield table_summary.facts(answer) | table_summary.summary_facts(answer)
    columns = {name: Column(unit=unit) for name, unit in answer.units.items()}
    yield from rows_page(answer.rows, columns, first=answer.preview.first)
    fractions = [name for name in answer.rows.columns if answer.units.get(name) == "fraction"]
    if fractions and answer.rows.length:
        yield Note(f"Shown in percent, though the data has fractions: {', '.join(fractions)}.")


def _quotes(answer: QuotesAnswer) -> Iterator[Block]:
    quotes = answer.quotes
    changes = (one.change_percent for one in quotes)
    ages = (one.age_seconds for one in quotes)
    columns = {
        "symbol": column_text([one.symbol or one.code for one in quotes]),
        "name": column_text([one.name for one in quotes]),
        "state": [one.state for one in quotes],
        "last": [quantity(one.last, least=2) for one in quotes],
        "currency": [one.currency or MISSING for one in quotes],
        "change": [MISSING if change is None else table_summary.move_text(change) for change in changes],
        "age": [MISSING if seconds is None else age(timedelta(seconds=seconds)) for seconds in ages],
        "volume": column_text([one.volume for one in quotes], "shares"),
        "time": [one.time.isoformat(" ", "seconds") if one.time else MISSING for one in quotes],
        "session": [one.session or MISSING for one in quotes],
        "source": [one.source or MISSING for one in quotes],
        "verdict": [one.verdict or MISSING for one in quotes],
    }
    at = list(columns).index
    numbers = set(map(at, ("last", "change", "age", "volume")))
    yield Table(list(columns), list(zip(*columns.values(), strict=True)), numbers, {at("volume"): "shares"})
