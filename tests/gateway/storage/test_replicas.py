import asyncio
import time
from collections import Counter

import pytest
from crossquote.sandbox import Fault
from support.loopback import loopback_settings
from support.replicas import http_client, replicas

INTERVAL, BURST = 0.15, 5
YEAR = {"start": "2023-01-01", "end": "2023-12-31"}


@pytest.mark.anyio
async def test_three_replicas_act_as_one_gateway(start_redis, vendors, tmp_path):
    names, arrivals = ["csindex", "tencent"], []
    vendors.rewrite("tencent", lambda reply: arrivals.append(time.monotonic()) or [reply.encode()])
    with start_redis() as server:
        settings = loopback_settings(vendors, names, tencent={"min_interval": INTERVAL})
        with replicas(tmp_path, settings | {"state": {"url": server.url}}) as team:
            async with http_client() as client:

                async def ask(codes):
                    calls = (
                        team[n % 3].call(client, "get_price_history", code=code, **YEAR)
                        for n, code in enumerate(codes)
                    )
                    return await asyncio.gather(*calls)

                vendors.set_fault("csindex", Fault("slow", seconds=1))
                answers = await ask(["000300.SH"] * 300)
                assert Counter(answer["corroboration"]["verdict"] for answer in answers) == {"confirmed": 300}
                assert all(answer["rows"] == answers[0]["rows"] for answer in answers)
                assert [len(vendors.requests(name)) for name in names] == [1, 1]

                table = answers[0]["rows"]["link"].rpartition("/")[2]
                for replica in team:
                    download = await client.get(f"{replica.address}/tables/{table}.csv")
                    assert len(download.text.splitlines()) == 1 + answers[0]["rows"]["total"]

                began = time.monotonic()
                answers = await ask([f"399{100 + number}.SZ" for number in range(18)])
    assert {answer["status"] for answer in answers} == {"available"}
    # Delay can only make an arrival later, so each is held against the start.
    assert len(arrivals) == 19
    assert all(at - began >= (turn + 1 - BURST) * INTERVAL - 0.02 for turn, at in enumerate(arrivals[1:]))
