"""Nasdaq Trader's symbol directory, in its two files."""

from ..faults import has, kept
from ..http_stand_in import TEXT, HttpStandIn, Request, Response
from ..names_abroad import US_NAMES, UsSecurity

_OPERATIONS = {"/dynamic/SymDir/nasdaqlisted.txt": "names", "/dynamic/SymDir/otherlisted.txt": "other_names"}
_NASDAQ = "Symbol|Security Name|Market Category|Test Issue|Financial Status|Round Lot Size|ETF|NextShares"
_OTHER = "ACT Symbol|Security Name|Exchange|CQS Symbol|ETF|Round Lot Size|Test Issue|NASDAQ Symbol"
_EXCHANGES = {"n": "N", "am": "P"}


class Nasdaq(HttpStandIn):
    data_operations = tuple(_OPERATIONS.values())

    def identify(self, request: Request) -> tuple[str, str | None]:
        return _OPERATIONS.get(request.path, "other"), None

    def answer(self, request: Request) -> Response:
        if request.operation == "names":
            header, rows = _NASDAQ, [_on_nasdaq(one) for one in US_NAMES if one.venue == "oq"]
            rows.append("ZTEST|Made-up Test Stock - Common Stock|G|Y|N|100|N|N")
        else:
            header, rows = _OTHER, [_elsewhere(one) for one in US_NAMES if one.venue in _EXCHANGES]
        last = (
            []
            if has(request.faults, "truncated")
            else [f"File Creation Time: {self.clock():%m%d%Y%H:%M}||||||"]
        )
        lines = [header, *kept(rows, request.faults), *last]
        return Response("".join(f"{line}\r\n" for line in lines).encode(), TEXT)


def _on_nasdaq(one: UsSecurity) -> str:
    return f"{one.ticker}|{one.name}|Q|N|N|100|{'Y' if one.etf else 'N'}|N"


def _elsewhere(one: UsSecurity) -> str:
    ticker, etf = one.ticker, "Y" if one.etf else "N"
    return f"{ticker}|{one.name}|{_EXCHANGES[one.venue]}|{ticker}|{etf}|100|N|{ticker}"
