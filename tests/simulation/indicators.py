"""Judges indicators: each cell is the true one, or wrong in a way that its reads cannot show.

The formulas are written anew here. The lengths are short, since the made-up market has only some months.
"""

from datetime import date
from itertools import accumulate, islice, pairwise, product
from math import sqrt
from operator import mul

from .evidence import near

_MOST_PATHS = 64
_PRICE_SLACK, _POINTS_SLACK = 0.0005, 0.5  # of the close, and of an oscillator


def _windows(values, length, reduce):
    return [reduce(values[end - length : end]) for end in range(length, len(values) + 1)]


def _mean(values):
    return sum(values) / len(values)


def _deviation(values):
    return sqrt(_mean([(value - _mean(values)) ** 2 for value in values]))


def _smoothed(values, share, seed):
    return list(accumulate(values, lambda last, new: (1 - share) * last + share * new, initial=seed))


def _average(values, length, share):
    return _smoothed(values[length:], share, _mean(values[:length])) if len(values) >= length else []


def _percents(parts, wholes):
    return [100 * part / whole if whole else 50 for part, whole in zip(parts, wholes, strict=True)]


def _at_end(combine, *columns):
    """Combine columns of different lengths, which all end on the same day."""
    return [combine(*cells) for cells in zip(*map(reversed, columns), strict=False)][::-1]


def _rsi(closes, highs, lows):
    moves = [later - earlier for earlier, later in pairwise(closes)]
    gains, sizes = ([pick(move) for move in moves] for pick in (lambda move: max(move, 0), abs))
    return _percents(_average(gains, 2, 1 / 2), _average(sizes, 2, 1 / 2))


def _atr(closes, highs, lows):
    days = zip(closes, highs[1:], lows[1:], strict=False)
    return _average([max(high, last) - min(low, last) for last, high, low in days], 2, 1 / 2)


def _macd_hist(closes, highs, lows):
    dif = _at_end(lambda fast, slow: fast - slow, _average(closes, 2, 2 / 3), _average(closes, 3, 1 / 2))
    return _at_end(lambda own, signal: own - signal, dif, _average(dif, 2, 2 / 3))


def _boll_upper(closes, highs, lows):
    return _windows(closes, 4, lambda window: _mean(window) + 2 * _deviation(window))


def _kdj_d(closes, highs, lows):
    tops, bottoms = _windows(highs, 3, max), _windows(lows, 3, min)
    raw = _percents(*(_at_end(lambda price, low: price - low, prices, bottoms) for prices in (closes, tops)))
    return _smoothed(_smoothed(raw, 1 / 2, 50)[1:], 1 / 2, 50)[1:]


# Each has its judged column, its formula, and the fewest bars behind a value unless they start at a listing.
INDICATORS = {
    "ma5": ("ma5", lambda closes, *_: _windows(closes, 5, _mean), 5),
    "ema2": ("ema2", lambda closes, *_: _average(closes, 2, 2 / 3), 8),
    "rsi2": ("rsi2", _rsi, 12),
    "macd2_3_2": ("macd2_3_2_hist", _macd_hist, 12),
    "boll4": ("boll4_upper", _boll_upper, 4),
    "atr2": ("atr2", _atr, 12),
    "kdj3_2_2": ("kdj3_2_2_d", _kdj_d, 12),
}
WITH_RANGES = ("atr2", "kdj3_2_2")


def check_indicators(verdicts, world, request, answer):
    rows = {date.fromisoformat(row["date"]): row for row in answer.rows.records()}
    truth = world.truth
    bars = [bar for day, bar in truth.bars.items() if day <= request.end]
    true_path = bars, [truth.growth(*step) for step in pairwise(bar.date for bar in bars)]
    for name in request.indicators:
        column = INDICATORS[name][0]
        wrong = {day for day, row in rows.items() if row[column] is not None}
        verdicts.checked["indicator cells"] += len(wrong)
        verdicts.checked["blank indicator cells"] += len(rows) - len(wrong)
        wrong -= _matching(name, rows, *true_path, truth.listed)
        for path, excuse in _believable_paths(verdicts.histories, name in WITH_RANGES) if wrong else ():
            if explained := wrong & _matching(name, rows, *path, truth.listed):
                wrong -= explained
                verdicts.excused |= {excuse: 1} if excuse else {}
        for day in sorted(wrong)[:1]:
            verdicts.insist(False, "indicator", f"{column} of {day} is {rows[day][column]}")
        _check_latest(verdicts, truth, name, answer.indicators[column], rows)


def _check_latest(verdicts, truth, name, latest, rows):
    column, _, fewest = INDICATORS[name]
    if latest.value is not None:
        is_recent = latest.date in list(rows)[-2:] and rows[latest.date][column] == latest.value
        verdicts.insist(is_recent, "indicator", f"the latest {column} is not that of the last rows")
    elif rows:
        exists = sum(day <= max(rows) for day in truth.bars) >= fewest and not verdicts.excused
        verdicts.insist(not (exists and latest.undefined), "no_data", f"{column}: {latest.reason}")
        is_settled = name not in WITH_RANGES and all(map(_is_confirmed, verdicts.histories))
        verdicts.insist(not (exists and is_settled), "withheld", f"{column} is withheld: {latest.reason}")


def _is_confirmed(history):
    answer = history.answer
    has_events = answer.instrument.type != "index"
    return (
        answer.status == "available"
        and answer.corroboration.verdict == "confirmed"
        and not (has_events and answer.adjustment.verdict != "confirmed")
        and not any(notice.code == "events" and has_events and not answer.events for notice in answer.notices)
    )


def _matching(name, rows, bars, ratios, listed):
    """Return the days whose cells these bars and ratios give, on the scale of each row."""
    column, formula, fewest = INDICATORS[name]
    if not bars:
        return set()
    scales = list(accumulate(ratios, mul, initial=1.0))
    closes, highs, lows = (
        [
            pick(bar.close, getattr(bar, part) or bar.close) * scale
            for bar, scale in zip(bars, scales, strict=True)
        ]
        for part, pick in (("close", max), ("high", max), ("low", min))
    )
    values, days = formula(closes, highs, lows), set()
    for at, value in enumerate(values, len(bars) - len(values)):
        row = rows.get(bars[at].date)
        if not row or row[column] is None or (at + 1 < fewest and bars[0].date != listed):
            continue
        close = row.get("close") or row["nav"]
        if name in ("rsi2", "kdj3_2_2"):
            is_near = abs(row[column] - value) <= _POINTS_SLACK
        else:
            is_near = abs(row[column] / close - value / closes[at]) <= _PRICE_SLACK
        days |= {bars[at].date} if is_near else set()
    return days


def _believable_paths(histories, with_ranges):
    """Yield each run of served bars and its ratios in which no read shows a fault, with any excuse."""
    for history in histories:
        if history.answer.source:
            for bars, steps, excuses in _runs(history, with_ranges):
                for ratios in islice(product(*steps), _MOST_PATHS):
                    wrong = (step[ratio] for step, ratio in zip(steps, ratios, strict=True))
                    yield (bars, ratios), next(filter(None, (*excuses, *wrong)), None)


def _runs(history, with_ranges):
    evidence, truth, gaps = history.judgement.evidence, history.world.truth, history.answer.coverage.gaps
    bars, steps, excuses = [], [], []
    for day, bar in evidence.served.bars.items():
        if any(gap.start <= day <= gap.end and gap.reason == "suspended" for gap in gaps):
            continue
        own = list(_excuses(evidence, bar, ("close", "high", "low") if with_ranges else ("close",)))
        skipped = (one for one in truth.bars if bars and bars[-1].date < one < day)
        lacking = [evidence.why_taken_as_suspended(one) for one in skipped]
        ratios = evidence.ratios(bars[-1], bar) if bars else {}
        if not (all(own) and all(lacking) and ratios):
            yield bars, steps, excuses
            bars, steps, excuses, lacking = [], [], [], []
        if all(own):
            bars, steps = [*bars, bar], [*steps, ratios] if bars else []
            excuses = [*excuses, *own, *lacking]
    yield bars, steps, excuses


def _excuses(evidence, bar, columns):
    """Yield, for each fault of this bar, its excuse or a false value."""
    if (true := evidence.truth.bars.get(bar.date)) is None:
        yield evidence.why_taken_as_traded(bar.date)
        return
    for column in columns:
        if (value := getattr(bar, column)) and not near(value, getattr(true, column)):
            yield evidence.why_believed(bar, column)
