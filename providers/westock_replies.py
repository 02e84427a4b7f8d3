"""Reading WeStock's K-line replies, and what they show of adjustment."""

import re

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from ..contracts.series import Bar
from .as_traded import stray_averages
from .parsing import Day, ListOf, Number, OptionalNumber, Shape, parse, whole

_THROTTLED = "服务限频"
_THROTTLE_PAUSE = 120.0  # it lasts a minute at the least
_NO_ROWS = ("数据为空", "暂无数据")
_INDEX = re.compile(r"sh000\d+|sz(399|98)\d+|bj899\d+|hk[A-Z].*")
_MAINLAND_AMOUNT_STEP = 10_000
# Trades reported from off the order book can pull one day's average outside its range.
_STRAY_DAYS = 2


class Node(Shape):
    date: Day
    last: Number  # the close
    open: OptionalNumber = None
    high: OptionalNumber = None
    low: OptionalNumber = None
    volume: OptionalNumber = None
    amount: OptionalNumber = None


class _Nodes(Shape):
    nodes: ListOf[Node]


class _Member(Shape):
    symbol: str
    data: _Nodes


class _Error(Shape):
    symbol: str
    message: str = ""


class _Data(Shape):
    """Has `nodes` in a reply for one code, which is not echoed, and the other fields for a batch."""

    nodes: ListOf[Node] | None = None
    data: ListOf[_Member] | None = None
    errors: ListOf[_Error] = []


class _KLineReply(Shape):
    ok: bool
    message: str | None = None
    data: _Data | None = None


def parse_series(text: str, code: str) -> dict[str, list[Node]]:
    """Return every series in the reply, oldest row first. That of `code` is among them, even if empty."""
    if not text.lstrip().startswith(("{", "[")):
        return _without_rows(text, code)
    reply = parse(_KLineReply, text.encode(errors="replace"))
    if not reply.ok:
        return _without_rows(reply.message or "failed without a message", code)
    data = reply.data or _Data()
    if data.nodes is not None:
        return {code: data.nodes[::-1]}
    for error in data.errors:
        if error.symbol == code:
            return _without_rows(error.message, code)
    series = {member.symbol: member.data.nodes[::-1] for member in data.data or ()}
    if code not in series:
        raise invalid(f"the reply has no series for {code}")
    return series


def _without_rows(message: str, code: str) -> dict[str, list[Node]]:
    if _THROTTLED in message:
        raise VendorFailure(Outcome.RATE_LIMITED, message, pause_for=_THROTTLE_PAUSE)
    if any(words in message for words in _NO_ROWS):
        return {code: []}
    if not message.strip():
        raise invalid("the reply has no text")
    raise VendorFailure(Outcome.VENDOR_ERROR, message)


def bar_of(node: Node, code: str) -> Bar:
    shares = _shares_per_volume_unit(code)
    volume = whole(node.volume, shares) if shares else None
    amount = None if code.startswith("us") else node.amount
    return Bar(node.date, node.last, node.open or None, node.high or None, node.low or None, volume, amount)


def _shares_per_volume_unit(code: str) -> int | None:
    """Return None where no recording shows the unit. For an index it can change within one series."""
    if _INDEX.fullmatch(code) or code.startswith(("bj", "us")):
        return None
    return 1 if code.startswith(("hk", "sh68")) else 100


def shows_adjustment(code: str, nodes: list[Node]) -> bool:
    """Tell whether amount over volume shows these prices to be adjusted.

    This is stricter than `check_amounts`, since the vendor gives no average price to show a small payout.
    """
    if (shares := _shares_per_volume_unit(code)) is None:
        return False
    rounding = 1 if code.startswith("hk") else _MAINLAND_AMOUNT_STEP
    bars = (bar_of(node, code) for node in nodes)
    strays = list(stray_averages(bars, volume_step=shares, amount_step=rounding))
    return sum(strays) > _STRAY_DAYS or sum(strays) == len(strays) > 0
