"""Fills a panel from a snapshot's tables, for all symbols at once.

A symbol that was complete when it was frozen is complete on any part of the range. The few that the
tables do not settle are left to a replay, which also words their problem.
"""

from collections.abc import Sequence
from datetime import date
from math import nan
from typing import NamedTuple

import numpy as np

from ....contracts.arrays import Days, Mask, among, dates_of, days_of, union
from ....contracts.errors import RequestError, quoted
from ....contracts.instrument import Basis, Instrument, InstrumentType, Market
from ....policies.adjustment import scaled_prices, scales_of
from ....policies.as_of import end_of, is_announced
from ....policies.checks import is_real_day
from ....policies.daily_facts import DAILY_FACTS
from ....policies.planning import Plan, make_plan
from ...snapshots.layout import VALUE_TABLES
from ...snapshots.panel_scan import ScannedRows, Spans, read_table, scan
from ...snapshots.replay import inferred_suspensions, within
from ...snapshots.snapshot import Snapshot
from ...snapshots.threads import in_parallel
from .fields import COLUMNS, PRICES, as_factors
from .grid import Grid
from .request import PanelRequest


class Held(NamedTuple):
    """What a snapshot's `instruments` say of one symbol."""

    market: Market
    type: InstrumentType
    listed: date | None
    status: str
    source: str | None


def held_instruments(snapshot: Snapshot, as_of: date | None) -> dict[str, Held]:
    columns = read_table(snapshot, "instruments", ["symbol", *Held._fields]).to_pydict()
    found = zip(columns["symbol"], map(Held, *(columns[name] for name in Held._fields)), strict=True)
    return {symbol: held for symbol, held in found if snapshot.holds(symbol, as_of)}


def check_fields(snapshot: Snapshot, fields: Sequence[str]) -> None:
    """Raise `RequestError` for a field that the snapshot has no table for."""
    if "member" in fields and not snapshot.has("members"):
        raise RequestError(
            f"The snapshot {quoted(snapshot.name)} has no universe, so 'member' is not known. "
            "Create one with `crossquote snapshot create NAME --universe csi300`."
        )
    if (facts := [field for field in fields if field in DAILY_FACTS]) and not snapshot.has("daily"):
        raise RequestError(
            f"The snapshot {quoted(snapshot.name)} has format 1, which holds no {', '.join(facts)}. "
            "Update it with `crossquote snapshot update`, or create it again."
        )


class FrozenPanel:
    """The scan for one request. `wanted` names the symbols that it is for, which the snapshot holds."""

    def __init__(
        self,
        snapshot: Snapshot,
        request: PanelRequest,
        instruments: Sequence[Instrument],
        wanted: dict[str, Held],
    ) -> None:
        self._snapshot, self._request, self._wanted = snapshot, request, wanted
        kinds = {(one.market, one.basis): one for one in instruments}
        self._plans = {kind: self._plan(one) for kind, one in kinds.items()}
        self.grid = Grid(
            instruments, request.fields, union(days_of(()), *map(self._days, self._plans.values()))
        )
        self._places = {symbol: self.grid.places[symbol] for symbol in wanted}
        self._settled = np.zeros(len(instruments), bool)
        plan = next(iter(self._plans.values()))
        self._start, self._last = plan.start, plan.last_day

    def fill(self, *, strict: bool) -> dict[str, str]:
        """Fill the grid, and return the status of each symbol that needs no replay.

        The other symbols' prices stay as traded.
        """
        grid, fields = self.grid, self._request.fields
        self._settled[[self._places[symbol] for symbol in self._complete(strict=strict)]] = True
        for basis, names in COLUMNS.items():
            self._read(VALUE_TABLES[basis], basis, {one: names[one] for one in fields if one in names})
        if facts := {field: field for field in fields if field in DAILY_FACTS}:
            self._read("daily", "market_price", facts)
        if "suspended" in fields:
            self._mark_suspensions()
        if "member" in fields:
            self._mark_members()
        if as_of := self._request.as_of:
            self._hide_unpublished_navs(as_of)
            inferred = self._places.keys() & inferred_suspensions(self._snapshot, as_of)
            self._settled[[self._places[symbol] for symbol in inferred]] = False
        self._adjust()
        has_rows, settled = np.logical_or.reduce(grid.traded, axis=1).tolist(), self._settled.tolist()
        return {
            symbol: "available" if has_rows[place] else "no_data"
            for symbol, place in self._places.items()
            if settled[place]
        }

    def _plan(self, instrument: Instrument) -> Plan:
        snapshot, market = self._snapshot, instrument.market
        request = within(snapshot, self._request.history(instrument.symbol, instrument.type == "index"))
        calendar = snapshot.calendar(market)
        return make_plan(request, instrument, instrument.basis, calendar, end_of(snapshot.end, market))

    def _days(self, plan: Plan) -> Days:
        """Return the days on which an instrument like the plan's can have a value."""
        calendar = self._snapshot.calendar(plan.instrument.market)
        if plan.basis == "market_price":
            return calendar.sessions(plan.start, plan.last_day)
        every = dates_of(np.arange(plan.start.toordinal(), plan.last_day.toordinal() + 1))
        return days_of(day for day in every if is_real_day(day, plan.query, calendar))

    def _complete(self, *, strict: bool) -> list[str]:
        provider, borrowed = self._request.provider, self._snapshot.manifest.borrowed
        # A strict read refuses a range without a trading day.
        refusing = {
            market
            for market, _ in self._plans
            if strict and not len(self._snapshot.calendar(market).sessions(self._start, self._last))
        }
        return [
            symbol
            for symbol, held in self._wanted.items()
            if (held.status in ("available", "no_data") or (held.listed or date.min) > self._last)
            and held.market not in refusing
            and not (provider and (held.source != provider or symbol in borrowed))
        ]

    def _of(self, basis: Basis) -> dict[str, int]:
        instruments = self.grid.instruments
        return {symbol: place for symbol, place in self._places.items() if instruments[place].basis == basis}

    def _read(self, table: str, basis: Basis, columns: dict[str, str]) -> None:
        """Copy a dated table's columns into their fields."""
        grid = self.grid

        def take(rows: ScannedRows) -> None:
            if table == VALUE_TABLES[basis]:
                grid.traded.ravel()[rows.cells] = True
            for field, column in columns.items():
                grid.fields[field].ravel()[rows.cells] = rows.numbers(column)

        scan(self._snapshot, table, sorted(set(columns.values())), self._of(basis), grid.days, take)

    def _mark_suspensions(self) -> None:
        grid, places = self.grid, self._of("market_price")
        gaps = Spans(self._snapshot, "gaps", places, reason="suspended")
        is_open = {market: self._is_session(market) for market, _ in self._plans}
        is_priced = _chosen(len(grid.instruments), places)[:, None]

        def mark(block: slice) -> None:
            # A gap runs across its market's holidays, on which another market may trade.
            sessions = np.array([is_open[one.market] for one in grid.instruments[block]])
            flags = np.where(sessions, gaps.on(block, grid.days), nan)
            grid.fields["suspended"][block] = np.where(grid.traded[block] & is_priced[block], 0, flags)

        in_parallel(mark, grid.blocks)

    def _is_session(self, market: Market) -> Mask:
        return among(self.grid.days, self._snapshot.calendar(market).sessions(self._start, self._last))

    def _mark_members(self) -> None:
        grid, stays = self.grid, Spans(self._snapshot, "members", self._places)
        is_held = _chosen(len(grid.instruments), self._places)[:, None]
        for block in grid.blocks:
            np.copyto(grid.fields["member"][block], stays.on(block, grid.days, 0.0), where=is_held[block])

    def _hide_unpublished_navs(self, as_of: date) -> None:
        """A NAV is public once any source says that it was announced, or else once it is due."""
        if not (funds := self._of("unit_nav")):
            return
        grid, places = self.grid, list(funds.values())
        early, late = np.zeros((2, *grid.traded.shape), bool)

        def take(rows: ScannedRows) -> None:
            days, announced = grid.days[rows.cells % len(grid.days)], rows.numbers("announced")
            early.ravel()[rows.cells[is_announced(days, announced, as_of)]] = True
            late.ravel()[rows.cells[announced > as_of.toordinal()]] = True

        for table in ("navs", "witnesses"):
            scan(self._snapshot, table, ["announced"], funds, grid.days, take)
        for place in places:
            market = grid.instruments[place].market
            due = self._snapshot.calendar(market).due_through("unit_nav", end_of(as_of, market))
            is_undue = grid.days > due.toordinal()
            hidden = grid.traded[place] & (late[place] | (is_undue & ~early[place]))
            grid.traded[place] &= ~hidden
            undue = grid.traded[place, is_undue]
            # Only a replay can tell what it means that no NAV is out yet, or that one is out before another.
            if (undue[1:] > undue[:-1]).any() or (hidden.any() and not grid.traded[place].any()):
                self._settled[place] = False
            for field in grid.fields.keys() & COLUMNS["unit_nav"].keys():
                grid.fields[field][place, hidden] = nan

    def _adjust(self) -> None:
        grid, adjust = self.grid, self._request.adjust
        if "previous_close" in grid.fields:  # an event may lie anywhere in a suspension
            grid.fields["previous_close"][~grid.traded] = nan
        prices = [values for field, values in grid.fields.items() if field in PRICES and adjust != "none"]
        if not (len(grid.days) and (prices or "factor" in grid.fields)):
            return
        factors = Spans(self._snapshot, "factors", self._places, column="factor")

        def scale(block: slice) -> None:
            traded = grid.traded[block]
            scales = scales_of(factors.on(block, grid.days), traded, adjust)
            self._settled[block] &= ~(traded & np.isnan(scales)).any(axis=1)
            scales[~self._settled[block]] = 1
            for values in prices:
                values[block] = scaled_prices(values[block], scales)
            if "factor" in grid.fields:
                np.copyto(grid.fields["factor"][block], as_factors(scales), where=traded)

        in_parallel(scale, grid.blocks)


def _chosen(count: int, places: dict[str, int]) -> Mask:
    chosen = np.zeros(count, bool)
    chosen[list(places.values())] = True
    return chosen
