"""Reads a fund's unit NAV through the `akshare` library, which sets no time limit and checks no status."""

import re
from collections.abc import Callable
from hashlib import sha256
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from ...contracts.outcomes import Outcome, VendorFailure, invalid
from .. import wire
from .messages import AkshareReply, AkshareRequest, Route, Tape, WireReply
from .serving import serve
from .taping import hide

_HOST = "fund.eastmoney.com"
_DATE, _NAV, _PERCENT = "净值日期", "单位净值", "日增长率"


def _bounded(
    send: Callable[..., Any], route: Route, scripts: list[bytes], tape: Tape | None
) -> Callable[..., Any]:
    """Wrap the `send` of requests' adapter. The library runs what it downloads, so that is checked first."""
    from requests import Response
    from requests.exceptions import InvalidSchema, RequestException

    def bounded_send(_: Any, request: Any, **options: Any) -> Any:
        if urlsplit(request.url).hostname != _HOST:
            raise invalid(f"the library asked a host other than {_HOST}")
        request.url = wire.rebased(request.url, route.base_url)
        request.headers.pop("Authorization", None)  # requests adds one from the user's .netrc
        request.headers["Accept-Encoding"] = "gzip"
        options["proxies"] = {"all": route.proxy} if route.proxy else {}
        options["timeout"] = (wire.CONNECT_SECONDS, route.seconds + 1)
        body = bytearray()
        try:
            with send(request, **options) as response:
                for chunk in response.iter_content(1 << 16):
                    body += chunk
                    if len(body) > wire.MAX_REPLY_BYTES:
                        raise wire.too_large()
        except InvalidSchema:
            raise VendorFailure(Outcome.UNREACHABLE, "to use a SOCKS proxy, AKShare needs PySocks") from None
        except RequestException:
            raise wire.unreachable(
                urlsplit(request.url).netloc, "could not connect, or the connection broke"
            ) from None
        wire.check_values(body)
        if tape:
            hide(tape, wire.cookie_values(response.raw.headers.getlist("Set-Cookie")))
            path = urlsplit(request.url).path
            tape.replies.append(WireReply(request=path, body=bytes(body), status=response.status_code))
        if response.is_redirect or response.status_code == 404:
            raise VendorFailure(Outcome.EMPTY, "has no page for this fund")
        if response.status_code != 200:
            raise wire.status_failure(response.status_code, response.headers.get("Retry-After"))
        code = _reported_code(bytes(body))
        if code and not urlsplit(request.url).path.endswith(f"/{code}.js"):
            raise invalid(f"answered for {code}")
        if re.search(rb"var\s+ishb\s*=\s*true", body):
            raise VendorFailure(Outcome.UNSUPPORTED, "a money-market fund publishes income, not a unit NAV")
        if code is None:
            raise invalid("the reply is not a fund's data")
        scripts.append(bytes(body))
        checked = Response()
        checked.status_code, checked.raw, checked.encoding = 200, BytesIO(body), "utf-8-sig"
        return checked

    return bounded_send


def _reported_code(script: bytes) -> str | None:
    match = re.search(rb'var\s+fS_code\s*=\s*"(\d{6})"', script)
    return match[1].decode() if match else None


def _load() -> Callable[[AkshareRequest], AkshareReply]:
    import akshare
    from requests.adapters import HTTPAdapter

    send = HTTPAdapter().send  # one pool for all reads: the library would open a new one for each

    def read(request: AkshareRequest) -> AkshareReply:
        scripts: list[bytes] = []
        # The library takes no session, so its requests can only be reached by patching the adapter's class.
        HTTPAdapter.send = _bounded(send, request.route, scripts, request.tape)  # type: ignore[method-assign]
        try:
            frame = akshare.fund_open_fund_info_em(symbol=request.code, indicator="单位净值走势")
            table = frame if frame.empty else frame[[_DATE, _NAV, _PERCENT]].dropna(subset=[_DATE, _NAV])
            return AkshareReply(
                version=akshare.__version__,
                sha256=sha256(scripts[-1]).hexdigest(),
                reported_code=_reported_code(scripts[-1]) or "",
                fields=list(frame.columns),
                rows=list(table.itertuples(index=False, name=None)),
            )
        except VendorFailure:
            raise
        except Exception as error:
            raise invalid(f"the library could not read the reply ({type(error).__name__})") from None

    return read


if __name__ == "__main__":
    serve(AkshareRequest, _load)
