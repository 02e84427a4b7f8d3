"""What a failure teaches: to avoid one request to one provider, or to leave a whole host alone."""

from dataclasses import dataclass, replace

from ..contracts.outcomes import Outcome

PROBE_EVERY = 30.0
FAILURES_TO_PAUSE = 3
UNREACHABLE_PAUSE = 300.0
LONGEST_PAUSE = 7 * 86400.0


def is_avoided_after(outcome: Outcome) -> bool:
    return outcome in (Outcome.TIMEOUT, Outcome.UNREACHABLE, Outcome.VENDOR_ERROR)


@dataclass(frozen=True)
class Avoidance:
    """Times are POSIX seconds."""

    until: float = 0.0
    cause: str = ""
    probed_at: float | None = None

    @property
    def next_probe(self) -> float | None:
        return self.probed_at and self.probed_at + PROBE_EVERY

    def may_probe(self, now: float) -> bool:
        return self.probed_at is None or not 0 <= now - self.probed_at < PROBE_EVERY


@dataclass(frozen=True)
class HostHealth:
    """A refusal is the vendor's wish and always holds. A pause for being unreachable is only our guess."""

    refused_until: float = 0.0
    refusal: str = ""
    not_permitted: bool = False  # the account may not read this, as opposed to having asked too often
    failures: int = 0
    unreachable_until: float = 0.0

    def refused(self, now: float, seconds: float, detail: str, not_permitted: bool = False) -> "HostHealth":
        until = max(self.refused_until, now + min(seconds, LONGEST_PAUSE))
        return HostHealth(refused_until=until, refusal=detail, not_permitted=not_permitted)

    def unreachable(self, now: float) -> "HostHealth":
        failures = self.failures + 1
        until = now + UNREACHABLE_PAUSE if failures >= FAILURES_TO_PAUSE else 0.0
        return replace(self, failures=failures, unreachable_until=until)

    def merged(self, other: "HostHealth") -> "HostHealth":
        """Merge two records of a host by keeping the one with the longer refusal."""
        return other if other.refused_until > self.refused_until else self

    def reached(self) -> "HostHealth":
        return replace(self, failures=0, unreachable_until=0.0)
