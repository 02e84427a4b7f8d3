"""Lays out a US statement with a row for each period, and says what is unsure about it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

from ..contracts.answer import Cell, Rows
from ..contracts.notices import Notice, coded
from .filed_facts import FiledFacts, FiscalPeriod, Stated, may_be_mistagged
from .us_columns import Column, columns_for, short_name
from .us_figures import ASSETS

# The most days from one period's end to the next one's, and to the filing of that next report.
_NEXT_QUARTER, _NEXT_YEAR = timedelta(days=125), timedelta(days=380)
_QUARTER_DUE, _YEAR_DUE, _FOREIGN_DUE = timedelta(days=165), timedelta(days=205), timedelta(days=510)
_THIRD_QUARTER = timedelta(days=240)
_NAMED = 4

_Cells = dict[str, Stated]  # by column


class Wanted(NamedTuple):
    statement: str
    fields: Sequence[str]
    frequency: str | None
    first: date
    last: date


class UsStatement:
    def __init__(self, filed: FiledFacts, wanted: Wanted) -> None:
        self._filed, self._wanted = filed, wanted
        self.columns = columns_for(filed, wanted.statement, wanted.fields)
        self._figures = {one.name: filed.figures(one.concepts, one.unit) for one in self.columns}
        self._held = self._by_period()
        self._has_spans = any(period.start for period in self._held)
        self._shown = {period: self._held[period] for period in self._chosen()}
        used = {
            one.name: Counter(cells[one.name].concept for cells in self._shown.values() if one.name in cells)
            for one in self.columns
        }
        self._usual = {name: counts.most_common(1)[0][0] for name, counts in used.items() if counts}

    @property
    def concepts(self) -> dict[str, str]:
        """The concept behind each column, in every row whose note names no other."""
        return {name: short_name(one) for name, one in self._usual.items() if short_name(one) != name}

    @property
    def units(self) -> dict[str, str]:
        return {one.name: one.unit.replace("/shares", " per share") for one in self.columns}

    @property
    def ends(self) -> list[date]:
        """The last days of all periods that have one of the figures, in or out of the range."""
        return sorted({period.end for figures in self._figures.values() for period in figures})

    def rows(self) -> Rows:
        names, data = [one.name for one in self.columns], list[list[Cell]]()
        for period, cells in self._shown.items():
            announced = max(one.days[0] for one in cells.values())
            span = [str(period.start or "") or None, self._filed.span(period)] if self._has_spans else []
            values = [cells[name].value if name in cells else None for name in names]
            note = "; ".join(self._notes(period, cells)) or None
            data.append([str(period.end), str(announced), *span, *values, note])
        return Rows.whole(["period", "announced", *["start", "span"] * self._has_spans, *names, "note"], data)

    def notices(self) -> list[Notice]:
        return [*coded("incomplete", self._lacking()), *coded("remark", self._remarks())]

    def _by_period(self) -> dict[FiscalPeriod, _Cells]:
        filed, wanted, held = self._filed, self._wanted, dict[FiscalPeriod, _Cells]()
        for one in self.columns:
            figures = self._figures[one.name]
            if wanted.frequency == "quarterly" and one.is_additive:
                figures = filed.derived_quarters(one.concepts, one.unit) | figures
            for period, stated in figures.items():
                if wanted.first <= period.end <= wanted.last:
                    held.setdefault(period, {})[one.name] = stated
        # Among flows, a balance stands in each row that ends on its day.
        balances = {period.end: cells for period, cells in held.items() if not period.start}
        flows = {
            period: cells | balances.get(period.end, {}) for period, cells in held.items() if period.start
        }
        ends = {period.end for period in flows}
        alone = {FiscalPeriod(None, end): cells for end, cells in balances.items() if end not in ends}
        if wanted.statement == "balance" and not wanted.fields:
            # Equity and cash are also given for days that have no balance sheet.
            alone = {period: cells for period, cells in alone.items() if ASSETS.name in cells} or alone
        return flows | alone

    def _chosen(self) -> list[FiscalPeriod]:
        filed, frequency = self._filed, self._wanted.frequency
        periods = sorted(self._held, key=lambda one: (one.end, one.days))
        if not self._has_spans:
            return [one for one in periods if frequency != "yearly" or one.end in filed.year_ends]
        if frequency == "quarterly":
            return [one for one in periods if one.is_a("quarter")]
        years = [one for one in periods if filed.span(one) == "year"]
        if frequency == "yearly":
            return years
        if frequency == "all" or not years:
            return periods
        return years + [one for one in periods if one.end > years[-1].end]

    def _notes(self, period: FiscalPeriod, cells: _Cells) -> Iterator[str]:
        marks = {
            "restated": [name for name, one in cells.items() if one.was is not None],
            "old basis": self._on_old_basis(period, cells),
            "dates may be mistagged": [
                name for name in cells if may_be_mistagged(self._figures[name], period)
            ],
            "derived": [name for name, one in cells.items() if one.is_derived and one.values],
            "not derivable": [name for name, one in cells.items() if not one.values],
        }
        for name, count in self._splits_since(cells).items():
            marks.setdefault("before a split" if count == 1 else f"before {count} splits", []).append(name)
        for mark, names in marks.items():
            if names:
                yield mark if len(names) == len(cells) else f"{mark}: {' '.join(names)}"
        for name, one in cells.items():
            if len(one.values) > 1:
                yield f"{name} was filed as {' and as '.join(map(str, one.values))}"
            if one.concept != self._usual[name]:
                yield f"{name} is {short_name(one.concept)}"

    def _splits_since(self, cells: _Cells) -> dict[str, int]:
        """Count the splits since each figure of shares was last filed, if there were any."""
        names = [one.name for one in self.columns if one.counts_shares and one.name in cells]
        counts = {name: sum(cells[name].days[-1] < day for day in self._filed.splits) for name in names}
        return {name: count for name, count in counts.items() if count}

    def _on_old_basis(self, period: FiscalPeriod, cells: _Cells) -> list[str]:
        """Return the figures that were not filed again when the periods around them were restated."""
        found = []
        for name, own in cells.items():
            changed = [other for other, day in self._changes[name].items() if day > own.days[-1]]
            is_after_one = any((one.start or one.end) <= (period.start or period.end) for one in changed)
            if own.values and is_after_one and any(one.end >= period.end for one in changed):
                found.append(name)
        return found

    @cached_property
    def _changes(self) -> dict[str, dict[FiscalPeriod, date]]:
        """For each column, the day on which each period was last restated. Splits have their own note."""
        return {
            column.name: {
                period: one.days[0]
                for period, one in self._figures[column.name].items()
                if one.has_changed_much
                and not column.counts_shares
                and not may_be_mistagged(self._figures[column.name], period)
            }
            for column in self.columns
        }

    def _lacking(self) -> Iterator[str]:
        if tied := self._ends_where(lambda one: len(one.values) > 1):
            yield f"Left blank, because filings of one day differ and nothing shows which came last: {tied}."
        if mixed := self._ends_where(lambda one: not one.values):
            yield (
                "Left blank, because a restatement or a change of concept lies between the two spans whose "
                f"difference is the quarter: {mixed}. Use frequency = all for the spans as filed."
            )
        filed, wanted, reports = self._filed, self._wanted, self._filed.reports
        for before, after in pairwise(reports):
            step = _NEXT_QUARTER if reports[before] and reports[after] else _NEXT_YEAR
            if after - before > step and before < wanted.last and wanted.first < after:
                yield f"The source has no report for the periods between {before} and {after}."
        if reports and (last := max(reports)) < wanted.last:
            is_year_next = last - max(filed.year_ends, default=last) > _THIRD_QUARTER
            due = _FOREIGN_DUE if not reports[last] else _YEAR_DUE if is_year_next else _QUARTER_DUE
            next_end = last + timedelta(days=80 if reports[last] else 357)
            if last + due < filed.day and next_end <= wanted.last:
                yield (
                    f"The source has no report after that for {last}, though one was due. It may lag, or the "
                    "company may be late or have stopped filing."
                )

    def _remarks(self) -> Iterator[str]:
        shown, filed = self._shown, self._filed
        if not shown:
            return
        if self._wanted.frequency is None and any(one.start for one in self._held.keys() - shown.keys()):
            yield "Rows are fiscal years, then later spans. frequency = quarterly or all gives the others."
        if any(one.is_derived and one.values for cells in shown.values() for one in cells.values()):
            yield "A derived figure is the year to date less the span before. Only main amounts are derived."
        if any(starmap(self._on_old_basis, shown.items())):
            yield "Figures noted 'old basis' were not filed again when the periods around them were restated."
        if any(map(self._splits_since, shown.values())):
            yield (
                "Figures noted as before a split were never restated for it, so do not compare them with "
                "later ones or with prices. The latest split, or like change, shows in the filing of "
                f"{filed.splits[-1]}."
            )
        if blank := [one.name for one in self.columns if one.name not in self._usual]:
            yield f"Not filed under a known concept for these periods, which is not zero: {', '.join(blank)}."
        yield from filter(None, map(self._other_units, self.columns))
        if self._has_earlier_currency():
            yield f"Periods that were filed only in another currency than {filed.currency} are left out."

    def _other_units(self, column: Column) -> str | None:
        if not column.other_units:
            return None
        others = ", ".join(column.other_units[:_NAMED])
        return f"{column.name} is also filed in {others}: ask for {column.name}@{column.other_units[0]}."

    def _has_earlier_currency(self) -> bool:
        filed, wanted = self._filed, self._wanted
        ends = {
            unit: {one.end for one in filed.figures(ASSETS.concepts, unit)}
            for concept in ASSETS.concepts
            for unit in filed.units(concept)
        }
        others = set[date]().union(*ends.values()) - ends.get(filed.currency or "", set())
        return any(wanted.first <= end <= wanted.last for end in others)

    def _ends_where(self, is_so: Callable[[Stated], bool]) -> str:
        ends = sorted(
            {str(period.end) for period, cells in self._shown.items() if any(map(is_so, cells.values()))}
        )
        return ", ".join(ends) if len(ends) <= _NAMED else f"{len(ends)} periods from {ends[0]} to {ends[-1]}"
