"""Reads which stocks belonged to a universe, and on which days."""

from collections.abc import Sequence
from datetime import date

from ....contracts.errors import first_few
from ....contracts.market import MemberList, Membership, Universe, UniverseName
from ....contracts.outcomes import Outcome
from ....policies.calendar import DAY
from ....policies.membership import INDEX_OF, LONGEST_WITHOUT_LIST, a_shares, stays_by_listing, stays_by_lists
from ...routing.market import MarketUnread, member_source, read_members, read_stock_list
from ...routing.market_reads import StockList
from ..operation import Context
from .costs import announce, cost_of_requests

_MOST_SHORT_LISTS = 8  # in a row


async def read_universe(
    context: Context,
    name: UniverseName,
    start: date,
    end: date,
    frozen: tuple[date, Sequence[Membership]] | None = None,
) -> Universe:
    """Return every stock that belonged to the universe from `start` to `end`, or raise `MarketUnread`.

    `frozen` is the end and the members of a universe with the same start. Its lists are not read again,
    but for the last, which the vendor may have loaded since.
    """
    index, (since, earlier) = INDEX_OF[name], frozen or (start, ())
    notes: list[str] = []
    if name == "cn":
        stocks, undated = await _stocks(context)
        if unknown := sorted({stay.symbol for stay in earlier} - stocks.keys()):
            raise MarketUnread(
                f"The list of every stock lacks {first_few(unknown)}, which belonged to {name}, so it may "
                "be incomplete. Try again later, and run `crossquote doctor --deep` if it goes on."
            )
        shares = [stock for stock in a_shares(stocks) if not stock.symbol.endswith(".BJ")]
        members = stays_by_listing(shares, start, end)
        if undated:
            notes.append(
                f"The list of every stock lacks a date of {first_few(sorted(undated))}. Without a listing "
                "date a stock is left out, and without a delisting date it stays a member."
            )
    else:
        lists, notes = await _lists(context, index, min(since, end), end, is_new=frozen is None)
        members = stays_by_lists(lists, start, earlier)
        stocks, _ = await _stocks(context)
        if unknown := sorted({stay.symbol for stay in members} - stocks.keys()):
            notes.append(
                f"The list of every stock lacks {first_few(unknown)}, which belonged to {name}. Each is "
                "still a member, and is asked for its own dates."
            )
    return Universe(name, index, members, stocks, tuple(notes))


async def _stocks(context: Context) -> StockList:
    context.on_stage("lists of every stock (this can take two minutes)", None)
    context.on_progress(0, 1)
    return await read_stock_list(context.router)


async def _lists(
    context: Context, index: str, first: date, last: date, *, is_new: bool
) -> tuple[list[MemberList], list[str]]:
    """Return the whole lists that held from `first` to `last`, oldest first, and notes on what was odd.

    Each list leads to the one before it. So every list is read once, whichever weekday it has, and it makes
    no difference whether a range is read at once or a day at a time.
    """
    provider = member_source(context.providers, index)

    async def on(day: date) -> MemberList:
        try:
            return await read_members(context.router, provider, index, day)
        except MarketUnread as error:
            if not (error.attempt and error.attempt.outcome is Outcome.EMPTY):
                raise
            step = (
                "Give a later start, or try again later." if day <= first and is_new else "Try again later."
            )
            message = f"{provider.name} gave no list of the members of {index} on or before {day}. {step}"
            raise MarketUnread(message, error.attempt) from None

    weeks = (last - first).days // 7 + 1
    announce(context, weeks, "lists of members", [cost_of_requests(provider, weeks)])
    context.on_progress(0, weeks)
    if is_new and weeks > 1:
        await on(first)  # so that a start before the first list fails now, and not after all the others
    lists, short = list[MemberList](), list[MemberList]()
    day, in_a_row = last, 0
    while not lists or lists[-1].day > first:
        one = await on(day)
        # A list that lacks a member cannot tell who has left, so the one before it stays in force.
        (lists if one.is_whole else short).append(one)
        if (in_a_row := 0 if one.is_whole else in_a_row + 1) > _MOST_SHORT_LISTS:
            raise MarketUnread(
                f"{provider.name} has {in_a_row} lists of {index} in a row that lack members, at {one.day}. "
                "Choose a range without those weeks, or try again later."
            )
        day = one.day - DAY
        context.on_progress(min((last - one.day).days // 7, weeks - 1), weeks)
    context.on_progress(weeks, weeks)
    lists.reverse()
    notes = [
        f"{provider.name} has no whole list of {index} from {one.day} to {until}, so changes show late."
        for one, until in zip(lists, [*(one.day - DAY for one in lists[1:]), last], strict=True)
        if until - one.day > LONGEST_WITHOUT_LIST
    ]
    if short:
        days = first_few(sorted(str(one.day) for one in short))
        notes.append(f"{provider.name}'s lists of {index} of {days} lack members, and were passed over.")
    return lists, notes
