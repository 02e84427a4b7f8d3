"""A reading, judged for one request: the series chosen and the factors that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from ..contracts.reading import Candidate, Reading, SourcedFactors
from .adjustment import Vouched, cut_at_doubts, vouched
from .as_of import known_reading
from .calendar import Calendar
from .event_claims import cumulative_navs, event_lists
from .event_rulings import Weighing
from .moves import Moves
from .outliers import Witnesses
from .planning import Plan
from .ranking import Choice, choose


@dataclass(frozen=True)
class Assessment:
    plan: Plan
    reading: Reading
    calendar: Calendar
    choice: Choice | None
    factors: Vouched | None

    @property
    def factors_cover_all(self) -> bool:
        if self.choice is None or not self.choice.primary.bars:
            return True
        return self.factors is not None and covers_all(self.factors, self.choice)


def assess(
    plan: Plan, reading: Reading, calendar: Calendar, now: datetime, choice: Choice | None = None
) -> Assessment:
    """`choice` spares choosing again, where that was done with the same arguments."""
    reading = known_reading(plan, reading, calendar)
    choice = choice or choose(plan, reading.candidates, calendar, now)
    factors = factors_for(choice, reading.factors, reading.candidates) if choice else None
    return Assessment(plan, reading, calendar, choice, factors)


def factors_for(
    choice: Choice, offered: Sequence[SourcedFactors], candidates: Sequence[Candidate]
) -> Vouched | None:
    """Weigh every source's events against each other and against the chosen prices."""
    primary, instrument = choice.primary, choice.evidence.instrument
    no_events = Vouched("", date.min, date.max, ())
    if not primary.bars:
        return no_events if instrument.type == "index" else None
    moves, source = _sound_moves(choice), primary.candidate.source
    witnesses = Witnesses(candidates, source.upstream)
    if instrument.type == "index":
        rulings = Weighing(moves, (), witnesses, None).rulings()
        return cut_at_doubts(no_events, rulings, [bar.date for bar in moves.bars], primary.bars[0].date)
    lists = event_lists(offered, candidates, moves)
    cumulative = cumulative_navs([one.candidate for one in (primary, *choice.ranked)], moves)
    rulings = Weighing(moves, lists, witnesses, cumulative).rulings()
    return vouched(rulings, lists, moves.bars, primary.bars[0].date)


def _sound_moves(choice: Choice) -> Moves:
    """Step over the closes that are in doubt, so that a wrong one is not taken for two events."""
    primary, doubtful = choice.primary, choice.doubtful_closes
    bars = [*primary.earlier, *primary.bars]
    sound = [bar.date for bar in bars if bar.date not in doubtful]
    if doubtful and sound:
        bars = [bar for bar in bars if bar.date not in doubtful or not sound[0] < bar.date < sound[-1]]
    return Moves(bars, choice.evidence.limits({bar.date for bar in bars}))


def doubts_closes(factors: Vouched | None, choice: Choice) -> bool:
    """Tell whether the events leave a move unexplained that another upstream's closes could bear out."""
    if factors is None or not choice.primary.bars:
        return False
    first = (choice.primary.base or choice.primary.bars[0]).date
    return any(doubt.of_closes and doubt.date > first for doubt in factors.doubts)


def covers_all(factors: Vouched, choice: Choice, *, but_last: bool = False) -> bool:
    primary = choice.primary
    bars = [bar for bar in (primary.base, *primary.bars) if bar]
    last = bars[-2] if but_last and len(bars) > 1 and not factors.doubts else bars[-1]
    undated = any(day >= bars[0].date for day in factors.undated)
    return factors.covers(bars[0].date) and factors.covers(last.date) and not undated
