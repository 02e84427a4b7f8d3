"""Defines what an answer warns of. Code branches on a notice's `code`, and its `text` is only shown."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

NoticeCode = Literal[
    "made_up",  # the numbers come from the sandbox
    "taken_as",  # a name or code was read in one of several ways
    "ceiling",  # the gateway's `as_of` applied
    "nav_lag",  # when a NAV counts as public
    "stale",  # the values are older than those asked for
    "fallback",  # a source other than the first served
    "witnesses",  # vendors disagree, or none checked the values
    "outliers",  # a value does not fit those around it
    "incomplete",  # days, rows or lists are missing
    "gaps",  # a dataset was read whole, but its vendor has no figures for the days or months that are named
    "events",  # splits and distributions
    "indicators",  # some values of an indicator could not be computed, or only roughly
    "paused",  # a vendor refuses us for now
    "price_index",  # a total return stands beside an index that leaves out dividends
    "rates",  # how values were converted to another currency
    "assumed",  # a counter's currency is a guess, for want of evidence
    "remark",  # how to read the values
]


class Notice(NamedTuple):
    code: NoticeCode
    text: str


def coded(code: NoticeCode, texts: Iterable[str | None]) -> list[Notice]:
    """Return a notice for each text that is not blank."""
    return [Notice(code, text) for text in texts if text]


def by_subject(about: Iterable[tuple[str, Notice]]) -> list[Notice]:
    """Give each notice once, after the names of all that it is about."""
    subjects: dict[Notice, list[str]] = {}
    for subject, notice in about:
        subjects.setdefault(notice, []).append(subject)
    return [Notice(code, f"{', '.join(names)}: {text}") for (code, text), names in subjects.items()]
