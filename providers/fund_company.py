"""A fund company's own NAV history, for the funds that the user has said are its own."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import field_validator

from ..bridges.call import Call
from ..contracts.capability import Offer
from ..contracts.errors import quoted
from ..contracts.outcomes import invalid
from ..contracts.request import Query
from ..contracts.series import Bar, Bars, Series
from .base import Provider, ProviderSettings, Toolkit
from .navs import nav_series
from .parsing import check_codes

MAX_PAGES = 200

_SHANGHAI, _SHENZHEN = "(?:SH|SS|XSHG)", "(?:SZ|XSHE)"
# A code with an exchange must lie in its range for funds: 000001.SZ is a bank, not the fund 000001.
_SPELLINGS = [
    re.compile(rf"(?:{place}[.:]?)?({digits})(?:\.{place})?")
    for place, digits in (("OF", "[0-9]{6}"), (_SHANGHAI, "5[0-9]{5}"), (_SHENZHEN, "1[568][0-9]{4}"))
]


class _Settings(ProviderSettings):
    codes: tuple[str, ...] = ()

    @field_validator("codes", mode="before")
    @classmethod
    def _as_people_type_them(cls, given: object) -> list[str]:
        entries = given if isinstance(given, list | tuple) else [given]
        text = unicodedata.normalize("NFKC", " ".join(map(str, entries))).replace("。", ".")
        return [_fund_code(typed) for typed in re.findall(r"[^\s,;、]+", text)]


def _fund_code(typed: str) -> str:
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(typed.upper()):
            return match[1]
    raise ValueError(
        f'{quoted(typed)} is not a fund\'s code; give six digits in quotes, as in codes = ["510300"]'
    )


class NavPage(NamedTuple):
    number: int  # as the vendor reports it
    pages: int
    bars: Sequence[Bar]  # newest first
    funds: set[str]  # those that the rows name


class FundCompany(Provider):
    """A subclass reads one page of its company's NAVs. This class joins the pages and checks them."""

    Settings = _Settings
    settings: _Settings

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self.offers = (Offer("unit_nav", ("OF",), ("fund",), codes=self.settings.codes),)

    def missing_setup(self) -> str | None:
        if self.settings.codes:
            return None
        return f"list this company's funds in `codes` under [providers.{self.name}]"

    @abstractmethod
    async def page(self, query: Query, number: int) -> NavPage:
        """Read one page. Pages count from 1, and run from the newest NAV backwards."""

    async def series(self, query: Query, call: Call) -> Series:
        parts: list[Bars] = []
        full = 0
        for number in range(1, MAX_PAGES + 1):
            async with call.turn():
                page = await self.page(query, number)
            check_codes(sorted(page.funds), query.instrument.code)
            if not page.bars and number == 1 and page.pages <= 1:
                return nav_series(query, [])
            if page.number != number:
                raise invalid(f"gave page {page.number}, not page {number}")
            # Rows lost between two pages would pass for days on which the fund published nothing.
            full = full or len(page.bars)
            if not page.bars or len(page.bars) > full or (number < page.pages and len(page.bars) < full):
                raise invalid(f"page {number} of {page.pages} has an unexpected number of rows")
            parts.append(Bars.of(page.bars))
            if number >= page.pages or page.bars[-1].date <= query.start:
                return nav_series(query, Bars.joined(*parts))
        raise invalid(f"the history runs past the limit of {MAX_PAGES} pages")
