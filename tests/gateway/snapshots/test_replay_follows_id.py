from datetime import UTC, datetime

import pytest
from crossquote.contracts.reading import Candidate, Reading, Source, SourcedFactors
from crossquote.contracts.series import Series
from crossquote.gateway import Gateway
from crossquote.policies.identity import resolve
from support.fixed import bars, closes, factors
from support.frozen import END, START, frozen
from support.written import write_snapshot

CODE = "600519.SH"


def replay(snapshot, **fields):
    with Gateway(snapshot=snapshot.folder) as gateway:
        return gateway.price_history(CODE, **fields)


@pytest.mark.parametrize("fields", [{"end": "2024-09-12"}, {"as_of": "2024-09-12"}])
def test_a_witness_that_covers_a_sub_range_better_does_not_serve_it(tmp_path, fields):
    own = bars(without=["2024-09-10"])
    for close in (100.01, 100.02):
        answer = replay(frozen(tmp_path / str(close), own, bars(end="2024-09-13", close=close)), **fields)
        assert (answer.source, answer.status, set(closes(answer).values())) == ("a", "partial", {100})


def test_witnesses_that_outvote_on_a_sub_range_leave_a_conflict(tmp_path):
    b = bars(on={"2024-09-10": 103.0, "2024-09-25": 103.0})
    c = bars(on={"2024-09-10": 103.0, "2024-09-25": 106.0})
    made = frozen(tmp_path / "one", bars(), b, c)
    whole, part = replay(made), replay(made, end="2024-09-12")
    assert closes(part).items() <= closes(whole).items()
    assert part.source == whole.source
    assert part.source != "a" or part.corroboration.verdict == "conflict"


@pytest.mark.parametrize(("other", "same_id"), [(1.0200000004, False), (1.02 + 2**-52, True)])
def test_one_id_gives_one_answer_to_the_last_digit(tmp_path, other, same_id):
    rows = bars(close=lambda day: 1000.0 if day.isoformat() < "2024-09-10" else 980.0)
    one, two = (frozen(tmp_path / str(r), rows, factors=factors({"2024-09-10": r})) for r in (1.02, other))
    answers = [replay(made, adjust="backward").rows for made in (one, two)]
    assert (one.id == two.id, answers[0] == answers[1]) == (same_id, same_id)


def test_a_sub_range_is_adjusted_as_the_whole_is(tmp_path):
    rows = tuple(bars(close=lambda day: 100.0 if day.isoformat() < "2024-09-10" else 98.0))
    candidate = Candidate(Source("a", "a", 1, 1), Series(CODE, "market_price", rows, 2))
    whole = SourcedFactors("whole", factors({"2024-09-10": 1.02}))
    short = SourcedFactors("short", factors({"2024-09-10": 1.02001}, end="2024-09-13"))
    reading = Reading(START, END, datetime(2024, 12, 1, tzinfo=UTC), (candidate,), (short, whole))
    made = write_snapshot(
        tmp_path / "one", START, END, [(resolve(CODE, "market_price", None, None), reading)]
    )
    part, everything = replay(made, end="2024-09-12", adjust="backward"), replay(made, adjust="backward")
    assert closes(part).items() < closes(everything).items()
