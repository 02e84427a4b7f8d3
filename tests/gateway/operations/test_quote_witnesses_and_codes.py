"""Which quotes confirm each other, and the forms in which codes may be given. The data is made up."""

import mcp
import pytest
from crossquote.gateway import Gateway, RequestError
from crossquote.gateway.mcp_server.server import build_server
from crossquote.gateway.starting import Options, started
from crossquote.providers.sina import Sina
from crossquote.providers.tencent import Tencent
from crossquote.sandbox import Fault
from support.loopback import loopback_settings


class Reseller(Sina):
    name = "reseller"
    upstream = "tencent"


@pytest.fixture
def quote_from(vendors, clock):
    def read(*providers):
        settings = loopback_settings(vendors)
        tables = settings["providers"] | {"reseller": settings["providers"]["sina"]}
        settings["providers"] = {provider.name: tables[provider.name] for provider in providers}
        with Gateway(settings, clock=clock, providers=providers) as gateway:
            return gateway.quotes(["600519.SH"]).quotes[0]

    return read


def test_a_witness_with_the_same_upstream_confirms_nothing(quote_from):
    quote = quote_from(Tencent, Reseller)
    assert (quote.verdict, quote.witnesses) == ("single_source", {})
    quote = quote_from(Tencent, Reseller, Sina)
    assert (quote.verdict, list(quote.witnesses)) == ("confirmed", ["sina"])


def test_a_witness_with_the_same_upstream_can_still_contradict(quote_from, vendors):
    vendors.set_fault("sina", Fault("wrong_values"))
    quote = quote_from(Tencent, Reseller)
    assert (quote.verdict, list(quote.witnesses)) == ("conflict", ["reseller"])


@pytest.mark.parametrize(
    ("codes", "symbols"),
    [
        (600519, ["600519.SH"]),
        ([600519, "600519", "AAPL"], ["600519.SH", "AAPL.US"]),
        ('["600519.SH", "00700.HK"]', ["600519.SH", "00700.HK"]),
        ("[600519, 300750]", ["600519.SH", "300750.SZ"]),
    ],
)
def test_quotes_take_a_number_or_a_list_sent_as_text(connect, codes, symbols):
    answer = connect("tencent").quotes(codes)
    assert (answer.status, [quote.symbol for quote in answer.quotes]) == ("available", symbols)


def test_a_number_that_may_have_lost_zeros_is_refused(connect):
    with pytest.raises(RequestError, match="leading zeros"):
        connect("tencent").quotes(700)


@pytest.mark.anyio
@pytest.mark.parametrize("codes", [600519, [600519], '["600519.SH"]'])
async def test_the_mcp_tool_takes_them_too(vendors, clock, codes):
    options = Options(loopback_settings(vendors, ["tencent"]), clock=clock)
    async with started(options) as engine, mcp.Client(build_server(engine)) as session:
        result = await session.call_tool("get_quotes", {"codes": codes})
    assert [quote["symbol"] for quote in result.structured_content["quotes"]] == ["600519.SH"]
