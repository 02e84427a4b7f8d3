"""One provider's list of instruments: kept on disk, and replaced only by a sound download."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import anyio
from pydantic import TypeAdapter, ValidationError

from ...bridges.call import Call
from ...contracts.answer import Attempt
from ...contracts.outcomes import Outcome, invalid
from ...contracts.search import Entry, ListState
from ...policies import wording
from ...policies.matching import folded
from ...providers.listing import Lister

if TYPE_CHECKING:
    from ..engine import Engine
    from ..engine.roster import Member

_DAY = 86400
_REFRESH_AFTER = _DAY
_WAIT_AFTER = 7 * _DAY  # a short-lived process ends before a refresh in the background does
_KEEP_FOR = 90 * _DAY
_RETRY_AFTER = 60
_LEAST_SHARE = 0.9  # of the list that it would replace
_SYMBOL = re.compile(r"[0-9]{6}\.(SH|SZ|BJ|OF)")
_LONGEST_NAME = 100


@dataclass(frozen=True)
class _Stored:
    read_at: float
    entries: list[Entry]


@cache
def _codec() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)


class NameList:
    def __init__(self, engine: "Engine", member: "Member", lister: Lister) -> None:
        self._engine, self._member, self._lister = engine, member, lister
        self._key = f"1/names/{member.identity}"
        self.entries: list[Entry] = []
        self.read_at = 0.0
        self._failure: Attempt | None = None
        self._asked_at = 0.0
        self._download: anyio.Event | None = None

    @property
    def _now(self) -> float:
        return self._engine.configuration.clock().timestamp()

    @property
    def state(self) -> ListState:
        failure = self._failure
        return ListState(
            provider=self._member.name,
            holds=self._lister.lists,
            entries=len(self.entries),
            age_seconds=max(0, round(self._now - self.read_at)) if self.entries else None,
            failure=f"{failure.outcome.value}: {failure.detail}" if failure else None,
        )

    async def load(self, *, download: bool) -> None:
        """Waits for a download only where there is no list, or a very old one."""
        if not self._is_younger(_REFRESH_AFTER):
            await self._from_disk()
        if not download or self._is_younger(_REFRESH_AFTER):
            return
        if self._download is None and not 0 <= self._now - self._asked_at < _RETRY_AFTER:
            self._download = anyio.Event()
            self._engine.spawn(self._refresh)
        if self._download and not self._is_younger(_WAIT_AFTER):
            await self._download.wait()

    async def probe(self) -> dict[str, Any]:
        attempt, _ = await self._ask()
        check = {"symbol": "list of names", "outcome": attempt.outcome.value, "ms": attempt.ms}
        if attempt.outcome is Outcome.OK:
            return check
        return check | {"detail": attempt.detail, "remedy": wording.next_step([attempt])}

    def _is_younger(self, seconds: float) -> bool:
        return bool(self.entries) and 0 <= self._now - self.read_at < seconds

    async def _from_disk(self) -> None:
        try:
            stored = _codec().validate_json(await self._engine.cache.get(self._key) or b"")
        except ValidationError:
            return
        if stored.read_at > self.read_at:
            self.entries, self.read_at, self._failure = stored.entries, stored.read_at, None

    async def _refresh(self) -> None:
        try:
            hold = await self._engine.asker.hold(self._member, "names")
            attempt, entries = (hold.attempt, None) if hold and hold.kind == "refused" else await self._ask()
            if entries is None:
                self._failure = attempt
                return
            stored = _Stored(self._now, await anyio.to_thread.run_sync(_spelled, entries))
            await self._engine.cache.put(self._key, _codec().dump_json(stored), _KEEP_FOR)
            self.entries, self.read_at, self._failure = stored.entries, stored.read_at, None
        finally:
            assert self._download
            self._download.set()
            self._download, self._asked_at = None, self._now

    async def _ask(self) -> tuple[Attempt, list[Entry] | None]:
        async def ask(call: Call) -> list[Entry]:
            listed = await self._lister.entries(call)
            sound = {e.symbol: e for e in listed if _SYMBOL.fullmatch(e.symbol) and folded(e.name)}
            if not sound or len(sound) < _LEAST_SHARE * len(self.entries):
                raise invalid(f"the list is cut short, at {len(sound)} names")
            return list(sound.values())

        engine = self._engine
        deadline = anyio.current_time() + engine.configuration.settings.routing.deadline
        job = engine.asker.start(self._member, "names", ask, deadline, set())
        await job.wait()
        return job.report(), job.value


def _spelled(entries: list[Entry]) -> list[Entry]:
    """With tidy names and their pinyin. The vendor's own spelling wins: it knows how a name is read."""

    def spelled(entry: Entry) -> Entry:
        plain = unicodedata.normalize("NFKC", entry.name)[:_LONGEST_NAME]
        name = "".join(letter for letter in plain if letter.isprintable() and letter != " ")
        initials, pinyin = entry.initials, entry.pinyin
        if not pinyin:
            from pypinyin import lazy_pinyin  # slow to import

            syllables = lazy_pinyin(folded(name), errors=list)  # type: ignore[arg-type]  # its stub omits lists
            initials, pinyin = initials or "".join(one[0] for one in syllables), "".join(syllables)
        return entry._replace(name=name, initials=folded(initials), pinyin=folded(pinyin))

    return [spelled(entry) for entry in entries]
