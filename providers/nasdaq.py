"""Nasdaq Trader's symbol directory: the stocks and ETFs of every US exchange, in two files.

Warrants, rights, units, preferred shares and notes are left out. Only the name tells them from a stock.
"""

import re

import anyio

from ..bridges.call import Call
from ..contracts.capability import Pace
from ..contracts.outcomes import invalid
from ..contracts.search import Entry
from .base import Provider
from .listing import Lister

_HOST = "www.nasdaqtrader.com"
_FILES = {"nasdaqlisted.txt": "Symbol", "otherlisted.txt": "ACT Symbol"}  # each with its column of tickers
_LAST_LINE = "File Creation Time"
_MAX_LINES = 50_000
_LONGEST_NAME = 300
_TICKER = re.compile(r"[A-Z]{1,6}(\.[ABC])?")  # .U, .W and .R are no classes, and $ marks a preferred share
# Where the company's name ends, and the description of the security begins.
_DESCRIPTION = re.compile(
    r"(?:[ ,]+|(?<=[.)]))(?:new |\(new\) )?(?:(?:class|series) [A-Z1-9]\b|common\b"
    r"|ordinary\b|capital stock|(?:un)?sponsored\b|american deposi|global deposi|deposit[ao]ry\b"
    r"|AD[RS]s?\b|new york registry|(?:subordinate |limited |non-)?voting\b"
    r"|shares\b|units?\b|warrants?\b|rights?\b|[0-9.]+ ?%)",
    re.IGNORECASE,
)
_NOT_A_SHARE = re.compile(
    r"[0-9] ?%|\b(?:preferred|pfd|preference|notes?|debentures?|bonds? due|equity units"
    r"|corporate units|1/[0-9,]{4,}(?:th)?)\b|^\W*(?:new )?(?:(?:class|series) \w )?(?:warrants?|rights?)\b"
    r"|\bwarrants?\b|\bunits?,? each\b",
    re.IGNORECASE,
)
_DEBT = re.compile(r"\b(?:notes|debentures|preferred stock|STRATS)\b", re.IGNORECASE)
_TRADED_NOTE = re.compile(r"\bETNs?\b|Exchange.Traded Notes")  # it trades as an ETF does, but has no flag
_RECEIPT = re.compile(r"american deposi|\bAD[RS]s?\b", re.IGNORECASE)
_CLASS = re.compile(r"\W*(?:new )?(?:class|series) ([A-Z])\b", re.IGNORECASE)


class Nasdaq(Provider, Lister):
    name = upstream = "nasdaq"
    pace = Pace(_HOST, min_interval=1.0, burst=2, concurrency=2)
    lists = ("stock", "etf")
    lists_market = "US"

    async def entries(self, call: Call) -> list[Entry]:
        entries: list[Entry] = []
        for file, column in _FILES.items():
            body = await self.fetch(f"https://{_HOST}/dynamic/SymDir/{file}", call)
            entries += await anyio.to_thread.run_sync(_listed, body, column)
        return entries


def _listed(body: bytes, ticker_column: str) -> list[Entry]:
    if body.count(b"\n") > _MAX_LINES:
        raise invalid(f"the file has over {_MAX_LINES:,} lines")
    lines = [line for line in body.decode("utf-8-sig", "replace").splitlines() if line]
    header = lines[0].split("|") if lines else []
    columns = (ticker_column, "Security Name", "ETF", "Test Issue")
    if missing := [name for name in columns if name not in header]:
        raise invalid(f"the file has no column {missing[0]!r}")
    if not lines[-1].startswith(_LAST_LINE):
        raise invalid("the file is cut short: its last line is missing")
    places, entries = [header.index(name) for name in columns], []
    for cells in (line.split("|") for line in lines[1:-1]):
        if len(cells) != len(header):
            raise invalid(f"a line has {len(cells)} cells, not {len(header)}")
        ticker, name, etf, test = (cells[place].strip()[:_LONGEST_NAME] for place in places)
        is_fund = etf == "Y" or _TRADED_NOTE.search(name) is not None
        if test != "Y" and _TICKER.fullmatch(ticker) and (own := name if is_fund else _company(ticker, name)):
            entries.append(Entry(f"{ticker}.US", "etf" if is_fund else "stock", own, False, currency="USD"))
    if not entries:
        raise invalid("the file lists no security")
    return entries


def _company(ticker: str, name: str) -> str | None:
    """Return the company's name with the class of the share, or None if this is no ordinary share."""
    found = re.search(" - ", name) or _DESCRIPTION.search(name)
    company, description = (name[: found.start()], name[found.start() :]) if found else (name, "")
    # On Nasdaq a fifth letter marks a preferred share, right, unit, early trade or warrant.
    is_marked = len(ticker) == 5 and ticker.isalpha() and ticker[4] in "PRUVW"
    is_receipt = _RECEIPT.search(description) and "%" not in description  # its words describe what it holds
    if is_marked or _DEBT.search(company) or (_NOT_A_SHARE.search(description) and not is_receipt):
        return None
    share_class = ticker.partition(".")[2] or ((given := _CLASS.match(description)) and given[1].upper())
    return f"{company.strip()} Class {share_class}" if share_class else company.strip()
