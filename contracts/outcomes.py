"""Lists every way in which asking a vendor can end."""

from enum import StrEnum

from .errors import one_line


class Outcome(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    EMPTY = "empty"
    INVALID_RESULT = "invalid_result"
    UNSUPPORTED = "unsupported"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    VENDOR_ERROR = "vendor_error"
    RATE_LIMITED = "rate_limited"
    AUTH_FAILED = "auth_failed"
    AVOIDED = "avoided"
    LATE = "late"

    @property
    def answered(self) -> bool:
        """The vendor had its say, so asking again soon would give the same."""
        return self in (Outcome.OK, Outcome.PARTIAL, Outcome.EMPTY, Outcome.UNSUPPORTED)


class VendorFailure(Exception):
    """The only exception that leads to a fallback. Any other is a defect, and reaches the caller.

    `transient` earns one retry. `pause_for` (seconds) marks a refusal of this client, and pauses the host.
    Set `pauses_provider` on a refusal raised within a turn to pause all the provider's hosts and paths.
    """

    def __init__(
        self,
        outcome: Outcome,
        detail: str,
        *,
        transient: bool = False,
        pause_for: float | None = None,
    ) -> None:
        self.outcome = outcome
        self.detail = one_line(detail)
        self.transient = transient
        self.pause_for = pause_for
        self.pauses_provider = False
        super().__init__(f"{outcome}: {self.detail}")


def invalid(detail: str) -> VendorFailure:
    return VendorFailure(Outcome.INVALID_RESULT, detail)
