from datetime import timedelta
from itertools import count

import pytest
from crossquote.contracts.series import Event, Factors
from crossquote.gateway import Gateway, SettingsError
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fixed import bars, closes, day, factors, fixed, gaps, navs, sessions, warned
from support.frozen import END, START, frozen

DAYS = sessions(START, END)
_folders = count()


def facts(answer):
    """All but how it was fetched."""
    return answer.model_dump(exclude={"cache", "attempts", "supporting_attempts", "snapshot_id"})


@st.composite
def histories(draw):
    """A day, a request, and a symbol's history as it stood on that day and as it stood later."""
    as_of = draw(st.sampled_from(DAYS[2:-1])) + timedelta(days=draw(st.integers(0, 1)))
    nav = draw(st.booleans())
    ratios = draw(st.dictionaries(st.sampled_from(DAYS), st.sampled_from([1.01, 2.0, None]), max_size=4))
    skipped = draw(st.sets(st.sampled_from(DAYS[1:]), max_size=3))
    prices = draw(st.dictionaries(st.sampled_from(DAYS), st.integers(96, 104).map(float)))
    rows = (navs if nav else bars)(on=prices, without=skipped)
    events = tuple(Event(*item) for item in sorted(ratios.items()))
    later = {"factors": Factors(day("2024-08-02"), END, events)}
    if not nav and draw(st.booleans()):
        later["delisted"] = END
    then = {"factors": Factors(day("2024-08-02"), as_of, tuple(e for e in events if e.date <= as_of))}
    if "delisted" in later and as_of >= END:
        then["delisted"] = END
    witness = [bar._replace(close=bar.close * 1.009) if bar.date > as_of else bar for bar in rows]
    past = [bar for bar in rows if bar.date <= as_of]
    request = {
        "code": "161725.OF" if nav else "600519.SH",
        "start": START,
        "as_of": as_of,
        "adjust": draw(st.sampled_from(["none", "forward", "backward"])),
        "frequency": draw(st.sampled_from(["daily", "weekly"])),
    }
    return request, ((past, past), then), ((rows, witness), later)


def ask(gateway, request):
    return (gateway.nav_history if request["code"].endswith(".OF") else gateway.price_history)(**request)


@settings(max_examples=20)
@given(histories())
def test_later_bars_splits_and_dividends_change_no_live_or_cached_answer(tmp_path, clock, history):
    request, then, later = history

    def read(world, *, warm):
        providers = [fixed(name, rows, **world[1]) for name, rows in zip("ab", world[0], strict=True)]
        home = tmp_path / str(next(_folders))
        with Gateway({"routing": {"grace": 15}}, home=home, clock=clock, providers=providers) as gateway:
            if warm:
                ask(gateway, request | {"as_of": None, "end": END})
            return facts(ask(gateway, request))

    assert read(then, warm=False) == read(later, warm=False) == read(later, warm=True)


@settings(max_examples=6)
@given(histories())
def test_later_bars_splits_and_dividends_change_no_replayed_answer(tmp_path, history):
    request, *worlds = history
    answers = []
    for rows, fields in worlds:
        made = frozen(tmp_path / str(next(_folders)), *rows, symbol=request["code"], **fields)
        with Gateway(snapshot=made.folder) as gateway:
            answers.append(facts(ask(gateway, request)))
    assert answers[0] == answers[1]


def test_a_wider_cached_reading_shows_no_later_factors_or_end_of_a_suspension(clock):
    rows = bars(without=["2024-09-11", "2024-09-12"])
    providers = [fixed(name, rows, factors=factors({"2024-09-20": 1.01})) for name in "ab"]
    with Gateway(clock=clock, providers=providers) as gateway:
        assert gaps(gateway.price_history("600519.SH", START, END)) == [
            ("2024-09-11", "2024-09-12", "suspended")
        ]
        early = gateway.price_history("600519.SH", START, as_of="2024-09-10")
        during = gateway.price_history("600519.SH", START, as_of="2024-09-12")
    assert (early.cache.state, str(early.adjustment.factor_end)) == ("hit", "2024-09-10")
    assert gaps(during) == [("2024-09-11", "2024-09-12", "unexplained")]


def test_a_later_listing_or_name_is_not_told(tmp_path):
    made = frozen(tmp_path / "one", bars(start="2024-09-20"), listed=day("2024-09-20"), name="ST later")
    with Gateway(snapshot=made.folder) as gateway:
        answer = gateway.price_history("600519.SH", as_of="2024-09-12")
        assert gateway.price_history("600519.SH", as_of="2024-09-23").instrument.name is None
    assert answer.rows.total == 0
    assert "2024-09-20" not in answer.model_dump_json()


@pytest.mark.parametrize(
    ("lag", "last"), [(None, "2024-09-10"), (0, "2024-09-12"), (1, "2024-09-11"), (6, "2024-09-06")]
)
def test_a_nav_counts_from_its_announcement_or_else_from_the_stated_lag(clock, lag, last):
    rows = [bar if lag is None else bar._replace(announced=bar.date + timedelta(lag)) for bar in navs()]
    with Gateway(clock=clock, providers=[fixed("a", rows)], as_of="2024-09-12") as gateway:
        answer = gateway.nav_history("161725", START)
    assert (answer.status, max(closes(answer))) == ("available", last)
    assert warned(answer, "2 trading days after")


def test_a_request_can_lower_the_ceiling_but_not_lift_it(clock):
    with Gateway(clock=clock, providers=[fixed("a", bars())], as_of="2024-09-12") as gateway:
        for asked, last in ((None, "2024-09-12"), ("2024-09-30", "2024-09-12"), ("2024-09-05", "2024-09-05")):
            answer = gateway.price_history("600519.SH", START, END, as_of=asked)
            assert str(answer.as_of) == max(closes(answer)) == last
        assert gateway.price_history("600519.SH", "2024-09-20").status == "no_data"


@pytest.mark.parametrize("given", ["", "03/04/2024"])
def test_a_ceiling_that_is_no_date_is_refused(given):
    with pytest.raises(SettingsError, match="as_of"):
        Gateway(as_of=given)
