"""What an agent is, and what it is handed for one edit."""

import contextlib
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from prefect_evo.budget.cost import Cost
from prefect_evo.budget.pool import Account, Budget
from prefect_evo.coding_agents.question import Question
from prefect_evo.config.schema import Effort, StudyConfig
from prefect_evo.errors import AgentFailure, PevoError
from prefect_evo.execution.tries import TryRequest, TryResult
from prefect_evo.objective import Objective
from prefect_evo.progress import long_step
from prefect_evo.registry import AGENTS
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope
from prefect_evo.study.records import Experiment
from prefect_evo.text import one_line
from prefect_evo.timesheet import Work
from prefect_evo.workspace.local import Workspace

Toolset = Literal["shell", "pevo", "files", "own"]
"""What an agent has: any command; files and pevo's commands; files alone; or tools that pevo describes."""


@dataclass(frozen=True)
class TaskOptions:
    """The role and the tools for a task in words, which no benchmark judges."""

    role: str
    categories: frozenset[str]
    effort: Effort | None


@dataclass(frozen=True)
class TuningHistory:
    """What the tuner may know of a study."""

    objective: Objective
    parent: Experiment
    origin: Callable[[], Experiment]
    """The last step on the parent's path that was not the tuner's."""
    tried: Callable[[], list[Experiment]]
    rng: random.Random
    reserve: Callable[[dict[str, Any]], object]
    """Records the chosen values, so that parallel experiments choose others."""


@dataclass(kw_only=True)
class EditRequest:
    """One edit for an agent to make: the folder, the brief, and the ways to report back."""

    workspace: Workspace
    brief: str
    objective: str
    scope: Scope
    timeout: float
    log: Path
    spend: Account
    """Call it with tokens and dollars. The dollars are None if the price is unknown."""
    run_try: Callable[[TryRequest], TryResult]
    """Runs the gates, the benchmark or a command on the files as they are."""
    variables: dict[str, str] = field(default_factory=dict)
    label: str = ""
    """Goes into the workspace's receipt once the edit is finished."""
    task: TaskOptions | None = None
    is_experiment: bool = True
    """If not, the brief alone says what to do, and the agent has the tools of an experiment."""
    history: TuningHistory | None = None
    history_folder: Path | None = None
    """The study's history, as files to read."""
    shared_folder: Path | None = None
    """`$PEVO_SCRATCH`, in which the study's agents keep their scripts and findings."""
    conversation: Path | None = None
    """The folder in which the agent keeps what it needs to go on with this conversation in a later edit."""
    news: str = ""
    """What an agent that does go on with the conversation is told, in place of the whole brief."""
    usual_seconds: float | None = None
    """How long an edit has taken in this run."""
    try_seconds: float = 0
    """About how long the gates and the benchmark take."""
    should_give_way: Callable[[], bool] = lambda: False
    """Whether to stop waiting for the end of a usage limit."""
    on_hypothesis: Callable[[str], object] = lambda hypothesis: None
    hypothesis: str = ""
    answer: str = ""
    """The agent's closing words."""

    @property
    def effort(self) -> Effort | None:
        return self.task.effort if self.task else self.workspace.spec.config.search.effort

    @property
    def folder(self) -> Path:
        """The files to edit."""
        return self.workspace.path

    def announce(self, hypothesis: str) -> None:
        """Say what is being tried, so that other agents try something else. Only the first call counts."""
        if not self.hypothesis and (said := one_line(hypothesis, 500)):
            self.hypothesis = said
            self.on_hypothesis(said)


class Agent(ABC):
    """Whatever edits a workspace."""

    reads_brief: ClassVar[bool] = True
    """If not, it gets no directive, set-up or repair."""
    can_answer: ClassVar[bool] = False
    """Whether it implements `ask`, and so can be the verifier or a part of ultracode."""
    keeps_budget: ClassVar[bool] = False
    """Whether it reserves all that it spends by itself. If not, each edit is reserved as a whole."""

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        """Build it from `NAME` or `NAME:ARGUMENT`. A bad argument raises `ValueError` or `TypeError`."""
        return cls(*filter(None, [argument]))

    @property
    def label(self) -> str:
        """The name under which its experiments are stored."""
        return type(self).__name__

    @abstractmethod
    def edit(self, request: EditRequest) -> None:
        """Change the files in `request.folder`, and announce the hypothesis as early as it is known.

        Raises an `AgentFailure` if the agent itself failed, and a `PevoError` if no later call can work.
        """

    def metered_edit(self, request: EditRequest) -> None:
        """Edit within the budget. The cost of an agent that does not say what it spent is unknown."""
        title = f"An agent is editing {request.variables.get('PEVO_EXPERIMENT', '')}".strip()
        with long_step(title, Work.AGENTS, about=request.usual_seconds, at_most=request.timeout):
            if self.keeps_budget:
                self.edit(request)
            else:
                self._edit_as_one_call(request)

    def _edit_as_one_call(self, request: EditRequest) -> None:
        account = request.spend = request.spend.part()
        budget = account.budget
        with account.reserve(self.label, _guess_for_an_edit(budget)) as call:
            try:
                self.edit(request)
            except BaseException:
                if call.usual and not account.charges:
                    call.charge_lost_reply()
                raise
            finally:
                has_reported = bool(account.charges)
                if not has_reported:
                    account(0, None)
            if not (call.usual or (has_reported and budget.cap.can_count(account.total))):
                budget.left_out = self.label
            budget.learn(self.label, account.total)

    def edits_at_once(self, budget: Budget) -> float:
        """How many the budget has room for. One more would wait, while its brief and its parent grow old."""
        if self.keeps_budget:
            return math.inf
        return budget.calls_at_once(self.label, _guess_for_an_edit(budget))

    def ask(self, question: Question) -> str:
        """Answer a question, and change nothing. Raises an `AgentFailure` if there is no answer."""
        raise AgentFailure(f"{self.label} can only edit")

    def toolset(self, config: StudyConfig) -> Toolset:
        """Its brief names only these tools."""
        return "shell"

    def warnings(self) -> list[str]:
        """What the user should know before it runs unattended."""
        return []

    def prepare(self) -> None:  # noqa: B027 - optional.
        """Raise a `PevoError` if it cannot work on this machine. It is called before anything is measured."""

    def check_code(self, repo: Repo, commit: str, scope: Scope) -> None:  # noqa: B027 - optional.
        """Raise a `PevoError` if it has nothing to work on in this commit."""


def _guess_for_an_edit(budget: Budget) -> Cost:
    return Cost() if budget.cap.is_default else Cost.of(100_000, None)


def agent_from(spec: str) -> Agent:
    if not isinstance(agent := AGENTS.create(spec), Agent):
        raise AGENTS.unknown(spec)
    return agent


def can_answer(spec: str) -> bool:
    """Whether a spec names an agent that can play a role."""
    with contextlib.suppress(PevoError):  # A bad name is refused when the agent is built.
        return bool(getattr(AGENTS.class_of(spec), "can_answer", False))
    return False


def role_spec(config: StudyConfig) -> str | None:
    """The spec of whoever plays the roles: `llm.model`, or else the first agent that can."""
    return config.llm.agent or next(filter(can_answer, config.agents), None)


def verifier_spec(config: StudyConfig) -> str | None:
    return role_spec(config) if config.llm.verifier else None
