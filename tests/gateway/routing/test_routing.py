import threading
import time
from datetime import date

import anyio
import pytest
from crossquote.contracts.capability import Offer
from crossquote.contracts.series import Bar, Event
from crossquote.gateway import CrossquoteError
from support.scripted import (
    INDEX,
    MID_SEPTEMBER,
    OTHER_INDEX,
    SEPTEMBER,
    STOCK,
    Vendor,
    close_on,
    eventually,
    fail,
    hang,
    outcomes,
    until,
)

WRONG = {MID_SEPTEMBER: 1.05}


def read(gateway, code=INDEX, **fields):
    return gateway.price_history(code, *SEPTEMBER, **fields)


async def a_moment():
    await anyio.sleep(0.05)


async def defect():
    raise ZeroDivisionError


def test_only_enabled_providers_that_declare_the_request_are_asked(gateway):
    unfit = [
        Vendor("navs", offers=(Offer("unit_nav", ("SH",), ("index",)),)),
        Vendor("shenzhen", offers=(Offer("market_price", ("SZ",), ("index",)),)),
        Vendor("stocks", offers=(Offer("market_price", ("SH",), ("stock",)),)),
        Vendor("recent", offers=(Offer("market_price", ("SH",), ("index",), since=date(2026, 10, 1)),)),
        Vendor("off"),
    ]
    answer = read(gateway(*unfit, Vendor("fit"), settings={"providers": {"off": {"enabled": False}}}))
    assert outcomes(answer.attempts) == {"fit": "ok"}
    assert not any(vendor.calls for vendor in unfit)


def test_with_nobody_to_ask_the_answer_says_what_to_enable(gateway):
    answer = read(gateway(Vendor("a"), settings={"providers": {"a": {"enabled": False}}}))
    assert answer.status == "unsupported"
    assert "[providers.a]" in answer.next_step


def test_a_complete_result_spares_the_next_tier(gateway):
    second = Vendor("b", tier=2)
    answer = read(gateway(Vendor("a"), second))
    assert (answer.status, answer.corroboration.verdict, second.calls) == ("available", "single_source", 0)


def test_never_more_than_three_at_once_and_each_failure_frees_a_slot(gateway):
    counts = []

    async def count():
        counts.append(sum(vendor.running for vendor in vendors))

    three_began = until(lambda: len(counts) >= 3)
    vendors = [Vendor(name, count, three_began, a_moment, fail()) for name in "abcdef"] + [Vendor("g", count)]
    assert read(gateway(*vendors)).source == "g"
    assert (len(counts), max(counts)) == (7, 3)


def test_a_freed_slot_is_filled_while_the_others_still_run(gateway):
    fourth, fifth = Vendor("d"), Vendor("e")
    held = until(lambda: fourth.answered)
    answer = read(gateway(Vendor("a", held), Vendor("b", fail()), Vendor("c", held), fourth, fifth))
    assert (answer.source, fourth.calls, fifth.calls) == ("a", 1, 0)


def test_distinct_upstreams_go_first(gateway):
    twin = Vendor("b", upstream="a")
    answer = read(gateway(Vendor("a"), twin, Vendor("c"), Vendor("d")))
    assert (answer.corroboration.verdict, twin.calls) == ("confirmed", 0)


def test_a_failed_route_is_replaced_by_a_better_ranked_one_to_the_same_upstream(gateway):
    vendors = Vendor("a", fail()), Vendor("b", upstream="a"), Vendor("c"), Vendor("d"), Vendor("e")
    assert read(gateway(*vendors)).source == "b"
    assert vendors[-1].calls == 0


def test_a_slower_better_ranked_source_wins(gateway):
    b, c, spare = Vendor("b"), Vendor("c"), Vendor("d")
    answer = read(gateway(Vendor("a", until(lambda: b.answered and c.answered), a_moment), b, c, spare))
    assert (answer.source, answer.corroboration.witnesses, spare.calls) == ("a", ["b", "c"], 0)


def test_a_better_ranked_failure_after_confirmation_calls_nobody_else(gateway):
    b, c, spare = Vendor("b"), Vendor("c"), Vendor("d")
    answer = read(
        gateway(Vendor("a", until(lambda: b.answered and c.answered), a_moment, fail()), b, c, spare)
    )
    assert (answer.source, spare.calls) == ("b", 0)


def test_priority_is_a_setting(gateway):
    assert (
        read(gateway(Vendor("a"), Vendor("b"), settings={"providers": {"b": {"priority": 1}}})).source == "b"
    )


def test_coverage_outranks_priority_and_a_gap_leads_to_the_next_tier(gateway):
    answer = read(gateway(Vendor("a", skips=[MID_SEPTEMBER]), Vendor("b", tier=2)))
    assert (answer.status, answer.source) == ("available", "b")
    assert outcomes(answer.attempts) == {"a": "partial", "b": "ok"}


def test_the_best_of_all_tiers_is_returned_with_its_gap(gateway):
    worse = Vendor("b", tier=2, skips=[MID_SEPTEMBER, date(2026, 9, 16)])
    answer = read(gateway(Vendor("a", skips=[MID_SEPTEMBER]), worse, Vendor("c", fail(), tier=3)))
    assert (answer.status, answer.source) == ("partial", "a")
    assert [(gap.start, gap.reason) for gap in answer.coverage.gaps] == [(MID_SEPTEMBER, "unexplained")]


@pytest.mark.parametrize(
    "reported",
    [
        {"symbol": "000001.SZ"},
        {"basis": "unit_nav"},
        {"adjusted": True},
        {"bars": (Bar(MID_SEPTEMBER, -1.0),)},
        {"bars": (Bar(MID_SEPTEMBER, 1.0),) * 2},
    ],
)
def test_a_candidate_that_fails_its_checks_is_not_served(gateway, reported):
    bad = Vendor("a")
    bad.reported = reported
    assert outcomes(read(gateway(bad, Vendor("b"))).attempts) == {"a": "invalid_result", "b": "ok"}


def test_an_empty_reply_is_not_proof_of_no_data(gateway):
    empty = Vendor("a")
    empty.reported = {"bars": ()}
    answer = read(gateway(empty))
    assert (answer.status, outcomes(answer.attempts)) == ("unavailable", {"a": "empty"})


def test_a_conflict_asks_the_rest_of_the_tier_before_the_next(gateway):
    second = Vendor("e", tier=2)
    vendors = (
        Vendor("a", scale=WRONG),
        Vendor("b"),
        Vendor("c", upstream="b"),
        Vendor("d", upstream="b"),
        second,
    )
    answer = read(gateway(*vendors))
    assert (answer.status, answer.source, answer.corroboration.verdict) == ("available", "b", "majority")
    assert vendors[3].began[0] <= second.began[0]


def test_a_hung_tier_leaves_time_for_the_next(gateway):
    answer = read(gateway(Vendor("a", hang), Vendor("b", tier=2), deadline=2.15))
    assert outcomes(answer.attempts) == {"a": "timeout", "b": "ok"}
    assert 0.6 < float(answer.attempts[0].detail.split()[-2]) <= 1.2  # 60% of what was left


def test_a_provider_crowded_out_of_its_tier_gets_the_time_that_later_tiers_leave(gateway):
    hung = [Vendor(name, hang) for name in "abc"]
    assert read(gateway(*hung, Vendor("d"), Vendor("e", fail(), tier=2), deadline=2)).source == "d"


def test_the_answer_does_not_wait_for_a_provider_that_is_slow_to_stop(gateway):
    release = threading.Event()

    async def deaf():
        with anyio.move_on_after(20, shield=True):
            await until(release.is_set)()

    stuck = Vendor("a", deaf)
    answer = read(gateway(stuck, deadline=1))
    still_running = stuck.running
    release.set()
    assert (answer.status, outcomes(answer.attempts), still_running) == ("unavailable", {"a": "timeout"}, 1)
    assert answer.next_step


def test_a_tier_ends_at_once_when_its_best_is_confirmed(gateway):
    hung = Vendor("c", hang)
    answer = read(gateway(Vendor("a", fail()), Vendor("b"), hung, Vendor("d"), grace=3600))
    assert outcomes(answer.attempts) == {"a": "vendor_error", "b": "ok", "c": "late", "d": "ok"}


def test_after_grace_the_rest_are_late_and_may_finish(gateway):
    release = threading.Event()
    slow = Vendor("a", until(release.is_set))
    answer = read(gateway(slow, Vendor("b", until(lambda: slow.calls)), grace=0.05))
    assert (answer.status, outcomes(answer.attempts)) == ("available", {"a": "late", "b": "ok"})
    release.set()
    eventually(lambda: slow.ended)
    assert (slow.answered, slow.cancelled) == (1, 0)


def test_a_late_read_that_has_not_started_is_dropped_once_others_confirm(gateway):
    release = threading.Event()
    slow = Vendor("a", until(release.is_set), concurrency=1)
    gw = gateway(slow, Vendor("b", until(lambda: slow.calls)), Vendor("c"), grace=0.05)
    read(gw)
    assert outcomes(read(gw, OTHER_INDEX).attempts)["a"] == "rate_limited"
    release.set()
    eventually(lambda: slow.ended)
    assert read(gw, provider="a", cache="refresh").source == "a"  # it would queue behind the dropped one
    assert slow.calls == 2


def test_a_defect_surfaces_and_is_no_reason_to_fall_back_or_avoid(gateway):
    broken, second = Vendor("a", defect), Vendor("b", tier=2)
    gw = gateway(broken, second)
    with pytest.raises(ZeroDivisionError):
        read(gw)
    broken.steps = []
    assert (read(gw).source, second.calls) == ("a", 0)


@pytest.mark.parametrize(
    ("times", "transient", "calls", "outcome"),
    [(1, True, 2, "ok"), (None, True, 2, "unreachable"), (1, False, 1, "unreachable")],
)
def test_only_a_transient_failure_is_retried_and_only_once(gateway, times, transient, calls, outcome):
    vendor = Vendor("a", fail("unreachable", times, transient=transient))
    assert (outcomes(read(gateway(vendor)).attempts), vendor.calls) == ({"a": outcome}, calls)


def test_a_retry_that_pacing_forbids_does_not_hide_the_cause(gateway):
    vendor = Vendor("a", fail("unreachable", transient=True), min_interval=600, burst=1)
    assert outcomes(read(gateway(vendor)).attempts) == {"a": "unreachable"}


class TestFactors:
    def test_they_are_read_alongside_the_prices(self, gateway):
        source = Vendor("a", factors=[until(lambda: source.running)], events=[Event(MID_SEPTEMBER, 1.05)])
        source.steps = [until(lambda: source.factors.answered)]
        answer = read(gateway(source), STOCK)
        expected = 1.05 * close_on(date(2026, 9, 30)) / close_on(date(2026, 8, 31)) - 1
        assert answer.metrics["period_return"].value == pytest.approx(expected, abs=1e-6)
        assert [(one.purpose, one.outcome) for one in answer.supporting_attempts] == [("factors", "ok")]

    def test_needed_ones_are_awaited_past_grace(self, gateway):
        source = Vendor("a", factors=[until(lambda: source.answered), a_moment, a_moment])
        assert read(gateway(source, grace=0), STOCK).adjustment.factor_source == "a"

    def test_unneeded_ones_are_not(self, gateway):
        answer = read(gateway(Vendor("a", factors=[hang]), grace=0.05), STOCK, metrics=["high"])
        assert outcomes(answer.supporting_attempts) == {"a": "late"}

    def test_an_index_asks_for_none(self, gateway):
        source = Vendor("a", factors=[])
        assert (read(gateway(source)).status, source.factors.calls) == ("available", 0)

    def test_two_upstreams_are_asked_at_once_and_a_third_is_spared(self, gateway):
        second, same, third = (
            Vendor("c", factors=[]),
            Vendor("b", factors=[], upstream="a"),
            Vendor("d", factors=[]),
        )
        first = Vendor("a", factors=[until(lambda: second.factors.ended)])
        adjustment = read(gateway(first, same, second, third), STOCK).adjustment
        assert (adjustment.factor_source, adjustment.verdict, adjustment.witnesses) == (
            "a",
            "confirmed",
            ["c"],
        )
        assert (same.factors.calls, third.factors.calls) == (0, 0)

    @pytest.mark.parametrize("step", [fail(), hang])
    def test_a_third_takes_the_place_of_a_witness_that_fails(self, gateway, step):
        vendors = Vendor("a", factors=[]), Vendor("b", factors=[step]), Vendor("c", factors=[a_moment])
        assert read(gateway(*vendors, grace=0.5), STOCK).adjustment.witnesses == ["c"]

    def test_a_reading_without_its_witness_is_kept_only_briefly(self, gateway, clock):
        gw = gateway(Vendor("a", factors=[]), Vendor("b", factors=[fail(times=1)]))
        assert [read(gw, STOCK).adjustment.verdict for _ in range(2)] == ["single_source"] * 2
        clock.advance(minutes=6)
        assert read(gw, STOCK).adjustment.verdict == "confirmed"

    @pytest.mark.parametrize(("step", "outcome"), [(fail(), "vendor_error"), (hang, "late")])
    def test_the_next_source_stands_in(self, gateway, step, outcome):
        answer = read(gateway(Vendor("a", factors=[step]), Vendor("b", factors=[]), grace=0.3), STOCK)
        assert outcomes(answer.supporting_attempts) == {"a": outcome, "b": "ok"}
        assert answer.adjustment.factor_source == "b"

    def test_without_them_returns_are_withheld_and_adjusted_rows_unavailable(self, gateway):
        gw = gateway(Vendor("a", factors=[fail()]))
        assert read(gw, STOCK).metrics["period_return"].value is None
        assert read(gw, STOCK, adjust="forward").status == "unavailable"

    def test_a_pinned_provider_is_the_only_price_source(self, gateway):
        answer = read(gateway(Vendor("a", with_factors=True, scale=WRONG), Vendor("b")), STOCK, provider="b")
        assert (outcomes(answer.attempts), answer.corroboration.verdict) == ({"b": "ok"}, "single_source")
        assert answer.adjustment.factor_source == "a"

    def test_a_read_that_also_brings_prices_is_one_of_the_three(self, gateway):
        counts = []

        async def count():
            counts.append(sum(vendor.running for vendor in vendors))

        vendors = [Vendor(name, count, a_moment) for name in "abc"] + [Vendor("d", count, with_factors=True)]
        assert read(gateway(*vendors), STOCK).adjustment.factor_source == "d"
        assert max(counts) <= 3


class TestAScarceVendor:
    def scarce(self):
        return Vendor("z", with_factors=True, is_scarce=True)

    def test_is_spared_where_two_others_settle_the_read(self, gateway):
        scarce = self.scarce()
        answer = read(gateway(Vendor("a", a_moment, factors=[]), Vendor("b", factors=[]), scarce), STOCK)
        assert (answer.corroboration.verdict, answer.adjustment.verdict) == ("confirmed", "confirmed")
        assert scarce.calls == 0

    def test_is_spared_where_reference_prices_settle_the_events(self, gateway):
        official, scarce = Vendor("a", with_factors=True), self.scarce()
        official.reported = {"factors": None, "referenced_from": date(2026, 1, 1)}
        answer = read(gateway(official, Vendor("b", factors=[fail()]), scarce), STOCK)
        assert (answer.adjustment.verdict, scarce.calls) == ("single_source", 0)

    def test_leads_while_its_pace_allows_and_is_not_queued_for(self, gateway):
        scarce = Vendor("z", with_factors=True, is_scarce=True, min_interval=25, burst=1)
        gw = gateway(scarce, Vendor("a", factors=[]), Vendor("b", factors=[]))
        first, second = read(gw, STOCK), read(gw, "600036.SH")
        assert (first.source, second.source, scarce.calls) == ("z", "a", 1)
        assert (second.corroboration.verdict, second.adjustment.verdict) == ("confirmed", "confirmed")
        assert outcomes(second.attempts)["z"] == "rate_limited"

    def test_witnesses_one_vendors_list(self, gateway):
        answer = read(gateway(Vendor("a", factors=[]), Vendor("b"), self.scarce()), STOCK)
        assert answer.adjustment.witnesses == ["z"]

    @pytest.mark.parametrize(
        ("other", "verdict"),
        [
            (lambda: Vendor("b", fail()), "confirmed"),
            (lambda: Vendor("b", hang), "confirmed"),
            (lambda: Vendor("b", skips=[MID_SEPTEMBER]), "confirmed"),
            (lambda: Vendor("b", scale=WRONG), "majority"),
        ],
    )
    def test_witnesses_closes_that_the_others_leave_open(self, gateway, other, verdict):
        answer = read(gateway(Vendor("a"), other(), self.scarce(), grace=1))
        assert (answer.corroboration.verdict, outcomes(answer.attempts)["z"]) == (verdict, "ok")


class TestASilentHost:
    CODES = ("000300.SH", "000905.SH", "000852.SH", "000016.SH")

    @pytest.fixture(autouse=True)
    def _warm(self, gateway):
        """On a slow disk, the first imports and making the store would use up a short deadline."""
        read(gateway(Vendor("c")), "000010.SH")

    def test_is_paused_after_three_timeouts(self, gateway, clock):
        silent = Vendor("a", hang)
        gw = gateway(silent, Vendor("b", tier=2), deadline=0.5)
        found = [outcomes(read(gw, code).attempts)["a"] for code in self.CODES]
        assert (found, silent.calls) == (["timeout"] * 3 + ["avoided"], 3)
        clock.advance(minutes=6)
        silent.steps = []
        assert read(gw, self.CODES[-1], cache="refresh").source == "a"

    def test_is_paused_though_each_command_ends_before_it_times_out(self, gateway):
        silent, found = Vendor("a", hang, with_factors=True), []
        for code in self.CODES:
            gw = gateway(silent, Vendor("b"), grace=2.1)
            found.append(outcomes(read(gw, code).attempts)["a"])
            gw.close()
        assert found == ["late"] * 3 + ["avoided"]

        # It may only be slow, so it is still asked for events that nobody else has, but not as their witness.
        silent.steps = []
        assert read(gateway(silent, Vendor("b", factors=[])), STOCK).adjustment.verdict == "single_source"
        assert read(gateway(silent, Vendor("b")), STOCK).adjustment.factor_source == "a"

    def test_one_reply_in_between_keeps_it_in_use(self, gateway):
        vendor, found = Vendor("a"), []
        gw = gateway(vendor, Vendor("b", tier=2), deadline=0.5)
        for code, steps in zip((*self.CODES, "000688.SH"), ([hang], [hang], [], [hang], []), strict=True):
            vendor.steps = steps
            found.append(outcomes(read(gw, code).attempts)["a"])
        assert found == ["timeout", "timeout", "ok", "timeout", "ok"]


class TestClosing:
    def test_in_mid_read_it_ends_the_read_and_all_that_it_began(self, gateway, background, home):
        threads = set(threading.enumerate())
        hung = Vendor("a", hang, factors=[hang], concurrency=2)
        gw = gateway(hung)
        pending = background(read, gw, STOCK)
        eventually(lambda: hung.running and hung.factors.running)
        gw.close()
        with pytest.raises(CrossquoteError, match="closed"):
            pending.result(20)
        assert (hung.cancelled, hung.factors.cancelled, hung.closed) == (1, 1, 1)
        eventually(lambda: all("ThreadPool" in one.name for one in set(threading.enumerate()) - threads))
        assert not list(home.rglob("*-wal"))  # SQLite removes it with its last connection

        hung.steps = hung.factors.steps = []
        assert outcomes(read(gateway(hung), STOCK).attempts) == {"a": "ok"}  # no lock or blame was left

    @pytest.mark.parametrize("delay", [0, 0.001, 0.003, 0.01, 0.03])
    def test_a_read_that_is_just_beginning_gets_a_clear_error(self, gateway, background, delay):
        gw = gateway(Vendor("a", hang))
        pending = background(read, gw)
        time.sleep(delay)
        gw.close()
        with pytest.raises(CrossquoteError, match="closed"):
            pending.result(20)
