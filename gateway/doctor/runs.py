"""A deep run against the vendors, and one against a recording."""

from dataclasses import replace
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

from ...bridges.secrets import HIDDEN, Secrets
from ...providers.registry import installed_providers
from ..configuration import Location, absolute, configure
from ..engine import Engine
from . import recording as recordings
from .examination import Examination, Progress
from .privacy import PersonalWord, Privacy, personal_words
from .questions import costs_something, questions_for
from .record_replay import cleaned
from .recording import FORMAT, Asked, Manifest, Recording
from .report import Report


async def examine(
    engine: Engine, versions: dict[str, str], *, paid: bool = False, progress: Progress = lambda *_: None
) -> tuple[Report, Recording]:
    """Ask every enabled provider. Return the report, and a recording that is fit to be shared."""
    now, asked = engine.configuration.clock(), dict[str, list[Asked]]()
    for provider in (one for one in engine.providers if one.enabled):
        asked[provider.name] = [
            Asked(question=question, skipped=None if paid else costs_something(provider.adapter, question))
            for question in questions_for(provider.adapter, now.date())
        ]
    manifest = Manifest(
        format=FORMAT,
        origin="sandbox" if engine.configuration.origin == "sandbox" else "live",
        clock=now.replace(microsecond=0),
        versions=versions,
        providers=list(asked),
        off=[one.name for one in engine.providers if one.name not in asked],
    )
    privacy = Privacy(engine.toolkit.secrets)
    examination = Examination(engine.context.router, privacy, Recording(manifest, asked), replays=False)
    report = await examination.run(progress)
    recording = Recording(manifest, {name: [cleaned(one, privacy) for one in asked[name]] for name in asked})
    for word in personal_words():
        for name in asked:
            await _hide_unless_data(word, name, recording, report)
    return report, recording


async def _hide_unless_data(word: PersonalWord, provider: str, recording: Recording, report: Report) -> None:
    """A user may be called "Shanghai" or "20190102". It is the vendor's own word if the checks need it."""
    plain = recording.asked[provider]
    hidden = [cleaned(one, word) for one in plain]

    async def outline(asked: list[Asked]) -> list[object]:
        checks = (await _replay(Recording(recording.manifest, {provider: asked}))).checks
        return [(one.state, [(f.field, f.ok and f.got) for f in one.findings]) for one in checks]

    if hidden != plain and await outline(hidden) != await outline(plain):
        return
    recording.asked[provider] = hidden
    for check in (one for one in report.checks if one.provider == provider):
        check.detail = check.detail and word.text(check.detail)
        for finding in (one for one in check.findings if not one.ok):
            finding.got = word.text(finding.got)


async def replay(folder: Location, progress: Progress = lambda *_: None) -> Report:
    """Run the checks on a recording, whatever this machine's settings, keys, pauses and cache."""
    return await _replay(recordings.read(absolute(folder)), progress)


async def _replay(recording: Recording, progress: Progress = lambda *_: None) -> Report:
    kinds = [kind for kind in installed_providers() if kind.name in recording.asked]
    # No request is sent. The address is one of its own so that no lock is shared with a live gateway.
    nowhere = f"replay-{token_hex(8)}.invalid"
    tables = {kind.name: {"base_url": f"{kind.Settings.schemes[0]}://{nowhere}"} for kind in kinds}
    with TemporaryDirectory(prefix="crossquote-replay-", ignore_cleanup_errors=True) as home:
        configuration = configure({"providers": tables}, home, lambda: recording.manifest.clock, kinds)
        async with Engine(replace(configuration, environment=_EveryKeyHidden())).running() as engine:
            privacy = Privacy(Secrets({}))
            return await Examination(engine.context.router, privacy, recording, replays=True).run(progress)


class _EveryKeyHidden(dict[str, str]):
    """An environment in which each key reads as it does in a recording, so that the requests match."""

    def get(self, *_: Any) -> Any:
        return HIDDEN
