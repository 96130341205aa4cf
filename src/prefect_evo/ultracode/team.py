"""The agents of a run of ultracode, and the environment in which solvers edit and are checked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from prefect_evo.coding_agents.base import Agent, EditRequest
from prefect_evo.errors import AgentFailure, BudgetSpent
from prefect_evo.leaks.edits import secret_failure
from prefect_evo.repo.git import Repo
from prefect_evo.scope import files_with_masks
from prefect_evo.ultracode.records import AgentCall, CheckResult, UltraResult, Work
from prefect_evo.workspace.local import Snapshot

EditFunction = Callable[[EditRequest], None]


class Team(Protocol):
    """The agents that ultracode calls. Both methods raise a `Failure` if the agent failed."""

    def ask(self, call: AgentCall) -> str: ...

    def edit(self, call: AgentCall, edit_request: EditRequest) -> None: ...


class SolverEnv(ABC):
    repo: Repo
    base: str
    before = CheckResult()
    """How the base does."""

    @cached_property
    def leaking(self) -> dict[str, CheckResult]:
        """The commits in which a secret was masked, each with what its solver is told."""
        return {}

    def commit(self, call: AgentCall, snapshot: Snapshot, message: str) -> str:
        commit = self.repo.commit(snapshot.tree, self.base, message)
        if snapshot.leaks:
            failure = secret_failure(snapshot.leaks)
            self.leaking[commit] = CheckResult(False, f"Nothing was run: {failure}.\n{failure.detail}", (-1,))
        elif call.start in self.leaking and files_with_masks(self.repo, self.base, commit):
            self.leaking[commit] = self.leaking[call.start]
        return commit

    @abstractmethod
    def briefing(self) -> dict[str, str]:
        """What every agent is told about the files, by heading."""

    @abstractmethod
    def edit(self, call: AgentCall, editor: EditFunction) -> tuple[str, str]:
        """Have `editor` work in a workspace of its own. Returns its words and a pinned commit on the base."""

    @abstractmethod
    def check(self, call: AgentCall, commit: str) -> CheckResult:
        """Run the gates on a commit, in a workspace that no agent has touched."""

    def deliver(self, result: UltraResult) -> None:  # noqa: B027 - optional.
        """Put the result's files where the user can take them, and note that in it."""


def perform(team: Team, env: SolverEnv | None, call: AgentCall) -> Work:
    cut_short: list[BudgetSpent] = []
    if env and call.start:

        def edit(edit_request: EditRequest) -> None:
            try:
                team.edit(call, edit_request)
            except BudgetSpent as spent:  # What it has changed by then is paid for, and may be the best.
                cut_short.append(spent)

        text, commit = env.edit(call, edit)
        diff = env.repo.diff(env.base, commit).decode(errors="replace")
        check = env.leaking.get(commit) or (env.check(call, commit) if diff else env.before)
        work = Work(call.label, text.strip(), commit, diff, check, is_cut_short=bool(cut_short))
    else:
        work = Work(call.label, team.ask(call).strip())
    if cut_short and not work.diff:
        raise cut_short[0]
    if not (work.text or work.diff):
        raise AgentFailure("it gave no answer")
    return work


@dataclass(frozen=True)
class AgentTeam:
    """A `Team` of a lead, the solvers and a synthesizer."""

    lead: Agent
    solvers: Sequence[Agent]
    synthesizer: Agent

    def ask(self, call: AgentCall) -> str:
        return self._agent(call).ask(call.question())

    def edit(self, call: AgentCall, edit_request: EditRequest) -> None:
        self._agent(call).metered_edit(edit_request)

    def _agent(self, call: AgentCall) -> Agent:
        if call.stage == "solve":
            return self.solvers[call.index % len(self.solvers)]
        return self.synthesizer if call.stage == "synthesize" else self.lead
