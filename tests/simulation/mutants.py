"""Faults to put into the policies on purpose, each with the promise that it should be seen to break."""

import inspect
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from textwrap import dedent


@dataclass(frozen=True)
class Mutant:
    promise: str
    seed: int  # of a schedule that shows it
    function: str  # in `policies`
    sound: str
    faulty: str

    @contextmanager
    def applied(self):
        """Swaps the function's code, so that modules that have imported it by name get the fault too."""
        module, *path = self.function.split(".")
        module = import_module(f"crossquote.policies.{module}")
        function = reduce(getattr, path, module)
        function = getattr(function, "fget", function)
        source = dedent(inspect.getsource(function))
        assert self.sound in source, f"{self.function} has changed: update its mutant"
        defined = {}
        exec(source.replace(self.sound, self.faulty), vars(module), defined)
        faulty = defined[path[-1]]
        sound, function.__code__ = function.__code__, getattr(faulty, "fget", faulty).__code__
        try:
            yield
        finally:
            function.__code__ = sound


MUTANTS = {
    "an upstream confirms itself": Mutant(
        "close", 63, "corroboration._witnesses", "other.upstream != primary.upstream", "other is not primary"
    ),
    "only the last day is compared": Mutant(
        "close",
        11,
        "corroboration._differences",
        "primary.closes.keys() & other.closes.keys()",
        "sorted(primary.closes.keys() & other.closes.keys())[-1:]",
    ),
    "a minor difference confirms": Mutant(
        "close", 340, "corroboration._agreement", "CONFIRMED_WITHIN", "CONFLICT_ABOVE"
    ),
    "a tie is a majority": Mutant("close", 39, "corroboration._has_majority", "> strongest", ">= strongest"),
    "an unfinished bar is a close": Mutant(
        "close", 7, "checks.checked", "calendar.final_through(now)", "now.date()"
    ),
    "one upstream's hole is a suspension": Mutant(
        "gap", 490, "coverage.Evidence._skipped_by_two_upstreams", ">= 2", ">= 1"
    ),
    "a lost day is yet to be published": Mutant(
        "gap", 55, "coverage.Evidence._reason", "max(self._due, newest_held)", "newest_held"
    ),
    "an answer with lost days is available": Mutant(
        "gap", 86, "messages.shortfall", "if lost else None", "if False else None"
    ),
    "a failure is no data": Mutant("no_data", 58, "answering._unread", '"unavailable"', '"no_data"'),
    "a conflict counts as settled": Mutant(
        "availability", 39, "ranking.Choice.settled", ' and self.finding.report.verdict != "conflict"', ""
    ),
    "the first conflict ends the search": Mutant(
        "availability",
        39,
        "selection.cannot_be_bettered",
        "return False",
        "return bool(choice and choice.finding.unsettled)",
    ),
    "a tier may use all the time": Mutant(
        "availability", 501, "selection.tier_budget", "seconds_left * TIER_SHARE", "seconds_left"
    ),
    "a bar outweighs any majority": Mutant(
        "availability", 214, "coverage._most_call_suspended", "len(deny) > len(claim)", "False"
    ),
    "a refuted series still votes on days": Mutant(
        "availability", 21818, "coverage.Evidence.__init__", " if not standing.refuted", ""
    ),
    "any series may declare a suspension": Mutant(
        "gap", 17509, "coverage.Evidence.__init__", " if standing.trusted", ""
    ),
    "the last tier overruns": Mutant("deadline", 60, "selection.tier_budget", "else seconds_left", "else 30"),
    "four are asked at once": Mutant("three", 3, "selection.free_slots", "AT_ONCE", "4"),
    "a partial answer is kept all day": Mutant(
        "cache", 24, "freshness.reusable_until", "min(BRIEFLY, reuse_for)", "reuse_for"
    ),
    "a doubted move is kept all day": Mutant(
        "cache", 42330, "freshness.grade", " or doubts_closes(assessment.factors, choice)", ""
    ),
    "events take effect a day late": Mutant(
        "figure", 19, "adjustment.ValidFactors.multipliers", "bisect_right", "bisect_left"
    ),
    "rows are adjusted the wrong way": Mutant(
        "adjusted", 34, "adjustment.adjusted", "multiplier / at_anchor", "at_anchor / multiplier"
    ),
    "price limits are not checked": Mutant(
        "figure", 76, "moves.Moves.breaches_limit", "not low <= self.bars[at].close <= high", "False"
    ),
    "without a limit, any move is believed": Mutant(
        "figure", 53, "moves.Moves.looks_like_event", "gap * move <= 0", "True"
    ),
    "the prices refute no event": Mutant(
        "withheld", 35, "moves.Moves.refutes", "if self.looks_like_event(at, rival)", "if True"
    ),
    "a new listing has a limit": Mutant(
        "withheld", 3645, "price_limits.Limits.band", " or self.newly_listed(day)", ""
    ),
    "no large move is real": Mutant(
        "withheld", 400, "event_rulings.Weighing._is_real", "_upstreams(allies) > 1 and", "False and"
    ),
    "one source vouches for a large move": Mutant(
        "figure", 53, "event_rulings.Weighing._is_real", "_upstreams(allies) > 1 and", "True and"
    ),
    "the best-ranked source of events wins": Mutant(
        "figure", 112, "event_rulings._winner", "best if settled else None", "claims[0]"
    ),
    "a reference price is only a vote": Mutant(
        "withheld", 165, "event_claims.ReferencePrices.claim", "Weight.EXCHANGE", "Weight.LISTED"
    ),
    "a junk reference price is believed": Mutant(
        "withheld", 8584, "event_rulings.Weighing._is_refuted", "return limited and", "return False and"
    ),
    "two upstreams cannot outvote a reference price": Mutant(
        "figure", 8080, "event_rulings._is_outvoted", "return any(", "return False and any("
    ),
    "cumulative NAV is ignored": Mutant(
        "figure", 1499, "event_claims.cumulative_navs", "if not moves.is_nav", "if True"
    ),
    "another instrument's events count": Mutant(
        "figure", 4910, "event_claims.event_lists", " if one.source not in foreign", ""
    ),
    "an event may be filed on two days": Mutant(
        "figure", 3514, "filed_twice.twins", "and alike:", "and False:"
    ),
    "an event may be filed in two forms": Mutant(
        "figure",
        781,
        "filed_twice.is_in_two_forms",
        "for event in events]",
        "for event in events[:0]]; split = 1",
    ),
    "a spike is believed": Mutant(
        "close", 111, "outliers.find_outliers", "for at in spikes]", "for at in ()]"
    ),
    "a stale copy is believed": Mutant("close", 111, "outliers._stale_copies", "== 3", "== 4"),
    "a stray high is believed": Mutant("column", 65, "outliers.find_outliers", "_wide_bars(bars)", "()"),
    "a witness cannot bear out a wide day": Mutant(
        "withheld", 92, "outliers.Witnesses.bear_out", "return any(", 'return column == "close" and any('
    ),
    "an outvoted column is served": Mutant("column", 788, "ranking._without_outvoted", "< 3", "< 9"),
    "a volume in the wrong unit is served": Mutant(
        "column", 626, "checks._with_trusted_units", "volume=None, amount=None", ""
    ),
    "a change of unit needs a source of events": Mutant(
        "figure", 36189, "assessment._after_change_of_unit", "in moves.large", "in ()"
    ),
    "a dispute ends with the shared days": Mutant(
        "close", 1220, "ranking._with_wider_dispute", "len(ranked) == 1", "True"
    ),
    "any last day may be left out": Mutant(
        "period", 3509, "metrics._with_newest_left_out", " or last < inputs.newest_session", ""
    ),
    "a figure may skip unread days": Mutant("figure", 212, "metrics._all_read", "list(missing)", "[]"),
}
