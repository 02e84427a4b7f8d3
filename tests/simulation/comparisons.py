"""Judges a comparison, and a fund's performance, which is one. It uses none of the policies.

The histories of the range and of each period are first judged as any other is. Each figure must then follow
from them and from the true exchange rates, on the days that it should cover.
"""

from datetime import date, timedelta
from itertools import accumulate, pairwise
from math import sqrt
from statistics import correlation, covariance, stdev, variance

from .histories import LOOKBACK

PERIODS = ("3d", "1w", "2w", "5w", "mtd")
RISK_FREE = 0.02
_CURRENCIES = {"CN": "CNY", "HK": "HKD", "US": "USD"}
_DAY, _FEWEST_RETURNS = timedelta(days=1), 15


def first_day(period, last):
    if period == "mtd":
        return last.replace(day=1)
    return last - timedelta(days=int(period[:-1]) * (7 if period.endswith("w") else 1)) + _DAY


def _returns(values, days, sessions):
    """Return each move, and how many sessions it spans."""
    return [
        (values[day] / values[before] - 1, max(1, sum(before < one <= day for one in sessions)))
        for before, day in pairwise(days)
    ]


def _volatility(moves):
    return stdev(move / sqrt(length) for move, length in moves) * sqrt(252)


def _yearly_mean(moves):
    return sum(move for move, _ in moves) / sum(length for _, length in moves) * 252


class _Side:
    """One of the instruments, with its judged histories in the comparison's currency."""

    def __init__(self, verdicts, world, figures, currency, rate_fault):
        self.world, self.truth, self.figures = world, world.truth, figures
        self.histories = [one for one in verdicts.histories if one.world is world]
        self._own, self._rate_fault = _CURRENCIES[world.truth.kind.market], rate_fault
        self._currency = currency or self._own
        self.is_converted = self._currency != self._own
        self.may_lack_rates = self.is_converted and rate_fault.kind is not None

    def over(self, start, end, metric="period_return"):
        histories = (one for one in reversed(self.histories) if metric in one.answer.metrics)
        return next((one for one in histories if one.days == (start, end)), None)

    def between(self, first, last):
        """Return the histories whose return runs between these two closes."""
        returns = ((one, one.answer.metrics["period_return"]) for one in self.histories)
        return [one for one, own in returns if (own.start, own.end) == (first, last)]

    def rate(self, day):
        rate = self._rate_fault.rate(self._own, self._currency, day) if self.is_converted else 1
        return rate or float("nan")

    def return_of(self, history, name="period_return"):
        own = history and history.answer.metrics[name]
        if own and own.value is not None:
            return (1 + own.value) * self.rate(own.end) / self.rate(own.start) - 1
        return None

    def values(self, history, needs="volatility"):
        """Return the sound closes, if the history has a figure that shows them all to be there and sound."""
        metrics = history.answer.metrics if history else {}
        if needs and (needs not in metrics or metrics[needs].value is None):
            return None
        values = {day: bar.close for day, bar in history.judgement.rows.items()}
        if (total := metrics["period_return"]).value is not None:
            values = {total.start: values[total.end] / (1 + total.value)} | values
        return {day: value * self.rate(day) for day, value in values.items()}


class ComparisonJudge:
    def __init__(self, verdicts, worlds, request, answer, now, rate_fault):
        self._verdicts, self._answer, self._request, self._now = verdicts, answer, request, now
        self._sides = [
            _Side(verdicts, world, figures, answer.currency, rate_fault)
            for world, figures in zip(worlds, answer.everyone, strict=False)
        ]
        today = now.astimezone(self._sides[-1].truth.kind.zone).date()
        self._last = min(request.end, today)
        self._rate_fault = rate_fault

    def check(self):
        for side in self._sides:
            self._check_own(side)
            self._check_rebased(side)
            for period in self._request.periods:
                self._check_period(side, period)
        if self._request.benchmark:
            self._check_relative(*self._sides)
            self._check_correlation()
        if self._answer.status == "available":
            self._check_wholeness()

    def _agrees(self, promise, name, figure, value, slack=2e-5):
        """A figure that is given must be this value. None stands for one that nothing bears out."""
        self._verdicts.checked[f"{promise} figures"] += 1
        is_right = value is not None and abs(figure.value - value) <= slack * (1 + abs(value))
        self._verdicts.insist(is_right, promise, f"{name} is {figure.value}, not {value}")

    def _was_not_settled(self, name, figure, is_settled, *sides):
        is_owed = is_settled and not any(side.may_lack_rates or self._lacks_rates(side) for side in sides)
        self._verdicts.insist(not is_owed, "withheld", f"{name} is withheld: {figure.reason}")

    def _lacks_rates(self, side):
        return side.is_converted and self._answer.rate_source is None and self._request.cache == "only"

    def _check_own(self, side):
        request, figures = self._request, side.figures
        history, promise = side.over(request.start, request.end, "volatility"), "own"
        if figures.status == "no_data":
            self._verdicts.insist_on_no_trade(side.world, request.start, request.end, self._now, "no_data")
        for name in ("period_return", "interval_return", "max_drawdown", "volatility", "sharpe"):
            if (figure := figures.metrics.get(name)) is None:
                continue
            promise = "converted" if side.is_converted else "own"
            if figure.value is not None:
                self._agrees(promise, name, figure, self._own_value(side, history, name), 5e-4)
            elif name != "sharpe":
                is_given = history and history.answer.metrics[name].value is not None
                self._was_not_settled(name, figure, is_given, side)

    def _own_value(self, side, history, name):
        if name.endswith("_return"):
            return side.return_of(history, name)
        basis = "max_drawdown" if name == "max_drawdown" else "volatility"
        if (values := side.values(history, basis)) is None:
            return None
        if name == "max_drawdown":
            peaks = accumulate(values.values(), max)
            return min(value / peak for value, peak in zip(values.values(), peaks, strict=True)) - 1
        moves = _returns(values, list(values), side.truth.kind.sessions)
        if name == "volatility":
            return _volatility(moves)
        return (_yearly_mean(moves) - self._answer.risk_free) / _volatility(moves)

    def _check_period(self, side, period):
        if (figure := side.figures.periods.get(period)) is None:
            return
        first = first_day(period, self._last)
        value = side.return_of(history := side.over(first, self._last))
        if figure.value is not None:
            own = history and history.answer.metrics["period_return"]
            has_its_days = own and (own.start, own.end) == (figure.start, figure.end)
            self._agrees("period", period, figure, value if has_its_days else None)
            return
        self._was_not_settled(period, figure, value is not None, side)
        has_base = any(first - LOOKBACK <= day < first for day in side.truth.bars)
        if figure.undefined and has_base and not self._verdicts.excused:
            subject = f"{period} is said not to exist ({figure.reason})"
            self._verdicts.insist_on_no_trade(side.world, first, self._last, self._now, subject)

    def _check_relative(self, own, benchmark):
        request, figures = self._request, own.figures
        for period, figure in figures.period_excess.items():
            self._check_excess(f"the excess of {period}", figure, first_day(period, self._last), self._last)
        if (excess := figures.metrics.get("excess_return")) is None:
            return
        self._check_excess("excess_return", excess, request.start, request.end)
        daily = [
            next(filter(None, map(side.values, side.between(excess.start, excess.end))), None)
            for side in (own, benchmark)
        ]
        values = self._daily_values(*daily) if excess.value is not None and all(daily) else {}
        for name in ("beta", "tracking_error", "information_ratio"):
            if (figure := figures.metrics[name]).value is None:
                self._was_not_settled(name, figure, name in values, own, benchmark)
            else:
                self._agrees("relative", name, figure, values.get(name), 2e-3)

    def _daily_values(self, own, benchmark):
        days = [day for day in own if day in benchmark]
        if len(days) <= _FEWEST_RETURNS:
            return {}
        sessions = set.intersection(*(set(side.truth.kind.sessions) for side in self._sides))
        mine, theirs = (_returns(values, days, sessions) for values in (own, benchmark))
        active = [(one - other, length) for (one, length), (other, _) in zip(mine, theirs, strict=True)]
        mine, theirs = ([move for move, _ in moves] for moves in (mine, theirs))
        if not (variance(theirs) and _volatility(active)):  # a lone vendor's prices can stand still
            return {}
        return {
            "beta": covariance(mine, theirs) / variance(theirs),
            "tracking_error": _volatility(active),
            "information_ratio": _yearly_mean(active) / _volatility(active),
        }

    def _check_excess(self, name, figure, start, end):
        """It is the difference of two returns between the same closes, the last shared ones at each end."""
        wholes = [side.over(start, end) for side in self._sides]
        returns = [one.answer.metrics["period_return"] for one in wholes if one]
        if figure.value is None:
            dates = [(one.start, one.end) for one in returns if one.value is not None]
            self._was_not_settled(name, figure, len(dates) == 2 and dates[0] == dates[1], *self._sides)
            return
        own, theirs = (
            side.return_of(next(iter(side.between(figure.start, figure.end)), None)) for side in self._sides
        )
        self._agrees("relative", name, figure, None if None in (own, theirs) else own - theirs)
        if self._verdicts.excused or "reference price" in (figure.note or "") or len(returns) < 2:
            return
        shared = sorted(set.intersection(*(set(side.truth.bars) for side in self._sides)))
        last = min(
            one.end or whole.answer.actual_end or end for one, whole in zip(returns, wholes, strict=True)
        )
        is_new = any(side.truth.listed >= start for side in self._sides)
        first = shared[0] if is_new else max((day for day in shared if day < start), default=None)
        days = first, max((day for day in shared if day <= last), default=None)
        detail = f"{name} runs from {figure.start} to {figure.end}, not from {days[0]} to {days[1]}"
        self._verdicts.insist((figure.start, figure.end) == days, "shared days", detail)

    def _check_correlation(self):
        if (found := self._answer.correlation) is None or found.matrix[0][1] is None:
            return
        self._verdicts.checked["correlations"] += 1
        series = list(map(self._drawn, self._sides))
        shared = [day for day in series[0] if day in series[1]]
        moves = ([values[b] / values[a] - 1 for a, b in pairwise(shared)] for values in series)
        is_right = abs(found.matrix[0][1] - correlation(*moves)) < 0.01
        self._verdicts.insist(is_right, "correlation", f"the correlation is {found.matrix[0][1]}")

    def _drawn(self, side):
        cells = ((row["date"], row.get(side.truth.kind.symbol)) for row in self._answer.rows.records())
        return {date.fromisoformat(day): value for day, value in cells if value is not None}

    def _check_rebased(self, side):
        """The rows are the judged closes at another scale, without any that is in doubt."""
        if not (drawn := self._drawn(side)):
            return
        self._verdicts.checked["rebased columns"] += 1
        history = side.over(self._request.start, self._request.end, "volatility")
        values = side.values(history, needs=None)
        scales = [value / values[day] for day, value in drawn.items() if day in values]
        is_sound = drawn.keys().isdisjoint(history.answer.doubtful_days) and len(scales) >= len(drawn) - 1
        is_right = is_sound and all(abs(scale / scales[0] - 1) < 1e-3 for scale in scales)
        self._verdicts.insist(is_right, "rebased", f"the rows of {side.truth.kind.symbol} are wrong")

    def _check_wholeness(self):
        """An available comparison rests on whole histories, and on rates of which none was lost."""
        for side in self._sides:
            history = side.over(self._request.start, self._request.end, "volatility")
            self._verdicts.insist(history.answer.status == "available", "status", "a history is not whole")
            days = history.judgement.rows if side.is_converted else ()
            lost = [day for day in days if self._rate_fault.loses(day)]
            self._verdicts.insist(not lost, "status", f"available, without the rate of {lost[:1]}")


def check_fund(verdicts, worlds, request, answer, now, rate_fault):
    """Its returns are those of a comparison up to its last NAV that is not in doubt."""
    performance, navs, fund = answer.performance, verdicts.histories[0], worlds[0]
    verdicts.checked["funds"] += 1
    if "no_data" in (answer.status, performance.status):
        verdicts.insist_on_no_trade(fund, request.start, request.end, now, "the fund has no NAVs")
    if performance.nav is None:
        return
    end, comparison = performance.nav_date, answer.comparison
    row = navs.judgement.rows.get(end)
    is_sound = row and row.close == performance.nav and end not in navs.answer.doubtful_days
    verdicts.insist(is_sound, "fund", f"the NAV of {end} is {performance.nav}")
    if performance.status == "available":
        verdicts.insist_on_no_trade(fund, end + _DAY, request.end, now, f"the returns end on {end}")
    own, index = comparison.everyone
    compared = request.model_copy(update={"end": end, "periods": tuple(own.periods)})
    ComparisonJudge(verdicts, worlds, compared, comparison, now, rate_fault).check()
    for name, shown in performance.periods.items():
        figures = (own.periods, index.periods, own.period_excess)
        judged = [one[name].value if name in one else None for one in figures]
        given = [shown.fund, shown.index, shown.excess]
        is_right = all(one in (None, other) for one, other in zip(given, judged, strict=True))
        # A period of the calendar must be the one that is under way at the end that was asked for.
        is_current = (
            shown.fund is None
            or not name.endswith("td")
            or first_day(name, end) >= first_day(name, min(request.end, now.date()))
        )
        verdicts.insist(is_right and is_current, "fund", f"{name} is {given}, not {judged}")
    for name in ("tracking_error", "max_drawdown", "volatility"):
        verdicts.insist(getattr(performance, name) in (None, own.metrics.get(name)), "fund", name)
