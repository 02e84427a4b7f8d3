"""A fund's answer in words and tables, for the terminal, a spreadsheet and a model."""

from collections.abc import Iterator

from ...contracts.answer import Cell, Metric, Rows
from ...contracts.fund_answer import (
    FundAnswer,
    Holding,
    Holdings,
    Performance,
    Premium,
    Profile,
)
from .numbers import percent, quantity
from .page import Block, Note, Table, Title, words

SEE_THE_WARNING = "See the warning."
_CSV_COLUMNS = ("part", "field", "item", "name", "value", "start", "end")


def title(answer: FundAnswer) -> str:
    as_of = f"as of {answer.as_of}" if answer.as_of else None
    return " ".join(filter(None, (answer.symbol, answer.name, as_of)))


def fund_page(answer: FundAnswer) -> Iterator[Block]:
    yield Title(title(answer))
    profile = _profile_facts(answer.profile) if answer.profile else {}
    # These two can fill a screen, so they come after the figures.
    texts: dict[str, str] = {name: profile.pop(name) for name in ("objective", "scope") if name in profile}
    yield {"status": answer.status} | profile | figure_facts(answer)
    yield from filter(None, [period_table(answer.performance)])
    yield from map(Note, period_notes(answer.performance))
    yield from filter(None, [position_table(answer.holdings)])
    yield texts


def _profile_facts(profile: Profile) -> dict[str, str]:
    # A fee is a term of the contract, so it keeps every digit.
    rates = ((name, rate) for name, rate in profile.fees or () if rate is not None)
    fees = [f"{words(name)} {quantity(rate, 'fraction', least=2)}" for name, rate in rates]
    size = profile.net_assets and f"{profile.net_assets:,.0f} CNY on {profile.net_assets_date}"
    found = {
        "full name": profile.full_name,
        "category": profile.category,
        "launched": profile.launched,
        "company": profile.company,
        "custodian": profile.custodian,
        "managers": ", ".join(profile.managers or ()),
        "net assets": size,
        "fees": ", ".join(fees),
        "benchmark": profile.benchmark,
        "tracked index": " ".join(filter(None, (profile.tracked_index, profile.tracked_index_name))),
        "objective": profile.objective,
        "scope": profile.scope,
    }
    return {name: str(fact) for name, fact in found.items() if fact}


def figure_facts(answer: FundAnswer) -> dict[str, str]:
    """Return the single figures of the performance, the premium and the holdings."""
    found: dict[str, str] = {}
    if performance := answer.performance:
        found |= _performance_facts(performance)
    if answer.premium and answer.premium.value is not None:
        found["premium"] = _premium_text(answer.premium)
    if (holdings := answer.holdings) and holdings.source:
        found["holdings"] = _holdings_text(holdings)
    return found


def _performance_facts(performance: Performance) -> dict[str, str]:
    if yields := performance.yields:
        income = quantity(yields.income_per_10000)
        rate = percent(yields.seven_day_yield, decimals=3)
        return {
            "yields": f"7-day {rate} a year, {income} CNY on 10,000, on {yields.date} ({performance.source})"
        }
    if not performance.nav_date:
        return {}
    nav = "withheld" if performance.nav is None else quantity(performance.nav, least=4)
    checked = f"{performance.source}, {performance.verdict}"
    found = {"NAV": f"{nav} on {performance.nav_date} ({checked})"}
    if performance.index_source:
        found["index"] = f"{performance.index} ({performance.index_source}, {performance.index_verdict})"
    for name in ("tracking_error", "max_drawdown", "volatility"):
        if metric := getattr(performance, name):
            found[words(name)] = _metric_text(name, metric)
    return found


def _metric_text(name: str, metric: Metric) -> str:
    if metric.value is None:
        return "withheld"
    return f"{percent(metric.value)}{' a year' * (name != 'max_drawdown')} ({metric.start} to {metric.end})"


def _premium_text(premium: Premium) -> str:
    price, nav = quantity(premium.price, least=3), quantity(premium.nav, least=4)
    values = f"{premium.symbol} {price} ({premium.source}), NAV {nav}"
    return f"{percent(premium.value, signed=True)} on {premium.date}: {values}"


def _holdings_text(holdings: Holdings) -> str:
    text = f"of {holdings.report_date or 'no date'}, published {holdings.published or 'on an unknown day'}"
    if holdings.count:
        text += f"; the {holdings.count} listed make {percent(holdings.total_weight)} of net assets"
    if len(holdings.positions) < holdings.count:
        text += " (all: parts=holdings)"
    etf = holdings.target_etf
    return text + (f"; a feeder fund of {_label(etf)}" if etf else "")


def _label(holding: Holding) -> str:
    return " ".join(filter(None, (holding.symbol or holding.code, holding.name)))


def period_table(performance: Performance | None) -> Table | None:
    if not (performance and performance.periods):
        return None
    index = performance.index
    lines = [
        [
            name,
            *(
                percent(value, signed=True)
                for value in ((one.fund, one.index, one.excess) if index else [one.fund])
            ),
            str(one.start or "-"),
            str(one.end or "-"),
        ]
        for name, one in performance.periods.items()
    ]
    figures = ["fund", *([index, "excess"] if index else [])]
    kinds = {
        at: f"{kind} return" for at, kind in ((1, "total"), (2, index and performance.index_kind)) if kind
    }
    return Table(["period", *figures, "from", "to"], lines, range(1, len(figures) + 1), kinds)


def period_notes(performance: Performance | None) -> Iterator[str]:
    """Say each reason and note once, with the periods that it concerns. The warnings have the part's own."""
    periods: dict[str, list[str]] = {}
    for name, one in performance.periods.items() if performance else ():
        days = f"The index is from {one.index_start or one.start} to {one.index_end or one.end}."
        is_moved = one.fund is not None and (one.index_start or one.index_end)
        for text in filter(None, (one.reason, one.note, days if is_moved else None)):
            periods.setdefault(text, []).append(name)
    for text, names in periods.items():
        is_said = performance and text in (performance.reason or "")
        yield f"{', '.join(names)}: {SEE_THE_WARNING if is_said else text}"


def position_table(holdings: Holdings | None) -> Table | None:
    if not (holdings and holdings.positions):
        return None
    lines = [
        [_label(one), percent(one.weight), one.kind or "", one.industry or ""] for one in holdings.positions
    ]
    return Table(["holding", "weight", "kind", "industry"], lines, range(1, 2))


def fund_lines(answer: FundAnswer) -> Iterator[str]:
    yield f"{title(answer)}: {answer.status}"
    facts = (_profile_facts(answer.profile) if answer.profile else {}) | figure_facts(answer)
    yield from (f"{name}: {fact}" for name, fact in facts.items())
    if (holdings := answer.holdings) and holdings.positions:
        yield from (f"{_label(one)} {percent(one.weight)}" for one in holdings.positions)
    if table := period_table(answer.performance):
        ends = {line[-1] for line in table.lines if not line[0].isdecimal()} - {"-"}
        # A year's name gives its days, and the other periods share their last.
        _, *headings = table.headings[:-2]
        kinds = (table.units.get(at, "").removesuffix(" return") for at in range(1, len(headings) + 1))
        yield "|".join(
            [
                "return",
                *(f"{name} {kind}".rstrip() for name, kind in zip(headings, kinds, strict=True)),
                f"from (to {max(ends)})" if ends else "from",
            ]
        )
        yield from ("|".join(line[: -2 if line[0].isdecimal() else -1]) for line in table.lines)
        yield from period_notes(answer.performance)


def fund_rows(answer: FundAnswer) -> Rows:
    """Return the whole answer with one value on each row, since its parts have no columns in common."""
    return Rows.whole(
        _CSV_COLUMNS, [[*row, *[None] * (len(_CSV_COLUMNS) - len(row))] for row in _values(answer)]
    )


def _values(answer: FundAnswer) -> Iterator[list[Cell]]:
    for part, read in answer.parts.items():
        for field, value in read.model_dump(mode="json").items():
            if field == "periods":
                for item, one in value.items():
                    for name in filter(one.__contains__, ("fund", "index", "excess")):
                        days = (one.get(f"{name}_{end}", one.get(end)) for end in ("start", "end"))
                        yield [part, f"{name}_return", item, None, one[name], *days]
            elif field in ("positions", "target_etf"):
                for one in value if field == "positions" else [value]:
                    name = f"{one['kind']}_weight" if field == "positions" else field
                    yield [part, name, one.get("symbol") or one["code"], one.get("name"), one.get("weight")]
            elif field in ("fees", "yields"):
                yield from ([part, field, item, None, figure] for item, figure in value.items())
            elif isinstance(value, dict):
                yield [part, field, None, None, value["value"], value.get("start"), value.get("end")]
            else:
                yield [part, field, None, None, ", ".join(value) if isinstance(value, list) else value]
