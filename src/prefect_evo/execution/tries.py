"""An agent's own runs of unfinished work: `pevo try`, `pevo exec` and the like. They count for nothing."""

import contextlib
import difflib
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from prefect_evo.config.schema import HIDDEN
from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import (
    BENCHMARK,
    COMMAND,
    COMMAND_LOG,
    GATES,
    PROFILE,
    TRY,
    evaluate_in,
)
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.execution.refusals import ignored_sources, require_admissible, require_committable
from prefect_evo.leaks.edits import secret_failure
from prefect_evo.paths import is_source, within
from prefect_evo.process.confine import can_confine
from prefect_evo.profiling.text import describe_function, describe_profile, functions_named
from prefect_evo.scope import Scope
from prefect_evo.study.records import Measurement
from prefect_evo.text import format_number, listing, tail
from prefect_evo.workspace.local import Workspace

LONGEST_OUTPUT = 12_000
_FILE = "draft.json"
_OLD_BUILD = (
    "Set-up has not run here since your edit, so build first if the command needs that. pevo try does."
)
_HELD_BACK = {
    "spec": {"config": {*HIDDEN, "search", "llm"}},
    "parent": {"holdout", "runs"},
    "calibration": {"holdout", "seeds", "probe_seeds"},
    "seed": True,
}


class TryRequest(BaseModel):
    """What an agent asks for. With nothing set, that is a run of the gates."""

    benchmark: bool = False
    gates: bool = True
    command: str | None = None
    both: bool = False
    """Whether the command runs on the parent's code too."""
    seconds: float | None = Field(None, gt=0)
    """A shorter limit for the command than the study's."""
    profile: bool = False
    function: str = ""
    """The function to profile by line."""
    diff: bool = False
    undo: list[str] | None = None
    note: str | None = None


class TryResult(BaseModel):
    code: int
    report: str = ""
    runs: list[Measurement] = Field([], exclude=True)
    """The benchmark's, which may cost money."""


class TryContext(BaseModel):
    """What `pevo try` needs. It lies beside the workspace, so that a confined agent needs no store."""

    request: EvaluationRequest
    relayed: bool = False
    """Whether the agent must ask the run's try server, which is outside the agent's own sandbox."""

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
    """Evaluate a workspace's files as they are: in place, or as a commit where that would measure others."""
    try:
        commit = workspace.draft_commit() if executor.remote else _if_built_anew(request)
    except Failure as failure:
        return Evaluation([StageResult.of(failure)], request.calibration)
    if commit and not request.spec.unseen:  # What the agent's workspace lacks, the other one must lack too.
        absent = tuple(path for path in workspace.unseen if not (workspace.path / path).exists())
        request = request.but(spec=replace(request.spec, unseen=absent))
    request = _unofficial(request, Revision(id=request.candidate.id, commit=commit))
    return executor.evaluate(request) if commit else evaluate_in(workspace, request)


def _if_built_anew(request: EvaluationRequest) -> str | None:
    """The draft, if what set-up has made for the agent may be out of date."""
    spec, known = request.spec, request.calibration
    if not (spec.config.setup and request.draft):
        return None
    changed = [one.path for one in spec.repo.changes(request.commits[0], request.draft)]
    if any(spec.is_setup_input(path) or not (is_source(path) or path in known.reached) for path in changed):
        return request.draft
    return None


def _has_old_build(request: EvaluationRequest, workspace: Workspace) -> bool:
    spec = request.spec
    if not (request.parent and spec.config.setup and (spec.built or spec.stale)):
        return False
    with contextlib.suppress(Failure):
        changes = spec.repo.changes(request.commits[0], workspace.snapshot().tree)
        return any(spec.is_setup_input(one.path) for one in changes)
    return False


def _with_draft(request: EvaluationRequest, workspace: Workspace) -> tuple[EvaluationRequest, str]:
    """The request with the files as a commit, and what that lacks. Raises the verdict's own refusals."""
    if not request.parent:
        return request, ""
    spec, parent, snapshot = request.spec, request.commits[0], workspace.snapshot()
    if snapshot.leaks:
        raise secret_failure(snapshot.leaks)
    require_committable(snapshot)
    draft = spec.repo.commit(snapshot.tree, None, "Unfinished work")
    scope = Scope(spec.repo, request.base or parent, spec.config, request.gates)
    require_admissible(spec.repo, scope, request.calibration.benchmark, parent, draft)
    lacking = ignored_sources(snapshot)
    if snapshot.left_out and not lacking:
        lacking = f"its commit leaves out {listing(snapshot.left_out)}, as binary, large or build output"
    return request.but(draft=draft), lacking


def run_try(
    executor: Executor,
    request: EvaluationRequest,
    workspace: Workspace,
    asked: TryRequest,
    logs: Path,
    *,
    confine: bool = False,
) -> TryResult:
    """Do what an agent asked for, and report on it. A command's output goes to `COMMAND_LOG` in `logs`.

    With `confine`, a command of the agent's own runs as with `confine = true`, if this machine can do that.
    """
    request = request.but(logs=logs)
    if asked.command:
        request = request.but(spec=replace(request.spec, unseen=workspace.unseen))
        request = _for_command(request, asked, confine=confine and not executor.remote)
        result = _run_command(executor, request, Workspace(request.spec, workspace.folder), both=asked.both)
        if not executor.remote and _has_old_build(request, workspace):
            result.report = f"{result.report}\n{_OLD_BUILD}".strip()
        return result
    measures = not (asked.profile or asked.diff or asked.undo is not None)
    if not (measures or request.parent):
        return TryResult(code=1, report="That needs a study with a baseline.")
    try:
        if measures:
            return _measure(executor, request, workspace, asked)
        if asked.profile:
            return _profile(executor, request.but(draft=workspace.draft_commit()), workspace, asked.function)
        start, repo = request.commits[0], request.spec.repo
        if asked.undo is not None:
            undone = listing(workspace.undo(start, asked.undo), 30)
            return TryResult(code=0, report=f"Undone: {undone}." if undone else "There was nothing to undo.")
        patch = repo.diff(start, workspace.snapshot().tree).decode(errors="replace")
        return TryResult(code=0, report=patch.rstrip("\n") or "Nothing has changed.")
    except Failure as failure:
        return _not_passing(StageResult.of(failure))


def _unofficial(request: EvaluationRequest, candidate: Revision) -> EvaluationRequest:
    repo, unseen = request.spec.repo, set(request.spec.unseen)
    if candidate.commit and unseen:  # So that they never reach another machine's workspace.
        hidden = (path for path in repo.files(candidate.commit) if within(path, unseen))
        candidate = candidate.model_copy(update={"commit": repo.commit_without(candidate.commit, hidden)})
    return request.but(candidate=candidate, purpose="edit", resume_key="")


def _not_passing(verdict: StageResult) -> TryResult:
    return TryResult(code=1, report=f"Not passing: {verdict.reason}.\n{verdict.detail}".strip())


def _measure(
    executor: Executor, request: EvaluationRequest, workspace: Workspace, asked: TryRequest
) -> TryResult:
    stages = (TRY if asked.gates else BENCHMARK) if asked.benchmark else GATES
    request, lacking = _with_draft(request, workspace)
    evaluation = evaluate_files(executor, request.but(stages=stages), workspace)
    result = _report_on(evaluation, request, asked)
    result.runs = [*evaluation.measurements]
    suites = request.calibration.suites.values()
    if request.draft and asked.gates and not result.code and any(suite.is_long for suite in suites):
        result.report += " Of a long gate, it may have run only the tests that reach your change."
    if lacking:
        result.report += f"\nThe verdict will be on other files than these: {lacking}."
    return result


def _report_on(evaluation: Evaluation, request: EvaluationRequest, asked: TryRequest) -> TryResult:
    if not evaluation.verdict.passed:
        return _not_passing(evaluation.verdict)
    if not asked.benchmark:
        return TryResult(code=0, report="The gates that come before the benchmark pass.")
    model = evaluation.calibration.benchmark
    said = f"Score {format_number(evaluation.score, model.unit)}"
    if asked.gates:
        said = f"The gates pass. {said}"
    if not request.parent:
        return TryResult(code=0, report=f"{said}, read from {model.source}.")
    said += f"; the parent has {format_number(request.parent.score, model.unit)}"
    said += f", and the goal is {request.spec.config.goal}."
    if model.noisy:
        spread = request.parent.spread or model.spread
        said += f" One run varies by about {format_number(spread, model.unit)}."
    if not asked.gates:
        output = (request.logs / evaluation.measurements[-1].log).read_text("utf-8", "replace")
        said = f"{tail(output, LONGEST_OUTPUT)}\n\n{said}".strip()
    return TryResult(code=0, report=said)


def _profile(
    executor: Executor, request: EvaluationRequest, workspace: Workspace, function: str
) -> TryResult:
    found = evaluate_files(executor, request.but(stages=PROFILE), workspace).profile
    if found.problem or not function:
        return TryResult(code=bool(found.problem), report=describe_profile(found))
    files = {one.file: workspace.path / one.file for one in functions_named(found, function)}
    inside = {name: file for name, file in files.items() if file.is_file() and file.resolve() == file}
    sources = {name: file.read_bytes() for name, file in inside.items()}
    return TryResult(code=0, report=describe_function(found, function, sources))


def _for_command(request: EvaluationRequest, asked: TryRequest, *, confine: bool) -> EvaluationRequest:
    spec, config = request.spec, request.spec.config
    is_confined = True if confine and can_confine() else config.confine
    limits = {"confine": is_confined, "timeout": min(config.timeout, asked.seconds or config.timeout)}
    spec = replace(spec, config=config.model_copy(update=limits))
    return request.but(spec=spec, stages=COMMAND, command=asked.command)


def _run_command(
    executor: Executor, request: EvaluationRequest, workspace: Workspace, *, both: bool
) -> TryResult:
    ours = request.but(logs=request.logs / "new") if both else request
    runs = [evaluate_files(executor, ours, workspace)]
    if both and request.parent:
        runs.append(executor.evaluate(_unofficial(request.but(logs=request.logs / "old"), request.parent)))
    for evaluation in runs:
        if not evaluation.verdict.passed:
            return _not_passing(evaluation.verdict)
    if not both:
        return TryResult(code=runs[0].results[-1].exit_code, report=runs[0].results[-1].reason)
    new = _output(request.logs / "new", runs[0])
    old = _output(request.logs / "old", runs[1]) if request.parent else new
    if old == new:
        return TryResult(code=0, report="Old and new code give the same:\n" + tail("\n".join(new), 2000))
    changes = "\n".join(difflib.unified_diff(old, new, "old code", "new code", lineterm=""))
    return TryResult(code=1, report=f"Old and new code differ:\n{changes[:LONGEST_OUTPUT]}")


def _output(logs: Path, evaluation: Evaluation) -> list[str]:
    """A command's lines and how it ended, less the number of its workspace, which tracebacks hold."""
    text, last = (logs / COMMAND_LOG).read_text("utf-8", "replace"), evaluation.results[-1]
    lines = re.sub(r"/(edit|hand|ship)-\d+/tree\b", "/.../tree", text).splitlines()
    return [*lines, f"(exit code {last.exit_code}) {last.reason}".strip()]
