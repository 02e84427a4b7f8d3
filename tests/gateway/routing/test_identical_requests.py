import asyncio

import pytest
from crossquote.gateway import AsyncGateway
from crossquote.sandbox import Fault
from support.loopback import loopback_settings

VENDORS = ["csindex", "tencent"]


@pytest.mark.anyio
async def test_a_thousand_identical_requests_cause_one_read_per_vendor(vendors, clock):
    for vendor in VENDORS:
        vendors.set_fault(vendor, Fault("slow", seconds=0.2))  # so that they meet in flight
    async with AsyncGateway(loopback_settings(vendors, VENDORS), clock=clock) as gateway:
        reads = (gateway.price_history("000300.SH", "2024-09-23", "2024-09-30") for _ in range(1000))
        answers = await asyncio.gather(*reads)
    assert {answer.corroboration.verdict for answer in answers} == {"confirmed"}
    assert [len(vendors.requests(vendor)) for vendor in VENDORS] == [1, 1]
