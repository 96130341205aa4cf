"""Measuring for one shipment. None of it enters the study, whose scores belong to another base."""

import time
import uuid
from dataclasses import replace

from prefect_evo.core.config.document import FILE_NAME
from prefect_evo.core.config.load import load_config
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError
from prefect_evo.core.machines.base import Machines
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.search.epochs import examine_base
from prefect_evo.core.search.gates import gates_below
from prefect_evo.core.search.plan import make_plan
from prefect_evo.core.ship.placing import base_first
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.store.study import Study


def settings_of(study: Study) -> StudyConfig:
    """The checkout may be on a branch that has no pevo.toml."""
    if (study.repo.root / FILE_NAME).exists():
        return load_config(study.repo.root, study.name)
    return StudyConfig.model_validate(study.epoch().config)


class Dock:
    def __init__(self, study: Study, experiment: Experiment, onto: str, machines: Machines) -> None:
        """Measures `onto` as a baseline."""
        config = settings_of(study).model_copy(update={"check": False})
        plan = make_plan(study.repo, config, None, tip=onto)
        self.machines, self._repo, self._onto = machines, study.repo, onto
        self.logs = study.folder / "ships" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self._gates = gates_below(study, config, study.get(experiment.parent))
        try:
            evidence = examine_base(plan, machines, "branch", self.logs / "branch", quiet=True)
        except PevoError as error:
            raise PevoError(
                f"The branch as it is now cannot be measured, so nothing was changed. {error.cause}",
                f"{base_first(study, experiment, onto) or error.fix} pevo ship --as-is does not measure.",
            ) from None
        self._calibration = evidence.calibration
        self._site = replace(plan.site, built=evidence.calibration.built)
        self.branch = Experiment("branch", 0, 0, None, commit=onto, **evidence.figures())
        self._jobs = 0

    def job(self, name: str, tree: str, parent: Experiment) -> Job:
        self._jobs += 1
        commit = self._repo.commit(tree, self._onto, f"{name}\n")
        candidate = Experiment(
            f"ship-{self._jobs}", 0, 0, parent.id, hypothesis=name, commit=commit, tree=tree
        )
        logs = self.logs / candidate.id
        return Job(self._site, candidate, parent, self._gates, self._calibration, logs, uuid.uuid4().hex)

    def measured(self, job: Job, evidence: Evidence) -> Experiment:
        self._calibration = evidence.calibration
        return replace(job.candidate, **evidence.figures())


def no_gain(experiment: Experiment, evidence: Evidence, dock: Dock) -> PevoError:
    why = (
        f"it does not pass: {evidence.failure}"
        if evidence.failure
        else f"its gain is gone: {evidence.reason}"
    )
    return PevoError(
        f"{experiment.id} was not shipped, and nothing was changed. On the branch as it is now, {why}.",
        f"see the logs in {dock.logs}. pevo optimize --follow HEAD searches on from the new code, "
        "and pevo ship --as-is takes it without measuring.",
    )
