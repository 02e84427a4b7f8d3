"""The manifest: what a snapshot holds, and the checksums that prove it whole."""

import hashlib
import json
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ...contracts.errors import CrossquoteError
from ...contracts.instrument import Market
from ...policies.calendar import Calendar
from ...policies.messages import span
from .layout import FORMAT_VERSION, MANIFEST

KIND = "crossquote-snapshot"


class SnapshotError(CrossquoteError):
    """A snapshot is missing, damaged or cannot be written."""


class StoredFile(BaseModel):
    sha256: str
    bytes: int
    rows: int


class FrozenDataset(BaseModel):
    name: str
    given: dict[str, str]  # the arguments as typed, which `update` asks with again
    arguments: dict[str, str]  # as the catalog read them
    columns: list[str]
    source: str | None
    units: dict[str, str]
    warnings: list[str]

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
    files: dict[str, StoredFile]  # by table
    calendars: dict[Market, Calendar]
    statements: list[str] = []
    datasets: list[FrozenDataset] = []
    borrowed: dict[str, list[Borrowed]] = {}  # by symbol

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


def damaged(folder: Path, cause: str) -> SnapshotError:
    return SnapshotError(f"The snapshot in {folder} is damaged: {cause}. Restore a copy, or create it again.")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
