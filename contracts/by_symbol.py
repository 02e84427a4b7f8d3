"""Defines the mappings in a panel's `attrs`, which pandas would otherwise copy in every operation."""

from typing import Any, NoReturn, Self


class BySymbol(dict[str, str]):
    """A text for each symbol. It cannot be changed, so its copies can all be the same object."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("The frames made from one panel share this mapping. Change a `dict()` of it instead.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse
