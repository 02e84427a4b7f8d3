"""Signing in to one MCP server and out again, through the SDK's OAuth client."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from secrets import token_hex
from urllib.parse import urlsplit

import anyio.to_thread
import httpx2
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Discovery,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    PendingAuthorization,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
    authorize_in_browser,
    issuer_hash,
)

from .login_store import LoginStore
from .mcp_client import KnownServer
from .mcp_http import trusted_certificates
from .wire import UNUSABLE_PROXY

# No deadline cuts a refresh short, because its reply may hold the only refresh token that still works.
_REFRESH_SECONDS = 20
# Nothing listens here: the browser fails to load the page, and the user copies its address.
_PASTED_REDIRECT = "http://127.0.0.1:53917/{issuer_hash}/callback"


class Login:
    """This is one user's login to one server. Its methods raise the SDK's `OAuthError`."""

    def __init__(
        self, name: str, url: str, store: LoginStore, known: KnownServer | None, *, use_proxy: bool
    ) -> None:
        self._store, self._use_proxy, self._session = store, use_proxy, token_hex(16)
        settings = ServerSettings(token_timeout=_REFRESH_SECONDS)
        if known:
            settings = ServerSettings(
                token_timeout=_REFRESH_SECONDS,
                resource=url,
                scopes=known.scopes,
                assume_pkce_support=True,
                registration_params={"token_endpoint_auth_method": "none"},
            )
        # Without an authorization handler, a request can only fail for want of a login, never start one.
        app = OAuthApp(
            "Crossquote",
            store=store,
            server_settings={url: settings},
            steps=_Steps(known),
            http_client_factory=self._client,
        )
        self.auth = app.auth(url, user_id=name)

    async def in_browser(self, seconds: float) -> None:
        await authorize_in_browser(self.auth, timeout=seconds)

    async def start_by_hand(self) -> str:
        """Return the address for the user to open, on any machine."""
        request = await self.auth.start_authorization(session_id=self._session, redirect_uri=_PASTED_REDIRECT)
        return request.url

    async def finish_by_hand(self, redirect: str) -> None:
        await self.auth.finish_authorization(redirect, session_id=self._session)

    async def end(self) -> bool:
        """Delete the tokens, and return whether the server revoked them too."""
        try:
            return await self.auth.delete_tokens()
        finally:
            await anyio.to_thread.run_sync(self._store.erase)

    def _client(self) -> httpx2.AsyncClient:
        try:
            return httpx2.AsyncClient(verify=trusted_certificates(self._use_proxy), trust_env=self._use_proxy)
        except (ValueError, OSError, httpx2.InvalidURL):
            raise OAuthUnavailableError(UNUSABLE_PROXY, reason="network_error") from None


class _Steps(OAuthSteps):
    """These OAuth steps suit servers that publish no metadata or send errors of their own form."""

    def __init__(self, known: KnownServer | None) -> None:
        self._known = known

    async def discover(self, ctx: StepContext, /) -> Discovery:
        if self._known is None:
            return await super().discover(ctx)
        origin = "{0.scheme}://{0.netloc}".format(urlsplit(ctx.server_url))
        try:
            found = await super().discover(ctx)
            # That address is the SDK's guess for a server without metadata.
            if found.authorization_server.token_endpoint != f"{origin}/token":
                return found
        except OAuthError as error:
            if error.reason in ("insecure_server_url", "network_error", "timeout"):
                raise
        server = AuthorizationServerMetadata(
            issuer=origin,
            registration_endpoint=self._known.registration_endpoint,
            authorization_endpoint=self._known.authorization_endpoint,
            token_endpoint=self._known.token_endpoint,
        )
        return Discovery(authorization_server=server, resource=ctx.server_url)

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        with _unwrapping_errors():
            return await super().get_client(ctx, discovery, scopes)

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        if self._known and self._known.repeats_redirect_in and (redirect := ctx.settings.redirect_uri):
            issuer = issuer_hash(discovery.authorization_server.issuer)
            params[self._known.repeats_redirect_in] = redirect.replace("{issuer_hash}", issuer)
        return await super().start_authorization(ctx, discovery, client, scopes, **params)

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        with _unwrapping_errors():
            return await super().finish_authorization(ctx, pending, callback_url, **params)

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        with _unwrapping_errors():
            return await super().refresh(ctx, tokens, **params)


@contextmanager
def _unwrapping_errors() -> Iterator[None]:
    """Unwrap an OAuth error that is nested in another, or a dead refresh token would be sent for ever."""
    try:
        yield
    except OAuthError as error:
        with suppress(ValueError, RecursionError):
            match None if error.response is None else error.response.json():
                case {"error": {"error": str(code)} as inner} if code.replace("_", "").isalpha():
                    error.error_code = code[:48]
                    error.description = str(inner.get("error_description", "")) or None
        raise
