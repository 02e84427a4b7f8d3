"""CNINFO's list of mainland stocks, the delisted ones included."""

from ..faults import kept
from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..listing import CHINA
from ..market import STOCKS


class Cninfo(HttpStandIn):
    data_operations = ("names",)

    def identify(self, request: Request) -> tuple[str, str | None]:
        return "names" if request.path == "/new/data/szse_stock.json" else "other", None

    def answer(self, request: Request) -> Response:
        today, initials = CHINA.today(self.clock()), {symbol: letters for symbol, _, letters in STOCKS}
        stocks = [
            {
                "orgId": "made-up",
                "category": "A股",
                "code": symbol[:6],
                "pinyin": initials.get(symbol, "madeup"),
                "zwjc": name,
            }
            for symbol, name, listed, _ in self.market.stocks.values()
            if listed <= today
        ]
        stocks.sort(key=lambda stock: stock["pinyin"] == "madeup")
        return json_response({"stockList": kept(stocks, request.faults)})
