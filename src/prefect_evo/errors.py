"""The exceptions: problems that the user can mend, failures of one experiment, and interruptions."""

import re
import shlex
import time
from typing import Any, Literal

from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome

_OF_A_STUDY = re.compile(
    r"\bpevo (accept|diff|frontier|logs|new|optimize|prune|restore|ship|show|status|tree|wait)\b"
    r"(?![^.,\n]*--study)"
)


class PevoError(Exception):
    """A problem that the user can mend. Its text names the cause and the fix."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return mask(f"{self.cause}\nFix: {self.fix}")

    __repr__ = __str__  # Prefect shows an error by this.

    def for_study(self, study: str | None) -> "PevoError":
        """The same, with advice that acts on this study. Another one has the same ids."""
        if not study:
            return self
        fix = _OF_A_STUDY.sub(lambda command: f"{command[0]} --study {shlex.quote(study)}", self.fix)
        return PevoError(self.cause, fix)


class StudyBusy(PevoError):
    """Another run has the study."""


class NotAgreed(PevoError):
    """A pulled study holds commands that the user has not agreed to."""


class Unreachable(PevoError):
    """Another machine did not answer as it should. Trying again may help."""

    kind: Literal["network", "quota", "key", "other"] = "network"


class Aborted(Exception):
    """The user stopped one experiment."""


class Interrupted(Exception):
    """The run is stopping. Work in hand is left for the next run and counts against no hypothesis."""


class WorkspaceLost(Exception):
    """A leased workspace vanished from the disk."""


class Failure(Exception):
    """The failure of one experiment: its outcome, a reason of one line, and the output that explains it.

    An agent gets a second attempt if it is `repairable`. `fix` is advice for when the baseline fails so.
    """

    def __init__(
        self, outcome: Outcome, reason: str, detail: str = "", *, repairable: bool = False, fix: str = ""
    ) -> None:
        super().__init__(outcome, reason)
        self.outcome, self.reason, self.detail = outcome, reason, detail
        self.repairable, self.fix = repairable, fix

    def __str__(self) -> str:
        return self.reason

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.outcome, self.reason), vars(self)


class AgentFailure(Failure):
    """The agent's own process or service failed, as opposed to its edit being bad."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(Outcome.AGENT_FAILED, reason, detail)


class CutShort(AgentFailure):
    """The agent ran out of time or money. An edit that it had made by then is still measured."""


class BudgetSpent(CutShort):
    """The budget, or the agent's share of it, has no more. That says nothing about the agent or its idea."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.outcome = Outcome.INTERRUPTED


class UsageLimit(AgentFailure):
    """A model's provider or a host's subscription allows no more for now."""

    def __init__(self, reason: str, resets_at: float | None) -> None:
        super().__init__(reason)
        self.outcome, self.resets_at = Outcome.USAGE_LIMIT, resets_at

    def ends(self, guess: float) -> float:
        """When to try again: just after it resets, or else in `guess` seconds."""
        now = time.time()
        return self.resets_at + 1 if self.resets_at and self.resets_at > now else now + guess


class Outage(UsageLimit):
    """A model's provider is overloaded, failing or out of reach, after it has worked or answered."""


class MachineLost(PevoError):
    """The machine that was measuring vanished or broke. That is no hypothesis's fault."""

    def __init__(self, cause: str, fix: str = "see that the machine works, then run it again.") -> None:
        super().__init__(cause, fix)
