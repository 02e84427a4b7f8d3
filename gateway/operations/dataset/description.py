"""The catalog in words."""

from typing import Any

from ....providers.catalog import Catalog
from .request import DatasetRequest


def by_category(catalog: Catalog) -> dict[str, dict[str, str]]:
    listed: dict[str, dict[str, str]] = {}
    for dataset in catalog.datasets.values():
        arguments = ", ".join(dataset.argument_names) or "no arguments"
        listed.setdefault(dataset.category, {})[dataset.name] = f"{dataset.about} ({arguments})"
    return listed


def in_detail(catalog: Catalog, name: str) -> dict[str, Any]:
    dataset = catalog.dataset(name)
    required = "Required. " if "code!" in dataset.arguments else ""
    help = {argument.name: argument.help for argument in DatasetRequest.arguments()} | {
        "code": f"{required}The code or name of a mainland {dataset.code_type}.",
        "start": f"The first day. Default: {dataset.default_days} days before end.",
    }
    return {
        "dataset": dataset.name,
        "about": dataset.about,
        "point_in_time": catalog.is_point_in_time(dataset.name),
        "arguments": {argument: help[argument] for argument in (*dataset.argument_names, "provider")},
        "sources": [
            {
                "provider": provider,
                "api": table.api,
                "permission": table.permission,
                "rows_per_call": table.page_rows,
                "fields": table.columns.split(),
                "units": table.unit_of,
                **({"note": table.note} if table.note else {}),
            }
            for provider, table in catalog.tables(dataset.name).items()
        ],
    }
