"""CNINFO's list of mainland stocks."""

from ..faults import has
from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..market import STOCKS


class Cninfo(HttpStandIn):
    data_operations = ("names",)

    def identify(self, request: Request) -> tuple[str, str | None]:
        return "names" if request.path == "/new/data/szse_stock.json" else "other", None

    def answer(self, request: Request) -> Response:
        stocks = [
            {"orgId": "made-up", "category": "A股", "code": symbol[:6], "pinyin": initials, "zwjc": name}
            for symbol, name, initials in STOCKS
        ]
        for fault in request.faults:
            if fault.kind == "truncated":
                stocks = stocks[: fault.keep]
        return json_response({"stockList": [] if has(request.faults, "empty") else stocks})
