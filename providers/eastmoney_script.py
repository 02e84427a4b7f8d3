"""The script in which Eastmoney gives a fund's whole history. It is parsed as data, never run."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, TypeVar

from pydantic import Field

from ..bridges.call import Call
from ..contracts.arrays import EPOCH, Days, np
from ..contracts.capability import Pace
from ..contracts.funds import DailyYield
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .base import Provider
from .parsing import ListOf, OptionalNumber, Shape, check_codes, decoded, parse

SCRIPT_PACE = Pace("fund.eastmoney.com")
_SHANGHAI_HOURS = 8  # ahead of UTC, since before the first fund
_Shape = TypeVar("_Shape", bound=Shape)

Milliseconds = Annotated[int, Field(ge=0, lt=2**43)]


class _MoneyScript(Shape):
    fS_code: str
    Data_millionCopiesIncome: ListOf[tuple[Milliseconds, OptionalNumber]]
    Data_sevenDaysYearIncome: ListOf[tuple[Milliseconds, OptionalNumber]]


async def fetch_script(provider: Provider, code: str, call: Call) -> bytes | None:
    """Return None for a fund that has no script."""
    async with call.turn():
        url = f"https://{SCRIPT_PACE.host}/pingzhongdata/{code}.js"
        reply = await provider.toolkit.http.get(provider.address(url))
        return None if reply.status in (301, 302, 404) else reply.ok()


def is_of_money_fund(body: bytes, code: str) -> bool:
    """Tell whether this is a money fund's script. One for another code is refused."""
    if named := re.search(rb'var\s+fS_code\s*=\s*"([0-9]{6})"', body):
        check_codes([named[1].decode()], code)
    return re.search(rb"var\s+ishb\s*=\s*true", body) is not None


def variables(shape: type[_Shape], body: bytes) -> _Shape:
    """Read the variables that the shape names. Each value is JSON, and holds no semicolon."""
    statements = (re.search(rb"var\s+(%b)\s*=([^;]*);?" % name.encode(), body) for name in shape.model_fields)
    return parse(shape, decoded(b"{%b}" % b",".join(b'"%b":%b' % one.groups() for one in statements if one)))


def days_of_stamps(stamps: Sequence[int]) -> Days:
    """A stamp is midnight in Shanghai, which in UTC is the day before."""
    days: Days = (np.array(stamps, np.int64) // 3_600_000 + _SHANGHAI_HOURS) // 24 + EPOCH
    return days


def read_yields(body: bytes, code: str) -> list[DailyYield]:
    if not is_of_money_fund(body, code):
        if not re.search(rb"var\s+Data_netWorthTrend\s*=", body):
            raise invalid("the reply is not a fund's script")
        raise VendorFailure(Outcome.UNSUPPORTED, "this fund publishes a unit NAV, and no daily yield")
    script = variables(_MoneyScript, body)
    check_codes([script.fS_code], code)
    # The two lists can differ in their days.
    income, percent = map(_by_day, (script.Data_millionCopiesIncome, script.Data_sevenDaysYearIncome))
    return [
        DailyYield(
            date.fromordinal(day), income.get(day), round(percent[day] / 100, 8) if day in percent else None
        )
        for day in sorted(income.keys() | percent.keys())
    ]


def _by_day(points: Sequence[tuple[int, float | None]]) -> dict[int, float]:
    days = days_of_stamps([stamp for stamp, _ in points]).tolist()
    return {day: value for day, (_, value) in zip(days, points, strict=True) if value is not None}
