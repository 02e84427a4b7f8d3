"""The SEC: the figures in US companies' filings, and which filer holds each ticker."""

import json
import re
from datetime import date
from typing import Any

import anyio
from pydantic import Field, field_validator
from pydantic_core import to_json

from ..bridges.call import Call
from ..bridges.http import HttpReply
from ..bridges.wire import REFUSALS, status_failure
from ..contracts.capability import Pace
from ..contracts.errors import one_line
from ..contracts.filings import CompanyFacts, Fact, Filers
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .base import Provider, ProviderSettings, Toolkit
from .filings import FilingReader
from .parsing import Shape, decoded, parse, parse_rows

_EXAMPLE = "Your Name you@example.com"
_EMAIL = r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+"
_CONTACT = rf"[\w .,&'-]*?{_EMAIL}[\w .,&'-]*"
_LONGEST_CONTACT = 200
# An address that asks too fast is blocked for ten minutes, and asking again meanwhile prolongs that.
_BLOCKED_SECONDS = 660.0
_UNDECLARED_SECONDS = 60.0


class _Settings(ProviderSettings):
    contact: str | None = Field(default=None, repr=False)

    @field_validator("contact")
    @classmethod
    def _fit_for_a_header(cls, given: str | None) -> str | None:
        contact = re.sub("[ <>()]+", " ", given or "").strip(" ")
        if contact and (len(contact) > _LONGEST_CONTACT or not re.fullmatch(_CONTACT, contact, re.ASCII)):
            raise ValueError(
                f"give a name and an e-mail address, as in '{_EXAMPLE}', on one line of at most "
                f"{_LONGEST_CONTACT} ASCII characters and without a URL"
            )
        return contact or None


class _Filer(Shape):
    cik: int = Field(alias="cik_str", gt=0, lt=10**10)
    ticker: str


class _Company(Shape):
    cik: int  # a number, or padded text
    name: str | None = Field(None, alias="entityName")


class Sec(Provider, FilingReader):
    name = upstream = "sec"
    # The two hosts together allow ten requests a second.
    pace = Pace("data.sec.gov", min_interval=0.25, burst=1, concurrency=2)
    filers_pace = Pace("www.sec.gov", min_interval=0.25, burst=1, concurrency=1)
    Settings = _Settings
    settings: _Settings

    def __init__(self, settings: ProviderSettings, toolkit: Toolkit) -> None:
        super().__init__(settings, toolkit)
        self._contact = self.settings.contact
        if self._contact:  # it is personal, and a refusal's page could repeat it
            for private in (self._contact, *re.findall(_EMAIL, self._contact)):
                toolkit.secrets.add(private)

    def missing_setup(self) -> str | None:
        return None if self._contact else f'set `contact = "{_EXAMPLE}"` under [providers.sec], with your own'

    async def filers(self, call: Call) -> Filers:
        body = await self._get("https://www.sec.gov/files/company_tickers.json", self.filers_pace, call)
        return await anyio.to_thread.run_sync(_filers, body)

    async def company_facts(self, cik: int, call: Call) -> CompanyFacts:
        url = f"https://data.sec.gov/api/xbrl/companyfacts/CIK{cik:010d}.json"
        return await anyio.to_thread.run_sync(_company_facts, await self._get(url, self.pace, call), cik)

    async def _get(self, url: str, pace: Pace, call: Call) -> bytes:
        contact = self._contact or ""
        agent = contact if " " in contact else f"crossquote {contact}".strip()
        async with call.turn(pace):
            return _body(await self.toolkit.http.get(self.address(url), headers={"User-Agent": agent}))


def _body(reply: HttpReply) -> bytes:
    if reply.status == 404 or (reply.status == 403 and b"<Code>AccessDenied" in reply.body):
        raise VendorFailure(Outcome.EMPTY, "has no such file")
    if reply.status not in REFUSALS:
        return reply.ok()
    if b"Undeclared Automated Tool" in reply.body:
        detail = "did not accept the caller's name and address: check `contact` under [providers.sec]"
        raise VendorFailure(Outcome.AUTH_FAILED, detail, pause_for=_UNDECLARED_SECONDS)
    refusal = status_failure(reply.status, reply.retry_after)
    refusal.pause_for = max(refusal.pause_for or 0, _BLOCKED_SECONDS)
    raise refusal


def _filers(body: bytes) -> Filers:
    if not isinstance(listed := decoded(body), dict):
        raise invalid("unexpected reply: the list of tickers is not an object")
    filers = parse_rows(_Filer, list(listed.values()))
    return Filers({f"{one.ticker.upper().replace('-', '.')}.US": one.cik for one in filers})


def _company_facts(body: bytes, cik: int) -> CompanyFacts:
    try:
        # The hook also lets the event loop run, which one long call into C would not.
        reply = json.loads(body, object_hook=_fact_or_object)
        if isinstance(reply, dict) and not reply.get("facts", reply):
            raise VendorFailure(Outcome.EMPTY, "has no facts of this filer")
        company = parse(_Company, reply)
        facts = {
            f"{taxonomy}:{concept}": described["units"]
            for taxonomy, concepts in reply["facts"].items()
            for concept, described in concepts.items()
        }
        packed = CompanyFacts.packed(company.cik, one_line(company.name or "", 100), facts)
        to_json(packed)  # raises for a name with half a surrogate pair, which could not be stored
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise invalid("unexpected reply: it does not hold a company's facts") from None
    if company.cik != cik:
        raise invalid(f"answered for CIK {company.cik}, not {cik}")
    return packed


def _fact_or_object(members: dict[str, Any]) -> object:
    """Read a fact without `fy` and `fp`, which describe the filing, or `frame`, which looks ahead."""
    if "val" not in members:
        return members
    value, form = members["val"], members["form"]
    if type(value) not in (int, float) or not abs(value) < 1e30 or not isinstance(form, str):
        raise ValueError
    end, filed = date.fromisoformat(members["end"]), date.fromisoformat(members["filed"])
    return Fact(date.fromisoformat(members["start"]) if "start" in members else None, end, value, filed, form)
