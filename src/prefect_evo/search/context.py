"""What the experiments of one run share."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from prefect_evo.budget.pool import Account, Budget
from prefect_evo.change_size import ChangeSize, size_of
from prefect_evo.coding_agents.question import Question
from prefect_evo.config.schema import Gate, StudyConfig
from prefect_evo.evaluation.artifacts import CHECKPOINT
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import EXPERIMENT, TRY
from prefect_evo.evaluation.plan import design_of
from prefect_evo.evaluation.purposes import REUSABLE
from prefect_evo.evaluation.values import EvaluationRequest, Revision, Sample
from prefect_evo.execution.executor import Executor, LocalExecutor
from prefect_evo.prompts import prompt
from prefect_evo.scope import Scope
from prefect_evo.search.consent import require_agreement
from prefect_evo.search.epochs import EpochSpec
from prefect_evo.search.noise import noise_of
from prefect_evo.search.places import Places
from prefect_evo.search.run_budget import RunShares, account_in
from prefect_evo.search.written_probes import written_probes
from prefect_evo.stats.design import Sampler
from prefect_evo.study.records import Experiment, Measurement, NodeGate
from prefect_evo.study.store import Study
from prefect_evo.workspace.spec import StudySpec


def gates_below(study: Study, config: StudyConfig, parent: Experiment) -> list[Gate]:
    """The study's gates, then those added at `parent` and above it. One on a baseline outlasts its epoch."""
    if not (added := study.all(NodeGate)):
        return config.gates
    above = {step.id for step in (*study.path_to(parent), *study.all(Experiment, parent=None))}
    inherited = (gate for gate in added if gate.experiment in above)
    return [*config.gates, *(Gate.model_validate(gate, from_attributes=True) for gate in inherited)]


def resume_key(experiment: Experiment) -> str:
    return f"{experiment.id} {experiment.attempt} {experiment.commit}"


@dataclass(frozen=True)
class RunContext:
    """The study, its settings and the executor. Steering a run gives it a new context."""

    study: Study
    epoch: EpochSpec
    seed: int
    budget: Budget
    run: int | None = None
    """The run's number. Manual work has none."""
    executor: Executor = field(default_factory=LocalExecutor)
    edit_seconds: list[float] = field(default_factory=list)
    """How long each edit of this run has taken."""
    shares: RunShares = field(default_factory=RunShares)
    editing: Places = field(default_factory=Places)
    measuring: Places = field(default_factory=Places)

    @property
    def spec(self) -> StudySpec:
        return self.epoch.spec

    @property
    def config(self) -> StudyConfig:
        return self.epoch.spec.config

    @property
    def usual_edit_seconds(self) -> float | None:
        return median(self.edit_seconds[-25:]) if self.edit_seconds else None

    def seed_for(self, *labels: object) -> str:
        """A seed that depends on the run's seed and the labels alone, not on what ran first."""
        return repr((self.seed, *labels))

    def rng(self, *labels: object) -> random.Random:
        return random.Random(self.seed_for(*labels))

    def gates(self, parent: Experiment) -> list[Gate]:
        return gates_below(self.study, self.config, parent)

    def scope(self, parent: Experiment) -> Scope:
        if (gates := self.gates(parent)) == self.config.gates:
            return self.epoch.scope
        return Scope(self.study.repo, self.epoch.base, self.config, gates)

    def request(
        self, candidate: Experiment, parent: Experiment | None = None, stages: Sequence[str] = EXPERIMENT
    ) -> EvaluationRequest:
        """The request that evaluates an experiment against its parent, or against another."""
        parent = parent or self.study.get(candidate.parent)
        epoch = self.study.epoch()
        if stages == TRY:  # A try gives the same figure for noise as the brief.
            parent = replace(parent, spread=noise_of(self.study, self.config, parent).spread)
        calibration = Calibration.of(epoch)
        calibration.multi_machine |= self.executor.remote
        model, above = calibration.benchmark, dict[str, Revision]()
        reuses = model.curve_spread is not None or design_of(self.config, model).sampler is Sampler.STORED
        compares = "compare" in stages
        if "checks" in stages:
            above["baseline"] = self._revision(self.study.get(epoch.baseline), with_size=compares)
            above["kept"] = self._revision(self.study.last_kept(parent), with_size=compares)
        require_agreement(self.study)  # A pull may come during work by hand.
        return EvaluationRequest.of(
            calibration.applied_to(self.spec),
            stages,
            self._revision(candidate, with_size=compares),
            self.study.evidence_dir(candidate.id, candidate.attempt),
            parent=self._revision(parent, with_runs=reuses and compares, with_size=compares),
            whole_gain=self.gain_of(parent),
            gates=self.gates(parent),
            probes=written_probes(self.study, self.config) if "probe" in stages else (),
            calibration=calibration,
            attempt=candidate.attempt,
            base=epoch.base,
            may_defer=stages == EXPERIMENT,
            seed=self.seed_for(candidate.id, candidate.attempt, parent.id, candidate.tree),
            edit_seconds=self.usual_edit_seconds,
            resume_key=resume_key(candidate) if stages == EXPERIMENT else "",
            **above,
        )

    def gain_of(self, win: Experiment) -> float:
        """Over the baseline, in the score's unit."""
        start = self.study.find("baseline").normalized_score
        return self.study.epoch().objective.gain(win.normalized_score or 0, start or 0)

    def size_of(self, experiment: Experiment) -> ChangeSize:
        """That of its whole change from the baseline."""
        return size_of(self.study.repo, self.study.epoch().base, experiment.sha)

    def _revision(
        self, experiment: Experiment, *, with_runs: bool = False, with_size: bool = False
    ) -> Revision:
        known: dict[str, Any] = {}
        if with_size and experiment.commit:
            known["size"] = self.size_of(experiment)
        if with_runs:
            known["runs"] = tuple(
                Sample(run.score, run.metrics, run.tasks, seed=run.seed, curve=[(x, y) for x, y in run.curve])
                for run in self.study.newest(Measurement, 60, subject=experiment.id)
                if run.score is not None
                and run.purpose in REUSABLE
                and (run.experiment != experiment.id or run.attempt == experiment.attempt)
            )
        if self.config.warm_start and experiment.parent:
            above = self.study.get(experiment.parent)
            known["checkpoint"] = self.study.evidence_dir(above.id, above.attempt) / CHECKPOINT
        return Revision.of(experiment).model_copy(update=known)

    def account(self, purpose: str) -> Account:
        return account_in(self.study, self.budget, self.run, purpose)

    def question(self, role: str, request: str, log: Path, purpose: str) -> Question:
        """A question within the run's limits, to whoever plays a role of `agents/`."""
        search, spend = self.config.search, self.account(purpose)
        return Question(prompt(role), request, log, search.agent_timeout, spend, effort=search.effort)

    def may_spend(self) -> bool:
        return self.budget.may_spend()
