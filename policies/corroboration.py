"""Whether other vendors bear a series out, compared date by date."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from ..contracts.answer import Corroboration, Dispute, Verdict

CONFIRMED_WITHIN = 0.0005
CONFLICT_ABOVE = 0.005
MAX_DISPUTES = 10
_FLOAT_NOISE = 1e-12


@dataclass(frozen=True, eq=False)
class Closes:
    """One provider's closes on the days that the answer uses."""

    provider: str
    upstream: str
    closes: Mapping[date, float]
    decimals: int


@dataclass(frozen=True)
class Finding:
    primary: str
    report: Corroboration
    unsettled: frozenset[date] = frozenset()


def corroborate(ranked: Sequence[Closes]) -> Finding:
    """The best-ranked series is primary, unless a majority outvotes it."""
    best = ranked[0]
    differences = _differences(best, ranked)
    disputed = _above(CONFLICT_ABOVE, differences)
    if not disputed:
        verdict = _agreement(best, ranked, max(differences.values(), default=0))
        return Finding(best.provider, _report(verdict, best, ranked, differences))
    for contender in ranked:
        own = _differences(contender, ranked)
        at_stake = disputed | _above(CONFLICT_ABOVE, own)
        if all(_has_majority(contender, ranked, day) for day in at_stake):
            # A contender between two others can be near both; their dispute is still shown.
            shown = own | {day: max(own[day], differences[day]) for day in disputed}
            return Finding(contender.provider, _report("majority", contender, ranked, shown))
    unsettled = frozenset(day for day in disputed if not _has_majority(best, ranked, day))
    return Finding(best.provider, _report("conflict", best, ranked, differences), unsettled)


def days_in_conflict(one: Closes, other: Closes) -> tuple[int, int]:
    """How many, and out of how many that they share."""
    differences = _differences(one, [other])
    return len(_above(CONFLICT_ABOVE, differences)), len(differences)


def holds_against(served: Closes, everyone: Sequence[Closes]) -> bool:
    """Whether a majority bears it out on each day that anyone disputes."""
    disputed = _above(CONFLICT_ABOVE, _differences(served, everyone))
    return all(_has_majority(served, everyone, day) for day in disputed)


def _difference(one: Closes, other: Closes, day: date) -> float:
    first, second = one.closes[day], other.closes[day]
    distance = abs(first - second)
    rounding = 0.5 * 10.0 ** -min(one.decimals, other.decimals)
    return 0.0 if distance <= rounding + first * _FLOAT_NOISE else distance / first


def _differences(primary: Closes, everyone: Sequence[Closes]) -> dict[date, float]:
    """The worst difference on each day that anyone shares with the primary."""
    worst: dict[date, float] = {}
    for other in everyone:
        if other is not primary:
            shared = primary.closes.keys() & other.closes.keys()
            worst = dict.fromkeys(shared, 0.0) | worst
            for day in shared:
                if primary.closes[day] != other.closes[day]:
                    worst[day] = max(worst[day], _difference(primary, other, day))
    return worst


def _above(limit: float, differences: Mapping[date, float]) -> set[date]:
    return {day for day, difference in differences.items() if difference > limit + _FLOAT_NOISE}


def _witnesses(primary: Closes, everyone: Sequence[Closes]) -> list[Closes]:
    return [
        other
        for other in everyone
        if other.upstream != primary.upstream and not other.closes.keys().isdisjoint(primary.closes)
    ]


def _agreement(primary: Closes, everyone: Sequence[Closes], worst: float) -> Verdict:
    witnesses = _witnesses(primary, everyone)
    if not witnesses:
        return "single_source"
    if worst > CONFIRMED_WITHIN + _FLOAT_NOISE:
        return "minor_difference"
    if any(witness.closes.keys() >= primary.closes.keys() for witness in witnesses):
        return "confirmed"
    return "partly_checked"


def _has_majority(contender: Closes, everyone: Sequence[Closes], day: date) -> bool:
    if day not in contender.closes:
        return False
    voters = [one for one in everyone if day in one.closes]

    def agreeing(one: Closes, among: Collection[Closes]) -> list[Closes]:
        return [other for other in among if _difference(one, other, day) <= CONFLICT_ABOVE + _FLOAT_NOISE]

    def upstreams(group: Collection[Closes]) -> int:
        return len({one.upstream for one in group})

    allies = agreeing(contender, voters)
    rivals = [one for one in voters if one not in allies]
    strongest_rival = max((upstreams(agreeing(rival, rivals)) for rival in rivals), default=1)
    return upstreams(allies) > strongest_rival


def _report(
    verdict: Verdict, primary: Closes, everyone: Sequence[Closes], differences: Mapping[date, float]
) -> Corroboration:
    witnesses = _witnesses(primary, everyone)
    limit = CONFLICT_ABOVE if verdict in ("conflict", "majority") else CONFIRMED_WITHIN
    days = sorted(_above(limit, differences), key=lambda day: (-differences[day], day))
    return Corroboration(
        verdict=verdict,
        witnesses=[witness.provider for witness in witnesses],
        days_compared=len(primary.closes.keys() & set().union(*(witness.closes for witness in witnesses))),
        worst_difference=round(max(differences.values()), 6) if differences else None,
        disputes=[
            Dispute(date=day, values={one.provider: one.closes[day] for one in everyone if day in one.closes})
            for day in days[:MAX_DISPUTES]
        ],
        dispute_count=len(days),
    )
