"""Puts one question to one provider, and judges the value as the provider parsed it."""

from dataclasses import replace
from typing import cast

from ...bridges.call import Call
from ...contracts.instrument import Market
from ...contracts.outcomes import Outcome, VendorFailure
from ...policies.table_rows import filled_params
from ...providers import Provider
from ...providers.filings import FilingReader
from ...providers.listing import Lister, SlowLister, Suggester
from ...providers.market import DayReader, IndustryLister, MemberLister, StockLister
from ...providers.quoting import Quoter
from ...providers.tabular import Tabular
from . import filing_checks, market_checks, name_checks, series_checks, shape_checks
from .known_answers import KnownHistory
from .questions import Question
from .report import Findings


async def ask(provider: Provider, question: Question, call: Call, *, made_up: bool) -> Findings:
    """Return the findings, or raise `VendorFailure`. A `made_up` market has none of the known answers."""
    now = call.now
    match question.kind:
        case "series" | "history" | "events":
            query, history = question.query, question.known_history
            if made_up:
                history = KnownHistory(history.symbol, history.type, history.start, history.end)
            if question.kind == "events":
                return series_checks.event_findings(
                    await provider.factors(query, call), query, history, provider
                )
            series, with_events = await provider.series(query, call), question.kind == "history"
            return series_checks.series_findings(
                series, query, history, provider, now, with_events=with_events
            )
        case "calendar":
            market = cast(Market, question.subject)
            span = await provider.calendar(market, question.start, question.end, call)
            return shape_checks.calendar_findings(span, market, question.start, question.end)
        case "quote" if isinstance(provider, Quoter):
            tick = (await provider.quotes([question.instrument], call)).get(question.subject)
            if tick is None or isinstance(tick, VendorFailure):
                raise tick or VendorFailure(Outcome.EMPTY, "gave no quote")
            return shape_checks.quote_findings(tick, now, is_index=question.type == "index")
        case "names" if isinstance(provider, SlowLister):  # the whole list would take minutes
            page = await provider.page(1, call)
            names = shape_checks.name_findings(page.entries).fields
            dates = market_checks.stock_findings(page).fields if isinstance(provider, StockLister) else []
            return Findings([*names, *dates])
        case "stocks" if isinstance(provider, StockLister):
            return market_checks.stock_findings(await provider.stock_page(1, call))
        case "members" if isinstance(provider, MemberLister):
            members = await provider.members(question.subject, question.end, call)
            return market_checks.member_findings(members, question.subject, question.end)
        case "facts":
            series = await provider.series(replace(question.query, wants_facts=True), call)
            return market_checks.fact_findings(series)
        case "market_day" if isinstance(provider, DayReader):
            return market_checks.day_findings(await provider.market_day(question.end, call))
        case "day_events" if isinstance(provider, DayReader):
            return market_checks.event_findings(await provider.going_ex(question.end, call), made_up=made_up)
        case "industries" if isinstance(provider, IndustryLister):
            return market_checks.industry_findings(
                await provider.industries(question.end, call), question.end
            )
        case "sweep" if isinstance(provider, Quoter):
            return await market_checks.sweep_findings(provider, call)
        case "filers" | "filings" if isinstance(provider, FilingReader):
            return await filing_checks.findings(provider, question.kind, call, made_up=made_up)
        case "names" if isinstance(provider, Lister):
            return name_checks.list_findings(await provider.entries(call), provider.lists_market)
        case "suggestions" if isinstance(provider, Suggester):
            return name_checks.suggestion_findings(await provider.suggestions(name_checks.WORDS, call))
        case "dataset" if isinstance(provider, Tabular):
            for table in (one for one in provider.tables if one.dataset.name == question.subject):
                params = filled_params(table.params, shape_checks.table_arguments(table))
                fields = table.columns.split() if table.names_columns else []
                reply = await provider.table(table.api, params, fields, table.page_rows, call)
                return shape_checks.table_findings(reply, table)
        case "statement" if isinstance(provider, Tabular):
            for sheet in (one for one in provider.statements if one.name == question.subject):
                params = filled_params(sheet.params[0], shape_checks.statement_arguments(sheet))
                reply = await provider.table(sheet.api, params, sheet.fields.split(), sheet.page_rows, call)
                return shape_checks.statement_findings(reply, sheet)
    raise VendorFailure(Outcome.UNSUPPORTED, "this version of the provider does not offer it")
