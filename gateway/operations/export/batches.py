"""Reads a range of a snapshot as panels of some symbols each, which bounds the memory of an export."""

from collections.abc import AsyncIterator
from datetime import date
from typing import NamedTuple

from ....contracts.arguments import check_order
from ....contracts.arrays import Days, Floats, Mask, np
from ....contracts.errors import RequestError
from ....contracts.instrument import Basis, Instrument
from ....contracts.request import Adjust
from ....policies.daily_facts import DAILY_FACTS
from ...snapshots.panel_scan import read_table
from ..operation import Context
from ..panel.fields import OFFERED
from ..panel.reading import read_grid
from ..panel.request import PanelRequest

_DAYS_AT_ONCE = 400_000  # of all symbols together, weekends included


class Batch(NamedTuple):
    """Some symbols' values. Each array has a row for each instrument, and a column for each day."""

    instruments: list[Instrument]
    days: Days
    fields: dict[str, Floats]
    held: Mask  # the days on which a symbol has a value or is suspended


class Batches:
    """The symbols of the context's snapshot, from `start` to `end`. Reading them fills `problems`."""

    def __init__(self, context: Context, start: date | None, end: date | None, adjust: Adjust) -> None:
        assert context.snapshot is not None
        self._context, self._adjust = context, adjust
        self.snapshot = snapshot = context.snapshot
        self.start, self.end = start or snapshot.start, end or snapshot.end
        if not all(snapshot.start <= day <= snapshot.end for day in (self.start, self.end)):
            raise RequestError(
                f"The snapshot holds only the days from {snapshot.start} to {snapshot.end}. "
                "Keep --start and --end within them."
            )
        check_order(self.start, self.end)
        self.problems: dict[str, tuple[str, str]] = {}  # each incomplete symbol's status and reason

    def instruments(self, basis: Basis) -> list[Instrument]:
        rows = read_table(self.snapshot, "instruments", list(Instrument.model_fields)).to_pylist()
        found = (Instrument(**row) for row in rows)
        return sorted((one for one in found if one.basis == basis), key=lambda one: one.symbol)

    def fields(self, basis: Basis) -> list[str]:
        """Return the panel fields that the snapshot has for this kind of value."""
        lacking = ["close"] if basis == "unit_nav" else []  # there it is another name of the NAV
        lacking += [] if self.snapshot.has("daily") else DAILY_FACTS
        lacking += [] if self.snapshot.has("members") else ["member"]
        return [field for field in OFFERED[basis] if field not in lacking]

    async def each(self, basis: Basis) -> AsyncIterator[Batch]:
        """Yield the batches in the order of their symbols."""
        instruments = self.instruments(basis)
        size = max(1, _DAYS_AT_ONCE // ((self.end - self.start).days + 1))
        for first in range(0, len(instruments), size):
            some = instruments[first : first + size]
            request = PanelRequest(
                symbols=[one.symbol for one in some],
                field=self.fields(basis),
                start=self.start,
                end=self.end,
                adjust=self._adjust,
            )
            grid, statuses, problems = await read_grid(request, self._context)
            self.problems |= {symbol: (statuses[symbol], why) for symbol, why in problems.items() if why}
            # A day that traded but cannot be adjusted keeps its row, so that it is not taken for a holiday.
            held = grid.traded | ~np.isnan(grid.fields.get("suspended", np.nan))
            yield Batch(some, grid.days, grid.fields, held)
