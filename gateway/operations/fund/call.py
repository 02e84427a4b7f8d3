"""What the parts of one question about a fund share."""

from dataclasses import replace
from datetime import date

import anyio

from ....contracts.answer import Attempt
from ....contracts.funds import FundFacts
from ....contracts.instrument import Instrument
from ....contracts.notices import Notice
from ...routing.funds import FACTS, FundQuery, FundRead, FundReply, ask_about_fund
from ...routing.read import V
from ..operation import Context

# Returns wait for the profile, which names the index. They keep the rest of the deadline for themselves.
_PROFILES_SHARE = 0.5


class FundCall:
    """Holds the deadline, the profile, and the attempts and notices of all parts."""

    def __init__(self, fund: Instrument, context: Context) -> None:
        """`context` carries the deadline of all reads."""
        self.fund, self.context = fund, context
        self.attempts: list[Attempt] = []
        self.notices: list[Notice] = []
        self.told_facts: FundReply[FundFacts] = FundReply()
        self._budget = context.budget()
        self._has_facts = anyio.Event()

    @property
    def past(self) -> date | None:
        """The `as_of` day, unless what vendors say today was public by its end."""
        as_of = self.context.as_of
        return as_of if as_of and as_of < self.context.today else None

    async def ask(self, read: FundRead[V], day: date | None = None, *, share: float = 1.0) -> FundReply[V]:
        budget = self._budget.until(anyio.current_time() + self._budget.seconds_left * share)
        told = await ask_about_fund(self.context.router, read, FundQuery(self.fund.code, day), budget)
        self.attempts += told.attempts
        return told

    async def stored_facts(self) -> FundFacts | None:
        budget = replace(self._budget, cache="only")
        return (await ask_about_fund(self.context.router, FACTS, FundQuery(self.fund.code), budget)).value

    async def read_facts(self) -> None:
        self.told_facts = await self.ask(FACTS, share=_PROFILES_SHARE)
        self._has_facts.set()

    async def facts(self) -> FundReply[FundFacts]:
        """Wait for `read_facts`, which runs beside the parts."""
        await self._has_facts.wait()
        return self.told_facts
