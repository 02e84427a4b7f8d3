"""Sina's latest quotes for the mainland exchanges."""

from collections.abc import Sequence
from datetime import datetime

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.instrument import Instrument, market_zone
from ..contracts.outcomes import Outcome, VendorFailure
from ..contracts.quotes import QuoteOffer, Tick
from .base import Provider
from .quoting import Quoter, Ticks, checked_volume, figure, line_key, read_lines

_URL = "https://hq.sinajs.cn/list="
_HEADERS = {"Referer": "https://finance.sina.com.cn/"}
_REFUSAL = b"Kinsoku jikou desu"
_REFUSAL_PAUSE = 900.0


class Sina(Provider, Quoter):
    name = upstream = "sina"
    priority = 85
    pace = Pace("hq.sinajs.cn")
    quote_offers = (QuoteOffer(("SH", "SZ", "BJ")),)
    quote_batch = 100

    async def quotes(self, instruments: Sequence[Instrument], call: Call) -> Ticks:
        url = self.address(_URL + ",".join(map(line_key, instruments)))
        async with call.turn():
            body = (await self.toolkit.http.get(url, headers=_HEADERS)).ok()
        if body.lstrip().startswith(_REFUSAL):
            raise VendorFailure(Outcome.RATE_LIMITED, "refused this client", pause_for=_REFUSAL_PAUSE)
        return read_lines(body, "var hq_str_", instruments, _tick)


def _tick(line: str, instrument: Instrument) -> Tick:
    cells = line.split(",")
    open_, previous, last, high, low, _, _, volume, amount = map(figure, cells[1:10])
    time = datetime.strptime(f"{cells[30]} {cells[31]}", "%Y-%m-%d %H:%M:%S").replace(
        tzinfo=market_zone("CN")
    )
    index = instrument.type == "index"
    # The meanings of its status cell are not known, so a suspension shows only as a day without trades.
    if not (last and open_ and (volume or index)):
        return Tick(time, previous_close=previous, name=cells[0])
    shares = None if index else checked_volume(volume, amount, last)
    return Tick(time, last, previous, open_, high, low, shares, amount, cells[0])
