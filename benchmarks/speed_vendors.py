"""Stand-ins until stdin closes: `speed_vendors.py DELAY [HUNG...]`. Prints their addresses and closes."""

import json
import random
import sys
from datetime import date

from crossquote.gateway.packaged_calendars import packaged_calendar
from crossquote.sandbox import Fault, Market, Sandbox
from crossquote.sandbox.listing import Bar, Listing

INDEX = "000001.SH"
VENDORS = ("csindex", "baostock", "tencent")  # in the order of their rank
LAST_DAY = date(2025, 12, 31)


def made_up_index(days: list[date]) -> Listing:
    """Longer than the sandbox's own histories, which have too few rows."""
    chance, close, bars = random.Random(0), 3000.0, []
    for day in days:
        opened, close = close, round(close * chance.uniform(0.99, 1.01), 2)
        high, low = round(max(opened, close) + 5, 2), round(min(opened, close) - 5, 2)
        volume = chance.randrange(10_000, 50_000) * 1_000_000
        bars.append(Bar(day, opened, high, low, close, volume, volume * 12))
    return Listing(INDEX, "index", "上证指数", bars)


def main(delay: float, hung: list[str]) -> None:
    days = list(packaged_calendar("CN").possible_sessions(date(1992, 1, 1), LAST_DAY))
    market, index = Market({"CN": days, "HK": days, "US": days}), made_up_index(days)
    market.add(index)
    with Sandbox(market) as vendors:
        for name in VENDORS:
            if name in hung:
                vendors.set_fault(name, Fault("silent"))
            elif delay:
                vendors.set_fault(name, Fault("slow", seconds=delay))
        closes = [(bar.date.isoformat(), bar.close) for bar in index.bars]
        print(json.dumps({"urls": vendors.base_urls, "closes": closes}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
