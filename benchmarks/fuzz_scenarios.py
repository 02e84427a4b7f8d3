"""Reads that reach the parsers which a healthy vendor leaves idle: those of errors and of spare paths."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from crossquote.contracts.outcomes import VendorFailure
from crossquote.contracts.request import Query
from crossquote.gateway.snapshots.symbol_files import resolve_symbol
from crossquote.providers.eastmoney_script import fetch_script
from crossquote.sandbox import Fault
from fuzz_vendors import CALL, END, START


class Scenario(NamedTuple):
    read: Callable
    judge: Callable
    # These two hold while the undamaged replies are recorded.
    faults: Sequence[Fault] = ()
    rewrite: Callable | None = None


def scenarios(provider, usual):
    """Return a provider's further scenarios by name. `usual` has those of its ordinary reads."""
    first = next(iter(usual.values())).read
    found = {"parsed empty reply": _failing(first, Fault("empty"))}
    once = (Fault("blocked", times=1),)
    match provider.name:
        case "eastmoney":
            found["parsed NAV table"] = usual["parsed history 510300.OF"]._replace(faults=once)
            found["parsed fund of funds"] = usual["parsed holdings 000001"]._replace(rewrite=_bonds_as_funds)
            found["parsed wordings"] = Scenario(_wordings, _any_outcome)
        case "chinamoney":
            found["parsed small pages"] = usual["parsed table fx_rates"]._replace(faults=once)
        case "tencent":
            found["parsed spare path"] = usual["parsed history 600036.SH"]._replace(faults=once)
            found["parsed venue"] = usual["parsed history IBM.US"]._replace(rewrite=_without_quote)
        case "tushare" | "westock" | "sec":  # the others' refusals are known by their status alone
            found["parsed refusal"] = _failing(first, Fault("blocked"))
        case "sina":
            found["parsed money fund"] = _failing(partial(_series, "000198.OF"))
        case "wind":
            found["parsed unknown code"] = _failing(partial(_series, "09999.HK"))
    return found


def _failing(read, *faults):
    async def outcome(provider):
        with suppress(VendorFailure):
            await read(provider)

    return Scenario(outcome, _any_outcome, faults)


def _any_outcome(result, sound, damage):
    """Only a crash is a defect here."""


async def _series(symbol, provider):
    instrument = resolve_symbol(symbol)
    return await provider.series(Query(instrument, instrument.basis, START, END), CALL)


async def _wordings(provider):
    script = await fetch_script(provider, "161725", CALL)
    return provider.wordings("161725.OF", script.decode(errors="replace"))


def _without_quote(reply):
    return [replace(reply, body=reply.body.replace(b'"qt"', b'"unread"')).encode()]


def _bonds_as_funds(reply):
    """The stand-in has no fund of funds."""
    body = reply.body.replace(b'"fundfofs":[],', b"").replace(b'"fundboods"', b'"fundboods":[],"fundfofs"')
    return [replace(reply, body=body.replace(b"ZQDM", b"TZJJDM").replace(b"ZQMC", b"TZJJMC")).encode()]
