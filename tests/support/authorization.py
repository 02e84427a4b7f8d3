"""A strict OAuth authorization server for public clients. Its tokens are made up."""

import threading
from base64 import urlsafe_b64encode
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from secrets import token_hex
from urllib.parse import urlencode

from crossquote.sandbox.http_stand_in import TEXT, Request, Response, json_response

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"
_LONGEST_HOLD = 60


class AuthorizationServer:
    """This server shares the port of the MCP server at `resource_path`. Its endpoints lie under `prefix`."""

    def __init__(self, prefix: str, resource_path: str) -> None:
        self._prefix, self._resource_path = prefix, resource_path
        self.publishes_metadata = False  # revocation is offered only there
        self.rotates = True  # otherwise a refresh returns no refresh token, and the old one stays good
        self.user_agrees = True
        self.lifetime: float = 360_000  # seconds, as stated to clients; `expire` is what ends a token
        self.counts: Counter[str] = Counter()  # by endpoint or grant type, and "rejected" for access tokens
        self.issued: list[str] = []
        self.may_reply = threading.Event()  # while it is clear, tokens are issued but their reply waits
        self.may_reply.set()
        self._lock = threading.Lock()
        self._redirects: dict[str, list[str]] = {}
        self._codes: dict[str, Mapping[str, str]] = {}
        self._refresh_tokens: dict[str, Mapping[str, str]] = {}
        self._access_tokens: set[str] = set()

    def expire(self, *, refresh_tokens_too: bool = False) -> None:
        with self._lock:
            self._access_tokens.clear()
            if refresh_tokens_too:
                self._refresh_tokens.clear()

    def restore(self, client_id: str, resource: str, access_token: str, refresh_token: str) -> None:
        """Honour tokens that an earlier run of this server issued."""
        with self._lock:
            self._access_tokens.add(access_token)
            self._refresh_tokens[refresh_token] = {"client_id": client_id, "resource": resource}

    def accepts(self, access_token: str) -> bool:
        with self._lock:
            if access_token and access_token not in self._access_tokens:
                self.counts["rejected"] += 1
            return access_token in self._access_tokens

    def answer(self, request: Request, origin: str) -> Response:
        with self._lock:
            match request.method, request.path.removeprefix(f"{self._prefix}/"):
                case "POST", "register":
                    return self._register(request.json)
                case "GET", "authorize":
                    return self._authorize(request.query)
                case "POST", "revoke":
                    return self._revoke(request.form)
                case "POST", "token":
                    reply = self._token(request.form, origin + self._resource_path)
                case _:
                    return self._metadata(request.path, origin)
        self.may_reply.wait(_LONGEST_HOLD)
        return reply

    def _metadata(self, path: str, origin: str) -> Response:
        if self.publishes_metadata and path == _RESOURCE_METADATA:
            return json_response(
                {"resource": origin + self._resource_path, "authorization_servers": [origin]}
            )
        if self.publishes_metadata and path == _SERVER_METADATA:
            return json_response(
                {
                    "issuer": origin,
                    "registration_endpoint": f"{origin}{self._prefix}/register",
                    "authorization_endpoint": f"{origin}{self._prefix}/authorize",
                    "token_endpoint": f"{origin}{self._prefix}/token",
                    "revocation_endpoint": f"{origin}{self._prefix}/revoke",
                    "code_challenge_methods_supported": ["S256"],
                    "token_endpoint_auth_methods_supported": ["none"],
                }
            )
        return Response(b"not found", TEXT, 404)

    def _register(self, client: object) -> Response:
        self.counts["register"] += 1
        match client:
            case {"token_endpoint_auth_method": "none", "redirect_uris": list(redirects)}:
                client_id = f"made-up-client-{token_hex(4)}"
                self._redirects[client_id] = redirects
                return json_response({"client_id": client_id, "redirect_uris": redirects}, 201)
        return _refusal("invalid_client_metadata", "only public clients may register")

    def _authorize(self, query: Mapping[str, str]) -> Response:
        self.counts["authorize"] += 1
        if query.get("redirect_uri") not in self._redirects.get(query.get("client_id", ""), ()):
            return _refusal("invalid_request", "unknown client or redirect address")
        if query.get("code_challenge_method") != "S256" or query.get("response_type") != "code":
            return _refusal("invalid_request", "the code flow with PKCE is required")
        result = {"error": "access_denied"}
        if self.user_agrees:
            result = {"code": token_hex(16)}
            self._codes[result["code"]] = query
        location = f"{query['redirect_uri']}?{urlencode(result | {'state': query.get('state', '')})}"
        return Response(b"", TEXT, 302, {"Location": location})

    def _token(self, form: Mapping[str, str], resource: str) -> Response:
        grant_type = form.get("grant_type", "")
        self.counts[grant_type] += 1
        if refreshing := grant_type == "refresh_token":
            presented = form.get("refresh_token", "")
            grant = self._refresh_tokens.get(presented)
        else:
            presented = form.get("code", "")
            grant = self._codes.pop(presented, None)
        if grant is None or grant["client_id"] != form.get("client_id"):
            return _refusal("invalid_grant", "unknown, used or expired")
        if not (refreshing or _proves(form, grant)):
            return _refusal("invalid_grant", "wrong verifier or redirect address")
        tokens = {"access_token": f"made-up-access-{token_hex(16)}"}
        if grant.get("resource") == resource:  # a token asked for without it is issued, but opens nothing
            self._access_tokens.add(tokens["access_token"])
        if self.rotates or not refreshing:
            self._refresh_tokens.pop(presented, None)
            tokens["refresh_token"] = f"made-up-refresh-{token_hex(16)}"
            self._refresh_tokens[tokens["refresh_token"]] = grant
        self.issued += tokens.values()
        return json_response(tokens | {"token_type": "Bearer", "expires_in": self.lifetime})

    def _revoke(self, form: Mapping[str, str]) -> Response:
        self.counts["revoke"] += 1
        self._refresh_tokens.pop(form.get("token", ""), None)
        return json_response({})


def _proves(form: Mapping[str, str], grant: Mapping[str, str]) -> bool:
    challenge = (
        urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest()).decode().rstrip("=")
    )
    return (challenge, form.get("redirect_uri")) == (grant.get("code_challenge"), grant["redirect_uri"])


def _refusal(code: str, description: str) -> Response:
    """The error is nested in another, as WeStock's are and the standard's are not."""
    return json_response({"error": {"error": code, "error_description": description}}, 400)
