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
from prefect_evo.search.baseline import describe_baseline
from prefect_evo.search.epochs import resolve_epoch


def compare_commits(
    repo: Repo, config: StudyConfig, old: str, new: str, executor: Executor, logs: Path
) -> dict[str, Any]:
    """Calibrate on the old commit, and measure the new one against it. Returns what `--json` prints."""
    # It is not known what set-up builds from, so any change makes it run again.
    config = config.model_copy(
        update={"check": False, "setup_inputs": ["**"], **dict.fromkeys(("holdout", "screen", "probe"))}
    )
    spec = resolve_epoch(repo, config, tip=old).spec
    request = EvaluationRequest.of(
        spec, CALIBRATION, Revision(id="old", commit=old), logs, seed=uuid.uuid4().hex
    )
    base = _passed("old", executor.evaluate(request.but(gates=())))
    base.calibration.multi_machine = executor.remote
    for line in describe_baseline(base):
        progress.info(line.replace("The baseline", "The old commit", 1))
    parent = Revision(id="old", commit=old, **base.figures())
    sides = {"candidate": Revision(id="new", commit=new), "parent": parent}
    evaluation = _passed(
        "new", executor.evaluate(request.but(stages=DIFFERENCE, calibration=base.calibration, **sides))
    )
    difference = evaluation.find(Difference)
    assert difference
    return {"old": old, "new": new, "goal": config.goal, **asdict(difference)}


def _passed(side: str, evaluation: Evaluation) -> Evaluation:
    if (verdict := evaluation.verdict).passed:
        return evaluation
    output = f"\nThe end of its output:\n{verdict.detail}" if verdict.detail else ""
    raise PevoError(
        f"The {side} commit could not be measured: {verdict.reason}.{output}",
        verdict.fix or "commands run in a clean checkout: commit what they need, or give --setup and --link.",
    )
