"""Replies that could make a call run twice, or give it another's result."""

import pytest
from support import raw_transports
from support.mounted import Mounted, text, unruly_vendor
from support.raw_server import HANDSHAKE
from support.raw_transports import serving_http


@pytest.fixture
def replying(tmp_path, monkeypatch):
    """Makes one call, which `reply(exchange, id)` answers. Gives its reply and how often it was sent."""

    def run(reply, **table):
        sent, usual = [], raw_transports.Exchange.converse

        def converse(exchange, request, key):
            if request.get("method") != "tools/call":
                return usual(exchange, request, key)
            sent.append(request)
            return reply(exchange, request["id"])

        monkeypatch.setattr(raw_transports.Exchange, "converse", converse)
        with (
            serving_http(unruly_vendor()) as url,
            Mounted(tmp_path, {"v": {"url": url + "/mcp"} | table}) as gateway,
        ):
            return gateway.host(HANDSHAKE, "v").call("echo"), len(sent)

    return run


def test_a_call_s_own_error_under_404_is_handed_on_and_not_repeated(replying):
    error = {"code": 4004, "message": "No such order"}
    reply, sent = replying(lambda exchange, key: exchange.reply(404, {"id": key, "error": error}))
    assert (reply["error"], sent) == (error, 1)


def test_another_call_s_event_is_passed_over(replying):
    def stream(exchange, key):
        exchange.start_stream()
        exchange.event({"id": key + 1, "result": text("another's")})
        exchange.event({"id": key, "result": text("own")})

    assert replying(stream)[0]["result"] == text("own")


def test_another_call_s_body_is_an_error(replying):
    reply, sent = replying(lambda exchange, key: exchange.reply(200, {"id": key + 1, "result": text(1)}))
    assert "another request" in reply["error"]["message"] and sent == 1


def test_json_after_keep_alive_spaces_is_read(replying):
    def padded(exchange, key):
        exchange.send_response(200)
        exchange.send_header("Transfer-Encoding", "chunked")
        exchange.end_headers()
        for chunk in (b" \n", raw_transports.encode({"id": key, "result": text(1)}), b""):
            exchange.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    assert replying(padded)[0].get("result") == text(1)


def test_text_too_deep_to_redact_is_withheld(replying):
    result = {"content": [{"type": "text", "text": "[" * 5000 + '{"pin": 1}' + "]" * 5000}]}
    reply, _ = replying(
        lambda exchange, key: exchange.reply(200, {"id": key, "result": result}), redact=["pin"]
    )
    assert "withheld" in reply["result"]["content"][0]["text"] and "pin" not in str(reply)
