"""What a caller asks for, and the normalized query that providers see."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from .dates import parse_date
from .errors import RequestError, quoted, unknown_name
from .instrument import Basis, Instrument, InstrumentType, Market, ServedType

Frequency = Literal["daily", "weekly", "monthly"]
Adjust = Literal["none", "forward", "backward"]
CacheMode = Literal["auto", "refresh", "only"]
MetricName = Literal[
    "period_return", "interval_return", "max_drawdown", "volatility", "high", "low", "price_change"
]

ADJUSTED_METRICS: tuple[MetricName, ...] = ("period_return", "interval_return", "max_drawdown", "volatility")
DEFAULT_METRICS: tuple[MetricName, ...] = (*ADJUSTED_METRICS, "high", "low")
MAX_CODE_LENGTH = 32

_OTHER_NAMES = {"from": "start", "from_": "start", "to": "end"}
_ONE_DAY = ("date", "day", "trade_date")
_INTRADAY = re.compile(r"\d*[ _-]?(m|min(ute)?s?|h|hours?|分钟?|小时)|\d+|minutely|hourly|intraday", re.I)


def listed(given: object) -> list[object]:
    """Return the items of a list argument, in whatever form a shell passed it.

    That may be any collection, one item, text with commas between the items, or a list written out as
    text, which is what some MCP hosts send.
    """
    whole = isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)
    items: Any = [] if given is None else [given] if whole else given
    return [part for item in items for part in (_parts(item) if isinstance(item, str) else [item])]


def _parts(text: str) -> list[object]:
    text = text.strip()
    bracketed = text.startswith("[") and text.endswith("]")
    if bracketed:
        with suppress(ValueError, RecursionError):
            return listed(json.loads(text))
    # Python's own notation, or JSON whose quotes a shell has removed.
    parts = re.split("[,，;；、\n]", text[1:-1] if bracketed else text)
    return list(filter(None, (part.strip().strip("'\"") for part in parts)))


def listed_words(given: object) -> list[str]:
    """Return the distinct names in a list argument. They hold no spaces, so spaces part them too."""
    return list(dict.fromkeys(word for item in listed(given) for word in str(item).split()))


def listed_codes(given: object, most: int) -> list[str]:
    """Return the distinct codes or names in a list argument, which must hold from one to `most`."""
    try:
        codes = list(dict.fromkeys(code_text(code) for code in listed(given)))
    except RequestError as error:
        raise RequestError(f"codes: {error}") from None
    if not 0 < len(codes) <= most:
        raise RequestError(f"codes: give 1 to {most:,} codes at a time, not {len(codes):,}.")
    return codes


def code_text(given: object) -> str:
    """Return a code as text. A number will do if it has six digits, since it has then lost no zeros."""
    if isinstance(given, str):
        return given
    if isinstance(given, bool) or not isinstance(given, Real):
        raise RequestError(f"{quoted(given)} is not a code. Give the code as text, as in '600519.SH'.")
    if given < 100_000 or not given < 1_000_000 or given % 1:
        raise RequestError(
            f"{given} is not six digits, and a number loses its leading zeros. "
            "Give the code as text, as in '000001.SZ' or '00700.HK'."
        )
    return f"{float(given):.0f}"


def _one_of(what: str, choices: Any, **synonyms: str) -> BeforeValidator:
    spellings = {name.lower(): name for name in get_args(choices)} | synonyms

    def choose(given: object) -> str:
        if (choice := spellings.get(str(given).strip().lower())) is None:
            raise ValueError(unknown_name(what, given, get_args(choices)))
        return str(choice)

    return BeforeValidator(choose)


Day = Annotated[date, BeforeValidator(parse_date)]


class HistoryRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    code: str
    market: Annotated[Market, _one_of("market", Market)] | None = None
    type: Annotated[InstrumentType, _one_of("type", ServedType)] | None = None
    start: Day | None = None
    end: Day | None = None
    frequency: Annotated[Frequency, _one_of("frequency", Frequency)] = "daily"
    adjust: Annotated[Adjust, _one_of("adjustment", Adjust, qfq="forward", hfq="backward")] = "none"
    metrics: tuple[Annotated[MetricName, _one_of("metric", MetricName)], ...] = DEFAULT_METRICS
    cache: Annotated[CacheMode, _one_of("cache mode", CacheMode)] = "auto"
    provider: str | None = None
    as_of: Day | None = None
    strict: bool = False
    limit: int | None = Field(default=None, ge=0)
    offset: int | None = Field(default=None, ge=0)

    @classmethod
    def parse(cls, fields: Mapping[str, object]) -> Self:
        """Reads fields from any shell. One that is null or blank counts as left out."""
        given: dict[str, object] = {}
        for key, value in fields.items():
            name = _OTHER_NAMES.get(key, key)
            if name not in cls.model_fields:
                step = " For one day, give it as both start and end." if key in _ONE_DAY else ""
                raise RequestError(unknown_name("argument", key, cls.model_fields) + step)
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            if given.setdefault(name, value) is not value and given[name] != value:
                raise RequestError(f"'{name}' is given twice, under two names. Keep '{name}' alone.")
        if "code" not in given:
            raise RequestError("A code is needed, such as 600519.SH, 00700.HK, AAPL or 161725.OF.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = (
                f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()[:3]
            )
            raise RequestError(" ".join(problems)) from None

    @field_validator("code", mode="before")
    @classmethod
    def _whole_code(cls, given: object) -> object:
        code = code_text(given)
        if len(code.strip()) > MAX_CODE_LENGTH:
            raise ValueError(f"{quoted(given)} is too long for a code. Give one, such as 600519.SH.")
        return code

    @field_validator("frequency", mode="before")
    @classmethod
    def _not_intraday(cls, given: object) -> object:
        if _INTRADAY.fullmatch(str(given).strip()):
            raise ValueError(
                f"{unknown_name('frequency', given, get_args(Frequency))} "
                "For bars of 1 to 60 minutes of a mainland stock, use the dataset minute_bars."
            )
        return given

    @field_validator("metrics", mode="before")
    @classmethod
    def _listed_metrics(cls, given: object) -> object:
        return listed_words(given)

    @field_validator("provider")
    @classmethod
    def _lower_case(cls, name: str | None) -> str | None:
        return name and name.strip().lower()


@dataclass(frozen=True)
class Query:
    """Daily values, as traded, for both ends inclusive."""

    instrument: Instrument
    basis: Basis
    start: date
    end: date
    # Days before this one are read only to find the close that precedes it.
    shown_from: date = date.min

    @property
    def key(self) -> str:
        return f"{self.instrument.symbol}/{self.basis}/{self.start}/{self.end}"
