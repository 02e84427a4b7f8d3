"""The same bounds hold for the gateway's own client and for the libraries in workers."""

import gzip
from base64 import b64encode

import pytest
from crossquote.bridges.wire import MAX_REPLY_BYTES
from support.bench import outcome
from support.forward_proxy import forward_proxy

SYMBOLS = {"tencent": "600{}.SH", "yfinance": "00{}.HK", "akshare": "161{}.OF"}
RANGE = ("2024-05-06", "2024-06-28")

every_client = pytest.mark.parametrize("provider", SYMBOLS)


def read(gateway, provider, number):
    history = gateway.nav_history if provider == "akshare" else gateway.price_history
    return history(SYMBOLS[provider].format(number), *RANGE, metrics=["high"])


@every_client
def test_a_redirect_is_not_followed(bench, provider):
    elsewhere = bench.vendors.base_urls["csindex"]
    bench.vendors.replay(provider, b"", status=302, headers={"Location": f"{elsewhere}/moved"})
    answer = bench.read(provider, bench.fresh(SYMBOLS[provider]))

    # Eastmoney redirects for a fund that it does not know.
    assert outcome(answer) == ("empty" if provider == "akshare" else "invalid_result")
    assert (answer.status, bench.vendors.connections("csindex")) == ("unavailable", 0)


@every_client
@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_over_the_cap_is_refused(bench, provider, compressed):
    body = b" " * (MAX_REPLY_BYTES + 1)
    headers = {"Content-Encoding": "gzip"} if compressed else {}
    bench.vendors.replay(provider, gzip.compress(body, 1) if compressed else body, headers=headers)
    answer = bench.read(provider, bench.fresh(SYMBOLS[provider]))

    assert outcome(answer) == "invalid_result"
    assert "16 MiB" in answer.attempts[0].detail


@every_client
def test_connections_are_kept(bench, provider):
    for _ in range(3):
        assert bench.read(provider, bench.fresh(SYMBOLS[provider])).status == "available"
    assert bench.vendors.connections(provider) <= 1


@every_client
def test_retry_after_sets_the_pause(bench, provider):
    bench.vendors.replay(provider, b"", status=429, headers={"Retry-After": "120"})
    (attempt,) = bench.read(provider, bench.fresh(SYMBOLS[provider])).attempts
    assert (attempt.retry_at - bench.clock.now).total_seconds() == 120


@every_client
def test_the_users_proxy_is_used_and_its_password_is_never_shown(connect, vendors, monkeypatch, provider):
    monkeypatch.delenv("NO_PROXY")
    with forward_proxy(vendors.base_urls[provider]) as (address, credentials):
        monkeypatch.setenv("HTTP_PROXY", f"http://user:made-up-password@{address}")
        gateway = connect(provider, akshare={"accept_terms": True})
        assert read(gateway, provider, 100).status == "available"
    assert credentials == [f"Basic {b64encode(b'user:made-up-password').decode()}"] * len(
        vendors.requests(provider)
    )

    without_the_proxy = read(gateway, provider, 101)
    assert outcome(without_the_proxy) == "unreachable"
    assert "made-up-password" not in without_the_proxy.model_dump_json()


@pytest.mark.parametrize("provider", ["tencent", "yfinance"])
def test_no_proxy_is_honoured(connect, vendors, monkeypatch, provider):
    with forward_proxy(vendors.base_urls[provider]) as (address, credentials):
        monkeypatch.setenv("HTTP_PROXY", f"http://{address}")
        assert read(connect(provider), provider, 100).status == "available"
    assert credentials == []
