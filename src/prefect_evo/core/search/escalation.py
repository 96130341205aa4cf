"""The workshop of an experiment that goes to ultracode. Its scores only choose what is then measured."""

from dataclasses import replace
from functools import partial

from prefect_evo.core.errors import Failure
from prefect_evo.core.machines.base import Machine
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.measure.trial import Trial
from prefect_evo.core.models.excerpts import excerpts
from prefect_evo.core.scope.review import review_changes
from prefect_evo.core.search.assignment import ExperimentAssignment
from prefect_evo.core.search.proposal import prepare_workspace
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import ending, figure
from prefect_evo.core.ultra.records import Check, Turn
from prefect_evo.core.ultra.workshop import Hand, Workshop
from prefect_evo.core.workspace.slots import lease_slot


class Escalation(Workshop):
    def __init__(self, run: LiveRun, experiment: Experiment) -> None:
        self._run, self._experiment = run, experiment
        self._parent = run.study.get(experiment.parent)
        self._scope = run.scope(self._parent)
        self.repo, self.base = run.study.repo, str(self._parent.commit)
        self.before = Check(None, "", (0,))

    def briefing(self) -> dict[str, str]:
        return {
            "Code": excerpts(self.repo, self.base, self._scope.editable_files, self._run.config.aim, 12_000)
        }

    def edit(self, turn: Turn, hand: Hand) -> tuple[str, str]:
        run, experiment = self._run, self._experiment
        with lease_slot(run.plan.site, "edit") as workspace:
            prepare_workspace(run, replace(experiment, commit=turn.start), workspace, setup=True)
            assignment = ExperimentAssignment(
                run, experiment, f"{turn.role}\n{turn.request}", workspace, lambda: True
            )
            assignment.log = turn.log
            with assignment.within_reach():
                hand(assignment)
            commit = self.repo.commit(workspace.snapshot().tree, self.base, f"{assignment.hypothesis}\n")
        self.repo.pin(f"{run.study.name}/{experiment.id}.{turn.slug}", commit)
        return assignment.hypothesis, commit

    def check(self, turn: Turn, commit: str) -> Check:
        try:
            review_changes(self.repo, self._scope, self.base, commit)
            job = self._run.job(replace(self._experiment, commit=commit), self._parent)
            job = replace(job, logs=job.logs / turn.slug)
            evidence = self._run.machines.run(replace(job.errand, name=""), partial(_screen, job))
            if evidence.failure:
                raise evidence.failure
        except Failure as failure:
            return Check(False, f"{failure}\n{ending(failure.detail)}", (-1,))
        report = (
            f"The gates pass. One run scored {figure(evidence.score)}, against {figure(self._parent.score)}."
        )
        return Check(True, report, (1, self._run.config.sign * (evidence.score or 0)))


def _screen(job: Job, machine: Machine) -> Evidence:
    trial = Trial(job, machine)
    with trial.step():
        trial.look()
    return trial.evidence
