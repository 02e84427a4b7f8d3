"""The datasets and statements that providers declare."""

import re
from collections.abc import Iterable
from string import Formatter

from ..contracts.datasets import ARGUMENTS, DERIVED, Dataset, Statement, Table
from ..contracts.errors import RequestError, SettingsError, unknown_name
from .base import Provider
from .datasets import STANDARD
from .registry import BUILT_IN
from .tabular import Tabular


class Catalog:
    """The catalog always holds the built-in providers' tables, so that a snapshot of them can be read."""

    def __init__(self, providers: Iterable[type[Provider]]) -> None:
        self.datasets = dict(STANDARD)
        kinds = {kind.name: kind for kind in (*BUILT_IN, *providers)}
        self._tabular = {name: kind for name, kind in kinds.items() if issubclass(kind, Tabular)}
        for name, kind in self._tabular.items():
            for table in kind.tables:
                dataset = self.datasets.setdefault(table.dataset.name, table.dataset)
                if problem := _problem(table, next(iter(self.tables(dataset.name).values())), dataset):
                    raise SettingsError(
                        f"Repair the dataset {dataset.name} of the provider {name}. {problem}"
                    )

    def dataset(self, name: str) -> Dataset:
        if (found := self.datasets.get(name.strip().lower().replace("-", "_"))) is None:
            raise RequestError(unknown_name("dataset", name, self.datasets))
        return found

    def tables(self, dataset: str) -> dict[str, Table]:
        """Return the dataset's tables by provider, in order of preference."""
        kinds = self._tabular.items()
        found = [(name, one) for name, kind in kinds for one in kind.tables if one.dataset.name == dataset]
        return dict(sorted(found, key=lambda pair: pair[1].is_fallback))

    def statements(self, statement: str) -> dict[str, Statement]:
        """Return the statement's tables by provider, in order of preference."""
        kinds = self._tabular.items()
        found = [(name, one) for name, kind in kinds for one in kind.statements if one.name == statement]
        return dict(sorted(found, key=lambda pair: pair[1].is_fallback))

    def is_point_in_time(self, dataset: str) -> bool:
        return all(table.public_on for table in self.tables(dataset).values())


def _problem(table: Table, first: Table, dataset: Dataset) -> str | None:
    """Return why a table could not be read, or could give other rows than those asked for."""
    arguments = dataset.argument_names
    if table.dataset != dataset:
        return "Another dataset has this name. Rename it, or use that one's entry to be its fallback."
    if not re.fullmatch("[a-z0-9_]+", dataset.name):
        return "Write its name in small letters, digits and underscores."
    if unknown := sorted(set(arguments) - set(ARGUMENTS)):
        return unknown_name("argument", unknown[0], ARGUMENTS)
    if first.public_on and not table.public_on:
        return "The dataset is point-in-time, so give `public_on`."
    if first.from_lists != table.from_lists:
        return "It is built from lists of stocks or members. Declare it with the functions in market.py."
    known = [*arguments, *(name for name, source in DERIVED.items() if source in arguments)]
    known += ["year"] if table.one_read_a_year else []
    used = {part[1] for template in table.params.values() for part in Formatter().parse(template) if part[1]}
    if unknown := sorted(used.difference(known)):
        return unknown_name("name in a template", unknown[0], known)
    passed = {DERIVED.get(name, name) for name in used}
    if unused := sorted({"code", "industry", "frequency"}.intersection(arguments) - passed):
        return f"Pass {{{unused[0]}}} to the vendor in `params`."
    if unknown := sorted(set(table.dated_by.split()) - set(table.columns.split())):
        return unknown_name("column", unknown[0], table.columns.split())
    if not table.dated_by and {"start", "end", "date"}.intersection(arguments) - passed:
        return "Give `dated_by`, or pass the dates to the vendor in `params`."
    return None
