"""What a plug-in or a flow of your own needs. docs/extending.md shows how to use it."""

import uuid
from pathlib import Path

from prefect_evo.backends.providers.base import Provider
from prefect_evo.backends.sandbox.provider import Connection, CreateRequest
from prefect_evo.coding_agents.base import Agent, EditRequest
from prefect_evo.coding_agents.question import Question
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import Search
from prefect_evo.errors import AgentFailure, Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import EXPERIMENT, StageContext
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.execution.executor import Backend
from prefect_evo.outcome import Outcome
from prefect_evo.paths import user_path
from prefect_evo.repo.project import find_repo
from prefect_evo.scores.reading import Case
from prefect_evo.search.context import gates_below
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.search.strategies import Candidate
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import one_line
from prefect_evo.workspace.spec import StudySpec

__all__ = [
    "Agent",
    "AgentFailure",
    "Backend",
    "Candidate",
    "Case",
    "Connection",
    "CreateRequest",
    "EditRequest",
    "Evaluation",
    "EvaluationRequest",
    "Experiment",
    "Failure",
    "Outcome",
    "PevoError",
    "Provider",
    "Question",
    "Revision",
    "Search",
    "StageContext",
    "StageResult",
    "StudySpec",
    "evaluation_request",
    "load_study",
]


def load_study(repo: str | Path, name: str | None = None) -> StudySpec:
    """A study's settings, with what its workspaces are built from. `name` defaults to the current study."""
    found = find_repo(user_path(repo))
    config = load_config(found.root, name)
    with Study(found, config.name) as study:
        return resolve_epoch(found, config, study, allow_dirty=True).spec


def evaluation_request(
    spec: StudySpec, ref: str = "HEAD", parent: Experiment | None = None
) -> EvaluationRequest:
    """A request to evaluate a git ref: alone or, with a kept experiment as `parent`, against that.

    Its logs go into the study's folder. Nothing of it enters the study's tree.
    """
    if not (commit := spec.repo.resolve(f"{ref}^{{commit}}")):
        raise PevoError(f"{one_line(ref, 80)!r} names no commit.", "give a branch, a tag or a commit.")
    candidate, name = Revision(id=commit[:10], commit=commit), uuid.uuid4().hex
    with Study(spec.repo, spec.config.name) as study:
        logs = study.folder / "requests" / name
        request = EvaluationRequest.of(spec, EXPERIMENT, candidate, logs, seed=name)
        if not parent:
            return request
        is_stale = resolve_epoch(spec.repo, spec.config, study, allow_dirty=True).new_epoch
        if is_stale or not parent.status.is_win or parent.epoch != study.epoch().number:
            raise PevoError(
                f"{parent.id} is no kept experiment that was measured with these settings.",
                "take one from select_frontier, once pevo optimize or pevo new has measured the baseline.",
            )
        return request.but(
            parent=Revision.of(parent),
            baseline=Revision.of(study.find("baseline")),
            gates=tuple(gates_below(study, spec.config, parent)),
            calibration=Calibration.of(study.epoch()),
        )
