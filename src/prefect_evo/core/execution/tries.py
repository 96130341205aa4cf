"""An agent's own runs of unfinished work: `pevo try` and `pevo exec`. They count for nothing."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, model_validator

from prefect_evo.core.errors import Failure
from prefect_evo.core.evaluation.pipeline import COMMAND, GATES, TRY, evaluate_in
from prefect_evo.core.evaluation.values import Evaluation, EvaluationRequest, Resources, Revision, StageResult
from prefect_evo.core.execution.executor import Executor
from prefect_evo.core.text import format_number
from prefect_evo.core.workspace.local import Workspace

_FILE = "draft.json"
_HELD_BACK = {
    "spec": {"config": {"holdout", "search", "llm"}},
    "parent": {"holdout"},
    "calibration": {"holdout"},
}


class TryRequest(BaseModel):
    command: str | None = None
    """Without one, the gates run."""
    benchmark: bool = False


class TryResult(BaseModel):
    code: int
    report: str = ""


class TryContext(BaseModel):
    """What `pevo try` needs. It lies beside the workspace, so that a confined agent needs no store."""

    request: EvaluationRequest
    relayed: bool = False
    """Whether the agent must ask the run's try server, because measuring is on another machine."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_3(cls, old: Any) -> Any:
        """Read the file of a manual workspace that was opened before store format 4."""
        if "site" not in old:
            return old
        model = {**old["ruler"], "shape": old["ruler"]}
        request = {"spec": old["site"], "stages": (), "gates": old["gates"], "logs": "."}
        sides = {"candidate": {"id": old["experiment"]}, "parent": {"id": "", "score": old["parent_score"]}}
        return {"request": request | sides | {"calibration": {"benchmark": model, "tests": old["tests"]}}}

    def save(self, workspace: Workspace) -> None:
        text = self.model_dump_json(exclude={"request": _HELD_BACK})  # type: ignore[arg-type]
        (workspace.folder / _FILE).write_text(text, encoding="utf-8")

    @classmethod
    def around(cls, folder: Path) -> tuple["TryContext", Workspace] | None:
        for tree in (folder, *folder.parents):
            if tree.name == "tree" and (file := tree.parent / _FILE).is_file():
                context = cls.model_validate(json.loads(file.read_bytes()))
                spec = context.request.spec
                if "PEVO_CONFINED" in os.environ:  # Already inside the agent's confinement.
                    spec = replace(spec, config=spec.config.model_copy(update={"confine": False}), links=())
                return context, Workspace(spec, tree.parent)
        return None


def evaluate_files(executor: Executor, request: EvaluationRequest, workspace: Workspace) -> Evaluation:
    """Evaluate a workspace's files as they are: in place, or as a commit if the executor is remote."""
    try:
        commit = workspace.draft_commit() if executor.remote else None
    except Failure as failure:
        return Evaluation([StageResult.of(failure)], request.calibration)
    request = request.but(
        candidate=Revision(id=request.candidate.id, commit=commit),
        resources=Resources(purpose="edit", lanes=request.spec.config.lanes),
        resume_key="",
    )
    return executor.evaluate(request) if commit else evaluate_in(workspace, request)


def run_try(
    executor: Executor, request: EvaluationRequest, workspace: Workspace, asked: TryRequest, logs: Path
) -> TryResult:
    """Do what an agent asked for, and report on it. A command's output goes to `COMMAND_LOG` in `logs`."""
    stages = COMMAND if asked.command else TRY if asked.benchmark else GATES
    evaluation = evaluate_files(
        executor, request.but(stages=stages, logs=logs, command=asked.command or ""), workspace
    )
    if not (verdict := evaluation.verdict).passed:
        return TryResult(code=1, report=f"Not passing: {verdict.reason}.\n{verdict.detail}".strip())
    if asked.command:
        return TryResult(code=evaluation.results[-1].exit_code, report=evaluation.results[-1].reason)
    if not asked.benchmark:
        return TryResult(code=0, report="The gates that come before the benchmark pass.")
    model = evaluation.calibration.benchmark
    said = f"The gates pass. Score {format_number(evaluation.score, model.unit)}"
    if not request.parent:
        return TryResult(code=0, report=f"{said}, read from {model.source}.")
    noise = f" One run varies by about {format_number(model.spread, model.unit)}." if model.noisy else ""
    against = (
        f"the parent has {format_number(request.parent.score, model.unit)}, "
        f"and the goal is {request.spec.config.goal}"
    )
    return TryResult(code=0, report=f"{said}; {against}.{noise}")
