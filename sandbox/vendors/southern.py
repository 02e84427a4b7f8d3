"""China Southern's NAV list. No reply is recorded: this one is made up from other clients' descriptions."""

from collections.abc import Sequence
from math import ceil
from urllib.parse import parse_qsl

from ..faults import Fault
from ..http_stand_in import HttpStandIn, Request, Response, html_page, json_response
from ..seen import Seen
from .fund_navs import published_navs


class Southern(HttpStandIn):
    data_operations = ("list",)
    names_the_fund = True  # the real one may not

    def identify(self, request: Request) -> tuple[str, str | None]:
        if (request.method, request.path) != ("POST", "/nfwebApi/fund/newValueList"):
            return "other", None
        return "list", f"{_form(request).get('fundCode', '')}.OF"

    def answer(self, request: Request, seen: Seen, faults: Sequence[Fault]) -> Response:
        if seen.operation == "other":
            return html_page(404, "404 Not Found")
        form, now = _form(request), self.clock()
        page, size = int(form.get("curPage", "")), max(1, int(form.get("pageSize", "")))
        listing = self.look_up(seen.symbol, faults, now)
        rows = published_navs(listing, faults, now)
        records = [
            {
                "fdate": f"{row.bar.date:%Y%m%d}",
                "fdate_ex": str(row.bar.date),
                "fundNav": f"{row.bar.close:.4f}",
                "ljfundNav": f"{cumulative:.4f}",
                "fundCode": listing.code if self.names_the_fund else None,
            }
            for row, cumulative in rows[(page - 1) * size : page * size]
            if listing
        ]
        table = {
            "pageNum": page,
            "pageSize": size,
            "size": len(records),
            "total": len(rows) + page % 2,  # it varies between replies
            "pages": ceil(len(rows) / size),
            "list": records,
        }
        return json_response({"code": "ETS-5BP00000", "data": {"jjjzList": table}})


def _form(request: Request) -> dict[str, str]:
    is_form = request.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
    return dict(parse_qsl(request.body.decode(errors="replace"))) if is_form else {}
