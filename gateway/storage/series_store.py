"""Stores each provider's checked values as columns, with an index of them for each instrument."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from hashlib import sha256

from cachetools import LRUCache
from pydantic import ValidationError

from ...contracts.reading import PastRead
from ...contracts.series import Bars, Factors, Series
from ...policies.renewal import Stretch, days_held
from ..tasks import task_group
from .store import Records, Store, codec

MAX_STRETCHES = 64  # for one instrument
_MAX_READS = 8
_KEEP_FOR = 30 * 86400  # long past reuse, for a stale answer while vendors are down
_MAX_BARS_IN_MEMORY = 200_000
_MAX_INDEX_BYTES_IN_MEMORY = 2 << 20  # as stored, which is about a thousand instruments

Value = Series | Factors


@dataclass(frozen=True)
class SeriesIndex:
    """What is stored of one instrument, newest first."""

    stretches: tuple[Stretch, ...] = ()
    reads: tuple[PastRead, ...] = ()

    def was_read_since(self, one: Stretch, other: Stretch) -> bool:
        """Tell whether some of one's days were read after some of the other's."""
        if one.renewed_at != other.read_at:
            return one is not other and one.renewed_at > other.read_at
        return self.stretches.index(one) < self.stretches.index(other)


@dataclass(frozen=True)
class _Header:
    """The JSON line before a series' columns. It repeats what the index says, which has no checksum."""

    key: str
    provider: str
    start: date
    end: date
    series: Series | None = None
    factors: Factors | None = None


class SeriesStore:
    """Values are named by their digest and never change, so only the small index is updated in place."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexes = Records(store, "5/index/", SeriesIndex, SeriesIndex(), _KEEP_FOR, _merged)
        self._latest: LRUCache[str, tuple[bytes | None, SeriesIndex]] = LRUCache(
            _MAX_INDEX_BYTES_IN_MEMORY,
            getsizeof=lambda one: min(200 + len(one[0] or b""), _MAX_INDEX_BYTES_IN_MEMORY),
        )
        self._loaded: LRUCache[str, _Header] = LRUCache(_MAX_BARS_IN_MEMORY, getsizeof=_size)

    async def index(self, key: str) -> SeriesIndex:
        """Return the index. It is the very same object for as long as it is unchanged and in memory."""
        (stored,) = await self._store.get_many(self._indexes.wanted([key]))
        if (latest := self._latest.get(key)) is None or latest[0] != stored:
            latest = self._latest[key] = stored, self._indexes.decoded([key], [stored])[key]
        return latest[1]

    async def load(self, key: str, stretches: Iterable[Stretch]) -> dict[Stretch, Value]:
        """Return the values of the stretches, leaving out any that are missing or damaged."""
        headers = {stretch: self._loaded.get(stretch.digest) for stretch in stretches}
        if missing := [stretch for stretch, header in headers.items() if header is None]:
            bodies = await self._store.get_many([(_body_key(stretch), None) for stretch in missing])
            for stretch, body in zip(missing, bodies, strict=True):
                if body and sha256(body).hexdigest() == stretch.digest and (header := _decoded(body)):
                    headers[stretch] = self._loaded[stretch.digest] = header
        return {
            stretch: value
            for stretch, one in headers.items()
            if one and (one.key, one.provider, one.start, one.end) == (key, *_place(stretch))
            if (value := one.series if stretch.kind == "series" else one.factors)
        }

    async def write(
        self,
        key: str,
        new: Sequence[tuple[Stretch, Value]],
        judged: Sequence[Stretch] = (),
        read: PastRead | None = None,
    ) -> None:
        """Add new values, update what is noted of the `judged` stretches, and record a read."""
        added: list[tuple[Stretch, Value]] = []
        async with task_group() as uploads:
            for stretch, value in new:
                header, body = _encoded(key, stretch, value)
                held = days_held(value, stretch.start, stretch.end)
                stretch = replace(stretch, digest=sha256(body).hexdigest(), days_held=held)
                self._loaded[stretch.digest] = header
                uploads.start_soon(self._store.put, _body_key(stretch), body, _KEEP_FOR)
                added.append((stretch, value))
        before, after = await self._indexes.update(key, partial(_changed, added, judged, read))
        kept = {stretch.digest for stretch in after.stretches}
        for stretch in before.stretches:
            if stretch.digest not in kept:
                self._loaded.pop(stretch.digest, None)
                await self._store.delete(_body_key(stretch))


def _place(stretch: Stretch) -> tuple[str, date, date]:
    return stretch.provider, stretch.start, stretch.end


def _body_key(stretch: Stretch) -> str:
    return f"5/values/{stretch.digest}"


def _size(header: _Header) -> int:
    return min(50 + len(header.series.bars if header.series else ()), _MAX_BARS_IN_MEMORY)


def _encoded(key: str, stretch: Stretch, value: Value) -> tuple[_Header, bytes]:
    if isinstance(value, Factors):
        header = _Header(key, *_place(stretch), factors=value)
        return header, codec(_Header).dump_json(header) + b"\n"
    line = codec(_Header).dump_json(_Header(key, *_place(stretch), replace(value, bars=value.bars[:0])))
    padding = b" " * (-(len(line) + 1) % 8)  # numpy is far slower on floats that are not aligned
    # The columns may be a small part of a whole history, which they would keep in memory.
    own = replace(value, bars=Bars(value.bars.days.copy(), value.bars.values.copy()))
    return _Header(key, *_place(stretch), own), line + padding + b"\n" + value.bars.to_bytes()


def _decoded(body: bytes) -> _Header | None:
    end = body.index(b"\n")
    line, columns = body[:end], memoryview(body)[end + 1 :]
    with suppress(ValidationError):
        header = codec(_Header).validate_json(line)
        return replace(header, series=header.series and replace(header.series, bars=Bars.from_bytes(columns)))
    return None


def _changed(
    added: Sequence[tuple[Stretch, Value]],
    judged: Sequence[Stretch],
    read: PastRead | None,
    index: SeriesIndex,
) -> SeriesIndex:
    noted = {(stretch.digest, stretch.renewed_at): stretch for stretch in judged}
    kept = (
        noted.get((old.digest, old.renewed_at), old)
        for old in index.stretches
        if not any(_replaces(stretch, value, old) for stretch, value in added)
    )
    new = SeriesIndex(tuple(stretch for stretch, _ in added), (read,) if read else ())
    return _merged(new, SeriesIndex(tuple(kept), index.reads))


def _replaces(new: Stretch, value: Value, old: Stretch) -> bool:
    """Tell whether `old` is outdated. One that extends older days, is late or lacks days replaces none."""
    is_newer = new.read_at >= old.read_at and new.renewed_at >= old.renewed_at
    if (new.provider, new.kind) != (old.provider, old.kind) or not is_newer:
        return False
    is_inside = new.start <= old.start and old.end <= new.end
    return is_inside and days_held(value, old.start, old.end) >= old.days_held


def _merged(one: SeriesIndex, other: SeriesIndex) -> SeriesIndex:
    """Keep the latest of each. Of two with the same time, the first index has the later."""
    stretches: dict[str, Stretch] = {}
    for stretch in sorted((*one.stretches, *other.stretches), key=lambda s: s.renewed_at, reverse=True):
        stretches.setdefault(stretch.digest, stretch)
    reads: dict[object, PastRead] = {}
    for read in sorted((*one.reads, *other.reads), key=lambda read: read.read_at, reverse=True):
        reads.setdefault((read.route, read.start, read.end), read)
    return SeriesIndex(tuple(stretches.values())[:MAX_STRETCHES], tuple(reads.values())[:_MAX_READS])
