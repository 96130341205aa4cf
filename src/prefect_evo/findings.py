"""Findings: what each check has to say of a change. Decisions read their fields, and never their text."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from prefect_evo.outcome import Outcome

BEHAVIOUR, GAIN = "behaviour", "gain"
"""The checks that replay calls, and may reject a win for what the owner can accept."""
WHOLE_GATE, OTHER_CASES = "whole_gate", "other_cases"
"""The checks that may be left for the close of a search."""
PROJECT_CHECKS = "project_checks"
"""The project's own formatter, linter and type checker."""
SUCCESS, TOLERANCE = "success", "tolerance"
EXPLOITS = (SUCCESS, TOLERANCE)
"""The checks that hold a win whose score may be a fault of the evaluator. The search builds on none."""


class State(StrEnum):
    PASSED = "passed"
    NOTE = "note"  # Worth reading, and no reason to stop.
    HELD = "held"  # A price that only the owner can judge.
    FAILED = "failed"
    NOT_RUN = "not_run"


@dataclass(frozen=True)
class Finding:
    """What one check found."""

    check: str
    state: State
    text: str
    """A clause for people, with no capital and no full stop."""
    subject: str = ""
    """What it is about, such as a metric or a case. An acceptance covers one subject of one check."""
    step: str = ""
    """The experiment whose own edit it is about. Empty if it is about the whole change from the baseline."""
    level: float = 0.0
    reach: float = 0.0
    """For a price: the figure, signed so that more is worse, and the most that accepting it allows."""
    accepted: bool = False
    """Whether the owner has accepted it, which makes it a note."""
    unset: bool = False
    """Whether it did not run because the study has nothing to run it with."""
    example: str = ""
    """A few lines that show it."""

    def __post_init__(self) -> None:
        vars(self)["state"] = State(self.state)

    @property
    def is_caveat(self) -> bool:
        return self.state in (State.NOTE, State.HELD, State.NOT_RUN) and not self.unset

    @property
    def shows_a_difference(self) -> bool:
        """Whether it rejects a win for a difference that the code's contract may allow."""
        return self.state is State.FAILED and bool(self.example)

    def __str__(self) -> str:
        return f"{self.text} (accepted)" if self.accepted else self.text


def having(state: State, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.state is state]


def awaits_whole_gate(findings: Iterable[Finding]) -> bool:
    return any(one.check == WHOLE_GATE for one in having(State.NOT_RUN, findings))


def may_be_exploit(findings: Iterable[Finding]) -> bool:
    return any(one.check in EXPLOITS for one in having(State.HELD, findings))


def outcome_of_win(findings: Iterable[Finding]) -> Outcome:
    return Outcome.HELD if having(State.HELD, findings) else Outcome.BETTER


def caveats_of(findings: Iterable[Finding]) -> list[str]:
    return [str(finding) for finding in findings if finding.is_caveat]


def examples_in(findings: Iterable[Finding]) -> str:
    """Those of the findings that are against a win."""
    against = (one for one in findings if one.state in (State.HELD, State.FAILED))
    return "\n\n".join(one.example for one in against if one.example)
