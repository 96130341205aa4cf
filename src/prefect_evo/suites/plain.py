"""A plain agent: one conversation in one folder, with nothing of pevo's search. It is the rival to beat."""

from dataclasses import dataclass, replace

from prefect_evo.backends.start import is_remote
from prefect_evo.budget.cost import Cap, Cost
from prefect_evo.budget.pool import Budget
from prefect_evo.coding_agents.base import Agent, EditRequest
from prefect_evo.errors import AgentFailure, CutShort, Failure, PevoError
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome
from prefect_evo.prompts import prompt
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.search.context import RunContext
from prefect_evo.search.edits import commit_edit, editing, fill_workspace
from prefect_evo.search.run_budget import baseline_of
from prefect_evo.search.stopping import turns_in
from prefect_evo.search.verdict import conclude, fail
from prefect_evo.study.records import Experiment, UsageRecord
from prefect_evo.suites.budget import counted
from prefect_evo.text import count, duration, listing, one_line
from prefect_evo.workspace.environment import expand
from prefect_evo.workspace.local import Workspace

_WORTH_A_TURN = 0.05
"""The part of its budget that must be left for an agent to be told to go on."""
_MOST_IDLE_TURNS = 2


@dataclass
class PlainAgent:
    """One of a study's equal and independent agents. Each turn is an experiment of its line."""

    context: RunContext
    agent: Agent
    label: str
    line: int
    among: int
    """Between how many agents the budget is divided."""

    def __post_init__(self) -> None:
        self._earlier = {one.id for one in self.turns()}
        self._cost_is_unknown = False

    def turns(self) -> list[Experiment]:
        return self.context.study.all(Experiment, line=self.line)

    def wants_turn(self) -> bool:
        """Raises a `PevoError` if it keeps failing, or if its budget cannot be kept."""
        turns, config = self.turns(), self.context.config
        latest = [one for one in turns if one.finished_at][-_MOST_IDLE_TURNS:]
        failed = [
            one for one in latest if one.outcome is Outcome.AGENT_FAILED and one.id not in self._earlier
        ]
        if len(failed) == _MOST_IDLE_TURNS:
            fix = f"see that it is installed and logged in; pevo logs {failed[-1].id} shows its output."
            raise PevoError(f"The agent failed twice in a row: {failed[-1].reason}", fix)
        cap = self._cap()
        if self._cost_is_unknown and not cap.is_default and (cap.tokens or not config.cost_metric):
            kind = "tokens" if cap.tokens else "dollars"
            cause = f"A budget in {kind} cannot be kept: the cost of {one_line(self.label, 80)} is unknown."
            raise PevoError(
                cause, f'have it write {{"{kind}": N}} to the file $PEVO_USAGE, or drop max_{kind}.'
            )
        if sum(one.outcome is Outcome.NO_CHANGE for one in latest) == _MOST_IDLE_TURNS:
            return False
        allowed = len(range(self.line - 1, config.search.experiments, self.among))
        return turns_in(turns) < allowed and cap.share_of(self._spent()) <= 1 - _WORTH_A_TURN

    def next_turn(self) -> Experiment:
        """Its parent is this agent's own latest win, so that no other agent's work decides its verdict."""
        study, last = self.context.study, self._last_with_files()
        parent = next((one for one in reversed(self.turns()) if one.status.is_win), study.find("baseline"))
        continues = last.id if last and last.id != parent.id else None
        return study.create(
            parent, agent=self.label, run=self.context.run, line=self.line, continues=continues
        )

    def within_budget(self) -> RunContext:
        """The run's context, with what is left of this agent's share as the whole budget."""
        budget = Budget(self._cap().less(self._spent()), folder=self.context.study.calls_folder)
        if not self.agent.keeps_budget and (usual := self._usual_turn(budget.cap)):
            budget.learn(self.agent.label, usual)
        return replace(self.context, budget=budget)

    def take_turn(self, context: RunContext, experiment: Experiment, seconds: float) -> Experiment:
        """Let it work for up to these seconds, and commit what it leaves, however its turn ends."""
        study, before = context.study, self._last_with_files() or context.study.find("baseline")
        failure: Failure | None = None
        try:
            workspace = self._workspace(experiment, before)
            try:
                self._work(context, experiment, workspace, seconds)
            except AgentFailure as error:
                failure = error
            experiment = self._commit(experiment, workspace)
        except Failure as error:
            return fail(study, experiment, error)
        if experiment.tree != before.tree:
            return experiment
        if failure and not isinstance(failure, CutShort):
            return fail(study, experiment, failure)
        return conclude(study, experiment, Outcome.NO_CHANGE, "no change: it left the files as they were")

    def _work(
        self, context: RunContext, experiment: Experiment, workspace: Workspace, seconds: float
    ) -> None:
        search = context.config.search
        if "agent_timeout" in search.model_fields_set:
            seconds = min(seconds, search.agent_timeout)
        left = self._in_words(context.budget.cap, seconds)
        brief, news = self._prompt(left, goes_on=False), self._prompt(left, goes_on=True)
        logs = context.study.evidence_dir(experiment.id, experiment.attempt)
        locations.write(logs / "brief.md", brief)
        with editing(context, experiment, brief, workspace, self.agent, news=news) as request:
            request.timeout = seconds
            _keep_apart(request)
            self.agent.metered_edit(request)
        self._cost_is_unknown = bool(context.budget.left_out)

    def _commit(self, experiment: Experiment, workspace: Workspace) -> Experiment:
        """Take only what it may edit. It hears no verdict, so a stray file would fail it for good."""
        study = self.context.study
        said = study.get(experiment.id).hypothesis  # Without one, a commit is named for its files.
        experiment, parent = commit_edit(study, experiment, workspace), study.get(experiment.parent)
        scope = self.context.scope(parent)
        tree = study.repo.with_files_of(experiment.sha, parent.sha, lambda path: bool(scope.refusal(path)))
        if tree == experiment.tree:
            return experiment
        return study.attach_commit(replace(experiment, hypothesis=said), tree)

    def _workspace(self, experiment: Experiment, last: Experiment) -> Workspace:
        """The same for all turns. If the cache has been emptied, it starts from the last turn's files."""
        study = self.context.study
        workspace = Workspace.made(
            self.context.spec, workspaces_dir(study.repo, study.name) / f"plain-{self.line}"
        )
        if not ((filled := workspace.scratch / "filled").exists() and any(workspace.path.iterdir())):
            logs = study.evidence_dir(experiment.id, experiment.attempt)
            fill_workspace(workspace, last.sha, logs, setup=not self.context.executor.remote)
            filled.touch()
        return workspace

    def _last_with_files(self) -> Experiment | None:
        return next((one for one in reversed(self.turns()) if one.commit), None)

    def _usual_turn(self, left: Cap) -> Cost | None:
        """What a turn that is cut off is charged: as much as the largest before it, if that much is left."""
        turns = {one.id for one in self.turns()}
        charges = (one for one in self.context.study.all(UsageRecord) if one.experiment in turns)
        costs = filter(left.can_count, (Cost.of(one.tokens, one.dollars) for one in charges))
        if not (largest := max(filter(None, costs), key=left.share_of, default=None)):
            return None
        over = max(1.0, left.share_of(largest))
        return Cost.of(int(largest.tokens / over), largest.dollars and largest.dollars / over)

    def _cap(self) -> Cap:
        whole = Cap.of(self.context.config.search.model_dump())
        tokens = whole.tokens and max(1, whole.tokens // self.among)
        return Cap(whole.dollars and whole.dollars / self.among, tokens, whole.is_default)

    def _spent(self) -> Cost:
        """Its own cost, and its part of what serves all agents, such as a probe or the benchmark's bill."""
        study = self.context.study
        lines = {one.id: one.line for one in study.experiments()}
        with study.transaction():
            charges, everything = study.all(UsageRecord), counted(study)
        of_agents = [(lines[one.experiment], one) for one in charges if one.experiment in lines]
        own = sum((Cost.of(one.tokens, one.dollars) for line, one in of_agents if line == self.line), Cost())
        tokens = everything.tokens - sum(one.tokens for _, one in of_agents)
        dollars = everything.known_dollars - sum(one.dollars or 0 for _, one in of_agents)
        return own + Cost.of(tokens // self.among, max(0.0, round(dollars, 9)) / self.among)

    def _in_words(self, cap: Cap, seconds: float) -> str:
        parts = [count(cap.tokens, "token")] if cap.tokens else []
        if cap.dollars and not cap.is_default:
            parts.append(f"{cap.dollars:.2f} dollars")
        return listing([*parts, duration(seconds)])

    def _prompt(self, left: str, *, goes_on: bool) -> str:
        config, study = self.context.config, self.context.study
        toolset = self.agent.toolset(config)
        text = prompt(
            "plain-agent",
            config=config,
            goes_on=goes_on,
            left=left,
            keeps_behaviour=baseline_of(study).should_keep_behaviour(config),
            toolset=toolset,
            runs_elsewhere=toolset == "pevo" or is_remote(config.search.backend) or bool(config.gpus),
            benchmark=expand(config.benchmark),
            gates=[expand(gate.command) for gate in config.gates],
        )
        return mask(text)


def _keep_apart(request: EditRequest) -> None:
    """Take away what an experiment's agent gets of the study, and give it a scratch folder of its own."""
    (scratch := request.workspace.scratch / "own").mkdir(exist_ok=True)
    request.is_experiment, request.history_folder, request.shared_folder = False, None, scratch
    request.variables |= {"PEVO_HISTORY": "", "PEVO_SCRATCH": str(scratch)}
