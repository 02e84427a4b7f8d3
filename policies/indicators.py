"""Computes technical indicators over bars that follow one another without a doubt."""

from collections.abc import Callable
from itertools import accumulate
from math import ceil, log, nan

from ..contracts.arrays import Floats, np
from ..contracts.indicators import Indicator, Kind

_NEUTRAL = 50.0


def values_of(indicator: Indicator, prices: Floats) -> Floats:
    """Return a row for each of the indicator's columns. `prices` has rows of closes, highs and lows."""
    with np.errstate(all="ignore"):
        return np.array(_FORMULAS[indicator.kind](prices, *indicator.numbers))


def bars_needed(indicator: Indicator, weight: float) -> int:
    """Return the bars, its own included, after which a value owes only this weight to where they began."""

    def fading(*shares: float) -> int:
        steps = [ceil(log(weight) / log(1 - share)) if share < 1 else 0 for share in shares]
        return max(*steps, sum(steps) * 3 // 4)  # an average of a like average forgets later

    first, *others = indicator.numbers
    match indicator.kind:
        case "ema":
            return first + fading(2 / (first + 1))
        case "rsi" | "atr":
            return first + 1 + fading(1 / first)
        case "macd":
            return sum(others) - 1 + fading(*(2 / (length + 1) for length in others))
        case "kdj":
            return first + fading(*(1 / length for length in others))
    return first


def _over_windows(values: Floats, length: int, reduce: Callable[..., Floats]) -> Floats:
    result = np.full(len(values), nan)
    if len(values) >= length:
        result[length - 1 :] = reduce(np.lib.stride_tricks.sliding_window_view(values, length), axis=1)
    return result


def _smoothed(values: Floats, length: int, share: float) -> Floats:
    """Start at the mean of the first `length` known values, and give each later one this share."""
    seeded = int(np.isnan(values).sum()) + length
    result = np.full(len(values), nan)
    if len(values) >= seeded:
        result[seeded - 1 :] = _following(values[seeded:], share, values[seeded - length : seeded].mean())
    return result


def _following(values: Floats, share: float, seed: float) -> list[float]:
    return list(
        accumulate(values.tolist(), lambda last, new: last + share * (new - last), initial=float(seed))
    )


def _exponential(values: Floats, length: int) -> Floats:
    return _smoothed(values, length, 2 / (length + 1))


def _wilder(values: Floats, length: int) -> Floats:
    return _smoothed(values, length, 1 / length)


def _percent(part: Floats, whole: Floats) -> Floats:
    return np.where(whole == 0, _NEUTRAL, 100 * part / whole)


def _rsi(prices: Floats, length: int) -> list[Floats]:
    moves = np.diff(prices[0], prepend=nan)
    return [_percent(_wilder(np.maximum(moves, 0), length), _wilder(np.abs(moves), length))]


def _atr(prices: Floats, length: int) -> list[Floats]:
    close, high, low = prices
    before = np.append(nan, close[:-1])
    return [_wilder(np.maximum(high, before) - np.minimum(low, before), length)]


def _macd(prices: Floats, fast: int, slow: int, signal: int) -> list[Floats]:
    dif = _exponential(prices[0], fast) - _exponential(prices[0], slow)
    dea = _exponential(dif, signal)
    return [dif, dea, dif - dea]


def _boll(prices: Floats, length: int, width: int) -> list[Floats]:
    middle, deviation = (_over_windows(prices[0], length, reduce) for reduce in (np.mean, np.std))
    return [middle + width * deviation, middle, middle - width * deviation]


def _kdj(prices: Floats, length: int, k_length: int, d_length: int) -> list[Floats]:
    close, high, low = prices
    lowest = _over_windows(low, length, np.min)
    k = _percent(close - lowest, _over_windows(high, length, np.max) - lowest)
    d, known = k.copy(), slice(length - 1, None)
    k[known] = _following(k[known], 1 / k_length, _NEUTRAL)[1:]
    d[known] = _following(k[known], 1 / d_length, _NEUTRAL)[1:]
    return [k, d, 3 * k - 2 * d]


_FORMULAS: dict[Kind, Callable[..., list[Floats]]] = {
    "ma": lambda prices, length: [_over_windows(prices[0], length, np.mean)],
    "ema": lambda prices, length: [_exponential(prices[0], length)],
    "rsi": _rsi,
    "atr": _atr,
    "macd": _macd,
    "boll": _boll,
    "kdj": _kdj,
}
