"""What a provider knows of its vendor's OAuth server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownServer:
    """Holds what a login needs and the server may not publish. The endpoints serve where discovery fails."""

    registration_endpoint: str
    authorization_endpoint: str
    token_endpoint: str
    scopes: tuple[str, ...]
    repeats_redirect_in: str | None = None  # a second parameter that must hold the redirect address
