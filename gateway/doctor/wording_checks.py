"""Compares the prose in a vendor's replies with how it is known to be worded."""

from collections.abc import Iterator

from ...providers import Provider
from ...providers.wordings import Worded
from .recording import Asked
from .report import Finding


def wording_findings(provider: Provider, asked: Asked) -> Iterator[Finding]:
    if not isinstance(provider, Worded):
        return
    bodies = "".join(reply.body for exchange in asked.exchanges for reply in exchange.replies)
    for known, got in provider.wordings(asked.question.subject, bodies).items():
        yield Finding(
            field=f"{known.field} text",
            on=str(known.day),
            expected=known.recorded,
            got=got or "none",
            ok=got == known.recorded,
            is_known=got == known.described,
        )
