"""Outcomes: stable codes for why an experiment has its status. Decisions read these, never a reason."""

from enum import StrEnum
from typing import Self


class Status(StrEnum):
    RUNNING = "running"
    KEPT = "kept"
    HELD = "held"
    DISCARDED = "discarded"
    REJECTED = "rejected"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    PRUNED = "pruned"

    @property
    def is_win(self) -> bool:
        """Whether its gain is proven, so that others may build on it."""
        return self in (Status.KEPT, Status.HELD)


class Outcome(StrEnum):
    """How a stage or an experiment ended. Each has one status. docs/reference.md explains them."""

    status: Status

    def __new__(cls, code: str, status: Status | None = None) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.status = code, status or Status.RUNNING
        return member

    PASSED = "passed"  # Only of a stage: the evaluation goes on.
    BASELINE = "baseline", Status.KEPT
    BETTER = "better", Status.KEPT
    HELD = "held", Status.HELD
    PRUNED = "pruned", Status.PRUNED

    WORSE = "worse", Status.DISCARDED
    TIE = "tie", Status.DISCARDED
    INCONCLUSIVE = "inconclusive", Status.DISCARDED
    SCREENED_OUT = "screened_out", Status.DISCARDED
    SEED_CHANGE = "seed_change", Status.DISCARDED
    WITHDRAWN = "withdrawn", Status.DISCARDED
    DUPLICATE = "duplicate", Status.DISCARDED
    ABANDONED = "abandoned", Status.DISCARDED

    OUT_OF_SCOPE = "out_of_scope", Status.REJECTED
    HOLDS_SECRET = "holds_secret", Status.REJECTED
    GATE_FAILED = "gate_failed", Status.REJECTED
    LIMIT_EXCEEDED = "limit_exceeded", Status.REJECTED
    TAMPERED = "tampered", Status.REJECTED
    HOLDOUT_FAILED = "holdout_failed", Status.REJECTED
    BEHAVIOUR_CHANGED = "behaviour_changed", Status.REJECTED
    REPEATED_INPUT = "repeated_input", Status.REJECTED
    VETOED = "vetoed", Status.REJECTED

    AGENT_FAILED = "agent_failed", Status.FAILED
    NO_CHANGE = "no_change", Status.FAILED
    BAD_EDIT = "bad_edit", Status.FAILED
    SETUP_FAILED = "setup_failed", Status.FAILED
    BENCHMARK_FAILED = "benchmark_failed", Status.FAILED
    NO_SCORE = "no_score", Status.FAILED
    TIMEOUT = "timeout", Status.FAILED

    INFRASTRUCTURE = "infrastructure", Status.INTERRUPTED
    USAGE_LIMIT = "usage_limit", Status.INTERRUPTED
    ABORTED = "aborted", Status.INTERRUPTED
    INTERRUPTED = "interrupted", Status.INTERRUPTED

    @property
    def is_failure(self) -> bool:
        """Whether something went wrong, as opposed to a score being good or bad."""
        return self.status in (Status.REJECTED, Status.FAILED, Status.INTERRUPTED)


ACCEPTABLE = (Outcome.BEHAVIOUR_CHANGED, Outcome.REPEATED_INPUT)
"""The rejections that may be the owner's intent."""
