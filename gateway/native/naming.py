"""The names under which mounted tools stand beside our own."""

from collections.abc import Mapping, Sequence

SEPARATOR = "__"  # which none of our own tools has in its name
MAX_NAME_LENGTH = 64  # of the strictest model APIs

Claim = tuple[str, str]  # a mount, and its own name for a tool


def claims_by_name(tools: Mapping[str, Sequence[str]]) -> dict[str, list[Claim]]:
    """Name each mounted tool NAME__tool, and return the tools that claim each of those names."""
    claims: dict[str, list[Claim]] = {}
    for mount, names in tools.items():
        for name in names:
            claims.setdefault(f"{mount}{SEPARATOR}{name}", []).append((mount, name))
    return claims


def name_problem(listed: str, claims: Sequence[Claim]) -> str | None:
    """Say why a name is neither listed nor called, if so. A name that two tools claim goes to neither."""
    rivals = [f"{name!r} of [native.{mount}]" for mount, name in claims]
    if len(rivals) > 1:
        return f"{' and '.join(rivals)} would share the name {listed!r}. Rename a mount, or admit only one."
    if len(listed) > MAX_NAME_LENGTH:
        return (
            f"{listed[:100]!r} is longer than the {MAX_NAME_LENGTH} characters that hosts take. "
            f"Shorten the mount's name, or use `crossquote mount {claims[0][0]}`."
        )
    return None
