"""Escalation: after a stall, one experiment is proposed by ultracode."""

from dataclasses import replace
from typing import NamedTuple

from prefect_evo.coding_agents.base import Agent, agent_from, can_answer
from prefect_evo.coding_agents.excerpts import excerpts
from prefect_evo.config.load import load_preferences
from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import TRY
from prefect_evo.inert import commit_message
from prefect_evo.objective import Objective
from prefect_evo.scope import review_changes
from prefect_evo.search.context import RunContext
from prefect_evo.search.edits import editing, fill_workspace
from prefect_evo.search.profiles import profile_text
from prefect_evo.study.records import Experiment
from prefect_evo.text import format_number, tail
from prefect_evo.ultracode.records import AgentCall, CheckResult, UltraConfig
from prefect_evo.ultracode.settings import assign_roles
from prefect_evo.ultracode.team import AgentTeam, EditFunction, SolverEnv
from prefect_evo.workspace.local import lease_slot


class Escalation(NamedTuple):
    team: AgentTeam
    config: UltraConfig


def escalation_for(context: RunContext) -> Escalation | None:
    """The run's team for ultracode. Only a model or a host that the user lets edit can be in it."""
    config = context.config
    spec = next(filter(can_answer, config.agents), None)
    if not (config.search.escalate and config.search.stall and spec):
        return None
    roles, lead = assign_roles(load_preferences(context.study.repo.root, config), spec, {}), agent_from(spec)
    team = AgentTeam(lead, [*map(agent_from, roles.solvers)], lead)
    return Escalation(team, roles.config)


class StudyEnv(SolverEnv):
    """The solvers' environment inside a study. Its scores only choose what is then evaluated."""

    def __init__(self, context: RunContext, experiment: Experiment, lead: Agent) -> None:
        self._context, self._experiment, self._lead = context, experiment, lead
        self._parent = context.study.get(experiment.parent)
        self._scope = context.scope(self._parent)
        self.repo, self.base = context.study.repo, self._parent.sha
        self.before = CheckResult(None, "", (0,))

    def briefing(self) -> dict[str, str]:
        files, config = self._scope.visible(self._scope.editable_files), self._context.config
        hints = "\n".join([config.aim, profile_text(self._context.study, self._parent), config.benchmark])
        return {"Code": excerpts(self.repo, self.base, files, hints, 12_000)}

    def edit(self, call: AgentCall, editor: EditFunction) -> tuple[str, str]:
        context, experiment = self._context, self._experiment
        start, brief = call.start or self.base, f"{call.role}\n{call.request}"
        with lease_slot(context.spec, "edit") as workspace:
            fill_workspace(workspace, start, call.log.parent, setup=not context.executor.remote)
            with editing(context, experiment, brief, workspace, self._lead) as request:
                request.log, request.should_give_way = call.log, lambda: True
                editor(request)
            commit = self.commit(call, workspace.snapshot(), commit_message(request.hypothesis))
        self.repo.pin(f"{context.study.name}/{experiment.id}.{call.slug}", commit)
        return request.hypothesis, commit

    def check(self, call: AgentCall, commit: str) -> CheckResult:
        try:
            review_changes(self.repo, self._scope, self.base, commit)
        except Failure as failure:
            return CheckResult(False, f"{failure}\n{tail(failure.detail)}", (-1,))
        request = self._context.request(replace(self._experiment, commit=commit), self._parent, TRY)
        evaluation = self._context.executor.evaluate(request.but(logs=request.logs / call.slug))
        if not (verdict := evaluation.verdict).passed:
            return CheckResult(False, f"{verdict.reason}\n{tail(verdict.detail)}", (-1,))
        scores = f"{format_number(evaluation.score)}, against {format_number(self._parent.score)}"
        merit = Objective(self._context.config.goal).merit(evaluation.score or 0)
        return CheckResult(True, f"The gates pass. One run scored {scores}.", (1, merit))
