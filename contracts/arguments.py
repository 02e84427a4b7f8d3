"""The base of every request, and the kinds of argument that requests share.

A request's fields are the only definition of an operation's arguments. Validation, the CLI's options and
the MCP schema all come from them.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from functools import cache
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .dates import LATEST, RelativeDay, parse_date, parse_day_of
from .errors import RequestError, quoted, unknown_name
from .instrument import Market, ServedType

CacheMode = Literal["auto", "refresh", "only"]
MAX_CODE_LENGTH = 32

OTHER_NAMES = {"from": "start", "from_": "start", "to": "end"}
# The comma before a company's legal form, as in "Adobe, Inc.", is part of its name.
_BETWEEN_ITEMS = re.compile(r"[，;；、\n]|,(?! +(?:Inc|inc|Ltd|ltd|Corp|corp|plc|L\.P|N\.V|S\.A)\b)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ONE_DAY = ("date", "day", "trade_date")


class Argument(NamedTuple):
    """One field of a request, as a shell presents it."""

    name: str
    kind: type  # of the value, or of each item of a list: str, int, bool or date
    choices: tuple[str, ...]
    is_list: bool
    is_required: bool
    help: str
    limits: Mapping[str, Any]  # keywords of JSON Schema, such as `maximum`


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    when_missing: ClassVar[Mapping[str, str]] = {}  # the message for a required field that is left out
    # A blank one is a mistake, such as an unset shell variable.
    never_blank: ClassVar[tuple[str, ...]] = ("as_of",)

    _relative_days: Mapping[str, RelativeDay] | None = None

    @property
    def relative_days(self) -> Mapping[str, RelativeDay]:
        """The dates such as `today` and `6m`. Their fields mean nothing until `on_day` has filled them."""
        # Every request passes here, and pydantic's own look-up of the attribute is ten times as slow.
        return (self.__pydantic_private__ or {}).get("_relative_days") or {}

    @classmethod
    def parse(cls, fields: Mapping[str, object]) -> Self:
        """Read fields from any shell, or raise `RequestError`. A null or blank one counts as left out."""
        known = cls.model_fields
        given: dict[str, object] = {}
        for key, value in fields.items():
            if (name := OTHER_NAMES.get(key, key)) not in known:
                has_range = key in _ONE_DAY and "start" in known
                step = " For one day, give it as both start and end." if has_range else ""
                raise RequestError(unknown_name("argument", key, known) + step)
            if value is None or (is_blank(value) and name not in cls.never_blank):
                continue
            if _has_broken_text(value):
                raise RequestError(f"{name}: it has broken Unicode. Check the encoding, and type it again.")
            if given.setdefault(name, value) is not value and given[name] != value:
                raise RequestError(f"'{name}' is given twice, under two names. Keep '{name}' alone.")
        relative = {}
        for name in _date_fields(cls):
            if name in given:
                given[name] = day = day_argument(name, given[name])
                if isinstance(day, RelativeDay):
                    relative[name], given[name] = day, LATEST if known[name].is_required() else None
        try:
            request = cls.model_validate(given)
        except ValidationError as error:
            raise cls._refusal(error) from None
        return request._awaiting(relative) if relative else request  # noqa: SLF001

    def _awaiting(self, relative_days: Mapping[str, RelativeDay] | None) -> Self:
        copy = self.model_copy()
        copy._relative_days = relative_days  # noqa: SLF001
        return copy

    def on_day(self, today: date) -> Self:
        """Return the request with its relative dates settled, as of `today` or an earlier `as_of`."""
        if not self.relative_days:
            return self
        settled = self._awaiting(None)
        today = min(today, getattr(self, "as_of", None) or today)
        for name in sorted(self.relative_days, key="start".__eq__):  # a span needs the end
            day = settled_day(name, self.relative_days[name], today, getattr(settled, "end", None))
            try:
                self.__pydantic_validator__.validate_assignment(settled, name, day)
            except ValidationError as error:
                raise self._refusal(error) from None
        return settled

    @classmethod
    def _refusal(cls, error: ValidationError) -> RequestError:
        return RequestError(" ".join(map(cls._problem, error.errors()[:3])))

    @classmethod
    def _problem(cls, error: Mapping[str, Any]) -> str:
        name = error["loc"][0] if error["loc"] else None
        if error["type"] == "missing":
            return cls.when_missing.get(str(name)) or f"{name} is required. Give it."
        if error["type"] in ("bool_parsing", "bool_type"):
            return f"{name}: give true or false, not {quoted(error['input'])}."
        cause = str(error.get("ctx", {}).get("error") or error["msg"])
        return f"{name}: {cause}" if name else cause

    @classmethod
    def arguments(cls) -> list[Argument]:
        """Return the fields, with those that are required first."""
        described = []
        for name, field in cls.model_fields.items():
            kind: Any = field.annotation
            is_list = False
            while get_args(kind) and get_origin(kind) is not Literal:
                is_list = is_list or get_origin(kind) is tuple
                kind = get_args(kind)[0]  # what is optional, annotated or listed
            limits = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
            plain = kind if kind in (int, bool, date) else str
            help = field.description or ""
            described.append(
                Argument(name, plain, get_args(kind), is_list, field.is_required(), help, limits)
            )
        return sorted(described, key=lambda argument: not argument.is_required)


@cache
def _date_fields(kind: type[Request]) -> tuple[str, ...]:
    return tuple(argument.name for argument in kind.arguments() if argument.kind is date)


@contextmanager
def naming(argument: str) -> Iterator[None]:
    """Turn a ValueError into a `RequestError` that names the argument."""
    try:
        yield
    except ValueError as error:
        raise RequestError(f"{argument}: {error}") from None


def day_argument(name: str, given: object) -> date | RelativeDay:
    """Read a date argument, or raise `RequestError`."""
    with naming(name):
        return parse_day_of(name, given)


def settled_day(
    name: str, day: date | RelativeDay | None, today: date, end: date | None = None
) -> date | None:
    """Return the day that an argument means today, or raise `RequestError`."""
    with naming(name):
        return day.on(today, end) if isinstance(day, RelativeDay) else day


def check_order(start: date | None, end: date | None) -> None:
    if start and end and start > end:
        raise RequestError(f"The start, {start}, is after the end, {end}. Swap them.")


def _has_broken_text(value: object) -> bool:
    """Tell whether it holds half of a surrogate pair, which is how bytes in another encoding arrive."""
    items = value if isinstance(value, list | tuple) else (value,)
    return any(isinstance(one, str) and not one.isascii() and _SURROGATE.search(one) for one in items)


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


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
    parts = _BETWEEN_ITEMS.split(text[1:-1] if bracketed else text)
    return list(filter(None, (part.strip().strip("'\"") for part in parts)))


def listed_words(given: object) -> list[str]:
    """Return the distinct names in a list argument. They hold no spaces, so spaces part them too."""
    return list(dict.fromkeys(word for item in listed(given) for word in str(item).split()))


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


def one_of(what: str, choices: Any, **synonyms: str) -> BeforeValidator:
    """Accept the members of a `Literal` in any letter case."""
    spellings = {name.lower(): name for name in get_args(choices)} | synonyms

    def choose(given: object) -> str:
        if (choice := spellings.get(str(given).strip().lower())) is None:
            raise ValueError(unknown_name(what, given, get_args(choices)))
        return str(choice)

    return BeforeValidator(choose)


def whole_number(least: int = 0, most: int | None = None) -> BeforeValidator:
    """Accept a whole number in the range, also as text or with a zero fraction, as some hosts send it."""

    def number(given: object) -> int:
        digits = str(given).strip().removesuffix(".0")
        is_number = digits.isascii() and digits.isdecimal() and len(digits) < 16
        if not (is_number and least <= int(digits) <= (most or int(digits))):
            span = f"from {least} to {most}" if most else f"from {least}"
            raise ValueError(f"give a whole number {span}, not {quoted(given)}.")
        return int(digits)

    return BeforeValidator(number)


def _one_code(given: object) -> str:
    code = code_text(given)
    if len(code.strip()) > MAX_CODE_LENGTH:
        raise ValueError(f"{quoted(given)} is too long for a code. Give one, such as 600519.SH.")
    return code


Day = Annotated[date, BeforeValidator(parse_date)]
Count = Annotated[int, whole_number()]
Code = Annotated[str, BeforeValidator(_one_code)]
Words = Annotated[tuple[str, ...], BeforeValidator(listed_words)]

_SETTLES = "Settles an ambiguous code."
# Each of these is a whole field, so that it has one meaning and one help text in every operation.
Start = Annotated[Day | None, Field(description="First day, or 2024, 2024-09, ytd, 6m, 3y. Default: 1y.")]
End = Annotated[Day | None, Field(description="Last day, inclusive, or 2024, 2024-09. Default: today.")]
InMarket = Annotated[Annotated[Market, one_of("market", Market)] | None, Field(description=_SETTLES)]
OfType = Annotated[Annotated[ServedType, one_of("type", ServedType)] | None, Field(description=_SETTLES)]
Cache = Annotated[
    CacheMode,
    one_of("cache mode", CacheMode),
    Field(description="`refresh` reads again; `only` asks no vendor. Default: auto."),
]
AsOf = Annotated[Day | None, Field(description="Leave out what was not public by the end of this day.")]
Strict = Annotated[
    bool, Field(description="Refuse all but a complete, fresh answer without an open conflict.")
]
PinnedProvider = Annotated[
    Annotated[str, AfterValidator(lambda name: name.strip().lower())] | None,
    Field(description="Take the values from this provider alone."),
]
