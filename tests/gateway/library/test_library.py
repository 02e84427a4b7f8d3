import asyncio
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import pandas
import psutil
import pytest
from crossquote.gateway import AsyncGateway, CrossquoteError, Gateway, RequestError, SettingsError
from support.loopback import loopback_settings

SEPTEMBER = ("000300.SH", "2024-09-01", "2024-09-30")


def test_the_sync_gateway_works_inside_a_running_loop_and_agrees_with_the_async_one(vendors, clock):
    settings = loopback_settings(vendors, ("csindex", "tencent"))

    async def notebook_cell():
        with Gateway(settings, clock=clock) as gateway:
            blocking = gateway.price_history(*SEPTEMBER)
        async with AsyncGateway(settings, clock=clock) as gateway:
            return blocking, await gateway.price_history(*SEPTEMBER, cache="refresh")

    blocking, awaited = asyncio.run(notebook_cell())
    assert (blocking.rows, blocking.metrics) == (awaited.rows, awaited.metrics)
    assert blocking.rows.total == 19


def test_threads_share_one_gateway(connect):
    gateway, codes = connect("tencent"), [f"6000{n:02}.SH" for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda code: gateway.price_history(code, *SEPTEMBER[1:]), codes))
    assert [(answer.instrument.symbol, answer.rows.total) for answer in answers] == [(c, 19) for c in codes]


def test_to_pandas_keeps_unknowns_and_the_rest_of_the_answer(connect):
    answer = connect("tencent").price_history("000300.SH", date(2024, 9, 1), pandas.Timestamp("2024-09-30"))
    frame = answer.to_pandas()
    assert frame.loc["2024-09-30", "close"] == answer.rows.data[-1][4]
    assert frame["volume"].isna().all()
    assert frame.attrs["corroboration"]["verdict"] == "single_source"


def test_an_answer_without_rows_gives_an_empty_frame(connect):
    frame = connect().price_history("000300.SH", "2024-10-01", "2024-10-07").to_pandas()
    assert (frame.empty, frame.attrs["status"]) == (True, "no_data")


def test_mistakes_raise_clear_errors(connect):
    gateway = connect()
    with pytest.raises(RequestError, match="Did you mean 'adjust'"):
        gateway.price_history("AAPL", adjusted="qfq")
    gateway.close()
    with pytest.raises(CrossquoteError, match="closed"):
        gateway.price_history("AAPL")
    with pytest.raises(SettingsError, match="time zone"):
        Gateway(clock=datetime.now)


@pytest.mark.starts_workers_anew
def test_a_gateway_that_is_dropped_ends_its_workers(vendors, clock):
    before = set(psutil.Process().children())
    gateway = Gateway(loopback_settings(vendors, ("baostock",)), clock=clock)
    gateway.price_history(*SEPTEMBER)
    workers = set(psutil.Process().children()) - before
    del gateway
    gc.collect()
    assert workers
    assert psutil.wait_procs(workers, timeout=30)[1] == []


def test_a_script_that_never_closes_its_gateway_exits_quietly():
    script = (
        "import crossquote.gateway as g; gw = g.Gateway(sandbox=True); print(gw.nav_history(161725).status)"
    )
    result = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.stdout.strip(), result.stderr, result.returncode) == ("available", "", 0)


def test_tables_come_through_both_gateways(vendors, clock):
    async def with_async():
        async with AsyncGateway(sandbox=vendors, clock=clock) as gateway:
            return await gateway.dataset("cpi", start="2024-01-01", end="2024-12-31")

    with Gateway(sandbox=vendors, clock=clock) as gateway:
        income = gateway.fundamentals("000858.SZ", "income", "2023-06-30", fields=["revenue"]).to_pandas()
        assert (
            gateway.dataset("cpi", start="2024-01-01", end="2024-12-31").rows
            == asyncio.run(with_async()).rows
        )
        assert gateway.sql("SELECT 6 * 7 AS answer").rows.data == [[42]]
        assert gateway.search("沪深300").matches[0].symbol == "000300.SH"
    assert income.set_index("period").loc["2022-12-31", "revenue"] == 37.4e9
