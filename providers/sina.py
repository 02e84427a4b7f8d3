from ..contracts.capability import Pace
from .base import Provider


class Sina(Provider):
    name = upstream = "sina"
    pace = Pace("sina")
