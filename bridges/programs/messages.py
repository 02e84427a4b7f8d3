"""All that can cross a worker's pipe, one JSON line each. No field is ever run as code."""

from collections.abc import Sized
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from ...contracts.outcomes import Outcome

READY = b"crossquote worker ready"


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def _check_lengths(*columns: Sized) -> None:
    if len({*map(len, columns)}) > 1:
        raise ValueError("the columns differ in length")


class WorkerFailure(_Message):
    """This holds the arguments of a `VendorFailure`."""

    outcome: Outcome
    detail: str
    transient: bool
    pause_for: float | None = None


class WireReply(_Message):
    """This is one reply as it reached a library, without its headers."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    request: str
    body: bytes
    status: int = 200
    retry_after: str | None = None


class Tape(_Message):
    """A tape goes to a worker with a request, and returns with the result. Only `doctor --deep` sends one."""

    playing: bool = False  # the library is given `replies`, and nobody is contacted
    replies: list[WireReply] = []
    ran_out: bool = False  # the library asked for a reply that is not among them
    private: list[str] = []  # cookies and the like, which a reply could repeat


class WorkerRequest(_Message):
    # These fields say how this machine reaches the vendor, and not what is asked. None is recorded.
    local_fields: ClassVar[set[str]] = {"route", "host", "port", "seconds", "state_dir", "tape"}
    runs_reply: ClassVar[bool] = False  # the library runs the reply as code, so it gets no recorded one

    tape: Tape | None = None


class Envelope(_Message):
    """A worker replies with one of a result, a vendor's failure, and the traceback of its own defect."""

    model_config = ConfigDict(cache_strings="keys")  # few of a table's cells repeat

    result: Any = None
    failure: WorkerFailure | None = None
    defect: str | None = None
    tape: Tape | None = None


class Route(_Message):
    """A route leads to a vendor. The proxy is kept out of the environment, since it may hold a password."""

    base_url: str | None
    proxy: str | None
    seconds: float


class BaostockRequest(WorkerRequest):
    operation: Literal["series", "calendar", "names", "table", "whole", "logout"]
    host: str = ""
    port: int = 0
    # The library puts arguments on the wire unescaped.
    code: Annotated[str, Field(pattern=r"^(s[hz]\.[0-9]{6})?$")] = ""
    start: date = date.min
    end: date = date.min
    expected: tuple[date, date] | None = None  # as in `Query`
    with_facts: bool = False  # the bars come with the ST mark, turnover, P/E and P/B
    with_basics: bool = True  # the name and listing dates are asked for too, unless `expected` is reached
    api: str = ""
    params: dict[str, Annotated[str, Field(pattern=r"^[A-Za-z0-9.,-]{0,400}$")]] = {}
    page: int = 1  # which page of the list of names
    seconds: float = 1.0


class BaostockReply(_Message):
    columns: dict[str, list[str]] = {}  # none if there are no rows
    basics: dict[str, str] = {}
    has_more: bool = False  # whether another page of names follows

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_lengths(*self.columns.values())
        return self


class YahooRequest(WorkerRequest):
    route: Route
    # The library puts this in the path unescaped.
    ticker: Annotated[str, Field(pattern=r"^\^?[A-Z0-9]{1,10}([-.][A-Z]{1,2})?$")]
    zone: str
    start: date
    end: date  # exclusive
    state_dir: str


class YahooReply(_Message):
    meta: Any
    events: Any
    days: list[Annotated[int, Field(ge=1, le=date.max.toordinal())]]  # as ordinals
    columns: dict[Literal["open", "high", "low", "close", "volume"], list[FiniteFloat | None]]

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_lengths(self.days, *self.columns.values())
        return self


class AkshareRequest(WorkerRequest):
    runs_reply = True

    route: Route
    code: Annotated[str, Field(pattern=r"^[0-9]{6}$")]


class AkshareReply(_Message):
    version: str
    sha256: str
    reported_code: str
    fields: list[str]
    rows: list[tuple[date, float, float | None]]  # date, unit NAV, daily return in percent
