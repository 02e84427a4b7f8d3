"""The datasets and statements that providers declare."""

from collections.abc import Iterable

from ..contracts.datasets import ARGUMENTS, Dataset, Statement, Table
from ..contracts.errors import RequestError, SettingsError, unknown_name
from .base import Provider
from .datasets import STANDARD
from .registry import BUILT_IN
from .tabular import Tabular


class Catalog:
    """It always holds the built-in providers' tables, so that a snapshot of them can be read."""

    def __init__(self, providers: Iterable[type[Provider]]) -> None:
        self.datasets = dict(STANDARD)
        kinds = {kind.name: kind for kind in (*BUILT_IN, *providers)}
        self._tabular = {name: kind for name, kind in kinds.items() if issubclass(kind, Tabular)}
        for name, kind in self._tabular.items():
            for dataset in (table.dataset for table in kind.tables):
                if unknown := sorted(set(dataset.argument_names) - set(ARGUMENTS)):
                    problem = unknown_name("argument", unknown[0], ARGUMENTS)
                    raise SettingsError(
                        f"Repair the dataset {dataset.name} of the provider {name}. {problem}"
                    )
                self.datasets.setdefault(dataset.name, dataset)

    def dataset(self, name: str) -> Dataset:
        if (found := self.datasets.get(name.strip().lower().replace("-", "_"))) is None:
            raise RequestError(unknown_name("dataset", name, self.datasets))
        return found

    def tables(self, dataset: str) -> dict[str, Table]:
        """Return the dataset's tables by provider, in order of preference."""
        kinds = self._tabular.items()
        return {name: one for name, kind in kinds for one in kind.tables if one.dataset.name == dataset}

    def statements(self, statement: str) -> dict[str, Statement]:
        """Return the statement's tables by provider, in order of preference."""
        kinds = self._tabular.items()
        found = [(name, one) for name, kind in kinds for one in kind.statements if one.name == statement]
        return dict(sorted(found, key=lambda pair: pair[1].is_fallback))

    def is_point_in_time(self, dataset: str) -> bool:
        return all(table.public_on for table in self.tables(dataset).values())
