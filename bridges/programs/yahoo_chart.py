"""Reads Yahoo's chart through the `yfinance` library, which would hide most failures as an empty frame."""

import json
from collections.abc import Callable
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from ...contracts.outcomes import Outcome, VendorFailure, invalid
from .. import wire
from .messages import Route, Tape, WireReply, YahooReply, YahooRequest
from .serving import serve
from .taping import hide, is_playing, taped

_HOSTS = {
    f"{name}.yahoo.com"
    for name in ("fc", "query1.finance", "query2.finance", "guce", "consent", "finance", "www")
}
_MAX_REDIRECTS = 5
_REFUSAL_PAUSE = 900.0
_COLUMNS = ["Open", "High", "Low", "Close", "Volume"]


class RequestGuard:
    """The guard holds the library to Yahoo's hosts and to our limits, and keeps the chart's reply."""

    def __init__(self, route: Route, tape: Tape | None = None) -> None:
        self.route, self._tape = route, tape
        self.chart = b""
        self.status = 200
        self._skip_sign_in = False

    def request(self, send: Callable[..., Any], method: str, url: str, options: dict[str, Any]) -> Any:
        if "/v8/finance/chart/" in url:
            return self._chart(send, url, options)
        from curl_cffi.requests import exceptions

        if not (self._skip_sign_in or is_playing(self._tape)):
            with suppress(exceptions.RequestException):
                return self._sign_in(send, method, url, options)
        # Ad blockers list the cookie hosts. On this error the library goes on to the chart, which decides.
        self._skip_sign_in = True
        raise exceptions.ConnectionError("no cookie or crumb")

    def _sign_in(self, send: Callable[..., Any], method: str, url: str, options: dict[str, Any]) -> Any:
        # Only the consent pages that Europe is shown need redirects.
        for _ in range(_MAX_REDIRECTS):
            response = self._send(send, method, url, options)
            target = urljoin(url, response.headers.get("Location") or "")
            if not 300 <= response.status_code < 400 or urlsplit(target).hostname not in _HOSTS:
                break
            method, url, options = "GET", target, {}
        return response

    def _chart(self, send: Callable[..., Any], url: str, options: dict[str, Any]) -> Any:
        from curl_cffi.requests.exceptions import CertificateVerifyError, RequestException

        try:
            response = (
                self._taped(send, url, options) if self._tape else self._send(send, "GET", url, options)
            )
        except RequestException as error:
            host = urlsplit(wire.rebased(url, self.route.base_url)).netloc
            if isinstance(error, CertificateVerifyError):
                raise wire.unreachable(host, "certificate not trusted") from None
            raise wire.unreachable(host, "could not connect, or the connection broke") from None
        self._skip_sign_in = False
        self.chart, self.status = response.content, response.status_code
        if self.status in (400, 404) and b'"description"' in self.chart:
            # Yahoo says the same of a delisted symbol's trading years, so this is no evidence of anything.
            raise VendorFailure(Outcome.EMPTY, f"has no rows for this symbol and range (HTTP {self.status})")
        # Raising here spares Yahoo the library's immediate retry, which only a stale crumb (401) needs.
        if self.status not in (200, 401):
            raise wire.status_failure(self.status, response.headers.get("Retry-After"), pause=_REFUSAL_PAUSE)
        # The events are hidden from the library, which fails on some, such as a gain with a currency.
        response.content = self.chart.replace(b'"events"', b'"unread"')
        return response

    def _taped(self, send: Callable[..., Any], url: str, options: dict[str, Any]) -> Any:
        """Pass a chart's reply through the tape. The replies that give a cookie or a crumb never go there."""
        from curl_cffi.requests import Response

        path = urlsplit(url).path

        def ask() -> WireReply:
            got = self._send(send, "GET", url, options)
            wait = got.headers.get("Retry-After")
            return WireReply(request=path, body=got.content, status=got.status_code, retry_after=wait)

        hide(self._tape, [(options.get("params") or {}).get("crumb")])
        reply, response = taped(self._tape, path, ask), Response()
        response.url, response.status_code, response.content = url, reply.status, reply.body
        response.headers["Retry-After"] = reply.retry_after or ""
        return response

    def _send(self, send: Callable[..., Any], method: str, url: str, options: dict[str, Any]) -> Any:
        from curl_cffi.curl import CURL_WRITEFUNC_ERROR
        from curl_cffi.requests.exceptions import RequestException

        host = urlsplit(url).hostname
        if host not in _HOSTS:
            raise invalid(f"the library was sent to {host}, which is not one of Yahoo's hosts")
        body = bytearray()

        def collect(chunk: bytes) -> int:
            body.extend(chunk)
            return CURL_WRITEFUNC_ERROR if len(body) > wire.MAX_REPLY_BYTES else len(chunk)

        target = wire.rebased(url, self.route.base_url)
        bounds = {
            "allow_redirects": False,
            "content_callback": collect,
            "timeout": (wire.CONNECT_SECONDS, self.route.seconds),
            "proxies": {"all": self.route.proxy} if self.route.proxy else None,
        }
        try:
            response = send(method, target, **options | bounds)
        except RequestException:
            if len(body) > wire.MAX_REPLY_BYTES:
                raise wire.too_large() from None
            raise
        wire.check_values(body)
        if self._tape:
            hide(self._tape, wire.cookie_values(filter(None, response.headers.get_list("Set-Cookie"))))
        response.content = bytes(body)
        return response


def _numbers(column: list[float]) -> list[float | None]:
    return [value if isfinite(value) else None for value in column]


def _load_certificates(session: Any) -> None:
    """Give libcurl the trusted certificates as bytes. On Windows it cannot open a path that is not ASCII."""
    from curl_cffi import CurlOpt
    from curl_cffi.curl import DEFAULT_CACERT

    file = Path(session.verify if isinstance(session.verify, str) else DEFAULT_CACERT)
    with suppress(OSError):  # libcurl cannot read it either, and fails each request that needs it
        options = (CurlOpt.CAINFO_BLOB, CurlOpt.PROXY_CAINFO_BLOB)
        session.curl_options |= dict.fromkeys(options, file.read_bytes())


def _load() -> Callable[[YahooRequest], YahooReply]:
    import yfinance
    from curl_cffi.requests import Session
    from yfinance.cache import get_tz_cache
    from yfinance.data import YfData
    from yfinance.exceptions import YFDataException, YFPricesMissingError

    class WatchedSession(Session):  # type: ignore[type-arg]
        guard: RequestGuard

        def request(self, method: str, url: str, **options: Any) -> Any:  # type: ignore[override]
            return self.guard.request(super().request, method, url, options)

    yfinance.config.debug.hide_exceptions = False
    session = WatchedSession(impersonate="chrome")
    _load_certificates(session)

    def read(request: YahooRequest) -> YahooReply:
        if not hasattr(session, "guard"):
            yfinance.set_tz_cache_location(request.state_dir)
        guard = session.guard = RequestGuard(request.route, request.tape)
        # Neither cache has a public switch. The first would keep errors and old adjustments for ever.
        YfData.cache_get.cache_clear()
        with suppress(Exception):  # without this entry, the library spends a request on the time zone
            get_tz_cache().store(request.ticker, request.zone)
        try:
            frame = yfinance.Ticker(request.ticker, session=session).history(
                start=str(request.start), end=str(request.end), auto_adjust=False, actions=False
            )
            chart = json.loads(guard.chart)["chart"]["result"][0]
            days = [day.toordinal() for day in frame.index.date]
            columns: Any = {name.lower(): _numbers(frame[name].astype(float).tolist()) for name in _COLUMNS}
            # Events come from the reply itself: the frame moves some to other days and drops their currency.
            return YahooReply(
                meta=chart.get("meta"), events=chart.get("events") or {}, days=days, columns=columns
            )
        except VendorFailure:
            raise
        except Exception as error:
            if guard.status != 200:
                raise wire.status_failure(guard.status, None, refusals=(401,), pause=_REFUSAL_PAUSE) from None
            if isinstance(error, YFPricesMissingError) and b'"chart"' in guard.chart:
                raise VendorFailure(Outcome.EMPTY, "has no rows for this symbol and range") from None
            if isinstance(error, YFDataException):
                raise VendorFailure(Outcome.VENDOR_ERROR, str(error)) from None
            raise invalid(f"the library could not read the reply ({type(error).__name__})") from None
        finally:
            hide(request.tape, (cookie.value for cookie in session.cookies.jar))  # some are from earlier runs

    return read


if __name__ == "__main__":
    serve(YahooRequest, _load)
