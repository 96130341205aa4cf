"""Comparing two commits outside any study: `pevo compare`."""

import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.difference import Difference
from prefect_evo.evaluation.pipeline import CALIBRATION, DIFFERENCE, PROFILE
from prefect_evo.evaluation.profile import is_worth_profiling
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision
from prefect_evo.execution.executor import Executor
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.search.baseline import describe_baseline, describe_failure
from prefect_evo.search.epochs import resolve_epoch


class Comparer:
    """Measures commits against an old one, which it calibrates once."""

    def __init__(self, repo: Repo, config: StudyConfig, old: str, executor: Executor, logs: Path) -> None:
        # It is not known what set-up builds from, so any change makes it run again.
        changes = {"check": False, "setup_inputs": ["**"], "holdout": None, "screen": None, "probe": None}
        spec = resolve_epoch(repo, config.model_copy(update=changes), tip=old).spec
        first = Revision(id="old", commit=old)
        request = EvaluationRequest.of(spec, CALIBRATION, first, logs, seed=uuid.uuid4().hex)
        base = _passed("old", executor.evaluate(request.but(gates=())))
        base.calibration.multi_machine = executor.remote
        for line in describe_baseline(base):
            progress.info(line.replace("The baseline", "The old commit", 1))
        parent = Revision(id="old", commit=old, **base.figures())
        self.old, self._executor = old, executor
        self._request = request.but(stages=DIFFERENCE, calibration=base.calibration, parent=parent)

    def compare(self, new: str) -> dict[str, Any]:
        """Returns what `--json` prints."""
        request = self._request.but(candidate=Revision(id="new", commit=new))
        difference = _passed("new", self._executor.evaluate(request)).find(Difference)
        assert difference
        return {"old": self.old, "new": new, "goal": request.spec.config.goal, **asdict(difference)}

    def profile(self, commit: str) -> Profile:
        if not is_worth_profiling(self._request.spec.config, self._request.calibration.benchmark):
            return Profile(problem="the score is neither a speed nor memory")
        request = self._request.but(stages=PROFILE, candidate=Revision(id="new", commit=commit), parent=None)
        return self._executor.evaluate(request).profile


def _passed(side: str, evaluation: Evaluation) -> Evaluation:
    if (verdict := evaluation.verdict).passed:
        return evaluation
    raise PevoError(
        f"The {side} commit could not be measured: {describe_failure(verdict)}",
        verdict.fix or "commands run in a clean checkout: commit what they need, or give --setup and --link.",
    )
