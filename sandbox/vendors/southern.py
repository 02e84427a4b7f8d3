"""China Southern's NAV list. No reply is recorded: this one is made up from other clients' descriptions."""

from math import ceil

from ..http_stand_in import HttpStandIn, Request, Response, json_response
from ..rows import published_navs


class Southern(HttpStandIn):
    data_operations = ("list",)
    names_the_fund = True  # the real one may not

    def identify(self, request: Request) -> tuple[str, str | None]:
        if (request.method, request.path) != ("POST", "/nfwebApi/fund/newValueList"):
            return "other", None
        return "list", f"{request.form.get('fundCode', '')}.OF"

    def answer(self, request: Request) -> Response:
        form, listing = request.form, request.listing
        page, size = int(form.get("curPage", "")), max(1, int(form.get("pageSize", "")))
        rows = published_navs(listing, request.faults, self.clock())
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
