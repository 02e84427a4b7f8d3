"""What a provider adds if it reads prose, so that `doctor --deep` can see the vendor reword it."""

from abc import ABC, abstractmethod
from datetime import date
from typing import NamedTuple


class Wording(NamedTuple):
    """This is one text of the vendor's, as it was recorded and as other clients have described it since."""

    field: str
    day: date
    recorded: str
    described: str


class Worded(ABC):
    """Mix this into a `Provider` that weighs such text against figures, which would hide a change in it."""

    @abstractmethod
    def wordings(self, symbol: str, replies: str) -> dict[Wording, str]:
        """Return the text that the replies have for each known wording of the symbol, or an empty one."""
