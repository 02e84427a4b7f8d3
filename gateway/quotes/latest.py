"""Latest quotes. They are never cached."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...contracts.answer import Attempt, Status
from ...contracts.errors import RequestError, unknown_name
from ...contracts.instrument import Instrument
from ...contracts.outcomes import Outcome
from ...contracts.quotes import Quote, QuotesAnswer
from ...contracts.request import HistoryRequest, listed_codes
from ...contracts.text import one_line
from ...policies import messages
from ...policies import quotes as rules
from ...policies.identity import not_served, resolve
from ...policies.strictness import insist_on_quotes
from ...providers.quoting import Quoter
from ..engine import Engine
from ..engine.roster import Member
from .round import QuoteRound, quoter

MAX_CODES = 100
_PROBED = ("600519.SH", "AAPL.US", "00700.HK")


class Quotes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._members = [member for member in engine.roster if isinstance(member.provider, Quoter)]

    def to_enable(self) -> str | None:
        if not self._engine.live:
            return "start without `snapshot` and `as_of`"
        if any(member.to_enable is None for member in self._members):
            return None
        return _steps(self._members) or "install a provider of quotes"

    async def latest(
        self,
        codes: object,
        market: object = None,
        type: object = None,
        provider: object = None,
        *,
        strict: object = False,
    ) -> QuotesAnswer:
        """One quote for each distinct code, in order. Raises `RequestError` if no code can be understood."""
        engine = self._engine
        engine.insist_on_live()
        asked = HistoryRequest.parse({"code": "-", "market": market, "type": type, "provider": provider})
        if asked.provider not in (None, *(names := [member.name for member in self._members])):
            raise RequestError(unknown_name("provider of quotes", asked.provider, names))
        found: dict[str, Instrument | RequestError] = {}
        taken_as: list[str] = []
        for code in quoted_codes(codes):
            try:
                meant, _, warning = await engine.identify(code, "market_price", asked.market, asked.type)
                found[code] = meant
                taken_as += [warning] if warning and meant.type != "other" else []
            except RequestError as error:
                found[code] = error
        instruments = {one.symbol: one for one in found.values() if isinstance(one, Instrument)}
        if not instruments:
            raise RequestError(" ".join(map(str, list(found.values())[:3])))
        able = {one: self._able(one, asked.provider) for one in instruments.values()}
        lineups = {one: [m for m in members if m.to_enable is None] for one, members in able.items()}
        clock, grace = engine.configuration.clock, engine.configuration.settings.routing.grace
        markets = {one.market for one in lineups}
        calendars = {market: await engine.calendars.current(market, grace) for market in markets}
        read = QuoteRound(
            engine,
            lambda one, tick: bool(tick.mark) or not rules.is_stale(tick, calendars[one.market], clock()),
        )
        await read.run(lineups)
        quotes, warnings = [], [messages.SANDBOX] if engine.configuration.origin == "sandbox" else []
        upstreams = {member.name: member.provider.upstream for member in self._members}
        for code, one in found.items():
            if isinstance(one, RequestError):
                quotes.append(Quote(code=one_line(code, 60), state="bad_code", reason=str(one)))
                continue
            members, ticks = able[instruments[one.symbol]], read.ticks[one.symbol]
            if ranked := {member.name: ticks[member.name] for member in members if member.name in ticks}:
                quotes.append(rules.compose(code, one, ranked, upstreams, calendars[one.market], clock()))
            else:
                quotes.append(_unread(code, one, members, read.failures[one.symbol]))
        answer = QuotesAnswer(
            status=_status(quotes),
            origin=engine.configuration.origin,
            quotes=quotes,
            attempts=read.attempts,
            warnings=warnings + taken_as + _warnings(quotes),
        )
        if strict or engine.strict:
            insist_on_quotes(answer)
        return answer

    async def is_quoted(self, instrument: Instrument) -> bool | None:
        """Whether a vendor knows the symbol. None if none could say."""
        able = [member for member in self._able(instrument, None) if member.to_enable is None]
        quick = [member for member in able if quoter(member).quote_batch > 1]
        read = QuoteRound(self._engine, lambda *_: True)
        await read.run({instrument: quick or able})
        if read.ticks[instrument.symbol]:
            return True
        outcomes = {attempt.outcome for attempt in read.failures[instrument.symbol].values()}
        return False if Outcome.EMPTY in outcomes else None

    async def probe(self, member: Member) -> dict[str, Any]:
        """One small read, past avoidance."""
        usual = [resolve(symbol, "market_price") for symbol in _PROBED]
        instrument = next((one for one in usual if self._able(one, member.name)), usual[0])
        read, finding = QuoteRound(self._engine, lambda *_: True), {"symbol": instrument.symbol}
        try:
            await read.ask([(member, [instrument])])
        except Exception as defect:
            remedy = (
                "This is a defect of Crossquote, a plug-in or their installation. Reinstall, or report it."
            )
            return finding | {"outcome": "defect", "ms": 0, "detail": type(defect).__name__, "remedy": remedy}
        attempt = read.attempts[0]
        outcome = finding | {"outcome": attempt.outcome.value, "ms": attempt.ms}
        if attempt.outcome is Outcome.OK:
            return outcome | {"agreement": {}}
        return outcome | {"detail": attempt.detail, "remedy": messages.next_step([attempt])}

    def _able(self, instrument: Instrument, pinned: str | None) -> list[Member]:
        able = (
            member
            for member in self._members
            if pinned in (None, member.name)
            and any(o.covers(instrument) for o in quoter(member).quote_offers)
        )
        return sorted(able, key=lambda member: (member.tier, member.source(instrument.market).priority))


def quoted_codes(codes: object) -> list[str]:
    return listed_codes(codes, MAX_CODES)


def _steps(members: Sequence[Member]) -> str:
    return "; or ".join(f"for {member.name}, {member.to_enable}" for member in members)


def _unread(
    code: str, instrument: Instrument, able: Sequence[Member], failures: Mapping[str, Attempt]
) -> Quote:
    if instrument.type == "other":
        return Quote(code=code, symbol=instrument.symbol, state="unsupported", reason=not_served(instrument))
    if not failures:
        step = f"Enable one: {_steps(able)}." if able else "Leave out `provider`, or read its history."
        reason = f"No provider in use has quotes for it. {step}"
        return Quote(code=code, symbol=instrument.symbol, state="unsupported", reason=reason)
    causes = "; ".join(f"{name}: {one.outcome}, {one.detail}" for name, one in sorted(failures.items()))
    step = messages.next_step(list(failures.values()))
    reason = f"No quote could be read, which proves nothing about the symbol ({causes}). {step}"
    return Quote(code=code, symbol=instrument.symbol, state="unavailable", reason=reason)


def _status(quotes: Sequence[Quote]) -> Status:
    if not any(quote.source for quote in quotes):
        return "unavailable" if any(quote.state == "unavailable" for quote in quotes) else "unsupported"
    sound = all(quote.source and quote.state != "stale" and quote.verdict != "conflict" for quote in quotes)
    return "available" if sound else "partial"


def _warnings(quotes: Sequence[Quote]) -> list[str]:
    about: dict[str, list[str]] = {}
    for quote in quotes:
        notes = [quote.reason]
        if quote.verdict == "conflict":
            prices = {str(quote.source): quote.last, **quote.witnesses}
            notes.append(
                f"Vendors disagree: {', '.join(f'{name} {price}' for name, price in prices.items())}."
            )
        if quote.session == "unknown":
            notes.append("Today's calendar is not known, so the market may be closed for a holiday.")
        for note in filter(None, notes):
            about.setdefault(note, []).append(quote.symbol or quote.code)
    return [f"{', '.join(symbols)}: {note}" for note, symbols in about.items()]
