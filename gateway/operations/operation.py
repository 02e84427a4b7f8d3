"""What an operation is, what it is given, and the rules that hold around every one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ...contracts.answer import Origin, Result
from ...contracts.arguments import CacheMode, Request
from ...contracts.errors import RequestError
from ...contracts.instrument import Basis, InstrumentType, Market, market_today
from ...contracts.notices import Notice, coded
from ...policies import messages
from ...policies.identity import is_name
from ...policies.strictness import insist
from ...providers.catalog import Catalog
from ..configuration import Configuration
from ..names.index import NameIndex
from ..names.resolver import Identified, NameResolver
from ..routing.activity import Activity
from ..routing.calendars import Calendars
from ..routing.read import Budget
from ..routing.registry import ProviderRegistry
from ..routing.router import Router
from ..sql.processes import QueryProcesses
from ..storage.linked_tables import LinkedTables

if TYPE_CHECKING:
    from ..routing.series.reader import SeriesReader
    from ..snapshots.snapshot import Snapshot

R = TypeVar("R", bound=Request)
A = TypeVar("A")


class Tool(NamedTuple):
    """What a model is told of an operation over MCP."""

    name: str
    description: str
    use: str  # a few words for the server's instructions
    guide: str = ""  # what `describe` says of it, on request
    # A model reads every schema on every turn, so it gets these few hints and not the fields' help.
    hints: Mapping[str, str] = {}
    unlisted: tuple[str, ...] = ()  # arguments that are accepted, but left out of the schema


@dataclass(frozen=True)
class Operation(Generic[R, A]):
    name: str
    request: type[R]
    answer: type[A]
    run: Callable[[R, "Context"], Awaitable[A]]
    summary: str | None = None  # the help of its command; without one it has no command
    tool: Tool | None = None
    # This gives the step that would let a provider serve it, or None if one does.
    to_enable: Callable[["Context"], str | None] = lambda _: None
    replays: bool = False  # it answers from `context.snapshot`; otherwise it is refused on one
    has_chart: bool = False
    cost: Callable[[R], int] = lambda _: 1  # in calls of a client's allowance
    knows_market: bool = False  # it calls `Context.dated` itself, once it knows whose today is meant


@dataclass(frozen=True)
class Context:
    """What an operation works with: the gateway's parts, and the terms of the request."""

    configuration: Configuration
    providers: ProviderRegistry
    router: Router
    calendars: Calendars
    load_series: Callable[[], "SeriesReader"]  # on first use, because its rules are slow to import
    catalog: Catalog
    names: NameIndex
    resolver: NameResolver
    tables: LinkedTables
    activity: Activity
    query_processes: QueryProcesses
    snapshot: "Snapshot | None"
    ceiling: date | None  # the gateway's `as_of`, which no request can lift

    strict: bool = False
    as_of: date | None = None
    cache: CacheMode = "auto"
    shared_deadline: float | None = None  # on anyio's clock, where several reads have one
    on_progress: Callable[[int, int], None] = lambda done, total: None
    # A long run says what `on_progress` counts from now on, and what the user should expect, if anything.
    on_stage: Callable[[str, str | None], None] = lambda unit, notice: None
    waited: float = 0.0  # the seconds that the call stood in a server's queue, which its deadline includes

    async def run(self, operation: Operation[R, A], request: R) -> A:
        """Run an operation under `as_of`, `cache`, `strict` and the snapshot. Every shell calls this."""
        if not self._allows(operation):
            raise RequestError("This needs live vendors. Start without `snapshot` and `as_of`.")
        if not operation.knows_market or "as_of" in request.relative_days:
            request = self.dated(request)
        given = vars(request)
        as_of = min(filter(None, (given.get("as_of"), self.ceiling)), default=None)
        if given.get("as_of", as_of) != as_of:
            request = request.model_copy(update={"as_of": as_of})
        strict, cache = self.strict or given.get("strict", False), given.get("cache", "auto")
        is_same = (as_of, strict, cache) == (self.as_of, self.strict, self.cache)
        context = self if is_same else replace(self, as_of=as_of, strict=strict, cache=cache)
        if self.snapshot and cache == "refresh":
            raise RequestError("A snapshot never changes, so it cannot be refreshed. Leave out `cache`.")
        answer = await operation.run(request, context)
        if isinstance(answer, Result) and "as_of" in given and as_of and as_of == self.ceiling:
            answer = answer.with_notices(after=[messages.ceiling(as_of)])
        if isinstance(answer, Result) and strict:  # a panel is no `Result`, but each of its columns was one
            insist(operation.name, answer)
        return answer

    def dated(self, request: R, market: Market = "CN") -> R:
        """Settle dates such as `today` and `6m`. On a snapshot, today is its last day."""
        if not request.relative_days:
            return request
        today = self.snapshot.end if self.snapshot else market_today(market, self.now)
        return request.on_day(min(today, self.ceiling or today))

    def to_enable(self, operation: Operation[Any, Any]) -> str | None:
        """Return what the user must do before this operation can work, or None if it can."""
        if not self._allows(operation):
            return "start without `snapshot` and `as_of`"
        return None if self.snapshot else operation.to_enable(self)

    def _allows(self, operation: Operation[Any, Any]) -> bool:
        """An operation that can keep to neither a snapshot nor a day knows only the present."""
        keeps_to_day = self.ceiling is None or "as_of" in operation.request.model_fields
        return operation.replays or (self.snapshot is None and keeps_to_day)

    def budget(self) -> Budget:
        """Start the deadline. Names are looked up before this, since a list has a deadline of its own."""
        if self.shared_deadline is not None:
            return Budget(self.shared_deadline, self.cache, is_shared=True)
        return Budget(self.router.budget().deadline - self.waited, self.cache)

    async def identify(
        self,
        code: str,
        basis: Basis | None,
        market: Market | None = None,
        type: InstrumentType | None = None,
        *,
        within: Sequence[Market] = (),
    ) -> Identified:
        """Return what a code or name means. An operation that serves only some markets names them."""
        download = self.may_download
        return await self.resolver.identify(
            code, basis, market, type, download=download, suggest=download, within=within
        )

    async def identify_preferring(self, code: str, type: InstrumentType | None) -> Identified:
        """Take bare digits or a name as this type if they can be, and anything else as it stands."""
        if type and (code.strip().isdecimal() or is_name(code)):
            with suppress(RequestError):
                return await self.identify(code, None, type=type)
        return await self.identify(code, None)

    @property
    def may_download(self) -> bool:
        """Whether lists of names may be fetched. Today's are not, for a day in the past."""
        return self.cache != "only" and self.as_of is None

    @property
    def series(self) -> "SeriesReader":
        return self.load_series()

    @property
    def now(self) -> datetime:
        return self.configuration.clock()

    @property
    def today(self) -> date:
        """The date on the mainland."""
        return market_today("CN", self.now)

    @property
    def origin(self) -> Origin:
        return "snapshot" if self.snapshot else self.configuration.origin

    @property
    def made_up(self) -> list[Notice]:
        """The notice that the numbers are the sandbox's, if they are."""
        if self.snapshot:
            return coded("made_up", [messages.MADE_UP_SNAPSHOT] if self.snapshot.made_up else [])
        return coded("made_up", [messages.SANDBOX] if self.origin == "sandbox" else [])
