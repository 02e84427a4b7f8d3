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
from ...contracts.outcomes import Outcome, VendorFailure, invalid
from ...contracts.search import Entry, ListState
from ...policies import messages
from ...policies.matching import folded
from ...providers.listing import Lister, SlowLister
from .slow_download import SlowDownload

if TYPE_CHECKING:
    from ..engine import Engine
    from ..engine.roster import Member

_DAY = 86400
_REFRESH_AFTER = _DAY
_WAIT_AFTER = 7 * _DAY  # a short-lived process ends before a refresh in the background does
_KEEP_FOR = 90 * _DAY
_RETRY_AFTER = 60
_POLL_SECONDS = 0.1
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
        self.slow = SlowDownload(engine, member, lister) if isinstance(lister, SlowLister) else None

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
            loading=self._download is not None,
        )

    @property
    def is_outdated(self) -> bool:
        """Whether there is a list, but one too old to answer from while a new one may be had."""
        return bool(self.entries) and not self._is_younger(_WAIT_AFTER)

    async def recall(self) -> None:
        """Take the list from the cache, where another process may have put a newer one."""
        if not self._is_younger(_REFRESH_AFTER):
            await self._from_disk()

    def begin(self) -> None:
        """Start a download in the background, if one is due."""
        is_due = not self._is_younger(_REFRESH_AFTER) and not 0 <= self._now - self._asked_at < _RETRY_AFTER
        if is_due and self._download is None:
            self._download = anyio.Event()
            self._engine.spawn(self._refresh)

    async def wait(self) -> None:
        """Wait for the download, but only where there is no list, or a very old one."""
        if self._download and not self._is_younger(_WAIT_AFTER):
            if self.slow:
                self.slow.hurry()
            await self._download.wait()

    async def wait_briefly(self) -> None:
        """Wait for a list that may take minutes, until that is seen to be so."""
        if self.slow and self._download and not self.entries and not await self.slow.is_known_to_lag():
            self.slow.hurry()
            while self._download and not await self.slow.notice_lag():
                with anyio.move_on_after(_POLL_SECONDS):
                    await self._download.wait()

    async def probe(self) -> dict[str, Any]:
        attempt, _ = await self._ask()
        check = {"symbol": "list of names", "outcome": attempt.outcome.value, "ms": attempt.ms}
        if attempt.outcome is Outcome.OK:
            return check
        return check | {"detail": attempt.detail, "remedy": messages.next_step([attempt])}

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
            if (hold := await self._engine.asker.hold(self._member, "names")) and hold.kind == "refused":
                attempt, entries = hold.attempt, None
            else:
                attempt, entries = await (self._ask_slowly(self.slow) if self.slow else self._ask())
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

    def _sound(self, listed: list[Entry]) -> list[Entry]:
        sound = {e.symbol: e for e in listed if _SYMBOL.fullmatch(e.symbol) and folded(e.name)}
        if not sound or len(sound) < _LEAST_SHARE * len(self.entries):
            raise invalid(f"the list is cut short, at {len(sound)} names")
        return list(sound.values())

    async def _ask_slowly(self, download: SlowDownload) -> tuple[Attempt, list[Entry] | None]:
        attempt, listed = await download.run()
        try:
            return attempt, None if listed is None else self._sound(listed)
        except VendorFailure as failure:
            return attempt.model_copy(update={"outcome": failure.outcome, "detail": failure.detail}), None

    async def _ask(self) -> tuple[Attempt, list[Entry] | None]:
        async def ask(call: Call) -> list[Entry]:
            return self._sound(await self._lister.entries(call))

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
