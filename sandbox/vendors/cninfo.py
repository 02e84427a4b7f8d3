"""CNINFO's list of mainland stocks."""

from collections.abc import Sequence

from ..faults import Fault, has
from ..http_stand_in import HttpStandIn, Request, Response, html_page, json_response
from ..names import STOCKS
from ..seen import Seen


class Cninfo(HttpStandIn):
    data_operations = ("names",)

    def identify(self, request: Request) -> tuple[str, str | None]:
        return "names" if request.path == "/new/data/szse_stock.json" else "other", None

    def answer(self, request: Request, seen: Seen, faults: Sequence[Fault]) -> Response:
        if seen.operation == "other":
            return html_page(404, "404 Not Found")
        stocks = [
            {"orgId": "made-up", "category": "A股", "code": symbol[:6], "pinyin": initials, "zwjc": name}
            for symbol, name, initials in STOCKS
        ]
        for fault in faults:
            if fault.kind == "truncated":
                stocks = stocks[: fault.keep]
        return json_response({"stockList": [] if has(faults, "empty") else stocks})
