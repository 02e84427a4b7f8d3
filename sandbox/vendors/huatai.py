"""Huatai-PineBridge's NAV table. No reply is recorded: it is made up from other clients' descriptions."""

from datetime import date
from math import ceil

from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..rows import percent_change, published_navs


class Huatai(HttpStandIn):
    data_operations = ("table",)
    most_rows = 5000

    def identify(self, request: Request) -> tuple[str, str | None]:
        if (request.method, request.path) != ("GET", "/common-web/chart/fundnettable/getFundNetTableJson"):
            return "other", None
        return "table", f"{request.query.get('fundcode', '')}.OF"

    def answer(self, request: Request) -> Response:
        start, end = (date.fromisoformat(request.query.get(name, "")) for name in ("from", "to"))
        page, size = map(int, request.query.get("pages", "").split("-"))
        size, listing = max(1, min(size, self.most_rows)), request.listing
        rows = published_navs(listing, request.faults, self.clock(), start, end)
        records = [
            {
                "date": str(row.bar.date),
                "netvalue": f"{row.bar.close:.4f}",
                "totalnetvalue": f"{cumulative:.4f}",
                "dayinc": f"{percent_change(row) or 0:.2f}",
                "status": "",
                "fundcode": listing.code,
            }
            for row, cumulative in rows[(page - 1) * size : page * size]
            if listing
        ]
        counters = {"currentPage": page, "totalPage": ceil(len(rows) / size), "totalCount": len(rows)}
        return json_response({**counters, "dataList": records})
