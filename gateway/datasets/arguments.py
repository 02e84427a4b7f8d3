"""A dataset's arguments: checked, given defaults, and spelled as each vendor wants them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from ...contracts.dates import parse_date
from ...contracts.errors import RequestError, quoted, unknown_name
from ...contracts.request import listed_words
from ..engine import Engine
from .entry import Dataset, Source
from .other_types import refuse_other_type

HELP = {
    "code": "The code or name of a mainland {type}.",
    "start": "The first day. Default: {days} days before end.",
    "end": "The last day. Default: today.",
    "date": "Default: the latest finished trading day.",
    "frequency": "Minutes in a bar: 1, 5, 15, 30 or 60. Default: 5.",
    "industry": "A first-level index_code from industry_classes, such as 801120.SI.",
    "provider": "Ask this source alone. Each source has its own field names.",
}
_FREQUENCIES = ("1", "5", "15", "30", "60")
_LISTED_FUND = re.compile("5(?!19)|1[568]")
_FIRST_YEAR = 1990

Arguments = dict[str, Any]


def day_of(name: str, given: object) -> date:
    try:
        return parse_date(given)
    except ValueError as error:
        raise RequestError(f"{name}: {error}") from None


def field_names(given: object) -> list[str]:
    return listed_words(given)


async def checked(
    engine: Engine, dataset: Dataset, given: Mapping[str, object], *, download: bool
) -> tuple[Arguments, list[str]]:
    """The arguments that were given, and any warning about how they were read."""
    known, found, warnings = [*dataset.argument_names, "provider"], Arguments(), list[str]()
    for name, value in given.items():
        name, text = {"from": "start", "to": "end"}.get(name, name), str(value).strip()
        if value is None or not text:
            continue
        if name not in known:
            raise RequestError(unknown_name(f"argument of {dataset.name}", name, known))
        found[name] = day_of(name, value) if name in ("start", "end", "date") else text
    if "code!" in dataset.arguments and "code" not in found:
        raise RequestError(
            f"{dataset.name} needs `code`: the code or name of a mainland {dataset.code_type}."
        )
    if "code" in found:
        found["code"], warnings = await _symbol(engine, dataset, found["code"], download)
    if "frequency" in found:
        found["frequency"] = re.sub("m(in)?$", "", found["frequency"].lower())
    providers = [source.provider for source in dataset.sources]
    for name, choices in (("frequency", _FREQUENCIES), ("provider", providers)):
        if name in found and found[name] not in choices:
            raise RequestError(unknown_name(f"{name} of {dataset.name}", found[name], choices))
    if "industry" in found and not re.fullmatch(r"[0-9]{6}\.SI", found["industry"]):
        raise RequestError(f"industry: {quoted(found['industry'])} is not a code. {HELP['industry']}")
    return found, warnings


async def _symbol(engine: Engine, dataset: Dataset, code: str, download: bool) -> tuple[str, list[str]]:
    from ..search.directory import Directory

    identify, kind = engine.part(Directory).identify, dataset.code_type
    try:
        if kind == "fund":
            found, _, warning = await identify(code, "unit_nav", None, None, download=download)
        else:
            found, _, warning = await identify(code, "market_price", None, kind, download=download)
    except RequestError:
        await refuse_other_type(engine, dataset, code)
        raise
    if found.type == "other":
        await refuse_other_type(engine, dataset, found.symbol)
    if found.market != "CN":
        raise RequestError(
            f"{dataset.name} covers the mainland only, and {found.symbol} is not listed there."
        )
    symbol = found.symbol
    if kind == "fund" and _LISTED_FUND.match(found.code):  # filed under its exchange
        symbol = f"{found.code}.{'SH' if found.code[0] == '5' else 'SZ'}"
    return symbol, [warning] if warning else []


def with_defaults(
    dataset: Dataset, given: Arguments, today: date, session: date, as_of: date | None
) -> Arguments:
    filled, names = dict(given), dataset.argument_names
    for name in ("start", "date"):
        if as_of and filled.get(name, as_of) > as_of:
            raise RequestError(f"{name} is {filled[name]}, after as_of ({as_of}). Ask for an earlier day.")
    if "end" in names:
        end = filled["end"] = min(filled.get("end", today), as_of or date.max)
        if filled.setdefault("start", end - timedelta(days=dataset.default_days)) > end:
            raise RequestError(f"start ({filled['start']}) is after end ({end}). Correct one of them.")
    if "date" in names:
        filled.setdefault("date", session)
    if "frequency" in names:
        filled.setdefault("frequency", "5")
    return {name: filled[name] for name in (*names, "provider") if name in filled}


def serves(source: Source, arguments: Arguments) -> bool:
    exchange = arguments.get("code", "").rpartition(".")[2]
    return (
        arguments.get("provider", source.provider) == source.provider
        and (not exchange or source.exchanges is None or exchange in source.exchanges)
        and (source.frequencies is None or arguments["frequency"] in source.frequencies)
    )


def vendor_params(source: Source, arguments: Arguments, today: date) -> list[dict[str, str]]:
    """One set for each read."""
    values = dict(arguments)
    if "code" in values:
        code, _, exchange = values["code"].rpartition(".")
        values |= {
            "prefixed_code": f"{exchange.lower()}.{code}",
            "fund_market": "O" if exchange == "OF" else "E",
        }
    for name in {"start", "end"} & arguments.keys():
        values[f"{name}_quarter"] = f"{values[name].year}Q{(values[name].month + 2) // 3}"
    if not source.one_read_a_year:
        return [_filled(source.params, values)]
    years = range(max(values["start"].year, _FIRST_YEAR), min(values["end"].year, today.year + 1) + 1)
    return [_filled(source.params, values | {"year": year}) for year in years or [values["end"].year]]


def _filled(templates: Mapping[str, str], values: Arguments) -> dict[str, str]:
    params = {}
    for name, template in templates.items():
        with suppress(KeyError):
            params[name] = template.format_map(values)
    return params
