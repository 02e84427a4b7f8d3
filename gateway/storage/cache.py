"""Caches whole values: tables, lists of names and calendars. Series have a store of their own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from ..configuration import Clock
from .store import Records, Store

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class CachePolicy(Generic[_Value]):
    """How one kind of value is kept."""

    prefix: str  # of its keys, starting with the version of its format
    kind: type[_Value]
    keep_for: float = 30 * 86400  # long past reuse, for a stale answer while vendors are down
    # A value never replaces one that is worth more. One that is worth 0 is empty.
    worth: Callable[[_Value], int] = bool
    durable: bool = False  # it is kept with the state, so clearing the cache leaves it

    def worth_of(self, value: _Value | None) -> int:
        return -1 if value is None else self.worth(value)


@dataclass(frozen=True)
class Cached(Generic[_Value]):
    value: _Value | None = None
    read_at: float = 0.0


class Cache:
    def __init__(self, cache: Store, state: Store, clock: Clock) -> None:
        self._cache, self._state, self._clock = cache, state, clock
        self._records: dict[str, Records[Cached[Any]]] = {}

    async def get(self, policy: CachePolicy[_Value], key: str) -> Cached[_Value]:
        return await self._records_of(policy).get(key)

    async def put(self, policy: CachePolicy[_Value], key: str, new: Cached[_Value]) -> None:
        def keep(old: Cached[_Value]) -> Cached[_Value]:
            # A stored value that seems to come from the future was written under a wrong clock.
            is_credible = old.read_at <= self._clock().timestamp()
            return _merged(policy, old, new) if is_credible else _after(policy, old, new)

        await self._records_of(policy).update(key, keep)

    def _records_of(self, policy: CachePolicy[_Value]) -> Records[Cached[_Value]]:
        if policy.prefix not in self._records:
            store, merge = self._state if policy.durable else self._cache, partial(_merged, policy)
            kind = Cached[policy.kind]  # type: ignore[name-defined]
            self._records[policy.prefix] = Records(
                store, policy.prefix, kind, Cached(), policy.keep_for, merge
            )
        return self._records[policy.prefix]


def _merged(policy: CachePolicy[_Value], one: Cached[_Value], other: Cached[_Value]) -> Cached[_Value]:
    return _after(policy, *sorted((one, other), key=lambda cached: cached.read_at))


def _after(policy: CachePolicy[_Value], old: Cached[_Value], new: Cached[_Value]) -> Cached[_Value]:
    return old if policy.worth_of(old.value) > policy.worth_of(new.value) else new
