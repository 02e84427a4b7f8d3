"""A dataset's arguments: checked against its entry in the catalog, and given defaults."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ....contracts.arguments import OTHER_NAMES, AsOf, Cache, Day, Request, Strict, Words, listed
from ....contracts.datasets import ARGUMENTS, Dataset
from ....contracts.errors import RequestError, quoted, unknown_name
from ....contracts.notices import Notice, coded
from ....policies.identity import listing_of_fund, resolve
from ....providers.catalog import Catalog
from ..operation import Context

_FREQUENCIES = ("1", "5", "15", "30", "60")
_INDUSTRY = "A first-level index_code from industry_classes, such as 801120.SI."

Arguments = dict[str, Any]
_Text = Annotated[str, BeforeValidator(lambda given: str(given).strip())]
_Joined = Annotated[str, BeforeValidator(lambda given: ",".join(str(one).strip() for one in listed(given)))]
_TYPES = {"stock": "a stock", "index": "an index", "fund": "a fund"}


class DatasetRequest(Request):
    when_missing = {"dataset": "Give `dataset`. To list them, call describe with topic=datasets."}

    dataset: _Text
    code: _Text | None = Field(default=None, description="The same as giving CODE after NAME.")
    start: Day | None = Field(default=None, description="The first day.")
    end: Day | None = Field(default=None, description="The last day. Default: today.")
    date: Day | None = Field(
        default=None, description="The one day to read. Default: the latest finished trading day."
    )
    frequency: _Text | None = Field(
        default=None, description="Minutes in a bar: 1, 5, 15, 30 or 60. Default: 5."
    )
    industry: _Text | None = Field(default=None, description=_INDUSTRY)
    pair: _Text | None = Field(default=None, description="Two currencies, such as USD/CNY.")
    series: _Joined | None = Field(default=None, description="Macro series, such as cpi,pmi,lpr.")
    provider: _Text | None = Field(
        default=None, description="Take the rows from this source alone. Each source has its own field names."
    )
    as_of: AsOf = None
    fields: Words = Field(default=(), description="Only these columns, by the vendor's names.")
    wait: bool = Field(
        default=False, description="Wait past the deadline for a whole-market read, which takes minutes."
    )
    cache: Cache = "auto"
    strict: Strict = False

    @property
    def given(self) -> Arguments:
        """The arguments that choose the table, as opposed to how it is read."""
        return self.model_dump(include={*ARGUMENTS, "provider"}, exclude_none=True)


def as_typed(given: Mapping[str, str]) -> dict[str, str]:
    """Read what was typed after --dataset, as a snapshot keeps it. Of two names, the last counts."""
    return {OTHER_NAMES.get(name, name): text for name, text in given.items() if text.strip()}


def refuse_unknown(dataset: Dataset, names: Iterable[str]) -> None:
    known = [*dataset.argument_names, "provider"]
    if unknown := next((name for name in names if name not in known), None):
        raise RequestError(unknown_name(f"argument of {dataset.name}", unknown, known))


async def checked(
    context: Context, dataset: Dataset, request: DatasetRequest, providers: Collection[str]
) -> tuple[Arguments, list[Notice]]:
    """Return the given arguments, with a symbol as the code, and any notice of how that was read."""
    given, notices = request.given, list[Notice]()
    refuse_unknown(dataset, given)
    if "code" in given:
        given["code"], notices = await _symbol_for(context, dataset, given["code"])
    elif "code!" in dataset.arguments:
        raise RequestError(
            f"{dataset.name} needs `code`: the code or name of a mainland {dataset.code_type}."
        )
    if "frequency" in given:
        given["frequency"] = re.sub("m(in)?$", "", given["frequency"].lower())
    for name, choices in (("frequency", _FREQUENCIES), ("provider", providers)):
        if name in given and not choices:
            raise RequestError(f"{dataset.name} draws on several providers. Leave out `provider`.")
        if name in given and given[name] not in choices:
            raise RequestError(unknown_name(f"{name} of {dataset.name}", given[name], choices))
    if "industry" in given and not re.fullmatch(r"[0-9]{6}\.SI", given["industry"]):
        raise RequestError(f"industry: {quoted(given['industry'])} is not a code. {_INDUSTRY}")
    return given, notices


def with_defaults(
    dataset: Dataset, given: Arguments, today: dt.date, session: dt.date, as_of: dt.date | None
) -> Arguments:
    filled, names = dict(given), dataset.argument_names
    for name in ("start", "date"):
        if as_of and filled.get(name, as_of) > as_of:
            raise RequestError(f"{name} is {filled[name]}, after as_of ({as_of}). Ask for an earlier day.")
    if "end" in names:
        end = filled["end"] = min(filled.get("end", today), as_of or dt.date.max)
        if filled.setdefault("start", end - dt.timedelta(days=dataset.default_days)) > end:
            raise RequestError(f"start ({filled['start']}) is after end ({end}). Correct one of them.")
    if "date" in names:
        filled.setdefault("date", session)
    if "frequency" in names:
        filled.setdefault("frequency", "5")
    return {name: filled[name] for name in (*names, "provider") if name in filled}


async def _symbol_for(context: Context, dataset: Dataset, code: str) -> tuple[str, list[Notice]]:
    kind = dataset.code_type
    try:
        if kind == "fund":
            found, _, taken_as = await context.identify(code, "unit_nav")
        else:
            found, _, taken_as = await context.identify(code, "market_price", None, kind, within=["CN"])
    except RequestError:
        await _refuse_other_type(context, dataset, code)
        raise
    if found.type == "other":
        await _refuse_other_type(context, dataset, found.symbol)
    if found.market != "CN":
        raise RequestError(
            f"{dataset.name} covers the mainland only, and {found.symbol} is not listed there."
        )
    listing = listing_of_fund(found.code) if kind == "fund" else None  # It is filed under its exchange.
    return (listing or found).symbol, coded("taken_as", [taken_as])


async def _refuse_other_type(context: Context, dataset: Dataset, code: str) -> None:
    """Raise `RequestError` if the code or name is that of a mainland instrument of another type."""
    try:
        found, _, _ = await context.resolver.identify(code, None, None, None, download=False)
    except RequestError:
        return
    if found.type == "other":
        raise RequestError(
            f"{quoted(code)} is no stock, index or fund, so no dataset covers it. Use a vendor's own tools "
            "for it, through a native mount."
        ) from None
    kind = "fund" if found.type == "etf" else found.type
    if found.market == "CN" and kind != dataset.code_type:
        raise RequestError(
            f"{quoted(code)} is {_TYPES[kind]}, {found.symbol}, and {dataset.name} is for "
            f"{_TYPES[dataset.code_type]}. Use {_datasets_for(context.catalog, kind, dataset)}."
        ) from None


def if_index_was_meant(catalog: Catalog, dataset: Dataset, code: str) -> str | None:
    """Return a hint for a bare code such as 000300, which fits a Shenzhen stock and a Shanghai index."""
    if dataset.code_type == "stock" and code.isdigit():
        with suppress(RequestError):
            index = resolve(code, "market_price", "CN", "index")
            return f"If you mean the index {index.symbol}, use {_datasets_for(catalog, 'index', dataset)}."
    return None


def _datasets_for(catalog: Catalog, kind: str, asked: Dataset) -> str:
    datasets = catalog.datasets.values()
    names = [one.name for one in datasets if one.code_type == kind and "code" in one.argument_names]
    return asked.counterpart if asked.counterpart in names else f"one of {', '.join(names)}"
