"""How a vendor's conduct bends the true bars and events."""

from dataclasses import replace
from datetime import timedelta

from crossquote.contracts.series import Event

from .market import HISTORIES, KINDS, history

_SETTLES_AFTER = timedelta(minutes=20)
_NAV_COMES_AFTER = timedelta(hours=5)


def believed(number, conduct):
    """The history that the vendor answers from."""
    if conduct.content in ("other_instrument", "says_other_instrument"):
        number += len(KINDS) * (1 + int(abs(conduct.size) * 1e6) % 100)
    return history(number % HISTORIES)


def told_rows(truth, conduct, days, now):
    """Each day's bar and reference price, or None where the vendor sees a suspension."""
    kind, fault, at = truth.kind, conduct.content, conduct.day
    if kind.type == "fund":
        days = [day for day in days if now >= kind.bell(day) + _NAV_COMES_AFTER]
    if fault in ("head_cut", "tail_cut", "hole"):
        days = filter({"head_cut": at.__lt__, "tail_cut": at.__gt__, "hole": at.__ne__}[fault], days)
    rows, last = {}, None
    for day in days:
        source = kind.shifted(day, 1 if conduct.size > 0 else -1) if fault == "shifted" else day
        if bar := truth.bars.get(source):
            row = (bar if source == day else bar._replace(date=day), truth.references[source])
            rows[day] = last = _bent(row, last, truth, conduct, now.date()) if fault else row
        elif source >= truth.listed:
            rows[day] = None
    if rows.get(today := now.date()) and now < kind.bell(today) + _SETTLES_AFTER:
        rows[today] = (_times(rows[today][0], 1.01, kind), rows[today][1])  # still moving, at every vendor
    if conduct.factors == "junk_reference" and rows.get(at):
        junk = _tenfold(conduct) if conduct.variant else 1 + conduct.size
        rows[at] = (rows[at][0], round(rows[at][1] * junk, 2))
    return rows


def _bent(row, last, truth, conduct, today):
    (bar, reference), kind, at = row, truth.kind, conduct.day

    def scaled(times):
        return _times(bar, times, kind), round(reference * times, 2)

    match conduct.content:
        case "scaled":
            return scaled(1 + conduct.size)
        case "unit" if bar.date >= at:
            return scaled(_tenfold(conduct) ** (1 + conduct.variant))
        case "adjusted" | "says_adjusted":
            return scaled(1 / truth.growth(bar.date, today))
        case "frozen" if bar.date >= at and last:
            return last[0]._replace(date=bar.date), last[0].close
        case "one_tick" if bar.date == at:
            return scaled(1 + conduct.size)[0], reference
        case "spike" if bar.date == at:
            wrong = scaled(_tenfold(conduct))[0]
            return wrong if conduct.variant else bar._replace(close=wrong.close), reference
        case "open" | "high" | "low" as column if bar.date == at and bar.open:
            outward = {"high": 1, "low": -1}.get(column, 1 if conduct.size > 0 else -1)
            times = (10 if conduct.variant else 1 + abs(conduct.size)) ** outward
            return bar._replace(**{column: round(getattr(bar, column) * times, 2)}), reference
        case "volume" if bar.volume:
            amount = bar.amount if conduct.variant else None
            return bar._replace(volume=bar.volume * 100, amount=amount), reference
    return row


def _tenfold(conduct):
    return 10 if conduct.size > 0 else 0.1


def _times(bar, times, kind):
    least = 10**-kind.decimals
    prices = [price and max(least, round(price * times, kind.decimals)) for price in bar[1:5]]
    cumulative = bar.cumulative_nav and round(bar.cumulative_nav + prices[0] - bar.close, 4)
    amount = bar.amount and round(bar.amount * times, 2)
    return type(bar)(bar.date, *prices, bar.volume, amount, cumulative)


def told_events(truth, conduct):
    kind, events = truth.kind, list(truth.events)
    if conduct.factors in ("false_payout", "false_split"):
        day, share = kind.shifted(conduct.day, 0), min(abs(conduct.size), 0.5)
        split = 2.0 if conduct.variant else 0.1
        is_split = conduct.factors == "false_split"
        events.append(Event(day, split, split=split) if is_split else _payout(truth, day, 1 / (1 - share)))
    elif events:
        nearest = min(events, key=lambda event: abs(event.date - conduct.day))
        events.remove(nearest)
        events += _misfiled(nearest, truth, conduct)
    return sorted(events, key=lambda event: event.date)


def _misfiled(event, truth, conduct):
    next_to_it = replace(event, date=truth.kind.shifted(event.date, 1 if conduct.size > 0 else -1))
    match conduct.factors:
        case "lost":
            return []
        case "misdated":
            return [next_to_it]
        case "resized":
            ratio = 1 + (event.ratio - 1) * (2 if conduct.variant else 0.5)
            return [
                Event(event.date, ratio, split=ratio) if event.split else _payout(truth, event.date, ratio)
            ]
        case "twice":
            return [event, event if conduct.variant else next_to_it]
        case "two_forms":
            as_split = Event(event.date, event.ratio, split=event.ratio)
            return [event, _payout(truth, event.date, event.ratio) if event.split else as_split]
        case "hundredfold" if event.cash:
            left = 1 - 100 * (1 - 1 / event.ratio)  # of the price
            return [Event(event.date, 1 / left if left else None, event.cash * 100)]
    return [event]


def _payout(truth, day, ratio):
    price = next(bar.close for bar in truth.bars.values() if bar.date >= day)
    return Event(day, ratio, round(price * (ratio - 1), 4))
