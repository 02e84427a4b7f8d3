"""A comparison in words, for the terminal and for a model."""

from collections.abc import Iterable, Iterator

from ...contracts.answer import Metric
from ...contracts.comparison import Compared, Comparison
from .comparison_notes import footnotes
from .numbers import MISSING, percent
from .page import Block, Note, Table, words
from .summary import checks

_RATIOS = ("sharpe", "beta", "information_ratio")
_SIZES = ("volatility", "tracking_error")  # these have no sign
RELATIVE = ("excess_return", "beta", "tracking_error", "information_ratio")


def figure_text(name: str, metric: Metric | None) -> str:
    if metric is None:
        return MISSING
    if metric.value is None:
        return "withheld"
    return f"{metric.value:z.2f}" if name in _RATIOS else percent(metric.value, signed=name not in _SIZES)


def basis_text(one: Compared) -> str | None:
    """Say what an instrument's figures measure, as in "total return, CNY"."""
    kind = next(
        (metric.kind for metric in (_return_of(one), *one.metrics.values()) if metric and metric.kind), None
    )
    measure = " ".join(filter(None, ("NAV" if one.basis == "unit_nav" else None, kind and f"{kind} return")))
    currency = f"{one.currency} from {one.converted_from}" if one.converted_from else one.currency
    return ", ".join(filter(None, (measure, currency))) or None


def comparison_page(comparison: Comparison) -> Iterator[Block]:
    yield {"status": comparison.status}
    own = [
        {
            "instrument": one.label,
            "name": one.name or MISSING,
            **_own_figures(one),
            "closes": one.verdict or one.status,
            "events": one.events_verdict or MISSING,
            "source": one.source or MISSING,
        }
        for one in comparison.everyone
    ]
    yearly = {list(own[0]).index("volatility"): "a year"}
    yield Table(list(own[0]), [list(line.values()) for line in own], range(2, 6), yearly)
    yield from further_tables(comparison)
    if related := comparison.correlation:
        lines = [
            [symbol, *map(_correlation_text, row)]
            for symbol, row in zip(related.symbols, related.matrix, strict=True)
        ]
        days = {0: f"{related.days:,} shared days"}
        yield Table(["correlation", *related.symbols], lines, range(1, len(lines) + 1), days)
    yield from map(Note, footnotes(comparison, words))


def further_tables(comparison: Comparison) -> Iterator[Table]:
    """Yield the figures against the benchmark and those of the periods, where they were asked for."""
    return filter(None, (_relative_table(comparison), _period_table(comparison)))


def _relative_table(comparison: Comparison) -> Table | None:
    measured = [one for one in comparison.instruments if "beta" in one.metrics]
    if not (comparison.benchmark and measured):
        return None
    lines = [
        [
            one.label,
            *(figure_text(name, one.metrics[name]) for name in RELATIVE),
            _dates(one.metrics[name] for name in RELATIVE),
        ]
        for one in measured
    ]
    headings = ["excess return", "beta", "tracking error", "information ratio", "dates"]
    return Table([f"against {comparison.benchmark.label}", *headings], lines, range(1, 5))


def _period_table(comparison: Comparison) -> Table | None:
    """Return a line of returns for each instrument, and under it one of its excess returns."""
    names = list(dict.fromkeys(name for one in comparison.everyone for name in one.periods))
    lines = [
        [label, *(figure_text(name, figures.get(name)) for name in names)]
        for one in comparison.everyone
        for label, figures in ((one.label, one.periods), (f"{one.label} excess", one.period_excess))
        if figures
    ]
    return Table(["period", *names], lines, range(1, len(names) + 1)) if names else None


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """Yield the comparison in few bytes, for a model."""
    yield f"status: {comparison.status}"
    own = [
        {
            "instrument": " ".join(filter(None, (one.label, one.name))),
            **_own_figures(one),
            "check": f"{', '.join(checks(one.verdict, one.events_verdict))} ({one.source})"
            if one.verdict
            else one.status,
        }
        for one in comparison.everyone
    ]
    for table in (Table(list(own[0]), [list(line.values()) for line in own]), *further_tables(comparison)):
        yield from map("|".join, (table.headings, *table.lines))
    yield from footnotes(comparison)
    if related := comparison.correlation:
        yield f"correlation with each above, on {related.days} shared days from {related.start}:"
        for index, (symbol, row) in enumerate(zip(related.symbols, related.matrix, strict=True)):
            yield " ".join([symbol, *map(_correlation_text, row[:index])])


def _correlation_text(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.2f}"


def _returns(one: Compared) -> list[Metric]:
    return [metric for name in ("period_return", "interval_return") if (metric := one.metrics.get(name))]


def _return_of(one: Compared) -> Metric | None:
    returns = _returns(one)
    return next((metric for metric in returns if metric.value is not None), next(iter(returns), None))


def return_dates(one: Compared) -> str:
    return _dates(_returns(one))


def _own_figures(one: Compared) -> dict[str, str]:
    return {
        "return": figure_text("period_return", _return_of(one)),
        "drawdown": figure_text("max_drawdown", one.metrics.get("max_drawdown")),
        **{name: figure_text(name, one.metrics.get(name)) for name in ("volatility", "sharpe")},
        "basis": basis_text(one) or MISSING,
        "dates": return_dates(one),
    }


def _dates(figures: Iterable[Metric]) -> str:
    return next((f"{one.start} to {one.end}" for one in figures if one.start), MISSING)
