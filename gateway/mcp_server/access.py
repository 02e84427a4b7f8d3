"""Who may talk to the HTTP server: by token, Host and Origin."""

import hashlib
import hmac
import re
from collections.abc import Collection, Mapping
from ipaddress import ip_address

from ...bridges.secrets import Secrets
from ...contracts.errors import SettingsError, quoted
from ..settings import Server

TOKEN_VARIABLE = "CROSSQUOTE_TOKEN"
SHORTEST_TOKEN = 16
MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'

_DEFAULT = "default"
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::([0-9]{1,5}))?")
_ORIGIN = re.compile(rf"[a-z][a-z0-9+.-]*://{_AUTHORITY.pattern}")


def read_tokens(secrets: Secrets, clients: Collection[str]) -> dict[str, str]:
    """Return each client's token by its name. The client `default` needs no table in the settings."""
    owners: dict[str, str] = {}
    for client in dict.fromkeys([_DEFAULT, *clients]):
        variable = _variable(client)
        if (token := secrets.get(variable)) is None:
            if client in clients:
                raise SettingsError(f"[clients.{client}] has no token: set {variable}. {MAKE_A_TOKEN}")
            continue
        if len(token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
            raise SettingsError(
                f"{variable} needs at least {SHORTEST_TOKEN} characters, all ASCII and none a space. "
                + MAKE_A_TOKEN
            )
        if (owner := owners.setdefault(token, client)) != client:
            raise SettingsError(
                f"{variable} is the same as {_variable(owner)}. Give each its own token. {MAKE_A_TOKEN}"
            )
    return {client: token for token, client in owners.items()}


def refuse_stray_tokens(environment: Mapping[str, str]) -> None:
    """Refuse a token without a client, so that removing the last table does not open the server to all."""
    for variable, value in environment.items():
        if variable.startswith(f"{TOKEN_VARIABLE}_") and value.strip():
            client = variable.removeprefix(f"{TOKEN_VARIABLE}_").lower()
            raise SettingsError(
                f"{variable} is set, but no client is in the settings, so anyone would be let in. "
                f"Add [clients.{client}], set {TOKEN_VARIABLE}, or unset it to serve without tokens."
            )


def _variable(client: str) -> str:
    return TOKEN_VARIABLE if client == _DEFAULT else f"{TOKEN_VARIABLE}_{client.upper()}"


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


class Access:
    def __init__(self, settings: Server, tokens: Mapping[str, str], bound_name: str) -> None:
        self._digests = {client: _digest(token) for client, token in tokens.items()}
        self._bound_name = bound_name.lower()
        self._hosts = {
            _checked(host, _AUTHORITY, "allowed_hosts", "quotes.example.com or quotes.example.com:8765")
            for host in settings.allowed_hosts
        }
        self._origins = {
            _checked(origin, _ORIGIN, "allowed_origins", "https://app.example.com")
            for origin in settings.allowed_origins
        }

    def client_of(self, authorization: str) -> str | None:
        """Return the name of the client whose token this header holds, or None."""
        if not self._digests:
            return "anonymous"
        scheme, _, token = authorization.partition(" ")
        given = _digest(token.strip())
        matches = [client for client, digest in self._digests.items() if hmac.compare_digest(given, digest)]
        return matches[0] if matches and scheme.lower() == "bearer" else None

    def admits_host(self, host: str, local_address: str) -> bool:
        """Check a Host header. `local_address` is the machine's address at which the connection arrived."""
        if not (parts := _AUTHORITY.fullmatch(host.lower())):
            return False
        name = parts[1] or parts[2]
        listed = {parts[0], parts[0].removesuffix(f":{parts[3]}")} & self._hosts
        return bool(listed) or is_loopback(name) or name in (local_address, self._bound_name)

    def admits_origin(self, origin: str, local_address: str, port: int | None) -> bool:
        if not (parts := _ORIGIN.fullmatch(origin.lower())):
            return False
        name = parts[1] or parts[2]
        own = name in (local_address, self._bound_name) and parts[3] == str(port)
        is_web = parts[0].startswith(("http://", "https://"))
        return parts[0] in self._origins or (is_web and (own or is_loopback(name)))


def _digest(token: str) -> bytes:
    """Hash a token, so that the time of a comparison does not give away its length."""
    return hashlib.sha256(token.encode()).digest()


def _checked(given: str, form: re.Pattern[str], setting: str, example: str) -> str:
    entry = given.strip().lower().removesuffix("/")
    if not form.fullmatch(entry):
        raise SettingsError(
            f"Correct {quoted(given)} in server.{setting}. Write it like {example}, with no wildcard or path."
        )
    return entry
