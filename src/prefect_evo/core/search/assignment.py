"""The assignment of one experiment."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.machines.relay import relaying
from prefect_evo.core.machines.visits import Answer, Visit, pay_visit
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.search.proposal import edit_label
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.workspace.workspace import Workspace


class ExperimentAssignment(Assignment):
    def __init__(
        self,
        run: LiveRun,
        experiment: Experiment,
        brief: str,
        workspace: Workspace,
        relief: Callable[[], bool],
    ) -> None:
        """`relief` says whether another agent is free to work."""
        parent = run.study.get(experiment.parent)
        log = run.study.evidence_dir(experiment.id, experiment.attempt) / "agent.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(
            workspace,
            brief,
            run.config.aim,
            run.scope(parent),
            run.config.search.agent_timeout,
            log,
            label=edit_label(experiment),
            variables={"PEVO_EXPERIMENT": experiment.id, "PEVO_ATTEMPT": str(experiment.attempt)},
            hypothesis=experiment.hypothesis,
        )
        self.run = run
        self.experiment = experiment
        self._relief = relief
        self._draft = Draft.of(run.job(experiment, parent))
        self._draft.relayed = run.machines.remote

    def announce(self, hypothesis: str) -> None:
        """Siblings see it at once."""
        before = self.hypothesis
        super().announce(hypothesis)
        if self.hypothesis != before:
            self.run.study.update(self.experiment, hypothesis=self.hypothesis)

    def may_spend(self) -> bool:
        return not self.run.rules.budget_spent()

    def should_give_way(self) -> bool:
        return self.run.rules.asked_to_stop or self._relief()

    def spend(self, tokens: int, dollars: float | None) -> None:
        self.run.spend(self.experiment.id, tokens, dollars)

    def attempt(self, *, benchmark: bool) -> tuple[bool, str]:
        answer = self.visit(Visit(benchmark=benchmark), self.workspace.scratch / "try")
        return answer.code == 0, answer.report

    def visit(self, visit: Visit, logs: Path) -> Answer:
        return pay_visit(self.run.machines, self._draft, self.workspace, visit, logs)

    def within_reach(self) -> AbstractContextManager[object]:
        """While this lasts, the agent's `pevo try` and `pevo exec` get to the machines that measure."""
        return relaying(self.workspace, self.visit) if self.run.machines.remote else nullcontext()

    def offer_try(self) -> None:
        self._draft.save(self.workspace)
