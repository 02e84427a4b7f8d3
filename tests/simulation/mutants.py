"""Faults to plant in the rules on purpose, each with the promise that it should be seen to break.

A fault replaces one public constant, function or method. Most wrap the sound one and damage its input or its
result, so they do not depend on how it is written.
"""

import sys
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from pkgutil import resolve_name
from types import ModuleType

from crossquote.contracts.arrays import among, np, union
from crossquote.policies.event_claims import Weight
from crossquote.policies.ranking import corroborated

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Mutant:
    promise: str
    seed: int  # of a schedule that shows it
    target: str  # a public name in `package`
    fault: object  # a constant's new value, or a function that takes the sound one and then its arguments
    package: str = "policies"

    @contextmanager
    def applied(self):
        """Replace the target, also in the modules that have imported it by name."""
        path, _, name = self.target.rpartition(".")
        owner = resolve_name(f"crossquote.{self.package}.{path}")
        sound = vars(owner)[name]
        faulty = self._faulty(sound)

        def swap(old, new):
            modules = [module for key, module in sys.modules.items() if key.startswith("crossquote.")]
            for holder in modules if isinstance(owner, ModuleType) else [owner]:
                if name in vars(holder) and vars(holder)[name] is old:
                    setattr(holder, name, new)

        swap(sound, faulty)
        try:
            yield
        finally:
            swap(faulty, sound)  # also in a module that was first imported meanwhile

    def _faulty(self, sound):
        if isinstance(sound, property):
            return property(self._faulty(sound.fget))
        if callable(sound):
            return lambda *args, **options: self.fault(sound, *args, **options)
        return self.fault


def always(result):
    return lambda *args, **options: result


def result(damage):
    """Return a fault that passes the sound result through `damage`."""
    return lambda sound, *args, **options: damage(sound(*args, **options))


def each(**fields):
    """Return a fault that sets these fields in each item of the result."""
    return result(lambda items: [replace(item, **fields) for item in items])


def status(sound, faulty):
    return result(lambda one: one.model_copy(update={"status": faulty}) if one.status == sound else one)


def metric_inputs(**fields):
    def fault(compute, names, inputs):
        damaged = copy(inputs)
        vars(damaged).update(fields)
        return compute(names, damaged)

    return fault


def each_provider_as_an_upstream(corroborate, ranked):
    return corroborate([replace(one, upstream=one.provider) for one in ranked])


def comparing_only_the_last_day(corroborate, ranked):
    best = ranked[0]

    def agreeing_earlier(one):
        days = union(one.days, best.days[:-1])
        return replace(
            one, days=days, closes=np.where(among(days, best.days[:-1]), best.on(days), one.on(days))
        )

    return corroborate([agreeing_earlier(one) for one in ranked])


def conflict_as_majority(finding):
    if finding.report.verdict != "conflict":
        return finding
    report = finding.report.model_copy(update={"verdict": "majority"})
    return replace(finding, report=report, unsettled=frozenset())


def each_series_counted_twice(evidence, plan, candidates, *rest):
    copies = [replace(one, source=replace(one.source, upstream="a copy")) for one in candidates]
    return evidence(plan, [*candidates, *copies], *rest)


def no_suspension_against_a_bar(evidence, plan, candidates, *rest):
    traded = {bar.date for one in candidates for bar in one.series.bars}

    def silenced(one):
        return replace(one, series=replace(one.series, suspended=tuple(set(one.series.suspended) - traded)))

    return evidence(plan, [silenced(one) for one in candidates], *rest)


def stopping_at_a_conflict(sound, choice, *rest):
    return bool(choice and choice.finding.unsettled) or sound(choice, *rest)


def with_inverted_ratios(adjusted, bars, factors, anchor):
    events = [replace(event, ratio=event.ratio and 1 / event.ratio) for event in factors.events]
    return adjusted(bars, replace(factors, events=events), anchor)


def from_one_upstream(lists):
    copies = [copy(one) for one in lists]
    for one in copies:
        one.upstream = "a copy"
    return copies


def reference_prices_alone(lists):
    return [one for one in lists if one.factors.by_reference] or lists


def hiding_the_closes_behind_events(event_lists, offered, candidates, moves):
    listing = {one.source for one in offered if not one.factors.by_reference}
    return event_lists(offered, [one for one in candidates if one.source.name not in listing], moves)


def overlooking_stale_copies(find_outliers, moves, witnesses):
    copies = {bar.date for before, bar in pairwise(moves.bars) if bar[1:] == before[1:]}
    return [one for one in find_outliers(moves, witnesses) if one.date not in copies]


def with_sizes_as_sent(checked, series, *rest):
    sent, kept = {bar.date: bar for bar in series.bars}, checked(series, *rest)
    bars = (bar._replace(volume=sent[bar.date].volume, amount=sent[bar.date].amount) for bar in kept.bars)
    return replace(kept, bars=tuple(bars))


def judged_on_shared_days(choice):
    return choice and replace(choice, finding=corroborated(choice.ranked))


MUTANTS = {
    "an upstream confirms itself": Mutant(
        "close", 63, "corroboration.corroborate", each_provider_as_an_upstream
    ),
    "only the last day is compared": Mutant(
        "close", 11, "corroboration.corroborate", comparing_only_the_last_day
    ),
    "a minor difference confirms": Mutant("close", 340, "corroboration.CONFIRMED_WITHIN", 0.005),
    "a tie is a majority": Mutant("close", 39, "corroboration.corroborate", result(conflict_as_majority)),
    "an unfinished bar is a close": Mutant(
        "close", 7, "calendar.Calendar.final_through", lambda sound, calendar, now: now.date()
    ),
    "one upstream's hole is a suspension": Mutant("gap", 490, "coverage.Evidence", each_series_counted_twice),
    "a lost day is yet to be published": Mutant(
        "gap", 55, "calendar.Calendar.due_through", result(lambda day: day - 7 * DAY)
    ),
    "an answer with lost days is available": Mutant(
        "gap", 86, "answering.compose", status("partial", "available")
    ),
    "a failure is no data": Mutant("no_data", 58, "answering.compose", status("unavailable", "no_data")),
    "a conflict counts as settled": Mutant(
        "availability", 39, "ranking.Choice.settled", lambda sound, choice: choice.primary.complete
    ),
    "the first conflict ends the search": Mutant(
        "availability", 39, "selection.cannot_be_bettered", stopping_at_a_conflict
    ),
    "a tier may use all the time": Mutant("availability", 1257, "selection.TIER_SHARE", 1.0),
    "a bar outweighs any majority": Mutant(
        "availability", 796, "coverage.Evidence", no_suspension_against_a_bar
    ),
    "a refuted series still votes on days": Mutant(
        "availability", 21818, "corroboration.standings", each(refuted=False)
    ),
    "any series is trusted": Mutant("close", 17509, "corroboration.standings", each(trusted=True)),
    "a tier overruns": Mutant("deadline", 60, "selection.tier_budget", always(30)),
    "four are asked at once": Mutant("three", 3, "selection.AT_ONCE", 4),
    "a partial answer is kept all day": Mutant("cache", 24, "freshness.BRIEFLY", DAY),
    "a doubted move is kept all day": Mutant("cache", 42330, "assessment.doubts_closes", always(False)),
    "events take effect a day late": Mutant(
        "figure",
        19,
        "adjustment.ValidFactors.multipliers",
        lambda sound, factors, days: sound(factors, days - 1),
    ),
    "rows are adjusted the wrong way": Mutant("adjusted", 34, "adjustment.adjusted", with_inverted_ratios),
    "price limits are not checked": Mutant("figure", 76, "moves.Moves.breaches_limit", always(False)),
    "without a limit, any move is believed": Mutant(
        "figure",
        539,
        "moves.Moves.looks_like_event",
        lambda sound, moves, at, *ratio: bool(moves.band(at)) and sound(moves, at, *ratio),
    ),
    "the prices refute no event": Mutant("withheld", 35, "moves.Moves.refutes", always(False)),
    "a new listing has a limit": Mutant("withheld", 3645, "price_limits.Limits.newly_listed", always(False)),
    "no second upstream makes a large move real": Mutant(
        "withheld", 400, "event_claims.event_lists", result(from_one_upstream)
    ),
    "one source makes a large move real": Mutant(
        "figure", 114, "event_claims.event_lists", result(lambda lists: lists + from_one_upstream(lists))
    ),
    "the best-ranked source of events wins": Mutant(
        "figure", 282, "event_claims.event_lists", result(lambda lists: lists[:1])
    ),
    "a reference price is only a vote": Mutant(
        "withheld",
        165,
        "event_claims.ReferencePrices.claim",
        result(lambda claim: claim and replace(claim, weight=Weight.LISTED)),
    ),
    "a junk reference price is believed": Mutant(
        "withheld",
        5981,
        "moves.Moves.breaches_limit",
        lambda sound, moves, at, ratio=1.0: ratio == 1 and sound(moves, at),
    ),
    "two upstreams cannot outvote a reference price": Mutant(
        "figure", 8080, "event_claims.event_lists", result(reference_prices_alone)
    ),
    "cumulative NAV is ignored": Mutant("figure", 12502, "cumulative_navs.cumulative_navs", always(None)),
    "another instrument's events count": Mutant(
        "figure", 2510, "event_claims.event_lists", hiding_the_closes_behind_events
    ),
    "an event may be filed on two days": Mutant("figure", 3514, "event_twins.twins", always(())),
    "an event may be filed in two forms": Mutant("figure", 781, "event_twins.is_in_two_forms", always(False)),
    "one source of events is enough": Mutant(
        "witness",
        1262,
        "event_checks.check_events",
        result(lambda check: replace(check, unconfirmed=(), unsettled=())),
    ),
    "any events are confirmed": Mutant(
        "witness", 11, "event_checks.check_events", result(lambda check: replace(check, verdict="confirmed"))
    ),
    "an adjusted series replaces the traded one": Mutant(
        "close",
        988,
        "adjusted_series.adjusted_series",
        result(lambda found: {v: k for k, v in found.items()}),
    ),
    "a spike is believed": Mutant(
        "close",
        472,
        "outliers.find_outliers",
        result(lambda outliers: [one for one in outliers if one.column != "close"]),
    ),
    "a stale copy is believed": Mutant("close", 472, "outliers.find_outliers", overlooking_stale_copies),
    "a stray high is believed": Mutant(
        "column",
        65,
        "outliers.find_outliers",
        result(lambda outliers: [one for one in outliers if one.column == "close"]),
    ),
    "a witness cannot bear out a wide day": Mutant(
        "withheld",
        92,
        "outliers.Witnesses.bear_out",
        lambda sound, witnesses, bar, column="close", **rest: (
            column == "close" and sound(witnesses, bar, **rest)
        ),
    ),
    "an outvoted column is served": Mutant(
        "column",
        788,
        "column_votes.dissents_from",
        result(lambda dissents: [one._replace(outvoted=False) for one in dissents]),
    ),
    "a volume in the wrong unit is served": Mutant("column", 626, "checks.checked", with_sizes_as_sent),
    "a change of unit goes unnoticed": Mutant("figure", 36189, "moves.Moves.looks_like_unit", always(False)),
    "a dispute ends with the shared days": Mutant(
        "close", 1220, "ranking.choose", result(judged_on_shared_days)
    ),
    "any last day may be left out": Mutant(
        "period", 3509, "metrics.compute", metric_inputs(newest_session=date.min)
    ),
    "a figure may skip unread days": Mutant("figure", 212, "metrics.compute", metric_inputs(unexplained=())),
}
