"""Writes the queries that show a snapshot's files as views, as of a day."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...contracts.answer import Cell, Rows
from ...contracts.errors import RequestError
from ...contracts.instrument import basis_of_symbol
from ...policies import messages
from ...policies.as_of import end_of
from ...policies.calendar import DAY
from ..snapshots.database import parquet
from ..snapshots.layout import VALUE_TABLES
from ..snapshots.replay import inferred_suspensions, replayed
from ..snapshots.snapshot import Snapshot
from ..snapshots.symbol_rows import request_for
from .adjusting import adjusted_bars, adjusted_navs
from .tables import table_of
from .view_names import VIEWS

_STATEMENT_VIEWS = {"fundamentals", "fundamentals_versions"}
_DATED_VIEWS = {"bars", "bars_adjusted", "navs", "daily", "factors", "events", "gaps"}
_RESTATED = (
    "Where a vendor keeps no earlier version, a figure may be restated; a fundamentals request names those "
    "periods. Versions without an announcement date are left out."
)
_SEVERAL_VERSIONS = (
    "fundamentals_versions repeats a restated report. The version that was public on a day has announced <= "
    "that day, and superseded null or after it."
)
_NAMED = 10
_REASSESSED = 1000  # each costs a replay
_UNCHECKED = ("unchecked", "Ask for its history with as_of to see what it lacks.")


def absent_views(snapshot: Snapshot | None) -> dict[str, str]:
    """Return the views that cannot be had, each with the reason and the next step."""
    if snapshot is None:
        return dict.fromkeys(VIEWS, "needs a snapshot. Name one with `snapshot`")
    needs = dict.fromkeys(_STATEMENT_VIEWS, ("fundamentals", "Create one that freezes fundamentals")) | {
        "members": ("members", "Create one with --universe"),
        "daily": ("daily", "It is of format 1: update it, or create it again"),
    }
    return {
        view: f"is not in this snapshot. {step}"
        for view, (table, step) in needs.items()
        if not snapshot.has(table)
    }


class Views:
    """The wanted views. `setup` makes the small tables that their `queries` need, and both read `files`."""

    def __init__(self, snapshot: Snapshot, as_of: date | None, wanted: Collection[str]) -> None:
        self._snapshot, self._as_of, self._wanted = snapshot, as_of, set(wanted)
        self._day, self._start = f"DATE '{as_of or date.max}'", f"DATE '{snapshot.start}'"
        self._hidden = set(snapshot.symbols).difference(snapshot.symbols_on(as_of)) if wanted else set()
        self._dated = bool(self._wanted & _DATED_VIEWS)
        # Each status may cost a replay, and a warning needs only the few that it names.
        self._most = _NAMED + 1 if as_of and "instruments" not in self._wanted else None
        needs_status = self._dated or "instruments" in self._wanted
        self._incomplete = dict(islice(self._statuses(), self._most)) if needs_status else {}
        self.lacks_rows = self._dated and bool(self._incomplete)

        self.files: set[str] = set()
        self.setup: list[str] = []
        self._shown = f"NOT {self._is_among('hidden', self._hidden)}" if self._hidden else "true"
        makers: dict[str, Callable[[], str]] = {
            "bars": lambda: f"FROM {self._known('bars')} WHERE date >= {self._start}",
            "bars_adjusted": self._bars_adjusted,
            "navs": self._navs,
            "daily": lambda: f"FROM {self._known('daily')} WHERE date >= {self._start}",
            "members": self._members,
            "factors": self._factors,
            "events": self._events,
            "gaps": self._gaps,
            "calendar": self._calendar,
            "instruments": self._instruments,
            "fundamentals": lambda: f"SELECT * EXCLUDE (superseded) FROM ({self._versions(latest=True)})",
            "fundamentals_versions": self._versions,
        }
        self.queries = {view: (makers[view](), order) for view, order in VIEWS.items() if view in wanted}

    def last_restated(self) -> str | None:
        """Return the day of the newest version in `fundamentals` that hides an earlier one."""
        if "fundamentals" not in self._wanted:
            return None
        versions = self._lifetimes(self._snapshot.table("fundamentals"))
        days = self._snapshot.select(f"SELECT symbol, max(superseded) FROM ({versions}) GROUP BY symbol")
        return max((str(day) for symbol, day in days if day and symbol not in self._hidden), default=None)

    def warnings(self) -> list[str]:
        snapshot, found = self._snapshot, []
        if self._incomplete:
            named = ", ".join(f"{s} ({status})" for s, (status, _) in list(self._incomplete.items())[:_NAMED])
            count = f"more than {_NAMED}" if len(self._incomplete) == self._most else len(self._incomplete)
            found.append(
                f"Incomplete symbols in the snapshot: {count}, such as {named}. Their rows "
                "may be missing, disputed or without factors: see status and reason in `instruments`."
            )
        if self._as_of and self._wanted and self._as_of > snapshot.end:
            found.append(f"The snapshot ends on {snapshot.end}, before as_of: later days are not in it.")
        if self._as_of and self._dated and self._as_of < snapshot.start:
            found.append(f"The snapshot's prices and NAVs begin on {snapshot.start}, after as_of.")
        if self._as_of and "navs" in self._wanted:
            found.append(messages.NAV_LAG)
        if self._wanted & _STATEMENT_VIEWS:
            found.append(_RESTATED)
        if "fundamentals_versions" in self._wanted:
            found.append(_SEVERAL_VERSIONS)
        return found

    def _statuses(self) -> Iterator[tuple[str, tuple[str, str | None]]]:
        """Yield each incomplete symbol's status and reason, without what went wrong only after `as_of`."""
        snapshot, as_of, stored = self._snapshot, self._as_of, self._snapshot.manifest.incomplete
        if as_of is None:
            yield from ((symbol, (status, None)) for symbol, status in sorted(stored.items()))
        elif as_of >= snapshot.start:
            doubted = sorted({*stored, *self._inferred} - self._hidden)
            for held, symbols in snapshot.preloaded(doubted[:_REASSESSED]):
                yield from ((symbol, flaw) for symbol in symbols if (flaw := _flaw(held, symbol, as_of)))
            yield from ((symbol, _UNCHECKED) for symbol in doubted[_REASSESSED:])

    @cached_property
    def _inferred(self) -> list[str]:
        """The symbols whose suspension is, as of the day, still a run of missing days."""
        return list(inferred_suspensions(self._snapshot, self._as_of)) if self._as_of else []

    def _paths(self, table: str) -> list[Path]:
        """Return a table's checked files from within the snapshot's folder, without the later parts."""
        snapshot, end = self._snapshot, self._as_of or date.max
        paths = [one.relative_to(snapshot.folder) for one in snapshot.files(table, end=end)]
        self.files.update(map(str, paths))
        return paths

    def _table(self, table: str) -> str:
        """Return the SQL that reads a table, without the symbols that were still to come."""
        return f"(FROM {parquet(*self._paths(table))} WHERE {self._shown})"

    def _known(self, table: str) -> str:
        return f"(FROM {self._table(table)} WHERE date <= {self._day})"

    def _add_table(self, name: str, types: dict[str, str], data: list[list[Cell]]) -> None:
        self.setup.append(table_of(name, Rows(columns=list(types), data=data), types))

    def _is_among(self, name: str, symbols: Iterable[str]) -> str:
        """Return a condition on `symbol`. The symbols go into a table, so that no view's text holds them."""
        self._add_table(name, {"symbol": "text"}, [[symbol] for symbol in symbols])
        return f"(symbol IN (FROM {name}))"

    def _bars_adjusted(self) -> str:
        parts, shown = list(map(parquet, self._paths("bars"))), f"date <= {self._day} AND {self._shown}"
        setup, rows = adjusted_bars(parts, self._known("bars"), shown, self._table("factors"))
        self.setup += setup
        return f"FROM ({rows}) WHERE date >= {self._start}"

    def _navs(self) -> str:
        setup, rows = adjusted_navs(self._public_navs, self._table("factors"))
        self.setup += setup
        return f"FROM ({rows}) WHERE date >= {self._start}"

    @cached_property
    def _public_navs(self) -> str:
        if self._as_of is None:
            return self._table("navs")
        due = self._snapshot.calendar("CN").due_through("unit_nav", end_of(self._as_of, "CN"))
        # One vendor's announcement date also holds for the vendors that give none.
        witnessed = (
            f"SELECT symbol, date, max(announced) AS witnessed FROM {self._known('witnesses')} "
            "WHERE announced IS NOT NULL GROUP BY symbol, date"
        )
        return (
            f"(SELECT n.* FROM {self._known('navs')} n LEFT JOIN ({witnessed}) USING (symbol, date) "
            f"WHERE coalesce(greatest(announced, witnessed) <= {self._day}, date <= DATE '{due}'))"
        )

    @cached_property
    def _is_fund(self) -> str:
        funds = (symbol for symbol in self._snapshot.symbols if basis_of_symbol(symbol) == "unit_nav")
        return self._is_among("funds", funds)

    def _members(self) -> str:
        # A stay that ends on the day itself tells of the next day's list.
        return (
            f'SELECT symbol, start, CASE WHEN "end" < {self._day} THEN "end" END AS "end" '
            f"FROM {self._table('members')} WHERE start <= {self._day}"
        )

    def _factors(self) -> str:
        if self._as_of is None:
            return self._spans(self._table("factors"), "factor", self._day)
        # A span that ran on through a suspension would tell that the trading resumes.
        days = f"SELECT symbol, date FROM {self._known('bars')} UNION ALL SELECT symbol, date FROM "
        last_days = f"SELECT symbol, max(date) AS last_day FROM ({days}{self._public_navs}) GROUP BY symbol"
        return self._spans(
            f"{self._table('factors')} JOIN ({last_days}) USING (symbol)", "factor", "last_day"
        )

    def _gaps(self) -> str:
        if (as_of := self._as_of) is None:
            return self._spans(self._table("gaps"), "reason", self._day)
        # A gap that ran on through a weekend would tell of the Monday.
        due: list[list[Cell]] = [
            [
                market,
                basis,
                str(calendar.session_before(calendar.due_through(basis, end_of(as_of, market)) + DAY)),
            ]
            for market, calendar in self._snapshot.manifest.calendars.items()
            for basis in VALUE_TABLES
        ]
        self._add_table("due", {"market": "text", "basis": "text", "last_day": "date"}, due)
        bases = (
            f"SELECT symbol, market, if({self._is_fund}, 'unit_nav', 'market_price') AS basis "
            f"FROM {self._table('instruments')}"
        )
        gaps = f"{self._table('gaps')} JOIN ({bases}) USING (symbol) JOIN due USING (market, basis)"
        is_inferred = self._is_among("inferred", self._inferred)
        is_open = """reason = 'suspended' AND "end" >= last_day"""
        return self._spans(
            gaps, f"if({is_open} AND {is_inferred}, 'unexplained', reason) AS reason", "last_day"
        )

    def _spans(self, spans: str, value: str, last_day: str) -> str:
        """Cut spans of days to those from the snapshot's start to `last_day`."""
        return (
            f"FROM (SELECT symbol, greatest(start, {self._start}) AS start, "
            f'least("end", {last_day}) AS "end", {value} FROM {spans}) WHERE start <= "end"'
        )

    def _events(self) -> str:
        events = f"FROM {self._known('events')} e WHERE date >= {self._start}"
        if self._as_of is None:
            return events
        # A payout's ratio is worked out from that day's NAV, so it is no more public than the NAV.
        return (
            f"{events} AND (NOT {self._is_fund} "
            f"OR date <= (SELECT max(n.date) FROM {self._public_navs} n WHERE n.symbol = e.symbol))"
        )

    def _calendar(self) -> str:
        return (
            f"FROM {parquet(*self._paths('calendar'))} WHERE date BETWEEN {self._start} AND {self._day} "
            f"AND market IN (SELECT market FROM {self._table('instruments')})"
        )

    def _instruments(self) -> str:
        if self._as_of is None:
            return f"FROM {self._table('instruments')}"
        data: list[list[Cell]] = [[symbol, *facts] for symbol, facts in self._incomplete.items()]
        self._add_table("statuses", dict.fromkeys(["symbol", "status", "reason"], "text"), data)
        return (
            "SELECT i.* REPLACE (NULL::VARCHAR AS name, NULL::VARCHAR AS verdict, "
            f"CASE WHEN delisted <= {self._day} THEN delisted END AS delisted, "
            "coalesce(s.status, 'available') AS status, s.reason AS reason) "
            f"FROM {self._table('instruments')} i LEFT JOIN statuses s ON i.symbol = s.symbol"
        )

    def _versions(self, *, latest: bool = False) -> str:
        table = self._table("fundamentals")
        return (
            f"SELECT f.*, superseded FROM {table} f JOIN ({self._lifetimes(table)}) "
            f"USING (symbol, statement, period, version){' WHERE superseded IS NULL' if latest else ''}"
        )

    def _lifetimes(self, table: str) -> str:
        """Return a query for each public version, with the day of the next one if that is public too."""
        return (
            "SELECT *, lead(announced) OVER (PARTITION BY symbol, statement, period ORDER BY version) "
            "AS superseded FROM (SELECT DISTINCT symbol, statement, period, version, announced "
            f"FROM {table} WHERE announced <= {self._day})"  # never true of an undated version
        )


def _flaw(snapshot: Snapshot, symbol: str, as_of: date) -> tuple[str, str | None] | None:
    """Return the status and reason of a symbol's adjusted history, unless it is complete as of the day."""
    if (instrument := snapshot.instrument(symbol)) is None:
        return _UNCHECKED
    request = request_for(instrument, snapshot.start, min(snapshot.end, as_of))
    request = request.model_copy(update={"as_of": as_of, "adjust": "forward"})
    try:
        answer = replayed(snapshot, instrument.basis, request)
    except RequestError as error:
        return "unavailable", str(error)
    return None if answer.status in ("available", "no_data") else (answer.status, answer.reason)
