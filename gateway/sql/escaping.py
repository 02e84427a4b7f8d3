"""Quotes names and values for use inside a statement."""


def name_in_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text_in_sql(text: object) -> str:
    """Quote a value as text. For a bound parameter, DuckDB would import pandas."""
    return "'" + str(text).replace("'", "''") + "'"
