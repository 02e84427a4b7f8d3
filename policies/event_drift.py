"""Adds up the small differences between sources of events.

A source whose payouts are all net of a fee is near the others on each day, and far from them over years.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import hypot, log
from typing import NamedTuple

from .corroboration import CONFLICT_ABOVE
from .event_claims import Claim
from .event_rulings import Ruling, sizes
from .moves import Moves


class _Difference(NamedTuple):
    """What one source says of a move, beside what was upheld."""

    ruling: Ruling
    upheld: Claim
    claim: Claim


def worst_drift(rulings: Sequence[Ruling]) -> float:
    """Return how far any source's events, taken together, lie from those that were upheld."""
    return max(
        (
            _total((difference.claim, difference.upheld) for difference in differences)
            for differences in _differences(rulings)
        ),
        default=0.0,
    )


def without_drift(rulings: Sequence[Ruling], moves: Moves) -> list[Ruling]:
    """Where small differences add up to a conflict, follow a third upstream, or else doubt them."""
    found = {ruling.at: ruling for ruling in rulings}
    for differences in _differences(rulings):
        if _total((difference.claim, difference.upheld) for difference in differences) <= CONFLICT_ABOVE:
            continue
        for third in dict.fromkeys(
            claim.source for difference in differences for claim in difference.ruling.claims
        ):
            heard = [
                (difference, claim) for difference in differences if (claim := _third_word(difference, third))
            ]
            from_upheld = _total((claim, difference.upheld) for difference, claim in heard)
            from_rival = _total((claim, difference.claim) for difference, claim in heard)
            if 2 * from_rival < from_upheld:
                found |= {
                    difference.ruling.at: replace(difference.ruling, upheld=difference.claim, note=None)
                    for difference, _ in heard
                }
            if 2 * min(from_upheld, from_rival) < max(from_upheld, from_rival):
                differences = [difference for difference in differences if not _third_word(difference, third)]
        if _total((difference.claim, difference.upheld) for difference in differences) > CONFLICT_ABOVE:
            found |= {
                difference.ruling.at: _doubted(difference.ruling, len(differences), moves)
                for difference in differences
            }
    return list(found.values())


def _differences(rulings: Sequence[Ruling]) -> list[list[_Difference]]:
    """Return each source's small differences, where no exchange's or fund's own figure has decided."""
    by_source: dict[str, list[_Difference]] = {}
    for ruling in rulings:
        if (upheld := ruling.upheld) and not any(claim.weight for claim in ruling.claims):
            for claim in ruling.claims:
                if claim.ratio and 1e-9 < claim.apart(upheld) <= CONFLICT_ABOVE:
                    by_source.setdefault(claim.source, []).append(_Difference(ruling, upheld, claim))
    return list(by_source.values())


def _total(pairs: Iterable[tuple[Claim, Claim]]) -> float:
    """Return the sum of the differences, less what rounding can add up to by chance."""
    total = rounding = 0.0
    for one, other in pairs:
        total += log((one.ratio or 1) / (other.ratio or 1))
        rounding = hypot(rounding, one.rounding_allowance(other))
    return max(0.0, abs(total) - rounding)


def _third_word(difference: _Difference, source: str) -> Claim | None:
    parties = difference.upheld.upstream, difference.claim.upstream
    claims = (one for one in difference.ruling.claims if one.source == source and one.upstream not in parties)
    return next(
        (one for one in claims if one.ratio and one.apart(difference.upheld) <= 2 * CONFLICT_ABOVE), None
    )


def _doubted(ruling: Ruling, count: int, moves: Moves) -> Ruling:
    doubt = (
        f"Sources differ on the event of {moves.day(ruling.at)} ({sizes(ruling.claims)}) and on "
        f"{count - 1} more, by over {CONFLICT_ABOVE:.1%} in all."
    )
    return Ruling(ruling.at, ruling.claims, doubt=doubt, drifts=True)
