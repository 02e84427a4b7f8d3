"""The names under which mounted tools stand beside our own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

SEPARATOR = "__"
MAX_NAME_LENGTH = 64  # of the strictest model APIs


@dataclass
class MergedNames:
    routes: dict[str, tuple[str, str]] = field(default_factory=dict)  # listed name: (mount, its own name)
    refused: dict[str, str] = field(default_factory=dict)  # name: why it is neither listed nor called
    problems: dict[str, list[str]] = field(default_factory=dict)  # the same, by mount


def merged_names(own_names: Collection[str], tools: Mapping[str, Sequence[str]]) -> MergedNames:
    """Name each mounted tool NAME__tool. A name that two tools claim goes to neither."""
    claims: dict[str, list[tuple[str, str]]] = {}
    for mount, names in tools.items():
        for name in names:
            claims.setdefault(f"{mount}{SEPARATOR}{name}", []).append((mount, name))
    merged = MergedNames()
    for listed, claimants in claims.items():
        if problem := _problem(listed, claimants, own_names):
            merged.refused[listed] = problem
            for mount in dict(claimants):
                merged.problems.setdefault(mount, []).append(problem)
        else:
            merged.routes[listed] = claimants[0]
    return merged


def _problem(listed: str, claimants: Sequence[tuple[str, str]], own_names: Collection[str]) -> str | None:
    rivals = [f"{name!r} of [native.{mount}]" for mount, name in claimants]
    rivals += ["a tool of Crossquote's"] if listed in own_names else []
    if len(rivals) > 1:
        return f"{' and '.join(rivals)} would share the name {listed!r}. Rename a mount, or admit only one."
    if len(listed) > MAX_NAME_LENGTH:
        return (
            f"{listed[:100]!r} is longer than the {MAX_NAME_LENGTH} characters that hosts take. "
            f"Shorten the mount's name, or use `crossquote mount {claimants[0][0]}`."
        )
    return None
