"""Eastmoney lists a fund's payouts and splits without their sizes, and at times does not list them."""

import json
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from math import prod
from random import Random

import pytest
from crossquote.sandbox import Bar, Event, Fault, Listing
from support.command import crossquote
from support.loopback import loopback_settings, write_settings
from support.samples import SAMPLES, needs_samples

TEXT = re.compile(r'("unitMoney":\s*")([^"]+)')
WORDINGS = {
    "as recorded": lambda text: text,
    "per ten units": lambda text: re.sub(
        r"每份派现金([\d.]+)", lambda found: f"每10份派现金{float(found[1]) * 10:.4f}", text
    ),
    "without numbers": lambda text: re.sub(r"[\d.]+", "", text).replace("每份派", "每10份派"),
    "blank": lambda text: "",
}
every_wording = pytest.mark.parametrize("wording", WORDINGS)
todays_wordings = pytest.mark.parametrize("wording", ["without numbers", "blank"])
YEAR = ("2024-01-01", "2024-12-31")
PAYDAY = date(2024, 9, 10)


def reworded(script, wording):
    return TEXT.sub(lambda found: found[1] + WORDINGS[wording](found[2]), script.decode()).encode()


def blank_the_text(vendors):
    vendors.rewrite("eastmoney", lambda reply: [replace(reply, body=reworded(reply.body, "blank")).encode()])


def serve(vendors, script, wording="as recorded"):
    """Only the script can be read, so that it alone must settle each event."""
    vendors.replay("eastmoney", reworded(script, wording), only="script")
    vendors.set_fault("eastmoney", Fault("error", only="table"))


def script_of(code, variables):
    statements = {"fS_code": code, "fS_name": "A fund"} | variables
    return "".join(f"var {k} = {json.dumps(v, ensure_ascii=False)};" for k, v in statements.items()).encode()


def read(gateway, symbol, start, end):
    history = gateway.nav_history if symbol.endswith(".OF") else gateway.price_history
    return history(symbol, start, end, metrics=["period_return"], cache="refresh")


def gain(answer):
    return answer.metrics["period_return"].value


def listed(answer):
    return [(event.date, event.cash, event.split) for event in answer.events]


def look_ups(vendors):
    return sum(seen.operation == "table" for seen in vendors.requests("eastmoney"))


def true_gain(listing, start, end):
    navs = {bar.date: bar.close for bar in listing.bars}
    base, last = max(day for day in navs if str(day) < start), max(day for day in navs if str(day) <= end)
    events = (event for event in listing.events if base < event.date <= last)
    return navs[last] / navs[base] * prod(event.split + event.cash / navs[event.date] for event in events) - 1


def recorded_161725():
    return (SAMPLES / "akshare" / "pingzhongdata_161725_20260227.js").read_bytes()


@needs_samples
@every_wording
def test_161725_lost_47_percent_from_2021_to_2025(connect, vendors, wording):
    serve(vendors, recorded_161725(), wording)
    answer = read(connect("eastmoney"), "161725.OF", "2021-01-01", "2025-12-31")

    assert (answer.status, round(gain(answer), 3)) == ("available", -0.470)
    assert [event.cash for event in answer.events] == [0.012, 0.028, 0.045]


@needs_samples
@todays_wordings
def test_every_year_of_161725_has_the_return_that_its_true_text_gives(connect, vendors, wording):
    def years():
        return [read(gateway, "161725.OF", f"{year}-01-01", f"{year}-12-31") for year in range(2016, 2026)]

    gateway = connect("eastmoney")
    serve(vendors, recorded_161725())
    truth = years()
    serve(vendors, recorded_161725(), wording)
    for answer, true in zip(years(), truth, strict=True):
        assert 1 + gain(answer) == pytest.approx(1 + gain(true), rel=5e-5)
        for event, real in zip(answer.events, true.events, strict=True):
            assert (event.date, event.cash) == (real.date, real.cash)
            assert event.ratio == pytest.approx(real.ratio, rel=6e-5)


@needs_samples
def test_the_recorded_table_with_its_events_removed_gives_the_same_returns(connect, vendors):
    def four_years(table):
        vendors.replay("eastmoney", table, only="table")
        return gain(read(gateway, "161725.OF", "2016-01-01", "2019-12-31"))

    gateway = connect("eastmoney")
    vendors.replay("eastmoney", b"", status=404, only="script")
    table = (SAMPLES / "akshare" / "lsjz_161725_full_20200303.reformatted.json").read_bytes()
    blank = re.sub(rb'("FH(?:FCZ|FCBZ|SP)": ")[^"]*', rb"\1", table)
    assert four_years(blank) == pytest.approx(four_years(table), rel=2e-4)


@needs_samples
@every_wording
def test_the_payout_of_april_2006_counts_whatever_its_text(connect, vendors, wording):
    variables = json.loads((SAMPLES / "faults" / "fund_000001_2006.json").read_bytes())
    serve(vendors, script_of("000001", variables), wording)
    answer = read(connect("eastmoney"), "000001.OF", "2006-04-01", "2006-04-30")
    assert (round(gain(answer), 4), listed(answer)) == (0.1730, [(date(2006, 4, 21), 0.02, None)])


@needs_samples
@todays_wordings
def test_real_etf_navs_with_made_up_events_keep_their_returns(connect, vendors, wording):
    """The recording has only unit NAVs. The stand-in derives the other figures from these events."""
    gateway = connect("eastmoney")
    events = [
        Event(date(2024, 1, 18), 0.069),
        Event(date(2024, 7, 1), 0, 1.037095),
        Event(date(2025, 6, 18), 0.008),
    ]
    if wording == "blank":
        blank_the_text(vendors)
    for fund in json.loads((SAMPLES / "truth" / "etf_nav_eastmoney_incl_510300.json").read_bytes())["funds"]:
        navs = zip(map(date.fromisoformat, fund["navDates"]), fund["nav"], strict=True)
        bars = [Bar(day, None, None, None, nav, None, None) for day, nav in navs]
        vendors.market.add(listing := Listing(f"{fund['code']}.OF", "fund", "Made up", bars, events))
        for year in (YEAR, ("2025-01-01", "2025-12-31")):
            assert gain(read(gateway, listing.symbol, *year)) == pytest.approx(
                true_gain(listing, *year), abs=1e-6
            )


def made_up_fund(vendors, *events, weekly=False):
    """It is launched in 2023, and values itself on the weekends that end a half year too."""
    sessions = [day for day in vendors.market.sessions["CN"] if 2023 <= day.year <= 2024]
    days = {day for day in sessions if not weekly or day.weekday() == 4}
    days |= {
        sessions[0],
        date(2023, 12, 31),
        date(2024, 6, 30),
        date(2024, 12, 31),
        *(one.date for one in events),
    }
    by_day, draw, nav, bars = {event.date: event for event in events}, Random(1).uniform, 1.0, []
    for day in sorted(days):
        event = by_day.get(day, Event(day))
        nav = round((nav * (1 + draw(-0.01, 0.012) * bool(bars)) - event.cash) / event.split, 4)
        bars.append(Bar(day, None, None, None, nav, None, None))
    vendors.market.add(listing := Listing("161100.OF", "fund", "Made up", bars, list(events)))
    return listing


def made_up_script(listing, change=lambda rows: None):
    """`change` gets the rows by day, each with `y`, `equityReturn`, `unitMoney` and `cumulative`."""
    events, units, paid, rows = {event.date: event for event in listing.events}, 1, 0, {}
    for before, bar in pairwise([listing.bars[0], *listing.bars]):
        event = events.get(bar.date, Event(bar.date))
        paid, units = paid + units * event.cash, units * event.split
        texts = [f"分红：每份派现金{event.cash}元"] * bool(event.cash)
        texts += [f"拆分：每份基金份额折算{event.split}份"] * (event.split != 1)
        rows[bar.date] = {
            "x": int(datetime.fromisoformat(f"{bar.date}T00:00+08:00").timestamp()) * 1000,
            "y": bar.close,
            "equityReturn": round(((bar.close * event.split + event.cash) / before.close - 1) * 100, 2),
            "unitMoney": "；".join(texts),
            "cumulative": round(bar.close * units + paid, 4),
        }
    change(rows)
    cumulative = [[row["x"], row.pop("cumulative")] for row in rows.values()]
    return script_of(
        listing.code, {"Data_netWorthTrend": list(rows.values()), "Data_ACWorthTrend": cumulative}
    )


HISTORIES = {
    "a payout": [Event(PAYDAY, 0.023)],
    "a tiny payout": [Event(PAYDAY, 0.001)],
    "a split": [Event(PAYDAY, split=2)],
    "units merged": [Event(PAYDAY, split=0.37094933)],
    "a payout after a split": [Event(date(2023, 5, 11), split=0.37094933), Event(PAYDAY, 0.069)],
    "a payout on the day after a split": [Event(date(2024, 9, 9), split=3), Event(PAYDAY, 0.011)],
    "both on one day": [Event(PAYDAY, 0.05, 1.5)],
    "a payout after a weekend row": [Event(date(2024, 7, 1), 0.04)],
    "a payout after a holiday": [Event(date(2024, 10, 8), 0.04)],
}


@every_wording
@pytest.mark.parametrize("history", HISTORIES)
def test_the_script_alone_gives_the_return(connect, vendors, history, wording):
    fund = made_up_fund(vendors, *HISTORIES[history])
    serve(vendors, made_up_script(fund), wording)
    answer = read(connect("eastmoney"), fund.symbol, *YEAR)
    assert (answer.status, gain(answer)) == ("available", pytest.approx(true_gain(fund, *YEAR), abs=1e-4))


@todays_wordings
@pytest.mark.parametrize("history", HISTORIES)
def test_with_the_table_each_event_has_its_exact_cash_and_split(connect, vendors, history, wording):
    fund = made_up_fund(vendors, *HISTORIES[history])
    if wording == "blank":
        blank_the_text(vendors)
    answer = read(connect("eastmoney"), fund.symbol, *YEAR)

    events = [event for event in fund.events if event.date.year == 2024]
    assert listed(answer) == [
        (one.date, one.cash or None, None if one.split == 1 else one.split) for one in events
    ]
    assert gain(answer) == pytest.approx(true_gain(fund, *YEAR), abs=1e-6)
    assert look_ups(vendors) <= len(events)


def test_payouts_cost_no_request_beyond_the_script(connect, vendors):
    fund = made_up_fund(vendors, *(Event(date(2024, month, 19), 0.0123) for month in (1, 2, 3, 4, 6, 7, 8)))
    answer = read(connect("eastmoney"), fund.symbol, *YEAR)
    assert ([event.cash for event in answer.events], look_ups(vendors)) == ([0.0123] * 7, 0)


@todays_wordings
def test_a_weekly_publisher_without_daily_returns_keeps_its_payout(connect, vendors, wording):
    def without_returns(rows):
        for row in rows.values():
            row["equityReturn"] = 0

    fund = made_up_fund(vendors, Event(date(2024, 9, 13), 0.03), weekly=True)
    serve(vendors, made_up_script(fund, without_returns), wording)
    answer = read(connect("eastmoney"), fund.symbol, *YEAR)
    assert listed(answer) == [(date(2024, 9, 13), 0.03, None)]
    assert gain(answer) == pytest.approx(true_gain(fund, *YEAR), abs=1e-6)


def on(day, **values):
    return lambda rows: rows[day].update(values)


def raised(field, by, first, last=None):
    def change(rows):
        for day, row in rows.items():
            row[field] = round(row[field] + by * (first <= day <= (last or first)), 4)

    return change


def listed_a_day_early(rows):
    rows[PAYDAY - timedelta(days=1)]["unitMoney"], rows[PAYDAY]["unitMoney"] = "分红：每10份派现金元", ""


OTHER_DAY = date(2024, 3, 13)
SLIPS = {
    "a size ten times too large": on(PAYDAY, unitMoney="分红：每份派现金0.3元"),
    "a payout that never was": on(OTHER_DAY, unitMoney="分红：每份派现金0.05元"),
    "a split that never was": on(OTHER_DAY, unitMoney="拆分：每份基金份额折算份"),
    "unknown words": on(PAYDAY, unitMoney="某种未知事件"),
    "listed a day early": listed_a_day_early,
    "one wrong cumulative NAV": raised("cumulative", 0.1, OTHER_DAY),
    "one wrong daily return": raised("equityReturn", 1, OTHER_DAY),
    "a daily return without the payout": raised("equityReturn", -2.3, PAYDAY),
    "a cumulative NAV that steps a day late": raised("cumulative", -0.03, PAYDAY),
    "a missing row": lambda rows: rows.pop(OTHER_DAY),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_two_of_the_funds_figures_outvote_the_third(connect, vendors, slip):
    fund = made_up_fund(vendors, Event(PAYDAY, 0.03))
    serve(vendors, made_up_script(fund, SLIPS[slip]))
    answer = read(connect("eastmoney"), fund.symbol, *YEAR)
    assert listed(answer) == [(PAYDAY, 0.03, None)]
    assert gain(answer) == pytest.approx(true_gain(fund, *YEAR), abs=1e-6)


@pytest.mark.parametrize("paid", [0.03, 0])
def test_a_step_that_only_the_cumulative_nav_shows_is_settled_by_the_table(connect, vendors, paid):
    def only_the_step(rows):
        raised("cumulative", 0.03 - paid, PAYDAY, date.max)(rows)
        move = rows[PAYDAY]["y"] / rows[PAYDAY - timedelta(days=1)]["y"] - 1
        rows[PAYDAY].update(unitMoney="", equityReturn=round(move * 100, 2))

    gateway, fund = connect("eastmoney"), made_up_fund(vendors, Event(PAYDAY, paid))
    serve(vendors, made_up_script(fund, only_the_step))
    assert PAYDAY in [event.date for event in read(gateway, fund.symbol, *YEAR).events if event.ratio is None]
    vendors.set_fault("eastmoney")
    assert gain(read(gateway, fund.symbol, *YEAR)) == pytest.approx(true_gain(fund, *YEAR), abs=1e-6)


@pytest.mark.parametrize("fault", ["blocked", "silent", "malformed", "wrong_instrument"])
def test_a_failing_table_costs_neither_the_navs_nor_the_return(connect, vendors, fault):
    fund = made_up_fund(vendors, Event(PAYDAY, split=1.494202845))
    vendors.set_fault("eastmoney", Fault(fault, only="table"))
    answer = read(connect("eastmoney", routing={"deadline": 3}), fund.symbol, *YEAR)
    assert (answer.status, gain(answer)) == ("available", pytest.approx(true_gain(fund, *YEAR), abs=1e-4))
    assert look_ups(vendors) == 1


@todays_wordings
def test_an_etfs_price_return_has_the_payout_that_its_nav_shows(connect, vendors, wording):
    if wording == "blank":
        blank_the_text(vendors)
    answer = read(connect("tencent", "eastmoney"), "510300.SH", *YEAR)

    etf = vendors.market.listing("510300.SH")
    (payout,) = (event for event in etf.events if event.date.year == 2024)
    base, before, last = (
        [bar.close for bar in etf.bars if bar.date < day][-1]
        for day in (date(2024, 1, 1), payout.date, date(2025, 1, 1))
    )
    assert listed(answer) == [(payout.date, payout.cash, None)]
    assert gain(answer) == pytest.approx(last / base * before / (before - payout.cash) - 1, abs=1e-6)


def test_the_command_line_gives_the_same_return(vendors, home):
    fund = made_up_fund(vendors, Event(date(2024, 3, 13), split=2), Event(PAYDAY, 0.03))
    write_settings(home / "config.toml", loopback_settings(vendors, ["eastmoney"]))
    options = ("--start", YEAR[0], "--end", YEAR[1], "--metrics", "period_return", "--format", "json")
    answer = json.loads(crossquote("nav", fund.symbol, *options).stdout)
    assert answer["metrics"]["period_return"]["value"] == pytest.approx(true_gain(fund, *YEAR), abs=1e-6)
