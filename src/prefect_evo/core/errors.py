"""Why something could not go on."""

import time

from prefect_evo.hooks.secrets import mask


class PevoError(Exception):
    """A problem that the user can mend. Its text names the cause and the fix."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return mask(f"{self.cause}\nFix: {self.fix}")


class Unreachable(PevoError):
    """Another machine did not answer as it should. Trying again may help."""


class Aborted(Exception):
    """The user stopped one experiment."""


class Interrupted(Exception):
    """The run is stopping. Work in hand is left for the next run and counts against no hypothesis."""


class WorkspaceLost(Exception):
    """A leased workspace vanished from the disk."""


class Failure(Exception):
    """One experiment's failure: a reason of one line, and the output that explains it."""

    def __init__(self, reason: str, detail: str = "", repairable: bool = False) -> None:
        super().__init__(reason, detail, repairable)
        self.reason = reason
        self.detail = detail
        self.repairable = repairable

    def __str__(self) -> str:
        return self.reason


class Rejection(Failure):
    """The change broke a rule: a gate, a limit, the scope, the held-out check or the verifier."""


class AgentFailure(Failure):
    """The agent's own process or service failed, as opposed to its edit being bad."""


class UsageLimit(AgentFailure):
    """A host's subscription allows no more for now."""

    def __init__(self, reason: str, resets_at: float | None) -> None:
        super().__init__(reason)
        self.resets_at = resets_at

    def ends(self, guess: float) -> float:
        """When to try again: just after it resets, or else in `guess` seconds."""
        now = time.time()
        return self.resets_at + 1 if self.resets_at and self.resets_at > now else now + guess


class MachineLost(PevoError):
    """The machine that was measuring vanished or broke. That is no hypothesis's fault."""

    def __init__(self, cause: str, fix: str = "see that the machine works, then run it again.") -> None:
        super().__init__(cause, fix)
