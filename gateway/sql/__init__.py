"""Read-only SQL over snapshots and the tables that answers point to."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .queries import Sql

__all__ = ["Sql"]


def __getattr__(name: str) -> Any:
    """On first use, so that each query's own process does not import the engine."""
    if name != "Sql":
        raise AttributeError(name)
    from .queries import Sql

    return Sql
