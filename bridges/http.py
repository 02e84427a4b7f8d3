"""HTTP within bounds: no redirects, a cap on the reply, pooled connections, the user's proxy."""

import os
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

import anyio

from ..contracts.outcomes import Outcome, VendorFailure, invalid
from . import wire
from .secrets import Secrets
from .tap import HttpParts, current_tap

if TYPE_CHECKING:
    from ssl import SSLContext

    import httpx

_HEADERS = {"User-Agent": wire.USER_AGENT, "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class HttpReply:
    status: int
    body: bytes
    retry_after: str | None = None

    def ok(self, refusals: Collection[int] = wire.REFUSALS) -> bytes:
        """Return the body of a success, or raise the outcome of any other status."""
        if self.status != 200:
            raise wire.status_failure(self.status, self.retry_after, refusals)
        return self.body


class Http:
    """One pool of connections serves every provider. Replies come back with the secrets removed."""

    def __init__(self, secrets: Secrets, *, use_proxy: bool) -> None:
        self._secrets = secrets
        self._use_proxy = use_proxy
        self._pool: httpx.AsyncClient | None = None
        self._opening = anyio.Lock()

    async def get(
        self, url: str, params: Mapping[str, str] | None = None, headers: Mapping[str, str] | None = None
    ) -> HttpReply:
        return await self._send("GET", url, params=params, headers=headers)

    async def post_json(self, url: str, body: Mapping[str, object]) -> HttpReply:
        return await self._send("POST", url, json=body)

    async def post_form(
        self, url: str, form: Mapping[str, str], headers: Mapping[str, str] | None = None
    ) -> HttpReply:
        return await self._send("POST", url, data=form, headers=headers)

    async def _send(self, method: str, url: str, **content: Any) -> HttpReply:
        send, tap = partial(self._exchange, method, url, content), current_tap()
        return HttpReply(*await (tap.http(method, url, content, send) if tap else send()))

    async def _exchange(self, method: str, url: str, content: Mapping[str, Any]) -> HttpParts:
        import httpx  # not at the top: an answer from the cache should not pay for it

        options = dict(content)
        if params := options.pop("params", None):  # given these, httpx would parse the address twice
            url += ("&" if "?" in url else "?") + urlencode(params)
        try:
            async with (self._pool or await self._open()).stream(method, url, **options) as response:
                if tap := current_tap():
                    tap.hide(wire.cookie_values(response.headers.get_list("Set-Cookie")))
                return (
                    response.status_code,
                    self._secrets.scrub_bytes(await _capped(response)),
                    response.headers.get("Retry-After"),
                )
        except zlib.error:
            raise invalid("the reply's compression is damaged") from None
        except httpx.InvalidURL:
            raise invalid("redirected to a malformed address") from None
        except httpx.TransportError as error:
            raise wire.unreachable(urlsplit(url).netloc, wire.transport_cause(error)) from None

    async def _open(self) -> "httpx.AsyncClient":
        async with self._opening:
            # Loading the certificates would stop the event loop for tens of milliseconds.
            self._pool = self._pool or await anyio.to_thread.run_sync(self._new_client)
        return self._pool

    def _new_client(self) -> "httpx.AsyncClient":
        import httpx

        # Only connecting has a limit of its own. The read's deadline bounds the rest.
        timeout = httpx.Timeout(None, connect=wire.CONNECT_SECONDS)
        try:
            trusted = _certificates(self._use_proxy, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))
            return httpx.AsyncClient(
                headers=_HEADERS, timeout=timeout, verify=trusted, trust_env=self._use_proxy
            )
        except (ValueError, OSError, httpx.InvalidURL):
            raise VendorFailure(Outcome.UNREACHABLE, wire.UNUSABLE_PROXY) from None

    async def aclose(self) -> None:
        if self._pool is not None:
            await self._pool.aclose()


@cache
def _certificates(use_environment: bool, *places: str | None) -> "SSLContext":
    """Load the trusted certificates once for all gateways, and again if the environment's `places` change."""
    import httpx

    return httpx.create_ssl_context(trust_env=use_environment)


async def _capped(response: "httpx.Response") -> bytes:
    encoding = response.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise invalid(wire.UNASKED_ENCODING)
    # httpx would blow one chunk up a thousandfold before it could be counted.
    packed = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding == "gzip" else None
    body = BytesIO()  # which gives up its bytes without a copy
    async for chunk in response.aiter_raw():
        body.write(packed.decompress(chunk, wire.MAX_REPLY_BYTES + 1 - body.tell()) if packed else chunk)
        if max(body.tell(), response.num_bytes_downloaded) > wire.MAX_REPLY_BYTES:
            raise wire.too_large()
    wire.check_values(whole := body.getvalue())
    return whole
