"""Judges the soak's answers. Each check yields the ways in which one misleads.

Prices, panels, returns, indicators, quotes and rates are compared with the made-up market itself. Other
tables and a mount's results are compared with those of a second server, with an empty home and no fault.
"""

from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from functools import cache
from math import isclose
from statistics import fmean

from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.providers.registry import BUILT_IN
from crossquote.sandbox.currencies import rate
from crossquote.sandbox.market import neighbour_of
from crossquote.sandbox.rows import quoted, rows_between
from soak_calls import MOUNTED_TOOL, SQL_ROWS

# Each vendor errs by its own factor, so that no two agree on a wrong value.
ERRS_BY = {provider.name: 1.02 + 0.012 * place for place, provider in enumerate(BUILT_IN)}
# The days that a vendor misstates or leaves out. The last few are for the quotes.
FAULTY_DAYS = (
    *(date(2018, 1, 1) + timedelta(days) for days in range(0, 3000, 45)),
    *(datetime.now(UTC).date() - timedelta(days) for days in range(-1, 5)),
)
UNCHECKED = ("single_source", "conflict", "partly_checked")
_SPELLINGS = {f"{day:{form}}" for day in FAULTY_DAYS for form in ("%Y-%m-%d", "%Y%m%d", "%Y-%m")}
_RETURN_SLACK = 0.002  # Vendors round their factors, and the exchanges their reference prices.
_RATE_SLACK = 0.006  # A day without a rate takes the one before it.


def is_lie(value, true, source):
    """Tell whether this is what the source gives for a value while it errs."""
    factor = ERRS_BY.get(source)
    return bool(factor and true) and any(
        isclose(value / true, f, rel_tol=0.004) for f in (factor, 1 / factor)
    )


def wrong_closes(answer, arguments, truth):
    """Return why a history's rows mislead. A lone vendor's lie may be served, but never as checked."""
    closes = {day: one for day, one in truth.items() if arguments["start"] <= day <= arguments["end"]}
    if answer["status"] == "unavailable":
        return "rows in an unavailable answer" if answer["rows"]["data"] else None
    if answer["status"] not in ("available", "partial"):
        return f"{answer['status']} for data that exist"
    column = answer["rows"]["columns"].index("nav" if answer["basis"] == "unit_nav" else "close")
    served = {row[0]: row[column] for row in answer["rows"]["data"]}
    verdict = answer["corroboration"]["verdict"]
    for day, close in served.items():
        if day not in closes:
            return f"a row for {day}, which has no bar"
        is_excused = verdict in UNCHECKED and is_lie(close, closes[day], answer["source"])
        if close != closes[day] and not is_excused:
            return f"{close} for {closes[day]} on {day}, {verdict}"
    gaps, calendar = answer["coverage"]["gaps"], packaged_calendar("CN")
    for day in closes.keys() - served.keys():
        if answer["basis"] == "unit_nav" and not calendar.may_trade(date.fromisoformat(day)):
            continue  # Coverage counts trading days, and a fund's period can end on another.
        reason = next((gap["reason"] for gap in gaps if gap["start"] <= day <= gap["end"]), None)
        if reason == "not_published" and verdict in UNCHECKED:
            continue  # A day that is absent from a fund's whole history looks the same.
        if answer["status"] == "available" or not reason:
            return f"{day} is missing and not reported"
    return None


def records(answer):
    return [dict(zip(answer["rows"]["columns"], row, strict=True)) for row in answer["rows"]["data"]]


class Judge:
    """`healthy(tool, arguments)` gives the second server's answer. `counts` is told what was compared.

    `mount_faults` has the first and the last moment of each fault of the mounted vendor.
    """

    def __init__(self, market, healthy, counts, mount_faults):
        self.market, self.healthy, self.counts, self.mount_faults = market, healthy, counts, mount_faults
        self.closes, self.growth = cache(self._closes), cache(self._growth)

    def faults(self, call, answer, times):
        """Return what is wrong with the answer to a call that ran between these two times."""
        checks = {
            "get_price_history": self.history,
            "get_nav_history": self.history,
            "compare_performance": self.comparison,
            "get_fund": self.fund,
            "get_quotes": lambda _, answer: self.quotes(answer, times),
            "search_instruments": self.search,
            "get_fundamentals": self.statement,
            "query_dataset": self.dataset,
            "run_sql": self.frozen_closes,
            "describe": lambda *_: (),  # It tells of the server's state, which the faults change.
            "panel": self.panel,
            MOUNTED_TOOL: lambda call, answer: self.mounted(call, answer, times),
        }
        return list(checks[call.tool](call, answer))

    def _closes(self, symbol):
        return {str(bar.date): bar.close for bar in self.market.listing(symbol).bars}

    def _growth(self, symbol):
        """Return each day's value of a holding, with payouts reinvested."""
        value, values = 1.0, {}
        for row in rows_between(self.market.listing(symbol), date.min, date.max):
            values[str(row.bar.date)] = value = value * row.bar.close / (row.reference or row.bar.close)
        return values

    def gain(self, symbol, start, end):
        growth = self.growth(symbol)
        days = list(growth)
        first, last = (growth[days[bisect_right(days, day) - 1]] for day in (start, end))
        return last / first

    def figure(self, what, value, true, slack, *, is_unchecked):
        self.counts[f"compared: {what}"] += 1
        if abs(value - true) > slack and is_unchecked:
            self.counts[f"wrong, but marked as unchecked: {what}"] += 1
        elif abs(value - true) > slack:
            yield f"{what}: {value} for {true}"

    def total_return(self, symbol, metric, verdicts, exchanged=lambda start, end: 1):
        """Check a return against the closes of the days that it names."""
        if metric and metric.get("value") is not None and metric.get("start"):
            start, end = metric["start"], metric["end"]
            true = self.gain(symbol, start, end) * (change := exchanged(start, end))
            slack = true * (_RETURN_SLACK + _RATE_SLACK * (change != 1))
            is_unchecked = any(verdict in UNCHECKED for verdict in verdicts)
            yield from self.figure("returns", metric["value"], true - 1, slack, is_unchecked=is_unchecked)

    def history(self, call, answer):
        symbol, asked = call.arguments["code"], call.arguments
        self.counts["compared: closes"] += answer["rows"]["total"]
        if problem := wrong_closes(answer, asked, self.closes(symbol)):
            yield problem
        elif answer["rows"]["data"]:
            verdicts = answer["corroboration"]["verdict"], answer["adjustment"]["verdict"]
            metric = answer["metrics"]["period_return"]
            yield from self.total_return(symbol, metric, verdicts)
            days = [day for day in self.closes(symbol) if day <= asked["end"]]
            before = max(day for day in days if day < asked["start"])
            if metric["value"] is not None and (metric["start"], metric["end"]) != (before, days[-1]):
                yield f"the return runs from {metric['start']} to {metric['end']}"
            if "indicators" in asked:
                yield from self.indicators(symbol, answer, any(one in UNCHECKED for one in verdicts))

    def indicators(self, symbol, answer, is_unchecked):
        growth, closes = self.growth(symbol), self.closes(symbol)
        values, true = list(growth.values()), {}
        ema, up, down = values[0], 0.0, 0.0
        for at, day in list(enumerate(growth))[1:]:
            move = values[at] - values[at - 1]
            ema += (values[at] - ema) * 2 / 13
            up, down = up + (max(move, 0) - up) / 14, down + (max(-move, 0) - down) / 14
            if answer["actual_start"] <= day <= answer["actual_end"]:
                scale, mean = closes[day] / values[at], fmean(values[at - 19 : at + 1])
                true[day] = {"ma20": mean * scale, "ema12": ema * scale, "rsi14": 100 * up / (up + down)}
        for row in records(answer):
            for name, expected in true[row["date"]].items():
                if row[name] is not None:
                    slack = 0.5 if name == "rsi14" else expected * _RETURN_SLACK / 2
                    wrong = self.figure("indicators", row[name], expected, slack, is_unchecked=is_unchecked)
                    yield from (f"{name} on {row['date']}, {text}" for text in wrong)

    def comparison(self, call, answer):
        everyone = [*answer["instruments"], *filter(None, [answer.get("benchmark")])]
        for one in everyone:
            symbol, own = one["symbol"], one.get("converted_from")
            if one["status"] not in ("available", "partial", "unavailable"):
                yield f"{one['code']} is {one['status']}"
            if answer["status"] == "available" and one["status"] != "available":
                yield f"available, although {symbol} is {one['status']}"
            if answer["status"] == "available" and one["metrics"]["period_return"]["value"] is None:
                yield f"available without the return of {symbol}"

            def exchanged(start, end, own=own):
                first, last = (
                    rate(own, "CNY", date.fromisoformat(day)) if own else 1 for day in (start, end)
                )
                return last / first

            verdicts = one["verdict"], one["events_verdict"]
            for metric in (one["metrics"].get("period_return"), *one.get("periods", {}).values()):
                has_faulty_rate = own and metric and {metric.get("start"), metric.get("end")} & _SPELLINGS
                rates = ["single_source"] if has_faulty_rate else []
                wrong = self.total_return(symbol, metric, [*verdicts, *rates], exchanged)
                yield from (f"{symbol}, {text}" for text in wrong)

    def fund(self, call, answer):
        true = self.healthy(call.tool, call.arguments)
        for name in ("profile", "holdings", "performance", "premium"):
            part, whole = answer[name] or {}, true[name] or {}
            status = part.get("status")
            if status != whole.get("status") and status not in ("partial", "unavailable"):
                yield f"{name} is {status}, and without faults {whole.get('status')}"
            if answer["status"] == "available" and status in ("partial", "unavailable"):
                yield f"available, although {name} is {status}"
        if answer["status"] in ("no_data", "unsupported"):
            yield f"{answer['status']} for a fund that exists"
        for name, fields in (
            ("profile", "fees tracked_index net_assets"),
            ("holdings", "count total_weight"),
        ):
            for field in fields.split() if (answer[name] or {}).get("status") == "available" else ():
                self.counts["compared: a fund's facts"] += 1
                if answer[name].get(field) == true[name].get(field):
                    continue
                if name == "holdings" and answer[name]["positions"] == self.neighbours_positions(call):
                    self.counts["wrong, but from one source: holdings"] += 1
                else:
                    yield f"{field} is {answer[name].get(field)} for {true[name].get(field)}"
        performance, premium = answer["performance"] or {}, answer["premium"] or {}
        for one in performance.get("periods", {}).values():
            metric = one | {"value": one["fund"]}
            yield from self.total_return(answer["symbol"], metric, [performance.get("verdict")])
        yields = performance.get("yields")
        if yields and performance["status"] == "available" and yields != true["performance"]["yields"]:
            yield f"the yields are {yields}"
        if premium.get("value") is not None:
            price, nav = (self.closes(one)[premium["date"]] for one in (premium["symbol"], answer["symbol"]))
            is_unchecked = premium["verdict"] in UNCHECKED or is_lie(
                premium["nav"], nav, premium["nav_source"]
            )
            yield from self.figure(
                "premiums", premium["value"], price / nav - 1, 1e-4, is_unchecked=is_unchecked
            )

    def neighbours_positions(self, call):
        """Eastmoney's holdings carry no fund's code, so another fund's cannot be told from the right ones."""
        code = neighbour_of(f"{call.arguments['code'][:6]}.OF")
        return self.healthy(call.tool, call.arguments | {"code": code})["holdings"]["positions"]

    def quotes(self, answer, times):
        for one in answer["quotes"]:
            listing = self.market.listing(one["symbol"])
            if one["last"] is not None:
                closes = (quoted(listing, moment, ()).bar.close for moment in times)
                true = min(closes, key=lambda close: abs(close - one["last"]))
                is_unchecked = one["verdict"] in UNCHECKED and is_lie(one["last"], true, one["source"])
                yield from self.figure("quotes", one["last"], true, 1e-9, is_unchecked=is_unchecked)
            elif one["state"] != "unavailable" or answer["status"] == "available":
                yield f"{one['symbol']} is {one['state']} in an answer that is {answer['status']}"

    def search(self, call, answer):
        true = self.healthy(call.tool, call.arguments)
        found, best = ([one["symbol"] for one in said["matches"]] for said in (answer, true))
        self.counts["compared: searches"] += 1
        if answer["status"] == "available" and found[:1] != best[:1]:
            yield f"available with {found}, and without faults {best}"

    def statement(self, call, answer):
        true = self.healthy(call.tool, call.arguments)
        if answer["rows"]["data"] and answer["source"] != true["source"]:  # Its fields choose the vendor.
            true = self.healthy(call.tool, call.arguments | {"fields": answer["rows"]["columns"][2:]})
        return self.table(answer, true)

    def dataset(self, call, answer):
        name, source = call.arguments["dataset"], answer["source"]
        pinned = {"provider": source} if source and name != "macro" else {}
        yield from self.table(answer, self.healthy(call.tool, call.arguments | pinned))
        for row in records(answer) if name in ("market_day", "fx_rates") else ():
            if name == "fx_rates":
                value = row["rate"]
                true = rate(*call.arguments["pair"].split("/"), date.fromisoformat(row["date"]))
            else:
                value, true = row["close"], self.closes(row["ts_code"])[call.arguments["date"]]
            slack = true * 0.007 * (name == "fx_rates")  # The made-up central parity is 0.6% off the market.
            yield from self.figure(name, value, true, slack, is_unchecked=_is_of_a_faulty_day(row))

    def table(self, answer, true):
        """A table has one source, so nothing shows that it has misstated a figure."""
        status, rows, true_rows = answer["status"], records(answer), records(true)
        if status == "unavailable":
            yield from ["rows in an unavailable answer"] * bool(rows)
            return
        if status not in ("partial", true["status"]):
            yield f"{status}, and without faults {true['status']}"
        if status == "available" and len(rows) != len(true_rows):
            yield f"available with {len(rows)} rows of {len(true_rows)}"
        known = {tuple(row.items()) for row in true_rows}
        self.counts["compared: rows of tables"] += len(rows)
        for row in (row for row in rows if tuple(row.items()) not in known):
            if _is_of_a_faulty_day(row) or any(_is_like(row, one, answer["source"]) for one in true_rows):
                self.counts["wrong, but from one source: rows of tables"] += 1
            elif status == "available" or not any(_is_part_of(row, one) for one in true_rows):
                yield f"a wrong row: {row}"

    def mounted(self, call, answer, times):
        """A mount hands on whatever its vendor says, so only a healthy vendor's result is known."""
        began, ended = times
        if "content" in answer and not any(
            first <= ended and began <= last for first, last in self.mount_faults
        ):
            self.counts["compared: a mount's results"] += 1
            if answer != self.healthy(call.tool, call.arguments):
                yield f"the result is not the vendor's: {str(answer)[:200]}"

    def panel(self, call, answer):
        first, last, is_live = call.arguments["start"], call.arguments["end"], call.kind == "live panel"
        for symbol, status in answer["statuses"].items():
            true = {day: close for day, close in self.closes(symbol).items() if first <= day <= last}
            closes = answer["closes"][symbol]
            if status != "available" and not (is_live and status in ("partial", "unavailable")):
                yield f"{symbol} is {status}"
            if closes.keys() - true.keys() or (status == "available" and closes.keys() != true.keys()):
                yield f"{symbol} is {status} with {len(closes)} days of {len(true)}"
                continue
            for day, close in closes.items():  # A panel shows no verdict, so one vendor's lie can pass.
                may_be_lie = is_live and day in _SPELLINGS
                yield from self.figure("cells of panels", close, true[day], 0, is_unchecked=may_be_lie)

    def frozen_closes(self, call, answer):
        for row in records(answer):
            true = self.closes(row["symbol"])[row["date"]]
            yield from self.figure("frozen closes", row["close"], true, 0, is_unchecked=False)
        if (answer["status"], len(answer["rows"]["data"])) != ("available", SQL_ROWS):
            yield f"{answer['status']} with {len(answer['rows']['data'])} rows"


def _is_of_a_faulty_day(row):
    return any(cell[:10] in _SPELLINGS for cell in row.values() if isinstance(cell, str))


def _is_like(row, true, source):
    """Tell whether a row differs only by its source's lies."""
    cells = ((cell, true.get(name)) for name, cell in row.items())
    return all(
        a == b or (isinstance(a, int | float) and isinstance(b, int | float) and is_lie(a, b, source))
        for a, b in cells
    )


def _is_part_of(row, true):
    return all(cell is None or cell == true.get(name) for name, cell in row.items())
