import pytest
from crossquote.contracts.capability import Pace
from crossquote.policies.pacing import Usage, take_turn
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(1, 5), st.floats(0.1, 5), st.lists(st.floats(0, 3), min_size=2, max_size=30))
def test_no_span_of_time_holds_more_turns_than_the_pace_allows(burst, interval, pauses):
    pace, usage, now, turns = Pace("host", interval, burst), Usage(), 1.8e9, []
    for pause in pauses:
        now += pause
        usage, wait = take_turn(usage, pace, now)
        if wait:
            now += wait
            usage, wait = take_turn(usage, pace, now)
        assert wait == 0
        turns.append(now)
    for first, last in ((i, j) for j in range(len(turns)) for i in range(j)):
        assert turns[last] - turns[first] >= (last - first + 1 - burst) * interval - 1e-4


@given(st.integers(1, 60), st.lists(st.tuples(st.floats(0, 40), st.integers(1, 60)), max_size=30))
def test_several_requests_at_once_cost_as_many_single_ones(burst, steps):
    pace, usage, now = Pace("client", 60 / burst, burst), Usage(), 0.0
    for pause, size in steps:
        now, requests = now + pause, min(size, burst)
        usage, wait = take_turn(usage, pace, now, requests=requests)
        if wait:
            assert wait < 0.01 or take_turn(usage, pace, now + wait - 0.01, requests=requests)[1]
            singly = usage
            for _ in range(requests):
                singly, single_wait = take_turn(singly, pace, now + wait)
                assert single_wait == 0
            now += wait
            usage, wait = take_turn(usage, pace, now, requests=requests)
            assert (wait, usage.count, usage.rested_at) == (0, singly.count, pytest.approx(singly.rested_at))


def test_a_daily_allowance_returns_the_next_day():
    pace, usage, waits = Pace("host", min_interval=0, per_day=2), Usage(), []
    for now in (86_000, 86_001, 86_002, 86_400):
        usage, wait = take_turn(usage, pace, now)
        waits.append(wait)
    assert waits == [0, 0, 398, 0]


@given(st.integers(2, 6), st.floats(0.1, 5), st.integers(1, 40))
def test_replicas_that_are_cut_off_stay_within_one_pace_together(replicas, interval, per_day):
    pace, usage, now, turns = Pace("host", interval, per_day=per_day), Usage(), 0.0, []
    while now < 86400:
        usage, wait = take_turn(usage, pace, now, replicas)
        turns += [] if wait else [now]
        now += wait
    assert replicas * len(turns) < per_day + replicas
    assert all(at >= turn * replicas * interval - 1e-4 for turn, at in enumerate(turns))
