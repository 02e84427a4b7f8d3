from ..contracts.capability import Pace
from .base import Provider


class Cninfo(Provider):
    name = upstream = "cninfo"
    pace = Pace("cninfo")
