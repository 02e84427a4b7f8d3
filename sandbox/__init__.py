"""Stand-in vendors on loopback, speaking each vendor's wire format over a made-up market."""

from .faults import Fault
from .listing import Bar, Event, Listing
from .market import Market
from .sandbox import Sandbox
from .stand_in import MADE_UP_KEYS, Seen

__all__ = ["MADE_UP_KEYS", "Bar", "Event", "Fault", "Listing", "Market", "Sandbox", "Seen"]
