"""Sina's latest quotes."""

from collections.abc import Sequence

from ..faults import Fault
from ..http_stand_in import TEXT, HttpStandIn, Request, Response
from ..listing import symbol_of
from ..rows import quoted

_PATH = "/list="


class Sina(HttpStandIn):
    data_operations = ("quote",)

    def identify(self, request: Request) -> tuple[str, str | None]:
        if not request.path.startswith(_PATH):
            return "other", None
        return "quote", None if "," in request.path else symbol_of(request.path.removeprefix(_PATH))

    def blocked_reply(self) -> Response:
        return Response(b"Kinsoku jikou desu!", TEXT, 403)

    def answer(self, request: Request) -> Response:
        if "finance.sina.com.cn" not in request.headers.get("referer", ""):
            return self.blocked_reply()
        keys = request.path.removeprefix(_PATH).split(",")
        lines = "".join(f'var hq_str_{key}="{self._line(key, request.faults)}";\n' for key in keys)
        return Response(lines.encode("gb18030"), "text/plain; charset=GB18030")

    def _line(self, key: str, faults: Sequence[Fault]) -> str:
        now = self.clock()
        listing = self.look_up(symbol_of(key), faults, now) if key[:2] in ("sh", "sz", "bj") else None
        if not listing or not (quote := quoted(listing, now, faults)):
            return ""
        bar = quote.bar
        # No suspended line is recorded: this one is made up, after the zeros of the opening auction.
        prices = (bar.open, quote.previous_close, 0 if quote.mark else bar.close, bar.high, bar.low, 0, 0)
        volume = round((bar.volume or 0) / (100 if listing.symbol == "000001.SH" else 1))
        cells = [
            listing.name,
            *(f"{price or 0:.3f}" for price in prices),
            str(volume),
            f"{bar.amount or 0:.3f}",
        ]
        return ",".join([*cells, *["0", "0.000"] * 10, f"{quote.time:%Y-%m-%d,%H:%M:%S}", "00", ""])
