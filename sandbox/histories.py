"""Makes up the history of a stock of the whole market, in arrays, so that thousands fit in memory.

Prices are counted in whole ticks of 0.01 yuan. Only `Market.listing` imports this module, and only when it
is needed, because a server must start without numpy.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from random import Random
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .listing import Bar, Event, Listing
from .stock_list import COLLAPSES, HALTS_FOR_LONG, JUMPS_AND_HALTS, JUMPS_TO_LIMIT, TURNS_ST, Stock

_Ints = NDArray[np.int64]
_Floats = NDArray[np.float64]
_Spell = tuple[date, date]  # both ends are included
_new_bar = partial(tuple.__new__, Bar)  # three times as fast as `Bar._make`

_CHINEXT_WIDENED = date(2020, 8, 24)
_ST_WIDENED = date(2026, 7, 6)
_SETTLING_SESSIONS = 10  # a new listing has no events and no closes at a limit
_LIMIT_CHANCE = 0.004  # on a day, for each of the two limits
_USUAL_SHARE_OF_LIMIT = 0.6  # no other close comes nearer
_SWING = 0.045
_MEMORY = 0.998  # below 1, it keeps a price near where it began


@dataclass
class _Script:
    """A script says what happens to one stock, apart from its daily noise."""

    halts: list[_Spell] = field(default_factory=list)
    st: list[_Spell] = field(default_factory=list)
    # Each has its first possible day, the cash as a part of the price, and the split.
    payouts: list[tuple[date, float, float]] = field(default_factory=list)
    # Each gives the daily move of a spell. A move of 1 or -1 closes at the limit.
    trends: list[tuple[_Spell, float]] = field(default_factory=list)


def _spell(first: str, last: str) -> _Spell:
    return date.fromisoformat(first), date.fromisoformat(last)


_QUIET = (_spell("2023-01-01", "2024-12-31"), 0.0002)
_SCRIPTED_YEARS = (2023, 2024)
_SCRIPTS = {
    # It leads the market, falls by its limit on 18 sessions in a row, and never trades again.
    COLLAPSES: _Script(
        halts=[_spell("2024-04-13", "2024-05-17")],
        trends=[
            _QUIET,
            (_spell("2023-09-01", "2024-03-17"), 0.008),
            (_spell("2024-03-18", "2024-04-12"), -1),
        ],
    ),
    # Each of these two doubles in a month, and cannot be bought on the first session of the next.
    JUMPS_TO_LIMIT: _Script(
        trends=[_QUIET, (_spell("2024-06-01", "2024-06-30"), 0.04), (_spell("2024-07-01", "2024-07-01"), 1)]
    ),
    JUMPS_AND_HALTS: _Script(
        halts=[_spell("2024-09-02", "2024-09-04")],
        trends=[_QUIET, (_spell("2024-08-01", "2024-08-31"), 0.035)],
    ),
    TURNS_ST: _Script(
        st=[_spell("2024-05-06", "2025-05-05")],
        trends=[(_spell("2024-05-06", "2024-05-08"), -1), (_spell("2024-09-24", "2024-09-24"), 1)],
    ),
    HALTS_FOR_LONG: _Script(halts=[_spell("2024-04-22", "2024-09-20")]),
}


class PackedBars(Sequence[Bar]):
    """These bars are kept as 24 bytes each, and unpacked when they are read."""

    def __init__(self, sessions: Sequence[date], rows: NDArray[np.int32]) -> None:
        self._sessions = sessions
        self._rows = rows  # the session's place, open, high, low, close, and lots

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, at: int) -> Bar: ...

    @overload
    def __getitem__(self, at: slice) -> list[Bar]: ...

    def __getitem__(self, at: int | slice) -> Bar | list[Bar]:
        if not isinstance(at, slice):
            place, *cells = self._rows[at].tolist()
            return Bar(self._sessions[place], *_as_traded(*cells))
        places, *columns = self._rows[at].T.astype(np.int64)
        days = map(self._sessions.__getitem__, places.tolist())
        return list(map(_new_bar, zip(days, *(one.tolist() for one in _as_traded(*columns)), strict=True)))

    def __iter__(self) -> Iterator[Bar]:
        return iter(self[:])


def _as_traded(opening: Any, high: Any, low: Any, close: Any, lots: Any) -> tuple[Any, ...]:
    """Turn ticks and lots into a bar's prices, volume and amount, for one day or for arrays of them."""
    return opening / 100, high / 100, low / 100, close / 100, lots * 100, lots * (high + low + close) // 3


def make_up_history(stock: Stock, sessions: Sequence[date], seed: int) -> Listing:
    """Return the stock's history. A longer calendar adds days to it, and changes none."""
    rng = Random(f"{seed}:{stock.symbol}")
    noise = np.random.Generator(np.random.PCG64(rng.getrandbits(64)))
    first_price, usual_lots = 800 + 5000 * rng.random() ** 2, 2e4 + 2e5 * rng.random()
    script = _script(stock, sessions[-1].year, rng)

    life = _places(sessions, (stock.listed, stock.delisted or sessions[-1]))
    trades = np.zeros(len(sessions), bool)
    trades[life] = True
    for halt in script.halts:
        trades[_places(sessions, halt)] = False
    trades[life.start] = True
    days = trades.nonzero()[0]
    suspended = [sessions[life.start + at] for at in (~trades[life]).nonzero()[0].tolist()]

    def traded_in(spell: _Spell) -> slice:
        places = _places(sessions, spell)
        return slice(*days.searchsorted((places.start, places.stop)).tolist())

    draws = noise.random((len(days), 7)).T
    limits = _limits(stock.symbol, sessions, script.st)[days]
    payouts = {
        at: (part, split)
        for day, part, split in script.payouts
        if _SETTLING_SESSIONS <= (at := traded_in((day, day)).start) < len(days)
    }
    steps = np.zeros(len(days))
    steps[list(payouts)] = np.log([(1 - part) / split for part, split in payouts.values()])
    moves, at_limit = _moves(
        draws, limits, steps, [(traded_in(spell), move) for spell, move in script.trends]
    )
    closes = np.rint(first_price * np.exp((np.log1p(moves) + steps).cumsum())).astype(np.int64)

    events, restated = [], {}
    for at in sorted({*payouts, *at_limit.nonzero()[0].tolist()}):  # each rests on the close before it
        reference = closes.item(at - 1)
        if at in payouts:
            part, split = payouts[at]
            cash = max(1, round(reference * part))
            events.append(Event(sessions[days.item(at)], cash / 100, split))
            reference = restated[at] = int((reference - cash) / split + 0.5 + 1e-7)
        if side := at_limit.item(at):
            closes[at] = (reference * (100 + side * limits.item(at)) + 50) // 100
    references = np.concatenate((closes[:1], closes[:-1]))
    references[list(restated)] = list(restated.values())

    lots = usual_lots * (0.5 + draws[6])
    rows = np.stack((days, *_open_high_low(references, closes, limits, draws), closes, lots), axis=1)
    bars = PackedBars(sessions, rows.astype(np.int32))
    return Listing(
        stock.symbol, "stock", stock.name, bars, events, suspended, stock.listed, stock.delisted, script.st
    )


def _places(sessions: Sequence[date], spell: _Spell) -> slice:
    return slice(bisect_left(sessions, spell[0]), bisect_left(sessions, _later(spell[1], 1)))


def _later(day: date, days: float) -> date:
    return date.fromordinal(day.toordinal() + int(days))


def _script(stock: Stock, last_year: int, rng: Random) -> _Script:
    given, draw = _SCRIPTS.get(stock.symbol, _Script()), rng.random
    script = _Script([*given.halts], [*given.st], [], given.trends)
    for year in range(stock.listed.year + 1, (stock.delisted.year if stock.delisted else last_year) + 1):
        if draw() < 0.8:
            split = rng.choice((1.2, 1.3, 1.5, 2.0)) if draw() < 0.06 else 1.0
            script.payouts.append((_later(date(year, 4, 20), 130 * draw()), 0.005 + 0.03 * draw(), split))
        if stock.symbol in _SCRIPTS and year in _SCRIPTED_YEARS:
            continue
        if (chance := draw()) < 0.25:
            first = _later(date(year, 1, 1), 365 * draw())
            script.halts.append((first, _later(first, 30 + 150 * draw() if chance < 0.02 else 10 * draw())))
        if draw() < 0.02:
            script.st.append((date(year, 5, 1), date(year + 1, 4, 30)))
    if stock.delisted:
        script.halts.append((stock.delisted, stock.delisted))
    return script


def _limits(symbol: str, sessions: Sequence[date], st: Sequence[_Spell]) -> _Ints:
    """Return each session's limit, in percent."""
    limits = np.full(len(sessions), 10, np.int64)
    for first, last in st:
        limits[_places(sessions, (first, min(last, _later(_ST_WIDENED, -1))))] = 5
    if symbol.startswith(("30", "68")):
        limits[bisect_left(sessions, _CHINEXT_WIDENED) if symbol.startswith("30") else 0 :] = 20
    return limits


def _moves(
    draws: _Floats, limits: _Ints, steps: _Floats, trends: Sequence[tuple[slice, float]]
) -> tuple[_Floats, _Ints]:
    """Return each day's move from its reference price, and 1 or -1 where it ends at a limit."""
    at_limit = (draws[2] < _LIMIT_CHANCE).astype(np.int64) - (draws[2] > 1 - _LIMIT_CHANCE)
    at_limit[:_SETTLING_SESSIONS] = 0
    noise = _SWING * (draws[0] - draws[1])
    fading = _MEMORY ** np.arange(len(steps))
    level = ((noise + steps + np.log1p(at_limit * limits / 100)) / fading).cumsum() * fading
    moves = np.expm1(noise - (1 - _MEMORY) * level)
    for days, move in trends:
        moves[days], at_limit[days] = move + noise[days] / 4, int(move)
    widest = limits * (_USUAL_SHARE_OF_LIMIT / 100)
    return np.where(at_limit, at_limit * limits / 100, moves.clip(-widest, widest)), at_limit


def _open_high_low(references: _Ints, closes: _Ints, limits: _Ints, draws: _Floats) -> tuple[_Floats, ...]:
    lowest, highest = ((references * (100 + side * limits) + 50) // 100 for side in (-1, 1))
    opens = np.rint(references * (1 + _SWING * 0.3 * (draws[3] - 0.5)))
    highs = np.floor(np.maximum(opens, closes) * (1 + _SWING * 0.3 * draws[4]))
    lows = np.ceil(np.minimum(opens, closes) * (1 - _SWING * 0.3 * draws[5]))
    return opens, np.minimum(highs, highest), np.maximum(lows, lowest)
