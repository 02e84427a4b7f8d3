"""A dataset's code, and which dataset to use if it is of a type that the one asked for does not cover."""

import re
from contextlib import suppress

from ....contracts.datasets import Dataset
from ....contracts.errors import RequestError, quoted
from ....contracts.notices import Notice, coded
from ....policies.identity import resolve
from ....providers.catalog import Catalog
from ..operation import Context

_TYPES = {"stock": "a stock", "index": "an index", "fund": "a fund"}
_LISTED_FUND = re.compile("5(?!19)|1[568]")


async def symbol_for(context: Context, dataset: Dataset, code: str) -> tuple[str, list[Notice]]:
    kind = dataset.code_type
    try:
        if kind == "fund":
            found, _, taken_as = await context.identify(code, "unit_nav")
        else:
            found, _, taken_as = await context.identify(code, "market_price", None, kind)
    except RequestError:
        await _refuse_other_type(context, dataset, code)
        raise
    if found.type == "other":
        await _refuse_other_type(context, dataset, found.symbol)
    if found.market != "CN":
        raise RequestError(
            f"{dataset.name} covers the mainland only, and {found.symbol} is not listed there."
        )
    symbol = found.symbol
    if kind == "fund" and _LISTED_FUND.match(found.code):  # it is filed under its exchange
        symbol = f"{found.code}.{'SH' if found.code[0] == '5' else 'SZ'}"
    return symbol, coded("taken_as", [taken_as])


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
