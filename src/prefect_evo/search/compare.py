"""Comparing two commits outside any study: `pevo compare`."""

import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.difference import Difference
from prefect_evo.evaluation.pipeline import CALIBRATION, DIFFERENCE
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision
from prefect_evo.execution.executor import Executor
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.search.baseline import describe_baseline, describe_failure
from prefect_evo.search.epochs import resolve_epoch


def compare_commits(
    repo: Repo, config: StudyConfig, old: str, new: str, executor: Executor, logs: Path
) -> dict[str, Any]:
    """Calibrate on the old commit, and measure the new one against it. Returns what `--json` prints."""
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
    sides = {"candidate": Revision(id="new", commit=new), "parent": parent}
    request = request.but(stages=DIFFERENCE, calibration=base.calibration, **sides)
    difference = _passed("new", executor.evaluate(request)).find(Difference)
    assert difference
    return {"old": old, "new": new, "goal": config.goal, **asdict(difference)}


def _passed(side: str, evaluation: Evaluation) -> Evaluation:
    if (verdict := evaluation.verdict).passed:
        return evaluation
    raise PevoError(
        f"The {side} commit could not be measured: {describe_failure(verdict)}",
        verdict.fix or "commands run in a clean checkout: commit what they need, or give --setup and --link.",
    )
