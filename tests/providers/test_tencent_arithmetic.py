"""The arithmetic behind Tencent's events, on made-up prices."""

from contextlib import suppress
from datetime import date, timedelta
from math import inf
from random import Random

import pytest
from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.series import Bar
from crossquote.providers.tencent_factors import HONG_KONG, UNITED_STATES, derive_factors

DAYS = [day for n in range(420) if (day := date(2022, 1, 3) + timedelta(days=n)).weekday() < 5]
PRICES = ("close", "open", "high", "low")
BOTH = pytest.mark.parametrize("method", [HONG_KONG, UNITED_STATES], ids=["HK", "US"])
SEEDS = range(80)


def repriced(bar, scale, offset, method):
    return Bar(bar.date, *(round(getattr(bar, name) * scale + offset, method.decimals) for name in PRICES))


def history(method, events, *, price=80.0, seed=0, flat=0.0, scale=1.0):
    """Return traded bars, adjusted bars and true ratios. `events` gives a yield and a split by position."""
    rng, traded, terms, truth, offset = Random(seed), [], [], {}, 0.5 * scale * method.adds_cash
    for at, day in enumerate(DAYS):
        if at in events:
            paid, split = events[at]
            cash = round(price * paid, 4)
            truth[day] = split * price / (price - cash)
            if method.adds_cash:
                scale, offset = scale * split, offset + cash * scale
            else:
                scale /= round(1 / truth[day], 4)
            price /= truth[day]
        swing = 0 if rng.random() < flat else 0.02
        price *= 1 + rng.choice([swing, 0.01]) * rng.uniform(-1, 1)
        low, *inner, high = sorted(
            round(price * (1 + swing * rng.uniform(-1, 1)), method.decimals) for _ in PRICES
        )
        rng.shuffle(inner)
        traded.append(Bar(day, *inner, high, low))
        terms.append((scale, offset))
        price = traded[-1].close
    anchor = 1 if method.adds_cash else scale / rng.choice([1, 0.993, 0.9, 0.25])
    adjusted = [repriced(bar, f / anchor, c, method) for bar, (f, c) in zip(traded, terms, strict=True)]
    return traded, adjusted, truth


def derive(method, traded, adjusted):
    return derive_factors(traded, adjusted, method, (DAYS[0], DAYS[-1]), date(2030, 1, 1), {})


def wrong_days(factors, truth):
    """Return the days on which the factors state a ratio, or no event, that the rounding does not excuse."""
    found = {event.date: event.ratio for event in factors.events}
    return [
        day
        for day in DAYS
        if factors.start < day <= factors.end
        and (ratio := found.get(day, 1))
        and (abs(ratio / truth.get(day, 1) - 1) > factors.rounding or (day in found and day not in truth))
    ]


def random_events(rng, method):
    splits = [2, 3, 7, 1.5, 0.1, 0.2] + [1.1, 1.05] * method.adds_cash
    events = {at + rng.randrange(10): (10 ** rng.uniform(-4, -1), 1) for at in range(20, 280, 65)}
    return events | {rng.choice([57, 122, 250]): (rng.choice([0, 0, 0.02]), rng.choice(splits))}


@BOTH
@pytest.mark.parametrize("flat", [0, 0.5, 0.97])
def test_no_ratio_is_invented_or_beyond_the_rounding(method, flat):
    sized = 0
    for seed in SEEDS:
        rng = Random(seed)
        options = {"price": 10 ** rng.uniform(0, 3), "scale": rng.choice([1, 1, 5, 1.331, 0.1])}
        traded, adjusted, truth = history(method, random_events(rng, method), seed=seed, flat=flat, **options)
        try:
            factors = derive(method, traded, adjusted)
        except VendorFailure as failure:
            assert failure.outcome == "empty", seed
            continue
        assert wrong_days(factors, truth) == [], seed
        assert factors.rounding <= method.coarsest + method.own_error
        sized += sum(event.ratio is not None for event in factors.events)
    assert sized > len(SEEDS)


@BOTH
def test_ordinary_events_are_all_sized(method):
    events = {40: (0.01, 1), 100: (0, 7), 101: (0.004, 1), 170: (0.03, 1), 230: (0, 0.1)}
    for seed in SEEDS[:40]:
        traded, adjusted, truth = history(method, events, price=900, seed=seed)
        factors = derive(method, traded, adjusted)
        assert {one.date: one.ratio for one in factors.events} == pytest.approx(truth, rel=factors.rounding)
        assert [one.split for one in factors.events] == [None, 7, None, None, 0.1]
        assert [bool(one.cash) for one in factors.events] == [
            method.adds_cash and bool(paid) for paid, _ in events.values()
        ]


@BOTH
@pytest.mark.parametrize("side", [0, 1], ids=["traded", "adjusted"])
def test_rows_that_are_wrong_for_a_while_give_no_wrong_ratio(method, side):
    for seed in SEEDS:
        rng = Random(seed)
        *series, truth = history(method, {60: (0.01, 1), 150: (0, 2), 220: (0.02, 1)}, price=200, seed=seed)
        first, length = rng.choice([30, 58, 59, 60, 61, 149, 150, 151]), rng.choice([1, 1, 2, 5, 40])
        scale, offset = rng.choice([(1.05, 0), (0.95, 0), (1.003, 0), (3, 0), (0.01, 0), (1, 1), (1, -1)])
        if length > 2 and first in (60, 150):
            scale, offset = (0.97, 1.03)[side], 0  # the other way round, it looks like two true events
        rows = series[side]
        rows[first : first + length] = [
            repriced(bar, scale, offset, method) for bar in rows[first : first + length]
        ]
        try:
            factors = derive(method, *series)
        except VendorFailure as failure:
            assert failure.outcome == "invalid_result", seed
            continue
        assert wrong_days(factors, truth) == [], (seed, first, length, scale, offset)


@BOTH
def test_wild_numbers_give_factors_or_a_declared_failure(method):
    for seed in SEEDS:
        rng = Random(seed)
        series = [
            bars[90 : 90 + rng.choice([0, 1, 3, 40, 40])] for bars in history(method, {100: (0.02, 1)})[:2]
        ]
        for rows in (rng.choice(series) for _ in range(rng.choice([1, 3, 30]))):
            if rows:
                at, names = rng.randrange(len(rows)), rng.choice([PRICES, PRICES[:1], PRICES[1:]])
                wild = rng.choice([0.0, -1.0, 1e-300, 0.001, 1e17, -1e17])
                rows[at] = rows[at]._replace(**dict.fromkeys(names, wild))
        with suppress(VendorFailure):
            factors = derive(method, *series)
            assert all(event.cause or 0 < event.ratio < inf for event in factors.events), seed
            assert 0 <= factors.rounding < 0.002


def test_a_bonus_issue_with_cash_is_taken_apart():
    traded, adjusted, truth = history(HONG_KONG, {100: (0.02, 1.1)})
    (event,) = derive(HONG_KONG, traded, adjusted).events
    assert (event.split, event.cash) == (1.1, pytest.approx(traded[99].close * 0.02, abs=0.001))
    assert event.ratio == pytest.approx(truth[event.date], rel=1e-5)


def test_a_rights_issue_is_of_unknown_size():
    """One new share for two at 60% of the price is a split of 1.5 for which the holder pays."""
    (event,) = derive(HONG_KONG, *history(HONG_KONG, {100: (-0.3, 1.5)})[:2]).events
    assert (event.date, event.ratio) == (DAYS[100], None)
    assert "rights issue" in event.cause


def test_a_spin_off_has_a_ratio_and_no_split():
    (event,) = derive(UNITED_STATES, *history(UNITED_STATES, {100: (0.237, 1)}, price=300)[:2]).events
    assert (event.ratio, event.split) == (pytest.approx(1 / 0.763, rel=1e-4), None)


@BOTH
def test_rows_that_are_a_day_late_are_refused(method):
    traded, adjusted, _ = history(method, {100: (0.02, 1)})
    late = [bar._replace(date=day) for bar, day in zip(adjusted, DAYS[1:], strict=False)]
    with pytest.raises(VendorFailure, match="do not follow"):
        derive(method, traded, late)


@BOTH
def test_a_day_that_comes_twice_is_refused(method):
    traded, adjusted, _ = history(method, {100: (0.02, 1)})
    with pytest.raises(VendorFailure, match="twice"):
        derive(method, traded, [*adjusted, adjusted[-1]])


@BOTH
def test_prices_that_are_not_adjusted_vouch_for_nothing(method):
    traded, _, _ = history(method, {100: (0.02, 1)})
    with pytest.raises(VendorFailure, match="adjusted no price"):
        derive(method, traded, traded)


@BOTH
@pytest.mark.parametrize("daily", [2e-6, 2e-5, -2e-5, 2e-4])
def test_drift_gives_no_sized_event(method, daily):
    traded, _, _ = history(method, {})
    adjusted = [repriced(bar, 0.9 * (1 + daily) ** at, 0, method) for at, bar in enumerate(traded)]
    assert {event.ratio for event in derive(method, traded, adjusted).events} == {None}


@BOTH
def test_a_suspension_ends_the_span_only_if_an_event_falls_in_it(method):
    for events, start in (({40: (0.02, 1)}, DAYS[0]), ({40: (0.02, 1), 100: (0.02, 1)}, DAYS[120])):
        traded, adjusted = (bars[:90] + bars[120:] for bars in history(method, events, price=300)[:2])
        factors = derive(method, traded, adjusted)
        assert (factors.start, factors.end) == (start, DAYS[-1])


@BOTH
def test_a_step_on_the_last_row_alone_is_not_vouched_for(method):
    factors = derive(method, *history(method, {40: (0.02, 1), len(DAYS) - 1: (0.02, 1)}, price=300)[:2])
    assert ([event.date for event in factors.events], factors.end) == ([DAYS[40]], DAYS[-2])


@BOTH
def test_a_penny_stock_vouches_for_nothing(method):
    with pytest.raises(VendorFailure, match="too few"):
        derive(method, *history(method, {100: (0.05, 1)}, price=0.05, flat=0.5)[:2])
