"""Tells which stocks belonged to a universe on which days. Membership may show late, but never early."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from ..contracts.market import MemberList, Membership, Stock, UniverseName
from .calendar import DAY

INDEX_OF: dict[UniverseName, str] = {
    "csi300": "000300.SH",
    "csi500": "000905.SH",
    "sse50": "000016.SH",
    "cn": "000001.SH",
}
# Each old symbol, with the new one and its first day. Vendors give the new one the company's first
# listing date and whole history, so a list that has both would count the company twice.
CODE_CHANGES = {
    "600849.SH": ("601607.SH", date(2010, 3, 5)),
    "000022.SZ": ("001872.SZ", date(2018, 12, 26)),
    "000043.SZ": ("001914.SZ", date(2019, 12, 16)),
    "300114.SZ": ("302132.SZ", date(2025, 2, 17)),
}
LONGEST_WITHOUT_LIST = 45 * DAY  # some vendors list an index's members once a month

_A_SHARE = re.compile(r"6[0-9]{5}\.SH|[03][0-9]{5}\.SZ|[0-9]{6}\.BJ")


def is_a_share(symbol: str) -> bool:
    return _A_SHARE.fullmatch(symbol) is not None


def a_shares(stocks: Mapping[str, Stock]) -> list[Stock]:
    """Return the A shares in order, each with the days on which it went by that symbol."""
    shares = {symbol: stock for symbol, stock in stocks.items() if is_a_share(symbol)}
    for old, (new, day) in CODE_CHANGES.items():
        if old in shares and new in shares:
            shares[old] = shares[old]._replace(delisted=min(day, shares[old].delisted or day))
            shares[new] = shares[new]._replace(listed=max(day, shares[new].listed))
    return [shares[symbol] for symbol in sorted(shares)]


def stays_by_listing(stocks: Iterable[Stock], start: date, end: date) -> tuple[Membership, ...]:
    """Return a stay for each stock, from its listing to the day before its delisting, within the range."""
    stays = (
        Membership(symbol, max(listed, start), delisted - DAY if delisted and delisted <= end else None)
        for symbol, _, listed, delisted in stocks
        if not delisted or delisted > start
    )
    return tuple(sorted(stay for stay in stays if stay.start <= (stay.end or end)))


def stays_by_lists(
    lists: Sequence[MemberList], start: date, earlier: Iterable[Membership] = ()
) -> tuple[Membership, ...]:
    """Return the stays that the lists show, oldest list first. Each holds from its own day, or from `start`.

    `earlier` gives the stays before the first list. Whatever it says of later days is replaced.
    """
    first, ended, since = max(lists[0].day, start), [], {}
    for stay in earlier:
        if stay.end and stay.end < first - DAY:
            ended.append(stay)
        elif stay.start < first:
            since[stay.symbol] = stay.start
    for one in lists:
        day = max(one.day, start)
        ended += [Membership(symbol, since.pop(symbol), day - DAY) for symbol in since.keys() - one.names]
        since |= dict.fromkeys(one.names.keys() - since, day)
    lasting = (Membership(symbol, day, None) for symbol, day in since.items())
    return tuple(sorted((*ended, *lasting), key=lambda stay: stay[:2]))
