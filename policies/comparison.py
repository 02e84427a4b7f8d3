"""Sets instruments side by side. Each keeps its own figures, and those that relate them use shared dates."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from ..contracts.answer import Metric, Origin, Rows
from ..contracts.arrays import ends_of, np
from ..contracts.comparison import Compared, Comparison, Correlation, with_benchmark
from ..contracts.day_table import DayTable
from ..contracts.errors import first_few
from ..contracts.notices import coded
from ..contracts.periods import Period
from . import comparison_warnings as warnings
from .performance import Performance, Values, WholeHistory, withheld
from .relative_performance import RELATIVE_METRICS, period_excess, relative_metrics
from .rounding import to_places

_FEWEST_SHARED_DAYS = 4
_DECIMALS = 4
_PASSED_ON = ("nav_lag", "assumed")  # of each history's notices


class ReadInstrument(NamedTuple):
    """An instrument that has been read, and the days on which it is to be measured."""

    code: str  # as given
    history: WholeHistory
    start: date
    end: date
    periods: Sequence[Period]

    @property
    def performance(self) -> Performance:
        return self.history.over(self.start, self.end, daily=True)


class Refused(NamedTuple):
    code: str
    reason: str


class Measured(NamedTuple):
    figures: Compared
    performance: Performance | None = None


def measure(
    one: ReadInstrument | Refused, benchmark: ReadInstrument | Refused | None, risk_free: float
) -> Measured:
    if isinstance(one, Refused):
        return Measured(Compared(code=one.code, status="bad_request", reason=one.reason))
    performance = one.performance
    answer, conversion = performance.answer, one.history.conversion
    metrics = _own_metrics(performance, risk_free) if answer.rows.length else {}
    # Where nothing was read, the instrument's reason says so once.
    periods = {
        period.name: one.history.period_return(period) for period in one.periods if one.history.is_read
    }
    relative, excess = _against(benchmark, one) if metrics or periods else ({}, {})
    figures = Compared(
        code=one.code,
        status=answer.status,
        reason=answer.reason and " ".join(filter(None, (answer.reason, answer.next_step))),
        symbol=answer.instrument.symbol,
        name=answer.instrument.name or one.history.whole.instrument.name,
        currency=conversion.pair.quote if conversion else answer.instrument.currency,
        converted_from=conversion.pair.base if conversion else None,
        basis=answer.basis,
        source=answer.source,
        verdict=answer.corroboration.verdict if answer.corroboration else None,
        events_verdict=answer.adjustment.verdict,
        start=answer.actual_start,
        end=answer.actual_end,
        metrics=metrics and metrics | relative,
        periods=periods,
        period_excess=excess,
    )
    return Measured(figures, performance)


def _own_metrics(performance: Performance, risk_free: float) -> dict[str, Metric]:
    metrics, answer = performance.metrics | {"sharpe": performance.sharpe(risk_free)}, performance.answer
    if answer.metrics["period_return"].value is not None or answer.has_earlier_values:
        del metrics["interval_return"]  # it stands in only where there is no close before the range
    return metrics


def _against(
    benchmark: ReadInstrument | Refused | None, one: ReadInstrument
) -> tuple[dict[str, Metric], dict[str, Metric]]:
    """Return the relative metrics, and the excess return of each period."""
    if benchmark is None:
        return {}, {}
    if isinstance(benchmark, Refused) or not benchmark.history.first_day:
        lack = withheld("The benchmark has no values.")
        return dict.fromkeys(RELATIVE_METRICS, lack), {period.name: lack for period in one.periods}
    excess = {period.name: period_excess(one.history, benchmark.history, period) for period in one.periods}
    return relative_metrics(one.history, benchmark.history, one.start, one.end), excess


def compare(
    instruments: Sequence[Measured], benchmark: Measured | None, risk_free: float, origin: Origin
) -> Comparison:
    everyone = [*instruments, benchmark] if benchmark else instruments
    read = {own.answer.instrument.symbol: own for _, own in everyone if own and own.answer.rows.length}
    answers = [own.answer for own in read.values()]
    table = _aligned({symbol: own.values for symbol, own in read.items() if own.values})
    # A disputed close would bend the correlation as it would any other figure.
    disputed = [
        a.instrument.symbol for a in answers if a.corroboration and a.corroboration.verdict == "conflict"
    ]
    related = [symbol for symbol in table.names if symbol not in disputed]
    correlation, rows = _correlation(table, related), _rebased(table)
    undrawn = [symbol for symbol in read if symbol not in rows.columns]
    compared, against = [one.figures for one in instruments], benchmark.figures if benchmark else None
    figures = with_benchmark(compared, against)
    lacking = [one for one, own in everyone if own and _lacks_added_figure(one, own)]
    has_figures = answers or any(own.value is not None for one in figures for own in one.periods.values())
    is_sound = not lacking and all(one.status == "available" for one in figures)
    doubts = [
        *warnings.about_each(figures, disputed, lacking),
        *warnings.about_all(answers, figures, against),
        f"Not rebased, for want of a sound first value: {first_few(undrawn)}." if undrawn else None,
        None if correlation or len(related) < 2 else "There are too few shared dates for a correlation.",
    ]
    passed_on = dict.fromkeys(one for answer in answers for one in answer.notices if one.code in _PASSED_ON)
    return Comparison(
        status="available" if is_sound else "partial" if has_figures else "unavailable",
        origin=origin,
        snapshot_id=next((answer.snapshot_id for answer in answers), None),
        instruments=compared,
        benchmark=against,
        risk_free=risk_free,
        correlation=correlation,
        notices=[
            *coded("remark", doubts),
            *coded("price_index", [warnings.about_kinds(figures, against)]),
            *passed_on,
        ],
        rows=rows,
        histories=answers,
    )


def _lacks_added_figure(one: Compared, performance: Performance) -> bool:
    """Tell whether a figure is withheld that exists, and that the instrument's own status does not cover."""
    own = performance.answer.metrics
    added = (
        figure
        for name, figure in one.metrics.items()
        if name in RELATIVE_METRICS or (name in own and own[name].value is not None)
    )
    figures = (*added, *one.periods.values(), *one.period_excess.values())
    return any(figure.value is None and not figure.undefined for figure in figures)


def _aligned(values: Mapping[str, Values]) -> DayTable:
    """Return a column for each symbol, on every day that any of them has."""
    first = min((int(own.days[0]) for own in values.values()), default=0)
    last = max((int(own.days[-1]) for own in values.values()), default=0)
    closes = np.full((len(values), last - first + 1), np.nan)
    for column, own in zip(closes, values.values(), strict=True):
        column[own.days - first] = own.closes
    held = np.flatnonzero(~np.isnan(closes).all(axis=0))
    return DayTable(first + held, list(values), closes.take(held, axis=1))


def _correlation(table: DayTable, symbols: list[str]) -> Correlation | None:
    closes = table.values[[table.names.index(symbol) for symbol in symbols]]
    shared = np.flatnonzero(~np.isnan(closes).any(axis=0))
    if len(symbols) < 2 or len(shared) < _FEWEST_SHARED_DAYS:
        return None
    closes = closes.take(shared, axis=1)
    with np.errstate(all="ignore"):
        returns = closes[:, 1:] / closes[:, :-1] - 1
        returns -= returns.mean(axis=1, keepdims=True)
        # `@` would wake the threads of the linear algebra library, which costs more than this sum.
        products = np.empty((len(symbols), len(symbols)))
        for at, row in enumerate(returns):
            products[at, at:] = products[at:, at] = np.einsum("jk,k->j", returns[at:], row)
        lengths = np.sqrt(products.diagonal())
        lengths[lengths <= 1e-12] = np.nan  # these returns never vary
        cells = to_places(products / np.outer(lengths, lengths), _DECIMALS).tolist()
    matrix = [[cell if cell == cell else None for cell in row] for row in cells]
    first, last = ends_of(table.days[shared])
    return Correlation(symbols=symbols, matrix=matrix, start=first, end=last, days=len(shared))


def _rebased(table: DayTable) -> Rows:
    """Start each column at 100 where its own return starts, so that it ends where that return says."""
    rebased = np.empty_like(table.values)
    with np.errstate(all="ignore"):
        for column, closes in zip(rebased, table.values, strict=True):
            column[:] = to_places(100 * closes / closes[np.isnan(closes).argmin()], _DECIMALS)
    return Rows.of_table(DayTable(table.days, table.names, rebased))
