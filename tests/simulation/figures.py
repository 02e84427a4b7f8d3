"""Judges an answer's metrics and adjusted rows: each is true, or wrong in a way that its read cannot show."""

from itertools import accumulate, pairwise, product
from math import log10, sqrt
from operator import mul
from statistics import stdev

from .evidence import MINOR, near

_FROM_BASE = ("period_return", "max_drawdown", "volatility")
_EXTREMES = {"high": max, "low": min}
_ROUNDING = {"volatility": 0.004}


def _is_tenfold(move):
    return abs(log10(move)) > 0.9 and abs(log10(move) - round(log10(move))) < 0.05


class Figures:
    """Each check yields a promise, what went wrong, and the excuse if there is one."""

    def __init__(self, evidence, request, answer, rows, today):
        self._evidence, self._truth, self._kind = evidence, evidence.truth, evidence.kind
        self._request, self._answer, self._rows = request, answer, rows
        self._served = evidence.served.bars
        self._adjusted = answer.adjustment.anchor is not None
        # A day counts once it is due, or anyone has delivered it.
        gaps = [gap for gap in answer.coverage.gaps if gap.reason == "not_published"]
        self._period = [
            day
            for day in self._kind.sessions
            if request.start <= day <= min(request.end, today)
            and (day in self._served or not any(gap.start <= day <= gap.end for gap in gaps))
        ]
        self._base = max((day for day in self._truth.bars if day < request.start), default=None)
        self._traded = [day for day in self._period if day in self._truth.bars]

    def adjusted_rows(self):
        scales = {day: row.close / self._served[day].close for day, row in self._rows.items()}
        if not near(scales[self._answer.adjustment.anchor], 1, 1e-8):
            yield "adjusted", "the anchor's close is not as traded", None
        doubted = set(self._answer.doubtful_days)
        for before, day in pairwise(day for day in scales if day not in doubted):
            applied, true = scales[day] / scales[before], self._truth.growth(before, day)
            if not near(applied, true):
                ratios = self._evidence.ratios(self._served[before], self._served[day])
                excuse = next((why for ratio, why in ratios.items() if why and near(ratio, applied)), None)
                yield "adjusted", f"{day} is adjusted by {applied:.6f}, not {true:.6f}", excuse

    def metric(self, name, metric):
        if metric.value is None:
            if self.settles(name):
                yield "withheld", f"{name} is withheld: {metric.reason}", None
            return
        wanted = self._days(name, self._truth.bars, self._traded)
        newest_left_out = "newest session" in (metric.note or "")
        if newest_left_out:
            if wanted and wanted[-1] < self._newest_session():
                yield "period", f"{name} ends early: {metric.note}", None
            wanted = [day for day in wanted if day < self._newest_session()]
        is_whole = (
            name in _EXTREMES
            or name == "max_drawdown"
            or wanted[:1] + wanted[-1:] == [metric.start, metric.end]
        )
        if is_whole and self._matches(name, metric, self._true_value(name, wanted)):
            return
        true = self._true_value(name, wanted)
        yield "figure", f"{name} is {metric.value}, not {true}", self._excuse(name, metric, newest_left_out)

    def _newest_session(self):
        evidence = self._evidence
        days = (day for day in self._kind.sessions if day <= evidence.read.began.date())
        return max(d for d in days if evidence.is_final(d))

    def _days(self, name, bars, inside):
        earlier = [day for day in bars if day < self._request.start and name in _FROM_BASE]
        return [*earlier[-1:], *inside]

    def _true_value(self, name, days):
        bars = [self._truth.bars[day] for day in days]
        return self._value(name, bars, [self._truth.growth(*step) for step in pairwise(days)])

    def _matches(self, name, metric, value):
        if value is None:
            return False
        slack = _ROUNDING.get(name, 0.0003) * (abs(value) if name in _EXTREMES else 1 + abs(value))
        return abs(metric.value - value) <= slack

    def _value(self, name, bars, ratios):
        if len(bars) < (1 if name in _EXTREMES else 3 if name == "volatility" else 2):
            return None
        scales = list(accumulate(ratios, mul, initial=1.0))
        if pick := _EXTREMES.get(name):
            anchor = scales[-1 if self._request.adjust == "forward" else 0]
            scales = [scale / anchor if self._adjusted else 1 for scale in scales]
            prices = (pick(bar.close, getattr(bar, name) or bar.close) for bar in bars)
            return pick(price * scale for price, scale in zip(prices, scales, strict=True))
        if name == "price_change":
            return bars[-1].close / bars[0].close - 1
        values = [bar.close * scale for bar, scale in zip(bars, scales, strict=True)]
        if name == "max_drawdown":
            return min(value / peak for value, peak in zip(values, accumulate(values, max), strict=True)) - 1
        if name == "volatility":
            # A move across a suspension is scaled to one session. No more of it counts than was read.
            before = self._kind.shifted(self._request.start, -1)
            at = [self._kind.sessions.index(bar.date) for bar in bars]
            if bars[0].date < self._evidence.read.days[0]:
                at[0] = self._kind.sessions.index(before)
            steps = pairwise(zip(at, values, strict=True))
            return stdev((b / a - 1) / sqrt(j - i) for (i, a), (j, b) in steps) * sqrt(252)
        return values[-1] / values[0] - 1

    def _excuse(self, name, metric, newest_left_out):
        """Find days, prices and ratios that give the figure, and whose faults the read cannot show."""
        evidence, truth = self._evidence, self._truth
        suspended = [gap for gap in self._answer.coverage.gaps if gap.reason == "suspended"]
        inside = [
            day
            for day in self._period
            if day in self._served and not any(gap.start <= day <= gap.end for gap in suspended)
        ]
        inside = inside[:-1] if newest_left_out else inside
        if name not in _FROM_BASE:
            return self._excuse_on(name, metric, [self._served[day] for day in inside])
        bases = [bar for day, bar in self._served.items() if day < self._request.start][-6:]
        if "reference price" in (metric.note or ""):
            day = self._kind.shifted(self._request.start, -1)
            prices = {one.references.get(inside[0]) for one in evidence.replies} - {None}
            for price in prices:
                start = self._served[inside[0]]._replace(date=day, close=price)
                bars = [self._served[day] for day in inside]
                if why := self._excuse_on(name, metric, bars, resumed=start):
                    is_true = near(price, truth.references.get(inside[0], 0))
                    return why if is_true or why != "minor" else "wrong official figure"
            return None
        starts = [[base] for base in reversed(bases)] or [[]]
        paths = ([*start, *(self._served[day] for day in inside)] for start in starts)
        return next(filter(None, (self._excuse_on(name, metric, bars) for bars in paths)), None)

    def _excuse_on(self, name, metric, bars, resumed=None):
        if not bars:
            return None
        evidence, truth = self._evidence, self._truth
        by_ends = name in ("period_return", "interval_return", "price_change")
        days = [bar.date for bar in bars]
        wanted = self._traded if resumed else self._days(name, truth.bars, self._traded)
        if "newest session" in (metric.note or ""):
            wanted = [day for day in wanted if day < self._newest_session()]
        if name in _FROM_BASE and days[0] < self._request.start:
            wanted = sorted({*wanted, *(day for day in truth.bars if days[0] < day < self._request.start)})
        lacking = [d for d in wanted if d not in days and not (by_ends and days[0] < d < days[-1])]
        if days[0] not in truth.bars:
            lacking = [day for day in lacking if day > days[0] or day >= self._request.start]
        excuses = [evidence.why_taken_as_suspended(day) for day in lacking]
        used = [bars[0], bars[-1]] if by_ends else bars
        if name in _EXTREMES:
            bars = used = [self._as_shown(bar, name) for bar in bars]
            true_days = sorted(
                wanted, key=lambda day: getattr(truth.bars[day], name) or truth.bars[day].close
            )
            deciding = {metric.date, *(true_days[-1:] if name == "high" else true_days[:1])}
            used = [bar for bar in bars if bar.date in deciding or bar.date not in truth.bars]
        for bar in used:
            column = name if name in _EXTREMES and getattr(bar, name) else "close"
            if bar.date not in truth.bars:
                excuses.append(evidence.why_taken_as_traded(bar.date))
            elif not near(getattr(bar, column), getattr(truth.bars[bar.date], column)):
                excuses.append(evidence.why_believed(bar, column))
        if not all(excuses):
            return None
        as_traded = name == "price_change" or (name in _EXTREMES and not self._adjusted)
        spikes = {
            middle.date
            for first, middle, last in zip(bars, bars[1:], bars[2:], strict=False)
            if by_ends and not self._is_true(middle) and self._is_true(first) and self._is_true(last)
        }
        moves = [
            evidence.ratios(before, bar, by_prices=spikes.isdisjoint((before.date, bar.date)))
            for before, bar in pairwise(bars)
        ]
        if as_traded:
            # A step in the prices shows a wrong one if a source denies it, or if it is a change of unit.
            steps = zip(pairwise(bars), moves, strict=True)
            unexplained = (ends for ends, ratios in steps if not (ratios or evidence.are_witnessed(*ends)))
            shown = (
                evidence.claims(a.date, b.date) or _is_tenfold(b.close / a.close) for a, b in unexplained
            )
            if excuses and any(shown):
                return None
            moves = [{1.0: None}] * len(moves)
        if resumed:
            bars, moves = [resumed, *bars], [{1.0: None}, *moves]
        for ratios in product(*moves):
            if self._matches(name, metric, self._value(name, bars, ratios)):
                wrong = (move[ratio] for move, ratio in zip(moves, ratios, strict=True))
                return next(filter(None, (*excuses, *wrong)), "minor")
        return None

    def _as_shown(self, bar, column):
        blank = bar.date in self._rows and getattr(self._rows[bar.date], column) is None
        return bar._replace(**{column: None}) if blank else bar

    def _is_true(self, bar):
        return bar.date in self._truth.bars and near(bar.close, self._truth.bars[bar.date].close, MINOR)

    def settles(self, name):
        """Whether one reply has the true period, and none of its prices or events is left in doubt."""
        evidence, truth = self._evidence, self._truth
        days = [*filter(None, [self._base]), *self._traded]
        if not self._traded or (self._base is None and evidence.listed is None):
            return False
        for day in self._kind.sessions:
            if min(days[0], self._request.start) <= day <= self._period[-1]:
                is_plain = not evidence.deniers(day) if day in truth.bars else evidence.shows_no_trade(day)
                if not is_plain:
                    return False
        columns = ("close", name) if name in _EXTREMES and self._kind.type != "fund" else ("close",)
        whole = [
            one
            for one in evidence.replies
            if all(
                d in one.bars and getattr(one.bars[d], c) == getattr(truth.bars[d], c)
                for d in days
                for c in columns
            )
        ]
        if not all(evidence.settles_price(day, column) for day in days for column in columns):
            return False
        if not any(evidence.is_credible(one) for one in whole):
            return False
        witnessed = evidence.are_witnessed(*(truth.bars[day] for day in days))
        # A true leap that only one upstream has may be a spike.
        around = [day for day in truth.bars if self._kind.shifted(days[0], -5) <= day <= days[-1]]
        if (
            any(abs(truth.bars[day].close / truth.references[day] - 1) > 0.11 for day in around)
            and not witnessed
        ):
            return False
        days = self._days(name, truth.bars, self._traded)
        if name == "period_return" and self._base is None:
            return False
        if name != "adjusted" and self._true_value(name, days) is None:
            return False
        moves = list(pairwise(truth.bars[day] for day in days))
        if self._kind.type == "index":
            return True
        if name == "price_change" or (name in _EXTREMES and self._request.adjust == "none"):
            if witnessed:
                return True
            moves = [(a, b) for a, b in moves if evidence.claims(a.date, b.date)]
        return all(evidence.settles_move(*move) for move in moves)
