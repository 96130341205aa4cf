"""An agent's edit: where it starts, what the agent is handed, and how it becomes a commit."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from prefect_evo.coding_agents.base import Agent, EditRequest, TuningHistory
from prefect_evo.errors import AgentFailure, Failure, PevoError
from prefect_evo.evaluation.pipeline import TRY
from prefect_evo.evaluation.suites import Suite
from prefect_evo.execution.refusals import ignored_sources, require_committable
from prefect_evo.execution.tries import TryContext, TryRequest, TryResult, run_try
from prefect_evo.execution.try_server import serving_tries
from prefect_evo.findings import Finding, State
from prefect_evo.hooks.secrets import MASK
from prefect_evo.leaks.edits import secret_failure
from prefect_evo.leaks.find import scrubbed
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.repo.git import between_collections
from prefect_evo.scope import files_with_masks
from prefect_evo.search import scratch
from prefect_evo.search.context import RunContext
from prefect_evo.search.conversations import turn_in
from prefect_evo.search.history import write_history
from prefect_evo.search.lines import continued_start, why_not_continue
from prefect_evo.search.loading import load_edit
from prefect_evo.search.run_budget import record_usage, runs_left
from prefect_evo.search.verdict import COMMIT_CHECK, SECRETS_CHECK, conclude, fail, files_in_conflict
from prefect_evo.steering.directives import LONGEST, add_note
from prefect_evo.study.records import Experiment, ExperimentPhase, GateResult, Merge
from prefect_evo.study.store import Study
from prefect_evo.text import listing
from prefect_evo.workspace.files import emptied
from prefect_evo.workspace.local import Workspace

_OF_AN_ATTEMPT = ("commit", "tree", "score", "normalized_score", "findings")
"""The fields that committing a repair replaces."""


def edit_label(experiment: Experiment) -> str:
    """A name for one attempt that is unique even among repositories that stood at the same path."""
    return f"{experiment.id} {experiment.attempt} {experiment.created_at}"


def starting_commit(study: Study, experiment: Experiment) -> str:
    """The agent starts from a failed attempt, an unfinished edit, a merge's conflicts, or the parent."""
    if experiment.continues and not experiment.commit:
        return continued_start(study, experiment)[0]
    merge = study.last(Merge, experiment=experiment.id)
    return experiment.commit or (merge and merge.start) or study.get(experiment.parent).sha


def fill_workspace(workspace: Workspace, commit: str, logs: Path, *, setup: bool) -> None:
    """Put a commit into an agent's workspace. A set-up that fails is left out: it may need the repair."""
    try:
        workspace.materialize(commit, logs, setup=setup)
    except Failure:
        workspace.materialize(commit, logs, setup=False)


@contextlib.contextmanager
def editing(
    context: RunContext,
    experiment: Experiment,
    brief: str,
    workspace: Workspace,
    agent: Agent,
    *,
    news: str = "",
) -> Iterator[EditRequest]:
    """Yield the request for an agent. While the block lasts, `pevo try` and the like work in its folder.

    An agent that goes on with its line's conversation is told `news` in place of the brief.
    """
    study, parent, search = context.study, context.study.get(experiment.parent), context.config.search
    trying = context.request(experiment, parent, TRY)
    trying.logs.mkdir(parents=True, exist_ok=True)
    scope = context.scope(parent)
    workspace.conceal(scope.held_out_with)
    workspace.mask_secrets()
    TryContext(request=trying, relayed=agent.reads_brief).save(workspace)
    has_shell = agent.toolset(context.config) == "shell"

    if experiment.attempt == 1 and experiment.next_step is not None:  # From an edit that a crash took.
        study.update(experiment, next_step=None)

    def run(asked: TryRequest, logs: Path) -> TryResult:
        left = runs_left(study, context.config, context.run)
        if (asked.benchmark or asked.profile) and left is not None and left <= 2 * len(study.unfinished()):
            return TryResult(code=1, report="The runs of the benchmark that are left are kept for verdicts.")
        if asked.needs_store:
            return _answer_from_store(context, experiment, workspace, asked)
        if asked.measures and (refusal := _refusal_to_come(study, experiment, workspace)):
            return TryResult(code=1, report=f"Not passing: {refusal}.")
        result = run_try(context.executor, trying, workspace, asked, logs, confine=not has_shell)
        record_usage(study, result.runs, context.run)
        result.report = "\n".join(filter(None, [result.report, scratch.size_warning(study)]))
        return result

    folder = write_history(study, parent) if agent.reads_brief else None
    gates = study.all(GateResult, experiment=parent.id, attempt=parent.attempt)
    history = TuningHistory(
        Objective(context.config.goal),
        parent,
        origin=lambda: [step for step in study.path_to(parent) if not step.constants][-1],
        tried=study.tuned,
        rng=context.rng("tune", experiment.id),
        reserve=lambda values: study.update(experiment, constants=values),
    )
    with contextlib.ExitStack() as stack:
        conversation = stack.enter_context(turn_in(study, experiment.line, agent.label))
        if agent.reads_brief:
            scratch.make_folder(study)
            stack.callback(scratch.trim, study)
            stack.enter_context(serving_tries(workspace, run))
        yield EditRequest(
            workspace=workspace,
            brief=brief,
            objective=context.config.aim,
            scope=scope,
            timeout=search.agent_timeout,
            log=trying.logs / "agent.log",
            spend=context.account(experiment.id),
            run_try=lambda asked: run(asked, emptied(workspace.scratch / "try")),
            variables=_variables(context, experiment) | {"PEVO_HISTORY": str(folder or "")},
            label=edit_label(experiment),
            history=history,
            history_folder=folder,
            shared_folder=scratch.scratch_dir(study) if agent.reads_brief else None,
            conversation=conversation,
            news=news,
            usual_seconds=trying.edit_seconds,
            try_seconds=trying.calibration.benchmark.seconds + sum(map(_seconds_to_try, gates)),
            on_hypothesis=lambda said: study.update(experiment, hypothesis=said),
            hypothesis=experiment.hypothesis,
        )


def _variables(context: RunContext, experiment: Experiment) -> dict[str, str]:
    variables = {
        "PEVO_STUDY": context.study.name,
        "PEVO_EXPERIMENT": experiment.id,
        "PEVO_ATTEMPT": str(experiment.attempt),
        "PEVO_SCRATCH": str(scratch.scratch_dir(context.study)),
    }
    if experiment.line is not None:
        variables["PEVO_LINE"] = str(experiment.line)
    if most := context.budget.cap.tokens:
        variables["PEVO_TOKENS_LEFT"] = str(max(0, most - context.budget.spent().tokens))
    return variables


def _refusal_to_come(study: Study, experiment: Experiment, workspace: Workspace) -> str:
    """What the verdict would refuse these files for, of the reasons that only the store knows."""
    may_hold_masks = study.last(Experiment, outcome=Outcome.HOLDS_SECRET)
    if not (may_hold_masks or study.last(Merge, experiment=experiment.id)):
        return ""
    with contextlib.suppress(Failure):  # The try itself reports that.
        draft = workspace.draft_commit()
        if paths := files_in_conflict(study, replace(experiment, commit=draft)):
            return f"conflict markers remain in {listing(paths)}"
        if may_hold_masks:
            return _masks_left(study, study.get(experiment.parent).sha, draft)
    return ""


def _masks_left(study: Study, parent: str, commit: str) -> str:
    paths = files_with_masks(study.repo, parent, commit)
    return f"{listing(paths)} still has {MASK} in place of a secret" if paths else ""


def _answer_from_store(
    context: RunContext, experiment: Experiment, workspace: Workspace, asked: TryRequest
) -> TryResult:
    """`pevo note`, `pevo continue` and `pevo undo --to`."""
    study = context.study
    try:
        if asked.note is not None:
            add_note(study, asked.note, experiment.id, by_agent=True)
            return TryResult(code=0, report="Noted. Later briefs will hold it.")
        if asked.load is not None:
            scope = context.scope(study.get(experiment.parent))
            return TryResult(code=0, report=load_edit(study, workspace, scope, asked.load, asked.undo or ()))
        _ask_to_continue(context, study.get(experiment.id), (asked.next_step or "").strip())
        return TryResult(code=0, report="Your next experiment starts from this edit, whatever it scores.")
    except PevoError as error:
        return TryResult(code=1, report=str(error))


def _ask_to_continue(context: RunContext, experiment: Experiment, next_step: str) -> None:
    if len(next_step) > LONGEST:
        fix = f"give at most {LONGEST}, and keep the rest in $PEVO_SCRATCH."
        raise PevoError(f"The next step has {len(next_step)} characters.", fix)
    if refusal := why_not_continue(context.study, experiment):
        raise PevoError(
            refusal, "say with pevo note what you found. pevo undo --to can load this edit later."
        )
    context.study.update(experiment, next_step=next_step)


def _seconds_to_try(gate: GateResult) -> float:
    return min(gate.seconds, Suite(seconds=gate.seconds).part_seconds)


def has_edit(study: Study, experiment: Experiment, workspace: Workspace) -> bool:
    """Whether the agent has changed any file that it was given."""
    with contextlib.suppress(Failure):
        return workspace.snapshot().tree != study.repo.tree_of(starting_commit(study, experiment))
    return False


def commit_edit(study: Study, experiment: Experiment, workspace: Workspace) -> Experiment:
    """Commit the workspace's files on the parent. Raises a `Failure` if no commit can hold the edit."""
    before, findings = study.get(experiment.id), []
    may_hold_masks = study.last(Experiment, outcome=Outcome.HOLDS_SECRET)
    snapshot, experiment = between_collections(
        study.repo, lambda: (taken := workspace.snapshot(), study.attach_commit(before, taken.tree))
    )
    if snapshot.left_out:
        said = f"its commit leaves out {listing(snapshot.left_out)}, as binary, large or build output"
        findings.append(Finding(COMMIT_CHECK, State.NOTE, said, step=experiment.id))
        progress.warning(f"{experiment.id}  {said}. To keep such a file, name it in `edit`.")
    if said := ignored_sources(snapshot):
        findings.append(Finding(COMMIT_CHECK, State.NOTE, said, step=experiment.id))
        progress.warning(f"{experiment.id}  {said}.")
    if snapshot.leaks:
        said = secret_failure(snapshot.leaks).reason
        findings.append(Finding(SECRETS_CHECK, State.FAILED, said, step=experiment.id))
        # A key that only the scanner knows was not masked while the agent worked.
        experiment = study.update(experiment, hypothesis=experiment.hypothesis)
        for log in study.evidence_dir(experiment.id, experiment.attempt).rglob("*.log"):
            log.write_bytes(scrubbed(log.read_bytes()))
    elif may_hold_masks and (said := _masks_left(study, f"{experiment.sha}^", experiment.sha)):
        findings.append(Finding(SECRETS_CHECK, State.FAILED, said, step=experiment.id))
    if findings != experiment.findings:
        experiment = study.update(experiment, findings=findings)
    require_committable(snapshot)
    return experiment


def after_edit(study: Study, before: Experiment, failure: Failure | None) -> Experiment:
    """The experiment once its agent has ended. After a fruitless repair, the first attempt stands."""
    edited = study.get(before.id)
    if before.phase is ExperimentPhase.REPAIRING and before.outcome:
        unchanged = edited.tree in (before.tree, study.get(before.parent).tree)
        if unchanged or isinstance(failure, AgentFailure):
            study.repo.pin(f"{study.name}/{before.id}", before.sha)
            first = {name: getattr(before, name) for name in _OF_AN_ATTEMPT}
            return conclude(study, before, before.outcome, before.reason, **first)
    return fail(study, edited, failure) if failure else edited
