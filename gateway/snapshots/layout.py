"""A snapshot's format: its tables in DuckDB's types, and its manifest."""

import hashlib
import json
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from ...contracts.errors import CrossquoteError
from ...contracts.instrument import Basis, Market
from ...contracts.market import UniverseName
from ...policies.calendar import Calendar
from ...policies.messages import span

KIND = "crossquote-snapshot"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
VALUE_TABLES: dict[Basis, str] = {"market_price": "bars", "unit_nav": "navs"}

# Each is NAME.parquet: one file, or a folder of parts if it is dated. Bars and NAVs begin 30 days before the
# snapshot's start, which holds the close that the first period's return runs from.
TABLES: dict[str, dict[str, str]] = {
    "bars": {
        "symbol": "VARCHAR",
        "date": "DATE",
        "open": "DOUBLE",
        "high": "DOUBLE",
        "low": "DOUBLE",
        "close": "DOUBLE",
        "volume": "BIGINT",
        "amount": "DOUBLE",
    },
    "navs": {
        "symbol": "VARCHAR",
        "date": "DATE",
        "nav": "DOUBLE",
        "cumulative_nav": "DOUBLE",
        "announced": "DATE",
    },
    # What a simulator needs beside a bar. A suspended day has a row too. Format 1 lacks this table.
    "daily": {
        "symbol": "VARCHAR",
        "date": "DATE",
        "previous_close": "DOUBLE",
        "st": "BOOLEAN",
        "limit_up": "BOOLEAN",
        "limit_down": "BOOLEAN",
        "turnover": "DOUBLE",
        "pe_ttm": "DOUBLE",
        "pb": "DOUBLE",
        "float_value": "DOUBLE",
    },
    # A value between `start` and `end`, times `factor`, compares with the symbol's others. On a day that no
    # row covers, the factor is unknown. An index has one row, with the factor 1.
    "factors": {"symbol": "VARCHAR", "start": "DATE", "end": "DATE", "factor": "DOUBLE"},
    "events": {"symbol": "VARCHAR", "date": "DATE", "ratio": "DOUBLE", "cash": "DOUBLE", "split": "DOUBLE"},
    "gaps": {"symbol": "VARCHAR", "start": "DATE", "end": "DATE", "reason": "VARCHAR"},
    "calendar": {"market": "VARCHAR", "date": "DATE"},
    "instruments": {
        "symbol": "VARCHAR",
        "market": "VARCHAR",
        "type": "VARCHAR",
        "name": "VARCHAR",
        "currency": "VARCHAR",
        "listed": "DATE",
        "delisted": "DATE",
        "status": "VARCHAR",
        "reason": "VARCHAR",
        "source": "VARCHAR",
        "verdict": "VARCHAR",
    },
    # The other sources' values, and any bar of a day that was outvoted as suspended. A NAV is a `close`.
    "witnesses": {
        "symbol": "VARCHAR",
        "source": "VARCHAR",
        "date": "DATE",
        "close": "DOUBLE",
        "open": "DOUBLE",
        "high": "DOUBLE",
        "low": "DOUBLE",
        "volume": "BIGINT",
        "amount": "DOUBLE",
        "cumulative_nav": "DOUBLE",
        "announced": "DATE",
    },
    # All else that the sources said, as JSON. `source` is the one whose values are in `bars` or `navs`.
    "readings": {"symbol": "VARCHAR", "source": "VARCHAR", "reading": "VARCHAR"},
}

# These are present only where they were asked for.
OPTIONAL_TABLES: dict[str, dict[str, str]] = {
    # Each row is one stay in the universe, with both ends included. `end` is null while the stay lasts.
    "members": {"symbol": "VARCHAR", "start": "DATE", "end": "DATE"},
    # The version that is public on a day is the highest whose `announced` is not after it. One that the
    # vendor gives no date of its own has a null there and a version below 1: it is never public.
    "fundamentals": {
        "symbol": "VARCHAR",
        "statement": "VARCHAR",
        "period": "DATE",
        "announced": "DATE",
        "version": "INTEGER",
        "source": "VARCHAR",
        "field": "VARCHAR",
        "value": "DOUBLE",
        "text": "VARCHAR",
    },
    # Each row is one cell. `dataset` is the name with its arguments, and `cell` is JSON to keep its type.
    "datasets": {"dataset": "VARCHAR", "row": "INTEGER", "field": "VARCHAR", "cell": "VARCHAR"},
}
ALL_TABLES = TABLES | OPTIONAL_TABLES
DATED_TABLES = ("bars", "navs", "daily", "witnesses")
ARROW_TYPES = {
    "VARCHAR": "string",
    "DATE": "date32",
    "DOUBLE": "float64",
    "BIGINT": "int64",
    "INTEGER": "int32",
    "BOOLEAN": "bool",
}

Row = Sequence[Any]
# A table's name, or that of a part, such as bars/2023 or bars/2024-09.
_FileKey = Annotated[str, StringConstraints(pattern=r"^[a-z]+(/[0-9]{4}(-(0[1-9]|1[0-2]))?)?$")]


def bar_columns(table: str) -> dict[str, str]:
    """Return the columns after the date in a dated table, each with its field in a bar."""
    names = list(TABLES[table])
    return {name: "close" if name == "nav" else name for name in names[names.index("date") + 1 :]}


class SnapshotError(CrossquoteError):
    """A snapshot is missing, damaged or cannot be written."""


class StoredFile(BaseModel):
    sha256: str
    bytes: int
    rows: int
    digest: str | None = None  # of the rows, where the id covers them


class FrozenUniverse(BaseModel):
    name: UniverseName
    index: str
    named: list[str]  # the symbols that are held whether or not they are members


class FrozenDataset(BaseModel):
    name: str
    given: dict[str, str]  # the arguments as typed, which `update` asks with again
    arguments: dict[str, str]  # as the catalog read them
    columns: list[str]
    source: str | None
    units: dict[str, str]
    warnings: list[str]
    has_gaps: bool = False  # it lacks the days or months that its warnings name

    @property
    def label(self) -> str:
        return dataset_label(self.name, self.given)


def dataset_label(name: str, arguments: dict[str, str]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in sorted(arguments.items()))])


class Borrowed(BaseModel):
    """Days that an update took from a fallback, after those of the symbol's own source."""

    start: date
    end: date
    source: str
    factor_source: str | None

    def __str__(self) -> str:
        events = f", with splits and distributions from {self.factor_source}" if self.factor_source else ""
        return f"The values {span(self.start, self.end)} were added from {self.source}{events}."


class Manifest(BaseModel):
    kind: Literal["crossquote-snapshot"] = "crossquote-snapshot"
    format: int = FORMAT_VERSION
    id: str
    start: date
    end: date
    created_at: datetime
    written_by: str | None = None  # the release that wrote it, which 0.1.0 did not record
    made_up: bool
    symbols: list[str]
    incomplete: dict[str, str]  # the status of each symbol that is partial, in conflict or missing
    files: dict[_FileKey, StoredFile]
    calendars: dict[Market, Calendar]
    statements: list[str] = []
    datasets: list[FrozenDataset] = []
    borrowed: dict[str, list[Borrowed]] = {}  # by symbol
    universe: FrozenUniverse | None = None

    def encoded(self) -> bytes:
        fields = self.model_dump(mode="json")
        for calendar in fields["calendars"].values():
            calendar["holidays"].sort()
        return json.dumps(fields | {"checksum": _checksum(fields)}, indent=1).encode()


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["kind"] != KIND:
            raise SnapshotError(f"{folder} is not a snapshot: its {MANIFEST} is another program's.")
        if fields["format"] > FORMAT_VERSION:
            raise SnapshotError(
                f"The snapshot in {folder} has format {fields['format']}, and this version reads "
                f"{FORMAT_VERSION}. Upgrade crossquote."
            )
        if fields.pop("checksum") != _checksum(fields):
            raise damaged(folder, f"{MANIFEST} does not match its checksum")
        return Manifest.model_validate(fields)
    except OSError as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error.strerror})") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(folder, f"{MANIFEST} is not a snapshot's manifest") from None


def file_name(key: str) -> str:
    """Return where a table or a part lies within the snapshot's folder."""
    return "/".join(f"{name}.parquet" for name in key.split("/"))


def damaged(folder: Path, cause: str) -> SnapshotError:
    return SnapshotError(f"The snapshot in {folder} is damaged: {cause}. Restore a copy, or create it again.")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
