"""A fund's profile and holdings, from what a provider told of it."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from ....contracts.fund_answer import Fees, Holding, Holdings, Profile
from ....contracts.funds import FundFacts, FundTerms, Portfolio, Position, Report
from ...routing.funds import FundReply

_NOT_POINT_IN_TIME = "Under as_of, today's profile is left out, since any of it may have changed."


def shortfall(what: str, told: FundReply[Any]) -> str | None:
    if not told.failure:
        return None
    if told.value is None:
        return f"{what} could not be read ({told.failure})."
    return f"{what} could not be read again ({told.failure}), so an earlier read stands in."


def _joined(*reasons: str | None) -> str | None:
    return " ".join(filter(None, reasons)) or None


def profile_of(told: FundReply[FundFacts], told_terms: FundReply[FundTerms]) -> Profile:
    facts, terms = told.value, told_terms.value or FundTerms(None, None, None)
    is_lost = facts is None and told_terms.value is None
    flaws = shortfall("The profile", told), None if is_lost else shortfall("The scope", told_terms)
    fees = Fees(
        management=facts.management_fee if facts else None,
        custody=facts.custody_fee if facts else None,
        sales_service=facts.sales_service_fee if facts else None,
        max_purchase=terms.purchase_fee,
        max_redemption=terms.redemption_fee,
    )
    shared = (
        {name: value for name, value in vars(facts).items() if name in Profile.model_fields} if facts else {}
    )
    index = facts.index if facts else None
    return Profile(
        status="unavailable" if is_lost else "partial" if any(flaws) else "available",
        reason=_joined(*flaws),
        source=told.source or told_terms.source,
        fees=None if is_lost else fees,
        tracked_index=index.symbol if index else None,
        tracked_index_name=index.name if index else None,
        scope=terms.scope,
        **{"benchmark": None} | shared,
    )


def past_profile(told: FundReply[FundFacts], as_of: date) -> Profile:
    """Of today's profile, only the launch is sure to have been the same on an earlier day."""
    launched, flaw = told.value and told.value.launched, shortfall("The profile", told)
    return Profile(
        status="unavailable" if told.value is None else "partial" if flaw else "available",
        reason=flaw or _NOT_POINT_IN_TIME,
        source=told.source,
        launched=launched if launched and launched <= as_of else None,
        benchmark=None,
        tracked_index=None,
        scope=None,
    )


def latest_public(reports: Iterable[Report], as_of: date) -> date | None:
    """Return the last day whose holdings had been published by the end of `as_of`."""
    return max((one.period_end for one in reports if one.published <= as_of), default=None)


def no_holdings(reason: str | None, *, exist: bool = True) -> Holdings:
    return Holdings(
        status="unavailable" if exist else "no_data", reason=reason, report_date=None, published=None
    )


def holdings_of(
    told: FundReply[Portfolio], told_reports: FundReply[list[Report]], as_of: date | None
) -> Holdings:
    """With `as_of`, the portfolio is one of which at least the quarterly report was public."""
    portfolio = told.value
    reports = [one for one in told_reports.value or () if one.published <= (as_of or date.max)]
    if portfolio is None:
        return no_holdings(shortfall("The holdings", told))
    if not (portfolio.day or portfolio.target_etf):
        return no_holdings(f"{told.source} gave no holdings, which does not prove that there are none.")
    etf = portfolio.feeds_into if as_of else portfolio.target_etf
    if as_of and not portfolio.published(reports):
        portfolio = Portfolio(portfolio.day, portfolio.largest())
    published = portfolio.published(reports)
    flaws = [shortfall("The holdings", told), shortfall("The date of publication", told_reports)]
    if portfolio.day and not (published or told_reports.failure):
        flaws.append(f"No report for {portfolio.day} was found, so the date of publication is unknown.")
    latest = latest_public(reports, date.max)
    if portfolio.positions and portfolio.day and latest and latest > portfolio.day:
        flaws.append(f"A report for {latest} is out, but {told.source} gave the holdings of {portfolio.day}.")
    is_bare = not (portfolio.positions or etf)
    weights = [one.weight for one in portfolio.positions if one.weight is not None]
    return Holdings(
        status="partial" if any(flaws) else "available",
        reason=_joined(*flaws, is_bare * "No stocks, bonds or funds are listed. Other assets never are."),
        source=told.source,
        report_date=portfolio.day,
        published=published,
        target_etf=etf and _holding(etf, as_of),
        count=len(portfolio.positions),
        total_weight=round(sum(weights), 6) if weights else None,
        positions=[_holding(one, as_of) for one in portfolio.positions],
    )


def _holding(position: Position, as_of: date | None) -> Holding:
    # Names and industries are today's, and a mark such as ST tells what became of a company.
    is_named = as_of is None or position.kind == "bond"
    return Holding(
        kind=position.kind,
        symbol=position.symbol,
        code=None if position.symbol else position.code,
        name=position.name if is_named else None,
        weight=position.weight,
        industry=None if as_of else position.industry,
    )
