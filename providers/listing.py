"""What a provider adds to be a source of names."""

from abc import ABC, abstractmethod
from typing import ClassVar

from ..bridges.call import Call
from ..contracts.instrument import InstrumentType
from ..contracts.search import Entry


class Lister(ABC):
    lists: ClassVar[tuple[InstrumentType, ...]]

    @abstractmethod
    async def entries(self, call: Call) -> list[Entry]:
        """The whole list, or a `VendorFailure`."""
