"""Stand-in vendors on loopback, speaking each vendor's wire format over a made-up market.

`market.py` makes up the true histories, and `rows.py` cuts them into days, quotes and NAVs. Each module in
`vendors/` writes these as its vendor would, with the `faults.py` that were set. `sandbox.py` starts them all.
"""

from .faults import Fault
from .listing import Bar, Event, Listing
from .market import Market
from .sandbox import Sandbox
from .stand_in import MADE_UP_KEYS, Seen
from .stock_list import USUAL_SIZE
from .vendors.sec import MADE_UP_CONTACT

# The settings without which a provider is off, by provider.
MADE_UP_SETTINGS = {"sec": MADE_UP_CONTACT}

__all__ = [
    "MADE_UP_KEYS",
    "MADE_UP_SETTINGS",
    "USUAL_SIZE",
    "Bar",
    "Event",
    "Fault",
    "Listing",
    "Market",
    "Sandbox",
    "Seen",
]
