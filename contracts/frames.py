"""Helps answers become pandas and Polars frames. Neither library is imported before then."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .errors import RequestError

if TYPE_CHECKING:
    import pandas
    import pyarrow


def optional_library(package: str, needed_by: str) -> ModuleType:
    """Return the package, or raise `RequestError` with the command that installs it."""
    try:
        return import_module(package)
    except ImportError:
        raise RequestError(f"{needed_by} needs {package}. Run `pip install {package}`.") from None


def pandas_frame(table: "pyarrow.Table") -> "pandas.DataFrame":
    """Convert a table. Integers and flags get the types that can be null, whether or not one is."""
    import pandas
    import pyarrow

    nullable = {pyarrow.bool_(): pandas.BooleanDtype()} | {
        pyarrow.type_for_alias(name.lower()): pandas.api.types.pandas_dtype(name)
        for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    }
    frame: pandas.DataFrame = table.to_pandas(date_as_object=False, types_mapper=nullable.get)
    return frame
