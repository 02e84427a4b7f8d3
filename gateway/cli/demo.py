"""Five real reads through the real adapters, from stand-in vendors that are told to misbehave."""

from collections.abc import Iterator
from datetime import date
from time import perf_counter
from typing import NamedTuple

import click

from ...contracts.answer import Answer
from ...policies.messages import SANDBOX
from ..display import summary
from ..display.numbers import quantity
from ..display.page import Note, Table, Title
from ..library.gateway import Gateway
from ..sandboxed import Fault, Sandbox, stand_ins
from .terminal import print_notices, print_page

_SEPTEMBER = ("2024-09-01", "2024-09-30")
# A first start compiles the vendors' libraries, and no scene should depend on how long that takes.
_SETTINGS = {
    "routing": {"grace": 15, "providers": ["csindex", "baostock", "eastmoney", "tencent", "yfinance"]}
}


class _Scene(NamedTuple):
    name: str
    story: str
    answer: Answer
    facts: tuple[str, ...]


def _scenes(gateway: Gateway, vendors: Sandbox) -> Iterator[_Scene]:
    usual = ("source", "closes check", "period return")
    index = gateway.price_history("000300.SH", *_SEPTEMBER)
    yield _Scene("Confirmed read", "another vendor agrees on every close", index, usual)

    week = gateway.price_history("000300.SH", "2024-09-09", "2024-09-13")
    yield _Scene("Cache hit", "a week inside that month needs no vendor", week, usual)

    vendors.set_fault("csindex", Fault("refused"))
    fallback = gateway.price_history("000905.SH", *_SEPTEMBER)
    yield _Scene("Fallback", "the best source is down", fallback, ("attempts", *usual))

    vendors.set_fault("yfinance", Fault("error"))
    vendors.set_fault("tencent", Fault("wrong_values", days=(date(2024, 9, 18),), factor=1.04))
    conflict = gateway.price_history("600519.SH", *_SEPTEMBER)
    story = "one close is 4% off, and no third vendor answers"
    yield _Scene("Conflict", story, conflict, ("closes check", "dispute", "period return", "max drawdown"))

    fund = gateway.nav_history(
        "161725", "2024-09-09", "2024-09-10", metrics=["interval_return", "price_change"]
    )
    story = "the NAV falls, but the holder has the cash"
    yield _Scene("Fund payout", story, fund, ("events", "price change", "interval return"))


def run_demo() -> None:
    print_notices([SANDBOX], stderr=False)
    recap = []
    with stand_ins() as vendors, Gateway(_SETTINGS, sandbox=vendors) as gateway:
        began = perf_counter()
        for number, scene in enumerate(_scenes(gateway, vendors), start=1):
            answer, ms = scene.answer, (perf_counter() - began) * 1000
            facts = {
                "instrument": summary.title(answer),
                **summary.facts(answer, readable=True),
                **_dispute(answer),
            }
            shown = {name: facts[name] for name in ("instrument", *scene.facts) if name in facts}
            click.echo()
            print_page([Title(f"{number}. {scene.name}: {scene.story}"), shown])
            verdict = answer.corroboration.verdict if answer.corroboration else "-"
            outcome = (answer.status, answer.source or "-", verdict, answer.cache.state)
            recap.append((scene.name, *outcome, f"{ms:,.0f}"))
            began = perf_counter()
    click.echo()
    table = Table(("read", "status", "source", "check", "cache", "ms"), recap, numbers=[5])
    print_page([table, Note("Try one yourself: crossquote history 600519.SH --sandbox")])


def _dispute(answer: Answer) -> dict[str, str]:
    if not (answer.corroboration and answer.corroboration.disputes):
        return {}
    worst = answer.corroboration.disputes[0]
    return {
        "dispute": f"{worst.date}: " + ", ".join(f"{name} {quantity(v)}" for name, v in worst.values.items())
    }
