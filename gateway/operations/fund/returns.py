"""The parts of a fund's answer that rest on its NAVs: its performance and its premium."""

from datetime import date, timedelta

import anyio

from ....contracts.answer import Answer, Status
from ....contracts.arguments import naming
from ....contracts.comparison import Comparison
from ....contracts.dates import is_to_date, span_start
from ....contracts.fund_answer import Performance, PeriodReturn, Premium, Yields
from ....contracts.funds import DailyYield, FundFacts
from ....contracts.instrument import Instrument
from ....contracts.notices import NoticeCode, coded
from ....contracts.outcomes import Outcome
from ....contracts.periods import periods_up_to
from ....contracts.request import HistoryRequest
from ....policies import identity
from ....policies.as_of import end_of
from ....policies.fund_performance import last_sound_nav, performance_of
from ....policies.premium import WINDOW, premium_of
from ...routing.funds import YIELDS, FundReply
from .. import compare, history, nav
from ..operation import Operation
from .call import FundCall
from .description import shortfall
from .request import FundRequest

_USUAL_PERIODS = ("1m", "3m", "ytd", "1y", "3y", "5y", "years")
_NAV_LAG = timedelta(days=14)  # periods count back from the last NAV, which after a holiday is this old
_PASSED_ON: tuple[NoticeCode, ...] = ("nav_lag", "witnesses", "outliers", "events", "paused")
_MONEY_FUND = "A money fund has no unit NAV, so it has yields in place of returns, and no premium."


class _AtFundRates(compare.CompareRequest):
    # The daily differences between two kinds of rate would otherwise pass for the fund's tracking error.
    at_fund_rates = True


class Returns:
    """Reads the performance and the premium, which both wait for one read of the NAVs."""

    def __init__(
        self, call: FundCall, request: FundRequest, last: date, benchmark: Instrument | None
    ) -> None:
        self._call, self._context, self._request = call, call.context, request
        self._last, self._benchmark = last, benchmark
        self._periods = request.periods or _USUAL_PERIODS
        self._first = last - WINDOW
        if "performance" in request.wanted:
            with naming("periods"):
                periods = periods_up_to(last, self._periods, request.start)
            starts = (one.start - (timedelta() if one.name.isdecimal() else _NAV_LAG) for one in periods)
            self._first = min(request.start or span_start("1y", last) - _NAV_LAG, self._first, *starts)
        self._listing = identity.listing_of_fund(call.fund.code) if "premium" in request.wanted else None
        self._navs: Answer | None = None
        self._yields: FundReply[list[DailyYield]] | None = None  # only of a money fund
        self._has_values = anyio.Event()
        self.comparison: Comparison | None = None
        self.daily_yields: list[DailyYield] = []

    @property
    def has_navs(self) -> bool:
        return bool(self._navs and self._navs.rows.length)

    @property
    def name(self) -> str | None:
        return self._navs.instrument.name if self._navs else None

    async def read_navs(self) -> None:
        """Read once what both parts need: the NAVs, or else a money fund's yields."""
        call = self._call
        if self._listing or "performance" in self._request.wanted:
            # A refusal of NAVs is not stored, so a known money fund would be asked for them each time.
            known = await call.stored_facts()
            if known and known.is_money_fund and (yields := await call.ask(YIELDS, self._last)).value:
                self._yields = yields
            else:
                self._navs = await self._history(nav.OPERATION, call.fund, self._first, "period_return")
                self._yields = await self._yields_in_place_of(self._navs)
        self._has_values.set()

    async def _yields_in_place_of(self, navs: Answer) -> FundReply[list[DailyYield]] | None:
        """Return None unless this is a money fund. A few of those do have a NAV that floats."""
        closes = navs.rows.numbers("nav") if navs.rows.length else None
        if closes is not None and closes.min() < closes.max():
            return None
        facts = (await self._call.facts()).value
        # Some vendors give a money fund a NAV that stays at par, whose return would be a false 0.
        seems_so = facts.is_money_fund if facts else closes is not None
        is_refused = any(one.outcome is Outcome.UNSUPPORTED for one in navs.attempts)
        if not (seems_so or is_refused):
            return None
        yields = await self._call.ask(YIELDS, self._last)
        return yields if yields.value or (seems_so and not yields.all_ended(Outcome.UNSUPPORTED)) else None

    async def performance(self) -> Performance:
        await self._has_values.wait()
        navs, call = self._navs, self._call
        if self._yields:
            return await self._of_money_fund(self._yields)
        assert navs
        end, _ = (self.has_navs and last_sound_nav(navs)) or (None, None)
        if end is None or end < (self._request.start or end):
            status: Status = "no_data" if navs.status in ("available", "no_data") else "unavailable"
            return Performance(
                status=status, reason=f"No NAVs. {navs.reason or 'They end before the start.'}"
            )
        told = await call.facts()
        facts = None if call.past else told.value
        index = self._benchmark or _tracked(facts)
        unbegun = self._not_begun_by(end)
        periods = [name for name in self._periods if name not in unbegun]
        comparison = self.comparison = await self._compared(navs, end, periods, index)
        same_currency = _shares_currency(index, navs, told.value)
        own = (one for one in comparison.histories if one.instrument.symbol == call.fund.symbol)
        call.notices += (notice for one in own for notice in one.notices if notice.code in _PASSED_ON)
        if same_currency:
            call.notices += (one for one in comparison.notices if one.code in ("price_index", "rates"))
        ended = f"The last NAV is of {end}, so all periods end then." if self._last - end > _NAV_LAG else None
        call.notices += coded("remark", [ended, self._why_no_excess(index, facts, same_currency)])
        performance = performance_of(comparison, navs, same_currency=same_currency)
        performance = performance.model_copy(update={"periods": performance.periods | unbegun})
        if performance.status == "available" and not (index or call.past or facts):
            unknown = "Without the profile, no index is known."
            return performance.model_copy(update={"status": "partial", "reason": unknown})
        return performance

    async def premium(self) -> Premium | None:
        if self._listing is None:
            return None
        prices = await self._history(history.OPERATION, self._listing, self._last - WINDOW, "high")
        await self._has_values.wait()
        facts = (await self._call.facts()).value
        if facts and not facts.is_listed and _has_no_prices(prices):
            return None  # some unlisted funds have codes in the exchanges' ranges
        if self._yields:
            return Premium(status="no_data", reason=_MONEY_FUND, symbol=self._listing.symbol, value=None)
        assert self._navs
        premium, remark = premium_of(prices, self._navs)
        late = "Its NAV may use foreign closes that came after the fund's own, which is part of the premium."
        is_late = premium.value is not None and facts and facts.invests_abroad and not self._call.past
        self._call.notices += coded("remark", [remark, late if is_late else None])
        return premium

    async def _history(
        self, operation: Operation[HistoryRequest, Answer], instrument: Instrument, start: date, metric: str
    ) -> Answer:
        days = {"start": start, "end": self._last, "as_of": self._context.as_of}
        fields = {"code": instrument.symbol, "metrics": metric, "cache": self._context.cache, **days}
        answer = await self._context.run(operation, HistoryRequest.parse(fields))
        self._call.attempts += answer.attempts
        return answer

    def _not_begun_by(self, last_nav: date) -> dict[str, PeriodReturn]:
        """Return the calendar's periods without a NAV. From the last one, `ytd` would be last year's."""
        names = [name for name in self._periods if name.isdecimal() or is_to_date(name)]
        return {
            one.name: PeriodReturn(fund=None, reason=f"No NAV is known from {one.start} on.")
            for one in periods_up_to(self._last, names, None)
            if one.start > last_nav
        }

    async def _compared(
        self, navs: Answer, end: date, periods: list[str], index: Instrument | None
    ) -> Comparison:
        """Compare up to the last NAV, so that the index is not measured over a day more."""
        fields = {
            "codes": [self._call.fund.symbol],
            "benchmark": index and index.symbol,
            "periods": periods,
            "start": self._request.start,
            "end": end,
            "cache": self._context.cache,
            "as_of": self._context.as_of,
        }
        if index and _is_foreign(index) and navs.instrument.currency == "CNY":
            fields["currency"] = "CNY"
        return await self._context.run(compare.OPERATION, _AtFundRates.parse(fields))

    def _why_no_excess(
        self, index: Instrument | None, facts: FundFacts | None, same_currency: bool
    ) -> str | None:
        step = "Give `benchmark` to compare with an index."
        if index and not same_currency:
            return (
                f"The fund and {index.symbol} may be in different currencies, so there is no excess return "
                "or tracking error."
            )
        if not index and facts and facts.index:
            return f"No symbol is known for the tracked index, {facts.index.name}. {step}"
        return (
            f"The index that it tracked then is not known. {step}" if self._call.past and not index else None
        )

    async def _of_money_fund(self, told: FundReply[list[DailyYield]]) -> Performance:
        last = self._last
        calendar = await self._context.calendars.known("CN")
        if as_of := self._call.past:  # yields count as public when a NAV would
            last = min(last, calendar.due_through("unit_nav", end_of(as_of, "CN")))
        first = self._request.start or span_start("1y", last)
        days = [one for one in told.value or () if one.day <= last]
        if not days:
            reason = shortfall("The yields", told) or f"{told.source} has no yields up to {last}."
            return Performance(status="unavailable", reason=reason)
        self.daily_yields, (day, income, rate) = [one for one in days if one.day >= first], days[-1]
        due = min(last, calendar.due_through("unit_nav", self._context.now))
        behind = (
            f"The yields end on {day}." if calendar.session_from(day + timedelta(days=1)) <= due else None
        )
        flaw = shortfall("The yields", told) or behind
        unused = f"It is not compared with {self._benchmark.symbol}." if self._benchmark else None
        self._call.notices += coded("remark", [_MONEY_FUND, unused])
        return Performance(
            status="partial" if flaw else "available",
            reason=flaw,
            source=told.source,
            yields=Yields(date=day, income_per_10000=income, seven_day_yield=rate),
        )


def _has_no_prices(prices: Answer) -> bool:
    """Tell whether most vendors answered without any. A few listed funds do not say so in their names."""
    answered = sum(one.outcome.answered for one in prices.attempts)
    return not prices.rows.length and (prices.status == "no_data" or answered > len(prices.attempts) / 2)


def _tracked(facts: FundFacts | None) -> Instrument | None:
    symbol = facts and facts.index and facts.index.symbol
    return identity.resolve(symbol, "market_price", None, "index") if symbol else None


def _is_foreign(index: Instrument) -> bool:
    return index.market != "CN" or index.currency not in ("CNY", None)


def _shares_currency(index: Instrument | None, navs: Answer, facts: FundFacts | None) -> bool:
    if index is None:
        return True
    if _is_foreign(index):
        return navs.instrument.currency == "CNY"  # the index has then been converted
    # A mainland code does not tell the currency of an index of foreign shares.
    tracked = facts and facts.index
    is_abroad = tracked and tracked.is_abroad and (index.currency is None or index.symbol == tracked.symbol)
    return "CNY" in (navs.instrument.currency, facts and facts.currency) and not is_abroad
