"""Names and values inside a statement."""


def name_in_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text_in_sql(text: object) -> str:
    """In the place of a parameter, for which DuckDB would import pandas."""
    return "'" + str(text).replace("'", "''") + "'"
