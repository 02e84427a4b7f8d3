"""What a stand-in records of each request."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple


class Headers(Mapping[str, str]):
    """HTTP headers, looked up in any case."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._values = {name.lower(): value for name, value in pairs}

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Seen(NamedTuple):
    operation: str
    symbol: str | None  # as the sandbox spells it
    target: str  # path and query; for BaoStock the body, with "|" between its fields
    headers: Mapping[str, str]
