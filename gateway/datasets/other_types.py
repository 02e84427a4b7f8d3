"""Pointing to the right dataset when a code is of a type that the one asked for does not cover."""

from contextlib import suppress

from ...contracts.errors import RequestError, quoted
from ...policies.identity import resolve
from ..engine import Engine
from ..search.directory import Directory
from .catalog import CATALOG
from .entry import Dataset

_TYPES = {"stock": "a stock", "index": "an index", "fund": "a fund"}


async def refuse_other_type(engine: Engine, dataset: Dataset, code: str) -> None:
    """Raises `RequestError` if the code or name is that of a mainland instrument of another type."""
    try:
        found, _, _ = await engine.part(Directory).identify(code, None, None, None, download=False)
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
            f"{_TYPES[dataset.code_type]}. Use {_datasets_for(kind, dataset)}."
        ) from None


def if_index_was_meant(dataset: Dataset, code: object) -> str | None:
    """A bare code such as 000300 has the form of a Shenzhen stock's, and is a Shanghai index too."""
    if dataset.code_type == "stock" and (digits := str(code).strip()).isdigit():
        with suppress(RequestError):
            index = resolve(digits, "market_price", "CN", "index")
            return f"If you mean the index {index.symbol}, use {_datasets_for('index', dataset)}."
    return None


def _datasets_for(kind: str, asked: Dataset) -> str:
    names = [one.name for one in CATALOG.values() if one.code_type == kind and "code" in one.argument_names]
    return asked.counterpart if asked.counterpart in names else f"one of {', '.join(names)}"
