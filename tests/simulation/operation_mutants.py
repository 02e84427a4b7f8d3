"""Faults to plant in what is built on histories. Their seeds are those of `play_operations`."""

from dataclasses import replace

from crossquote.contracts.answer import Metric
from crossquote.contracts.arrays import np
from crossquote.policies.comparison import Measured
from crossquote.policies.performance import Performance

from .mutants import DAY, Mutant, always, result, status

_WITHHELD = Metric(value=None, reason="A planted fault.")


def changed(model, **fields):
    return model.model_copy(update=fields)


def with_metrics(damage):
    """Return a fault that gives each of the named metrics what `damage` makes of the sound ones."""
    return result(lambda metrics: metrics | damage(metrics) if "price_return" in metrics else metrics)


def excess_over_own_days(sound, own, benchmark, period):
    mine, theirs = (one.period_return(period) for one in (own, benchmark))
    return _WITHHELD if None in (mine.value, theirs.value) else changed(mine, value=mine.value - theirs.value)


def with_opposite_correlation(comparison):
    if (found := comparison.correlation) is None:
        return comparison
    matrix = [[cell and -cell for cell in row] for row in found.matrix]
    return changed(comparison, correlation=changed(found, matrix=matrix))


def without_doubts(measure, one, *rest):
    figures, sound = measure(one, *rest)
    answer = changed(sound.answer, doubtful_days=())
    return Measured(figures, Performance(answer, sound.calendar, one.history.conversion))


def overlooking_disputes(checked_days, assessment, choice, dissents):
    finding = replace(choice.finding, unsettled=frozenset())
    return checked_days(assessment, replace(choice, finding=finding), dissents)


def with_latest(damage):
    def fault(answer):
        return changed(answer, indicators={name: damage(one) for name, one in answer.indicators.items()})

    return result(fault)


def as_undefined(metric):
    return changed(metric, undefined=metric.value is None)


def a_row_short(sound, reader, request):
    return sound(reader, request if request.start else changed(request, last=request.last - 1))


def with_excess_as_return(performance):
    periods = {name: changed(one, fund=one.excess) for name, one in performance.periods.items()}
    return changed(performance, periods=periods)


def a_day_late(sound, column, grid, symbol):
    values = {name: (days + 1, cells) for name, (days, cells) in column.values.items()}
    return sound(replace(column, values=values), grid, symbol)


def column_status(sound, faulty):
    async def fault(read_column, *arguments):
        column = await read_column(*arguments)
        return replace(column, status=faulty) if column.status == sound else column

    return fault


async def unread_fund_as_no_data(performance, returns):
    part = await performance(returns)
    return changed(part, status="no_data") if part.status == "unavailable" else part


OPERATION_MUTANTS = {
    "a period starts a day late": Mutant(
        "period",
        12,
        "performance.WholeHistory.period_return",
        lambda sound, history, period: sound(history, period._replace(start=period.start + DAY)),
    ),
    "a sound period is withheld": Mutant(
        "withheld",
        5,
        "performance.WholeHistory.period_return",
        result(lambda metric: metric if metric.value is None else _WITHHELD),
    ),
    "an unread period does not exist": Mutant(
        "no_data", 45, "performance.WholeHistory.period_return", result(as_undefined)
    ),
    "an excess is taken between different closes": Mutant(
        "relative", 12, "relative_performance.period_excess", excess_over_own_days
    ),
    "an excess leaves out the first days": Mutant(
        "shared days",
        5,
        "relative_performance.relative_metrics",
        lambda sound, own, benchmark, start, end: sound(own, benchmark, min(start + 3 * DAY, end), end),
    ),
    "the beta is the benchmark's": Mutant(
        "relative", 16, "statistics.Returns.beta", lambda sound, own, benchmark: sound(benchmark, own)
    ),
    "a sound beta is withheld": Mutant("withheld", 5, "performance.FEWEST_RETURNS", 100),
    "the risk-free rate is ignored": Mutant(
        "own", 5, "performance.Performance.sharpe", lambda sound, performance, rate: sound(performance, 0)
    ),
    "the correlation has the wrong sign": Mutant(
        "correlation", 5, "comparison.compare", result(with_opposite_correlation)
    ),
    "a doubtful close is drawn": Mutant("rebased", 43, "comparison.measure", without_doubts),
    "a partial comparison is available": Mutant(
        "status", 61, "comparison.compare", status("partial", "available")
    ),
    "each day takes the rate before it": Mutant(
        "converted",
        39,
        "conversion.Conversion.on",
        lambda sound, conversion, days: sound(conversion, days - 1),
    ),
    "a spike in the rates is believed": Mutant(
        "converted", 39, "conversion.without_spikes", lambda sound, pair, days, rates: (days, rates)
    ),
    "lost rates go unmentioned": Mutant(
        "status", 67, "compare.currency.Converter.flaws", always([]), "gateway.operations"
    ),
    "a comparison overruns": Mutant("deadline", 304, "selection.tier_budget", always(60)),
    "indicators ignore events": Mutant(
        "indicator",
        29,
        "checked_days.checked_days",
        result(lambda checked: replace(checked, multipliers=np.sign(checked.multipliers))),
    ),
    "indicators use disputed closes": Mutant(
        "indicator", 1134, "checked_days.checked_days", overlooking_disputes
    ),
    "an average starts on too few days": Mutant("indicator", 29, "indicators.bars_needed", always(4)),
    "a sound indicator is withheld": Mutant(
        "withheld", 41, "indicator_columns.with_indicators", with_latest(lambda _: _WITHHELD)
    ),
    "an unread indicator does not exist": Mutant(
        "no_data", 62, "indicator_columns.with_indicators", with_latest(as_undefined)
    ),
    "the first rows pass for the last": Mutant(
        "last", 91, "answer.Rows.page", lambda sound, rows, offset, limit: sound(rows, 0, limit), "contracts"
    ),
    "the last rows are too few": Mutant(
        "no_data", 7, "series.ranges.Ranges.answer", a_row_short, "gateway.routing"
    ),
    "a price return counts payouts": Mutant(
        "further metric",
        126,
        "metrics.compute",
        with_metrics(lambda one: {"price_return": one["period_return"]}),
    ),
    "a return is not annualized": Mutant(
        "further metric",
        23,
        "metrics.compute",
        with_metrics(lambda one: {"annualized_return": one["period_return"]}),
    ),
    "the lowest close is the highest": Mutant(
        "further metric",
        23,
        "metrics.compute",
        with_metrics(lambda one: {"lowest_close": one["highest_close"]}),
    ),
    "a fund's last NAV may be in doubt": Mutant(
        "fund",
        911,
        "fund_performance.last_sound_nav",
        lambda sound, navs: sound(changed(navs, doubtful_days=())),
    ),
    "a fund's return is its excess": Mutant(
        "fund", 75, "fund_performance.performance_of", result(with_excess_as_return)
    ),
    "a fund without its latest NAVs is available": Mutant(
        "no_data", 911, "fund_performance.performance_of", status("partial", "available")
    ),
    "an unread fund has no data": Mutant(
        "no_data", 2105, "fund.returns.Returns.performance", unread_fund_as_no_data, "gateway.operations"
    ),
    "a panel's cells are a day late": Mutant(
        "panel", 14, "panel.columns.Column.put", a_day_late, "gateway.operations"
    ),
    "a partial column is available": Mutant(
        "panel", 14, "panel.columns.read_column", column_status("partial", "available"), "gateway.operations"
    ),
    "an unread column has no data": Mutant(
        "no_data",
        4,
        "panel.columns.read_column",
        column_status("unavailable", "no_data"),
        "gateway.operations",
    ),
}
