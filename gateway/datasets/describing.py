"""The catalog in words."""

from typing import Any

from .arguments import HELP
from .catalog import CATALOG
from .entry import Dataset


def by_category() -> dict[str, dict[str, str]]:
    listed: dict[str, dict[str, str]] = {}
    for dataset in CATALOG.values():
        arguments = ", ".join(dataset.argument_names) or "no arguments"
        listed.setdefault(dataset.category, {})[dataset.name] = f"{dataset.about} ({arguments})"
    return listed


def in_detail(dataset: Dataset) -> dict[str, Any]:
    def explained(name: str) -> str:
        required = "Required. " if f"{name}!" in dataset.arguments.split() else ""
        return required + HELP[name].format(type=dataset.code_type, days=dataset.default_days)

    return {
        "dataset": dataset.name,
        "about": dataset.about,
        "point_in_time": dataset.point_in_time,
        "arguments": {name: explained(name) for name in (*dataset.argument_names, "provider")},
        "sources": [
            {
                "provider": source.provider,
                "api": source.api,
                "permission": source.permission,
                "rows_per_call": source.page_rows,
                "fields": source.columns.split(),
                "units": source.unit_of,
                **({"note": source.note} if source.note else {}),
            }
            for source in dataset.sources
        ],
    }
