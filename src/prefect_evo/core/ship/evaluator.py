"""Evaluating for one `pevo ship`. None of it enters the study, whose scores belong to another base."""

import itertools
import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from prefect_evo.core.agents.base import agent_from, verifier_spec
from prefect_evo.core.config.document import FILE_NAME
from prefect_evo.core.config.load import load_config
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError
from prefect_evo.core.evaluation.pipeline import COMMAND, EXPERIMENT, FINAL, TRIM, Driver, run_all
from prefect_evo.core.evaluation.values import Evaluation, EvaluationRequest, Revision
from prefect_evo.core.execution.executor import Executor
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.search.baseline import evaluate_base
from prefect_evo.core.search.context import gates_below
from prefect_evo.core.search.epochs import resolve_epoch
from prefect_evo.core.search.verifier import Verification
from prefect_evo.core.search.written_probes import written_probes
from prefect_evo.core.ship.rebase import base_first
from prefect_evo.core.study.records import Experiment, UsageRecord
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import one_line

_DESCRIBE_MACHINE = """uname -sm
sed -n '/^model name/{s/[^:]*: //p;q;}' /proc/cpuinfo 2>/dev/null || sysctl -n machdep.cpu.brand_string
echo "$(getconf _NPROCESSORS_ONLN) cores"
"""


def settings_of(study: Study) -> StudyConfig:
    """The study's settings: those of pevo.toml or, on a branch that has none, those of its epoch."""
    if (study.repo.root / FILE_NAME).exists():
        return load_config(study.repo.root, study.name)
    return StudyConfig.model_validate(study.epoch().config)


class Evaluated(NamedTuple):
    """A tree on the target branch, with its evaluation."""

    tree: str
    revision: Revision
    evaluation: Evaluation


class ShipEvaluator:
    """Evaluates versions of a win on the target branch, which it first measures as a baseline."""

    def __init__(self, study: Study, win: Experiment, onto: str, executor: Executor, driver: Driver) -> None:
        config = settings_of(study).model_copy(update={"check": False})
        epoch = resolve_epoch(study.repo, config, tip=onto)
        self.logs = study.folder / "ships" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        try:
            base = evaluate_base(epoch, executor, "branch", self.logs / "branch", quiet=True)
        except PevoError as error:
            raise PevoError(
                f"The branch as it is now cannot be measured, so nothing was changed. {error.cause}",
                f"{base_first(study, win, onto) or error.fix} pevo ship --as-is does not measure.",
            ) from None
        self.branch = Revision(id="branch", commit=onto, **base.figures())
        self._win, self._executor, self._driver = win, executor, driver
        self._spec, self._calibration = base.calibration.applied_to(epoch.spec), base.calibration
        self._gates = gates_below(study, config, study.get(win.parent))
        self._study, self._scope, self._numbers = study, epoch.scope, itertools.count(1)
        self.verifier = verifier_spec(config)

    def against_branch(self, tree: str, name: str, *, verify: bool = False) -> Evaluated:
        """Give a tree the verdict of an experiment, with the branch as its parent."""
        revision = self._revision(tree, name)
        evaluation = self._evaluate(EXPERIMENT, revision, self.branch)
        if verify and self.verifier and evaluation.outcome is Outcome.BETTER:
            study, request = self._study, self._request(EXPERIMENT, revision, self.branch)

            def spend(tokens: int, dollars: float | None) -> None:
                study.add(UsageRecord(0, "ship", tokens, dollars))

            reading = Verification(
                agent_from(self.verifier), study, self._scope, self._executor, request, spend
            )
            ideas = "\n".join(map(study.idea_of, study.path_to(self._win)[1:]))
            evaluation = evaluation.with_result(reading.run(ideas, evaluation))
        return Evaluated(
            tree, Revision(id=revision.id, commit=revision.commit, **evaluation.figures()), evaluation
        )

    def does_as_well(self, whole: Revision, tree: str, lacking: str) -> bool:
        """Whether a tree passes and scores no worse than the whole change, so that losses cannot add up."""
        gain = abs((whole.normalized_score or 0) - (self.branch.normalized_score or 0))
        return self._evaluate(
            TRIM, self._revision(tree, f"Without {lacking}"), whole, whole_gain=gain
        ).verdict.passed

    def final(self, revision: Revision) -> Evaluation:
        return self._evaluate(FINAL, revision, self.branch)

    def machine(self) -> str:
        """The system, the processor and the number of cores where measuring happens."""
        found = self._evaluate(COMMAND, self.branch, self.branch, command=_DESCRIBE_MACHINE)
        return ", ".join(one_line(line, 80) for line in found.results[-1].detail.splitlines()[:3] if line)

    def no_gain(self, evaluation: Evaluation) -> PevoError:
        reason = evaluation.reason or "fresh runs show none"
        why = (
            f"it does not pass: {reason}" if evaluation.outcome.is_failure else f"its gain is gone: {reason}"
        )
        return PevoError(
            f"{self._win.id} was not shipped, and nothing was changed. On the branch as it is now, {why}.",
            f"see the logs in {self.logs}. pevo optimize --follow HEAD searches on from the new code, "
            "and pevo ship --as-is takes it without measuring.",
        )

    def _revision(self, tree: str, name: str) -> Revision:
        return Revision(
            id=f"ship-{next(self._numbers)}",
            commit=self._spec.repo.commit(tree, self.branch.commit, f"{name}\n"),
        )

    def _request(
        self, stages: Sequence[str], candidate: Revision, parent: Revision, **more: Any
    ) -> EvaluationRequest:
        more |= {
            "probes": written_probes(self._study, self._spec.config),
            "parent": parent,
            "gates": self._gates,
            "calibration": self._calibration,
            "seed": uuid.uuid4().hex,
        }
        return EvaluationRequest.of(self._spec, stages, candidate, self.logs / candidate.id, **more)

    def _evaluate(
        self, stages: Sequence[str], candidate: Revision, parent: Revision, **more: Any
    ) -> Evaluation:
        request = self._request(stages, candidate, parent, **more)
        evaluation = self._executor.evaluate(request, self._driver if stages == EXPERIMENT else run_all)
        self._calibration = evaluation.calibration
        return evaluation
