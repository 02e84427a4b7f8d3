"""Shares the vendors among the symbols of one build, and stops the build where going on would harm."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

import anyio

from ....contracts.answer import Attempt
from ....contracts.instrument import Instrument
from ....contracts.outcomes import Outcome
from ...routing.probes import probe
from ...routing.series.patient import Ask
from ...routing.series.replies import Slot
from ...snapshots.layout import SnapshotError
from ..operation import Context
from .costs import pace_for, rough_time
from .vendor_roles import Group, VendorRoles, group_of

MAX_WAIT = 300  # seconds for one symbol, on pacing and short pauses
MOST_DOUBTS = 20  # the symbols of a group about which one run asks a paid or scarce vendor
TRANSIENT = {Outcome.TIMEOUT, Outcome.RATE_LIMITED, Outcome.LATE, Outcome.AVOIDED, Outcome.UNREACHABLE}

_DEADLINES_DOWN = 4  # for so many deadlines a vendor that is down is waited for
_MOST_GIVEN_UP = 5  # the symbols that a needed vendor may keep failing on, while it answers for others
_REST = timedelta(hours=1)  # after a witness has had all its reads
_ANSWERED = (Outcome.OK, Outcome.UNSUPPORTED)
_LATER = "later, or start again with an earlier end"


class BuildStopped(SnapshotError):
    """A vendor cannot be asked for now. The message says why, and when to go on."""


class VendorQueues:
    """Queues reads by host. A read's deadline starts when it leaves the queue, so that waiting fails none."""

    def __init__(self, context: Context) -> None:
        self._context, self._deadline = context, context.router.settings.routing.deadline
        self._slots_by_host: dict[str, anyio.Semaphore] = {}
        self._under_way: dict[Group, dict[str, anyio.Event]] = defaultdict(dict)  # in the order they began
        self._doubts: dict[tuple[str, Group], set[str]] = defaultdict(set)
        self._given_up: dict[str, set[str]] = defaultdict(set)
        self._as_witness = Counter[str]()  # by host

    @contextmanager
    def working_on(self, instrument: Instrument) -> Iterator[None]:
        under_way = self._under_way[group_of(instrument)]
        under_way[instrument.symbol] = anyio.Event()
        try:
            yield
        finally:
            under_way.pop(instrument.symbol).set()

    async def read(self, roles: VendorRoles, slot: Slot, ask: Ask) -> Attempt | None:
        """Make one read when its host is free, or return why the provider is not asked."""
        (source, kind), instrument, query = slot, roles.plan.instrument, roles.plan.query
        if source.name in roles.reserve and not await self._may_take_doubt(source.name, instrument):
            detail = f"one run asks it about {MOST_DOUBTS} doubtful symbols at most"
            return Attempt(
                provider=source.name, tier=source.tier, outcome=Outcome.RATE_LIMITED, detail=detail
            )
        provider = self._context.providers[source.name]
        pace = provider.adapter.configured(pace_for(provider, query, factors=kind == "factors"))
        effort = provider.adapter.effort_of(query, factors=kind == "factors")
        if roles.is_one_of_many and effort.most_as_witness and slot not in roles.needed:
            self._count_as_witness(roles, source.name, pace.host, effort.most_as_witness)
        if pace.host not in self._slots_by_host:
            self._slots_by_host[pace.host] = anyio.Semaphore(pace.concurrency, fast_acquire=True)
        # Reads that are under way still share the host's interval, page by page.
        seconds = self._deadline + (pace.concurrency * effort.turns(query.span) - 1) * pace.min_interval
        async with self._slots_by_host[pace.host]:
            if slot in roles.needed:
                await self._ask_until_answered(roles, slot, ask, seconds)
            else:
                await ask(seconds)
        return None

    async def wait_for(
        self, roles: VendorRoles, slot: Slot, failed: Attempt | None, since: float, through: date = date.min
    ) -> None:
        """Return when a vendor that has failed since that time may be asked again, or stop the build.

        One that answered, but without the day `through`, must show that it has that day.
        """
        context, name = self._context, slot[0].name
        while failed is None or failed.outcome is not Outcome.RATE_LIMITED:
            failed = await probe(context.router, context.calendars, slot, roles.plan.instrument, through)
            if failed.outcome in _ANSWERED:
                return
            if failed.outcome is Outcome.PARTIAL:
                raise _stopped(roles, name, f"has not published {through}", _LATER)
            waited = anyio.current_time() - since
            if failed.outcome is Outcome.AUTH_FAILED:
                raise _stopped(
                    roles, name, f"does not accept this client ({failed.cause})", "once that is put right"
                )
            if failed.outcome is not Outcome.RATE_LIMITED:
                if waited > _DEADLINES_DOWN * self._deadline:
                    why = f"has been failing for {rough_time(waited)} ({failed.cause})"
                    raise _stopped(roles, name, why, "when `crossquote doctor` shows that it is back")
                await anyio.sleep(min(max(waited, self._deadline / 20), self._deadline))
        waited = anyio.current_time() - since
        if waited + (wait := seconds_to_wait(failed, waited, context.now)) > MAX_WAIT:
            when = self._at(context.now + timedelta(seconds=wait))
            raise _stopped(roles, name, f"cannot be asked for now ({failed.cause})", when)
        await anyio.sleep(wait)

    async def _ask_until_answered(self, roles: VendorRoles, slot: Slot, ask: Ask, seconds: float) -> None:
        """Ask until the vendor answers, or until it shows that it fails only on this symbol."""
        name, since, failures = slot[0].name, None, 0
        while (attempt := await ask(seconds)).outcome not in _ANSWERED:
            since = anyio.current_time() if since is None else since
            await self.wait_for(roles, slot, attempt, since)
            failures += attempt.outcome is not Outcome.RATE_LIMITED
            if attempt.outcome not in TRANSIENT and failures > 1:
                return
            if failures > 2:
                why = f"answers short reads, but keeps failing on long ones ({attempt.cause})"
                when = "when it is less busy, or with a longer `deadline` under [routing]"
                self._give_up(roles, name, why, when)
                return

    def do_without_last_day(self, roles: VendorRoles, name: str, day: date) -> None:
        """Let another source serve a symbol, unless so many lack the day that it must still be loading."""
        self._give_up(roles, name, f"lacks {day} for many stocks", _LATER)

    def _give_up(self, roles: VendorRoles, name: str, why: str, when: str) -> None:
        self._given_up[name].add(roles.plan.instrument.symbol)
        if len(self._given_up[name]) > _MOST_GIVEN_UP:
            raise _stopped(roles, name, why, when)

    async def _may_take_doubt(self, name: str, instrument: Instrument) -> bool:
        """Hand out the allowance in the order of the symbols, and not in that of their replies."""
        group = group_of(instrument)
        taken, under_way = self._doubts[name, group], self._under_way[group]
        while len(taken) < MOST_DOUBTS and instrument.symbol in under_way:
            if (oldest := next(iter(under_way))) == instrument.symbol:
                break
            await under_way[oldest].wait()
        if len(taken) < MOST_DOUBTS:
            taken.add(instrument.symbol)
        return instrument.symbol in taken

    def _count_as_witness(self, roles: VendorRoles, name: str, host: str, most: int) -> None:
        self._as_witness[host] += 1
        if self._as_witness[host] > most:
            why = f"has checked {most:,} symbols in this run, and might refuse this client after more"
            raise _stopped(roles, name, why, self._at(self._context.now + _REST))

    def _at(self, moment: datetime) -> str:
        wait = rough_time((moment - self._context.now).total_seconds())
        return f"at {(moment + timedelta(seconds=59)).astimezone(UTC):%Y-%m-%d %H:%M} UTC, in {wait}"


def seconds_to_wait(limited: Attempt, waited: float, now: datetime) -> float:
    """Return how long to wait after a rate limit. Each wait is at least as long as all before it."""
    return max(1.0, waited, (limited.retry_at - now).total_seconds() if limited.retry_at else 0.0)


def _stopped(roles: VendorRoles, name: str, why: str, when: str) -> BuildStopped:
    has_facts = roles.facts is not None and roles.facts.name == name
    otherwise = "" if has_facts else f" To do without it, set `enabled = false` under [providers.{name}]."
    return BuildStopped(f"{name} {why}. Go on {when}.{otherwise}")
