"""A dataset's arguments: checked against its entry in the catalog, and given defaults."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ....contracts.arguments import AsOf, Cache, Day, Request, Strict, Words
from ....contracts.datasets import ARGUMENTS, Dataset
from ....contracts.errors import RequestError, quoted, unknown_name
from ....contracts.notices import Notice
from ..operation import Context
from .codes import symbol_for

_FREQUENCIES = ("1", "5", "15", "30", "60")
_INDUSTRY = "A first-level index_code from industry_classes, such as 801120.SI."

Arguments = dict[str, Any]
_Text = Annotated[str, BeforeValidator(lambda given: str(given).strip())]


class DatasetRequest(Request):
    when_missing = {"dataset": "Give `dataset`. To list them, call describe with topic=datasets."}
    never_blank = ("as_of",)

    dataset: _Text
    code: _Text | None = Field(default=None, description="The same as giving CODE after NAME.")
    start: Day | None = Field(default=None, description="The first day.")
    end: Day | None = Field(default=None, description="The last day. Default: today.")
    date: Day | None = Field(default=None, description="Default: the latest finished trading day.")
    frequency: _Text | None = Field(
        default=None, description="Minutes in a bar: 1, 5, 15, 30 or 60. Default: 5."
    )
    industry: _Text | None = Field(default=None, description=_INDUSTRY)
    provider: _Text | None = Field(
        default=None, description="Ask this source alone. Each source has its own field names."
    )
    as_of: AsOf = None
    fields: Words = Field(default=(), description="Only these columns, by the vendor's names.")
    cache: Cache = "auto"
    strict: Strict = False

    @property
    def given(self) -> Arguments:
        """The arguments that choose the table, as opposed to how it is read."""
        return self.model_dump(include={*ARGUMENTS, "provider"}, exclude_none=True)


def refuse_unknown(dataset: Dataset, names: Iterable[str]) -> None:
    known = [*dataset.argument_names, "provider"]
    if unknown := next((name for name in names if name not in known), None):
        raise RequestError(unknown_name(f"argument of {dataset.name}", unknown, known))


async def checked(
    context: Context, dataset: Dataset, request: DatasetRequest
) -> tuple[Arguments, list[Notice]]:
    """Return the given arguments, with a symbol as the code, and any notice of how that was read."""
    given, notices = request.given, list[Notice]()
    refuse_unknown(dataset, given)
    if "code" in given:
        given["code"], notices = await symbol_for(context, dataset, given["code"])
    elif "code!" in dataset.arguments:
        raise RequestError(
            f"{dataset.name} needs `code`: the code or name of a mainland {dataset.code_type}."
        )
    if "frequency" in given:
        given["frequency"] = re.sub("m(in)?$", "", given["frequency"].lower())
    for name, choices in (("frequency", _FREQUENCIES), ("provider", context.catalog.tables(dataset.name))):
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
