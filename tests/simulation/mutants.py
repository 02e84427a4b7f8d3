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
        "close", 3, "corroboration._witnesses", "other.upstream != primary.upstream", "other is not primary"
    ),
    "only the last day is compared": Mutant(
        "close",
        93,
        "corroboration._differences",
        "primary.closes.keys() & other.closes.keys()",
        "sorted(primary.closes.keys() & other.closes.keys())[-1:]",
    ),
    "a minor difference confirms": Mutant(
        "close", 93, "corroboration._agreement", "CONFIRMED_WITHIN", "CONFLICT_ABOVE"
    ),
    "a tie is a majority": Mutant("close", 55, "corroboration._has_majority", "> strongest", ">= strongest"),
    "an unfinished bar is a close": Mutant(
        "close", 19, "checks.checked", "calendar.final_through(now)", "now.date()"
    ),
    "one upstream's hole is a suspension": Mutant(
        "gap", 1641, "coverage.Evidence._skipped_by_two_upstreams", ">= 2", ">= 1"
    ),
    "a lost day is yet to be published": Mutant(
        "gap", 43, "coverage.Evidence._reason", "day > self._due", "day > newest_held"
    ),
    "an answer with lost days is available": Mutant(
        "gap", 23, "answering._with_rows", "choice.settled and not covered.unexplained", "True"
    ),
    "a failure is no data": Mutant("no_data", 27, "answering._unread", '"unavailable"', '"no_data"'),
    "a conflict counts as settled": Mutant(
        "close", 9, "ranking.Choice.settled", ' and self.finding.report.verdict != "conflict"', ""
    ),
    "the first conflict ends the search": Mutant(
        "availability",
        54,
        "selection.cannot_be_bettered",
        "return False",
        "return bool(choice and choice.finding.unsettled)",
    ),
    "a tier may use all the time": Mutant(
        "availability", 534, "selection.tier_budget", "seconds_left * TIER_SHARE", "seconds_left"
    ),
    "a bar outweighs any majority": Mutant(
        "availability", 251, "coverage._most_call_suspended", "len(deny) > len(claim)", "False"
    ),
    "a refuted series still votes on days": Mutant(
        "availability", 65225, "coverage._outvoted", " if not standing.refuted", ""
    ),
    "any series may declare a suspension": Mutant(
        "gap", 20762, "coverage._outvoted", " if standing.trusted", ""
    ),
    "the last tier overruns": Mutant("deadline", 27, "selection.tier_budget", "else seconds_left", "else 30"),
    "four are asked at once": Mutant("three", 4, "selection.free_slots", "AT_ONCE", "4"),
    "events take effect a day late": Mutant(
        "return", 118, "adjustment.Vouched.multipliers", "bisect_right", "bisect_left"
    ),
    "price limits are not checked": Mutant(
        "return", 475, "adjustment._within_limits", "if jumps", "if False"
    ),
    "a misdated event is believed": Mutant(
        "return", 3991, "adjustment._misdated", "if abs(day - other) <= _NEARBY", "if False"
    ),
    "a partial answer is kept all day": Mutant(
        "cache", 23, "freshness.reusable_until", "min(BRIEFLY, reuse_for)", "reuse_for"
    ),
}
