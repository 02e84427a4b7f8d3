"""A US company's statement, from the filings that were public on a day."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar

import anyio

from ....contracts.answer import Attempt, CacheInfo, Rows
from ....contracts.errors import first_few
from ....contracts.filings import CompanyFacts
from ....contracts.notices import Notice, coded
from ....contracts.outcomes import Outcome
from ....policies import messages
from ....policies.filed_facts import FiledFacts
from ....policies.us_statements import UsStatement, Wanted
from ....providers.filings import FilingReader
from ...routing.filings import FactsQuery, FactsRead, FilersRead
from ...routing.read import Budget, Read
from ...routing.registry import ConfiguredProvider, how_to_enable
from ..operation import Context

Q = TypeVar("Q")
V = TypeVar("V")

_BY_NUMBER = "give the filer's number from EDGAR's company search as the code, as in CIK320193"
_NOT_ABSENT = "This does not show that nothing was filed."
_TICKERS_NAMED = 3
_ALL_TAG_BY = date(2011, 12, 31)


@dataclass
class _Reader:
    """Asks the router, and keeps what the answer must say of each read."""

    context: Context
    providers: Sequence[ConfiguredProvider]
    budget: Budget
    source: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    cache: CacheInfo = field(default_factory=CacheInfo)
    stale: list[str] = field(default_factory=list)

    async def read(self, read: Read[Q, V], query: Q, what: str) -> V | None:
        got = await self.context.router.ask(read, [[(one, query)] for one in self.providers], self.budget)
        self.attempts += [one.attempt for one in got if one.attempt]
        served = max((one for one in got if one.value), key=lambda one: one.is_fresh, default=None)
        if served is None:
            return None
        self.source, self.cache = served.provider.name, served.cache
        if not served.is_fresh:
            hours = served.cache.age_seconds / 3600
            self.stale.append(
                f"{what} could not be read again, and are {hours:.1f} hours old. {self.failure}"
            )
        return served.value

    @property
    def failure(self) -> str:
        if not self.attempts:
            return "The cache has no fresh answer, and `cache = only` asks no vendor."
        return f"{messages.causes(self.attempts[-1:])}."

    @property
    def next_step(self) -> str:
        last = self.attempts[-1] if self.attempts else None
        if last and last.outcome is Outcome.AUTH_FAILED:
            return f"Correct `contact` under [providers.{last.provider}], and try again in a minute."
        return (
            f"Try again after {last.retry_at:%Y-%m-%d %H:%M} UTC." if last and last.retry_at else "Try again."
        )


async def us_parts(context: Context, company: str | int, wanted: Wanted, day: date) -> dict[str, Any]:
    """Return the fields of a `TableAnswer` for a symbol, or for a filer's number."""
    providers = context.providers.having(FilingReader)
    if step := how_to_enable(providers):
        return _no_rows("unsupported", "No provider of US statements is on.", f"Turn one on: {step}.")
    reader = _Reader(context, [one for one in providers if one.enabled], context.budget())
    parts = await _read(reader, company, wanted, day)
    return parts | {"attempts": reader.attempts, "cache": reader.cache}


async def _read(reader: _Reader, company: str | int, wanted: Wanted, day: date) -> dict[str, Any]:
    cik, siblings = company, list[str]()
    if isinstance(cik, str):
        filers = await reader.read(FilersRead(), None, "The filers' tickers")
        if not (filers and filers.ciks):
            reason = f"The list of tickers could not be read. {reader.failure}"
            return _no_rows("unavailable", reason, f"{reader.next_step} Or {_BY_NUMBER}.")
        if cik not in filers.ciks:
            reason = (
                f"{cik} is not in {reader.source}'s list of today's tickers, which lacks former tickers, "
                "delisted companies and most funds."
            )
            return _no_rows(
                "unavailable", " ".join([reason, *reader.stale]), f"Check the ticker, or {_BY_NUMBER}."
            )
        cik = filers.ciks[cik]
        siblings = [symbol for symbol, one in filers.ciks.items() if one == cik and symbol != company]
    facts = await reader.read(FactsRead(), FactsQuery(cik, day), "The filings")
    if facts is None:
        is_empty = bool(reader.attempts) and reader.attempts[-1].outcome is Outcome.EMPTY
        step = "Check the code. Funds and many foreign companies file no tagged statements."
        reason = f"The filings of CIK{cik} could not be read. {reader.failure}"
        return _no_rows("unavailable", reason, step if is_empty else reader.next_step)
    stale = coded("stale", reader.stale)
    parts = await anyio.to_thread.run_sync(_table, facts, wanted, day, siblings, stale)
    if isinstance(company, str):
        parts["summary"]["filer"] += ", which holds this ticker today"
    return parts | {"source": reader.source}


def _table(
    company: CompanyFacts, wanted: Wanted, day: date, siblings: Sequence[str], stale: list[Notice]
) -> dict[str, Any]:
    filed, filer = FiledFacts(company, day), f"{company.name} (CIK{company.cik})"
    earlier = f"For an earlier holder of the ticker, or the company before a reorganisation, {_BY_NUMBER}."
    if not filed.has_filed:
        reason = (
            f"{filer} had no tagged statements by {day}. Tagging began in 2009, and later for small firms."
        )
        parts = _no_rows("unavailable", reason, f"Give a later as_of. {earlier}")
        return parts | {"summary": {"filer": filer}, "notices": stale}
    statement = UsStatement(filed, wanted)
    rows, notices = statement.rows(), [*stale, *statement.notices()]
    if not rows.length:
        return _without_periods(filed, wanted, statement.ends, notices, earlier) | {
            "summary": {"filer": filer}
        }
    remarks = []
    if (begins := filed.first_period) and (begins - wanted.first).days > 366:
        remarks.append(f"This filer's figures begin with {begins}." + f" {earlier}" * (begins > _ALL_TAG_BY))
    if any(one.counts_shares for one in statement.columns):
        if siblings:
            others = first_few(siblings, _TICKERS_NAMED)
            remarks.append(f"The filer also has {others}. Per-share figures may be of another class.")
        if filed.reports and not filed.reports[max(filed.reports)]:
            remarks.append("Per-share figures are of ordinary shares. A US receipt can stand for several.")
    return {
        "status": "partial" if any(one.code != "remark" for one in notices) else "available",
        "point_in_time": True,
        "units": statement.units,
        "summary": {"filer": filer} | ({"concepts": statement.concepts} if statement.concepts else {}),
        "notices": [*notices, *coded("remark", remarks)],
        "rows": rows,
    }


def _without_periods(
    filed: FiledFacts, wanted: Wanted, ends: Sequence[date], lacking: list[Notice], earlier: str
) -> dict[str, Any]:
    if not lacking and filed.reports and max(filed.reports) < wanted.first:
        reason = f"No report for these periods had been filed by {filed.day}."
        step = "Give an earlier start or a later as_of."
        return {
            "status": "no_data",
            "reason": reason,
            "next_step": step,
            "rows": _blank(),
            "point_in_time": True,
        }
    held = f"The source has them for periods that end from {ends[0]} to {ends[-1]}." if ends else ""
    causes = ["None of these figures is tagged for such a period in this range.", held]
    why = " ".join(filter(None, [*causes, *(one.text for one in lacking)]))
    step = f"Widen the range, use frequency = all, or name other fields. {earlier}"
    return _no_rows("unavailable", why, step)


def _no_rows(status: str, reason: str, step: str) -> dict[str, Any]:
    reason = f"{reason} {_NOT_ABSENT}" if status == "unavailable" else reason
    return {"status": status, "reason": reason, "next_step": step, "rows": _blank()}


def _blank() -> Rows:
    return Rows.whole(["period", "announced"], [])
