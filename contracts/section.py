"""Defines the base of every table in the settings file."""

from pydantic import BaseModel, ConfigDict, model_validator

from .errors import unknown_name


class Section(BaseModel):
    """Keys match in any letter case. An unknown one is an error that names the nearest."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        folded = folded_keys(table)
        for key in folded:
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
        return folded


def folded_keys(table: dict[str, object]) -> dict[str, object]:
    folded: dict[str, object] = {}
    for key, value in table.items():
        name = str(key).strip().lower().replace("-", "_")
        if name in folded:
            raise ValueError(f"'{name}' is given twice, in different spellings. Remove one.")
        folded[name] = value
    return folded
