import pytest
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway import Gateway
from support.fixed import bars, day, fixed, gaps, navs, sessions, warned

FUND, INDEX = "161725.OF", "000300.SH"
HOLE = tuple(sessions("2024-09-12", "2024-09-18"))


def test_coverage_counts_the_exchanges_trading_days(read):
    mainland = read(fixed("a", bars())).coverage
    new_york = read(fixed("a", bars(market="US")), code="AAPL").coverage
    assert (mainland.expected, mainland.present, new_york.expected, new_york.present) == (19, 19, 20, 20)


@pytest.mark.parametrize(
    ("vendors", "code", "reason"),
    [
        ([fixed("a", bars(without=HOLE))], "600519", "unexplained"),
        ([fixed("a", bars(), suspended=HOLE)], "600519", "suspended"),
        ([fixed(name, bars(without=HOLE)) for name in "ab"], "600519", "suspended"),
        ([fixed(name, bars(without=HOLE)) for name in "ab"], "510300", "suspended"),
        ([fixed(name, bars(without=HOLE), upstream="a") for name in "ab"], "600519", "unexplained"),
        ([fixed(name, bars(without=HOLE)) for name in "ab"], INDEX, "unexplained"),
        ([fixed(name, navs(without=HOLE)) for name in "ab"], FUND, "unexplained"),
        (
            [fixed("a", navs(without=HOLE), published=(day("2020-01-01"), day("2026-01-01")))],
            FUND,
            "not_published",
        ),
    ],
)
def test_an_inner_gap_has_a_reason_and_only_an_unexplained_one_is_partial(read, vendors, code, reason):
    answer = read(*vendors, code=code)
    assert gaps(answer) == [("2024-09-12", "2024-09-18", reason)]
    assert (answer.coverage.present, answer.rows.total) == (16, 16)
    assert answer.status == ("partial" if reason == "unexplained" else "available")


def test_two_upstreams_that_stop_early_do_not_show_a_suspension(read):
    answer = read(*(fixed(name, bars(end="2024-09-26")) for name in "ab"))
    assert (answer.status, gaps(answer)) == ("partial", [("2024-09-27", "2024-09-30", "unexplained")])


def test_a_value_outweighs_another_vendors_suspension(read):
    answer = read(fixed("a", bars(), suspended=HOLE), fixed("b", bars()))
    assert (answer.source, gaps(answer)) == ("b", [])


@pytest.mark.parametrize(
    ("close", "source", "expected"),
    [(150.0, "b", [("2024-09-12", "2024-09-18", "suspended")]), (100.0, "a", [])],
    ids=["other closes", "same closes"],
)
def test_only_a_series_that_two_upstreams_refute_loses_its_say_on_days(read, close, source, expected):
    others = fixed("b", bars(without=HOLE), suspended=HOLE), fixed("c", bars(without=HOLE))
    answer = read(fixed("a", bars(close=close)), *others)
    assert (answer.status, answer.source, gaps(answer)) == ("available", source, expected)


def test_vendors_that_contradict_each_other_cannot_outvote_a_bar(read):
    deniers = (
        fixed(name, bars(close=at, without=HOLE), suspended=HOLE) for name, at in (("b", 50), ("c", 70))
    )
    answer = read(fixed("a", bars()), *deniers)
    assert (answer.status, answer.source, gaps(answer)) == ("partial", "a", [])


def test_days_outside_a_listing_are_explained(read):
    answer = read(
        fixed("a", bars("2024-09-05", "2024-09-25"), listed=day("2024-09-05"), delisted=day("2024-09-26"))
    )
    assert answer.status == "available"
    assert gaps(answer) == [
        ("2024-09-02", "2024-09-04", "not_listed"),
        ("2024-09-26", "2024-09-30", "delisted"),
    ]


@pytest.mark.parametrize("claim", ["listed", "delisted"])
def test_a_listing_date_that_values_refute_explains_nothing(read, claim):
    answer = read(fixed("a", [], **{claim: day("2024-09-12")}), fixed("b", bars("2024-09-05", "2024-09-25")))
    assert (answer.status, [gap.reason for gap in answer.coverage.gaps]) == ("partial", ["unexplained"] * 2)


@pytest.mark.parametrize(("code", "market"), [("AAPL", "US"), ("00700", "HK"), ("510300", "CN")])
@pytest.mark.parametrize(
    ("upstream", "start", "reason"),
    [
        ("b", "2024-09-10", "not_listed"),
        ("a", "2024-09-10", "unexplained"),
        ("b", "2024-09-11", "unexplained"),
    ],
)
def test_a_listing_date_from_no_register_needs_another_upstream_to_begin_on_it(
    read, code, market, upstream, start, reason
):
    claimant = fixed("a", bars("2024-09-10", market=market), listed=day("2024-09-10"))
    answer = read(claimant, fixed("b", bars(start, market=market), upstream=upstream), code=code)
    assert [gap.reason for gap in answer.coverage.gaps] == [reason]


def test_where_one_vendors_records_begin_is_never_no_data(read):
    answer = read(fixed("a", [], listed=day("2025-01-02")), code="AAPL")
    assert answer.status == "unavailable"
    assert "No source gave a value before 2025-01-02" in answer.reason
    assert answer.next_step.startswith("Ask from 2025-01-02 on.")


@pytest.mark.parametrize(
    ("other", "step"),
    [
        (bars("2024-09-10"), "Earlier days, if there are any, need another provider."),
        (VendorFailure(Outcome.VENDOR_ERROR, "down"), "may have earlier days. Try again later."),
    ],
    ids=["all answered", "one failed"],
)
def test_an_index_asked_for_before_its_first_value_says_where_to_start(read, other, step):
    answer = read(fixed("a", bars("2024-09-10")), fixed("b", other), code=INDEX)
    assert (answer.status, gaps(answer)) == ("partial", [("2024-09-02", "2024-09-09", "unexplained")])
    assert "No source gave a value before 2024-09-10" in answer.reason
    assert answer.next_step.startswith("Ask from 2024-09-10 on.")
    assert answer.next_step.endswith(step)


@pytest.mark.parametrize(
    "vendor",
    [fixed("a", bars("2024-09-10", without=HOLE)), fixed("a", bars("2024-09-10"), listed=day("2001-08-27"))],
    ids=["a later hole", "listed long before"],
)
def test_a_late_start_is_not_blamed_for_days_that_were_lost(read, vendor):
    assert read(vendor).reason == "Trading days are missing."


def test_an_indexs_launch_does_not_prove_that_it_has_no_earlier_values(read):
    publisher = fixed("a", VendorFailure(Outcome.VENDOR_ERROR, "down"))
    assert read(publisher, fixed("b", [], listed=day("2025-01-02")), code=INDEX).status == "unavailable"


@pytest.mark.parametrize(
    ("code", "now", "reason"),
    [
        ("600519", "2024-09-13T17:59", "not_published"),
        ("600519", "2024-09-13T18:00", "unexplained"),
        (FUND, "2024-09-19T17:59", "not_published"),  # a weekend and two holidays lie between
        (FUND, "2024-09-19T18:00", "unexplained"),
    ],
)
def test_a_bar_is_due_after_three_hours_and_a_nav_after_two_trading_days(read, clock, code, now, reason):
    clock.set(f"{now}+08:00")
    answer = read(fixed("a", bars(end="2024-09-12")), code=code, end="2024-09-13")
    assert gaps(answer) == [("2024-09-13", "2024-09-13", reason)]


def test_a_skipped_nav_that_another_vendor_has_is_not_still_to_come(read, clock):
    clock.set("2024-09-27T22:00+08:00")
    answer = read(fixed("a", navs(without=["2024-09-26"])), fixed("b", navs()), code=FUND, start="2024-09-27")
    assert (answer.source, str(answer.metrics["period_return"].start)) == ("b", "2024-09-26")


@pytest.mark.parametrize(
    ("code", "market", "now", "last"),
    [
        ("600519", "CN", "2024-09-13T10:00+08:00", "2024-09-12"),
        ("600519", "CN", "2024-09-13T15:29+08:00", "2024-09-12"),
        ("600519", "CN", "2024-09-13T15:30+08:00", "2024-09-13"),
        ("00700", "HK", "2024-09-13T16:29+08:00", "2024-09-12"),
        ("AAPL", "US", "2024-09-13T20:30+00:00", "2024-09-13"),
        ("AAPL", "US", "2024-12-13T20:30+00:00", "2024-12-12"),  # winter time
        ("AAPL", "US", "2024-11-29T13:30-05:00", "2024-11-29"),  # a half day
    ],
)
def test_an_unfinished_bar_is_never_a_close(read, clock, code, market, now, last):
    clock.set(now)
    answer = read(fixed("a", bars(end="2024-12-31", market=market)), code=code, end=None)
    assert (answer.status, str(answer.actual_end)) == ("available", last)


@pytest.mark.parametrize(("without", "status"), [((), "available"), (("2028-01-05",), "partial")])
def test_past_the_known_calendar_rows_are_served_and_no_missing_weekday_is_a_holiday(
    read, clock, without, status
):
    clock.set("2028-04-03T12:00+08:00")
    rows = bars("2027-12-01", "2028-01-14", without=without)
    answer = read(fixed("a", rows), fixed("b", rows), start="2028-01-04", end="2028-01-14")
    assert (answer.status, answer.coverage.calendar_known) == (status, False)
    assert gaps(answer) == [(when, when, "unexplained") for when in without]
    assert warned(answer, "calendar is unknown")


def test_no_rows_past_the_known_calendar_prove_nothing(read, clock):
    clock.set("2028-04-03T12:00+08:00")
    answer = read(fixed("a", bars("2028-01-04", "2028-02-04")), start="2028-02-07", end="2028-02-11")
    assert answer.status == "unavailable"


@pytest.mark.parametrize(
    ("start", "end", "evidence"), [("2024-10-01", "2024-10-07", "closed"), ("2030-01-01", None, "future")]
)
def test_the_calendar_alone_can_show_that_there_is_no_data(read, start, end, evidence):
    vendor = fixed("a", bars())
    answer = read(vendor, start=start, end=end)
    assert (answer.status, vendor.asked) == ("no_data", [])
    assert evidence in answer.reason


@pytest.mark.parametrize(
    ("fields", "evidence"),
    [
        ({"listed": day("2025-01-02")}, "not yet listed"),
        ({"delisted": day("2020-01-02")}, "delisted"),
        ({"suspended": tuple(sessions("2024-09-01", "2024-09-30"))}, "suspended"),
    ],
)
def test_no_data_names_its_evidence(read, fields, evidence):
    answer = read(fixed("a", [], **fields))
    assert (answer.status, answer.source) == ("no_data", "a")
    assert evidence in answer.reason


@pytest.mark.parametrize(
    "reply",
    [[], bars(end="2024-08-30")]
    + [
        VendorFailure(Outcome(name), "made up") for name in ("empty", "timeout", "unreachable", "auth_failed")
    ],
)
def test_empty_replies_and_failures_are_never_no_data(read, reply):
    answer = read(fixed("a", reply), fixed("b", reply), fixed("c", VendorFailure(Outcome.UNSUPPORTED, "no")))
    assert (answer.status, answer.rows.data) == ("unavailable", [])
    assert all(words in answer.reason for words in ("proves nothing", "a: ", "b: "))
    assert answer.next_step
    assert {metric.value for metric in answer.metrics.values()} == {None}


def test_an_empty_reply_is_not_no_data_even_for_a_day_that_is_not_due(read, clock):
    clock.set("2024-09-30T22:00+08:00")
    assert read(fixed("a", []), code=FUND, start="2024-09-30").status == "unavailable"
    assert read(fixed("a", navs(end="2024-09-27")), code=FUND, start="2024-09-30").status == "no_data"


def test_unsupported_says_what_to_enable(clock):
    with Gateway(
        {"providers": {"a": {"enabled": False}}}, clock=clock, providers=[fixed("a", [])]
    ) as gateway:
        answer = gateway.price_history("600519")
    assert answer.status == "unsupported"
    assert "[providers.a]" in answer.next_step
