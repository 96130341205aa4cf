"""Showing that what runs is the commit that is named: for each changed file, and for a parent."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import replace

from prefect_evo.errors import Failure
from prefect_evo.evaluation.breaking import damaged, runner_for, who_notices
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.values import Pair, StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.paths import INTERPRETED, is_source, is_test
from prefect_evo.repo.git import ABSENT
from prefect_evo.text import format_number, listing

_MOST_TRIALS = 8
_PROSE = (".md", ".rst", ".adoc")
_FAR, _ROUNDS = 0.25, 4
_PURPOSE = "own-code"
_SHARED = (
    "A build or a cache outside the workspace carries one commit's code into the other's run. "
    "Have it kept inside the workspace"
)


def own_code(context: StageContext) -> StageResult:
    """The stage that breaks each changed file once an epoch. One that set-up misses gets clean builds."""
    calibration = context.calibration
    for number, path in enumerate(untried_files(context)):
        if number < _MOST_TRIALS and _is_noticed(context, path):
            calibration.reached[path] = True
        else:
            calibration.stale += (path,)
    return StageResult()


def untried_files(context: StageContext) -> list[str]:
    """The changed files of which it is not known yet that a change reaches the benchmark."""
    spec, known, untried = context.request.spec, context.calibration, []
    for path in _changed(context):
        if path in known.reached or path in known.stale:
            continue
        if spec.is_setup_input(path) and not path.lower().endswith(spec.incremental):
            continue  # It gets a clean build in any case.
        if _is_costly(context) and path.lower().endswith(INTERPRETED) and not spec.is_setup_input(path):
            continue
        untried.append(path)
    return untried


def explain_tie(context: StageContext, tie: StageResult) -> StageResult:
    """Say so if the benchmark runs none of the changed files, which may mean that it runs another copy."""
    if not context.config.check or _is_costly(context) or len(context.request.commits) < 2:
        return tie
    reached, changed = context.calibration.reached, list(filter(is_source, _changed(context)))
    if not changed or len(changed) > _MOST_TRIALS:
        return tie
    for path in changed:
        if path not in reached:
            reached[path] = _is_noticed(context, path)
        if reached[path]:
            return tie
    said = f"the benchmark does not run {listing(changed, 3)}: it scores the same with that broken"
    advice = (
        "If it should, it runs another copy: have `setup` build or install this one, "
        "or put its folder in python_path."
    )
    return replace(tie, reason=f"{tie.reason}; {said}", detail=advice)


def require_own_scores(context: StageContext, pairs: Sequence[Pair]) -> None:
    """Stop the verdict if a side scores unlike itself, and the parent does so after each build of the other.

    A machine that has become slower moves the parent's score too, but whichever side was built last.
    """
    if _is_costly(context) or context.calibration.multi_machine or len(context.request.commits) < 2:
        return
    if not pairs:
        return
    first = next((one.score for one in context.evaluation.samples), None)
    ours, theirs = pairs[-1]
    if not (_is_unlike_parent(context, theirs.score) or _is_unlike(context, ours.score, first)):
        return
    for _ in range(_ROUNDS if context.baseline.noisy else 2):
        with context.blaming_parent():
            if _is_unlike_parent(context, _score_after_building(context, context.parent)):
                return
        _score_after_building(context, context.candidate)
        with context.blaming_parent():
            score = context.parent.sample(_PURPOSE, context.baseline, alone=True).score
        if not _is_unlike_parent(context, score):
            return
    parent, unit = context.parent_revision, context.baseline.unit
    scores = f"{format_number(score, unit)} in place of its own {format_number(parent.score, unit)}"
    reason = f"{parent.id} scores {scores} once {context.request.candidate.id} has run. {_SHARED}"
    raise Failure(Outcome.INFRASTRUCTURE, reason, fix="give each workspace its own build and cache folders.")


def _is_costly(context: StageContext) -> bool:
    return context.config.is_metered or bool(Plan.of(context.config, context.baseline))


def _changed(context: StageContext) -> list[str]:
    """A new file runs only through one that changed, and a deleted one brings a clean build."""
    changes = context.repo.changes(*context.request.commits)
    edited = (one.path for one in changes if ABSENT not in (one.old_mode, one.new_mode))
    return [path for path in edited if not (is_test(path) or path.lower().endswith(_PROSE))]


def _is_noticed(context: StageContext, path: str) -> bool:
    vars(context).pop("candidate", None)
    context.workspace.spec = replace(context.workspace.spec, stale=context.calibration.stale)
    if context.config.setup:
        with contextlib.suppress(Failure):  # The last build must be a sound one.
            runner_for(context, context.request.commits[0])
    score = None if _is_costly(context) else context.parent_revision.score
    return bool(who_notices(context, damaged(context, [path]), score))


def _is_unlike_parent(context: StageContext, score: float) -> bool:
    return _is_unlike(context, score, context.parent_revision.score)


def _is_unlike(context: StageContext, score: float, own: float | None) -> bool:
    model = context.baseline
    if own is None or model.same(score, own):
        return False
    return not model.noisy or abs(score - own) > max(6 * model.spread, _FAR * abs(own))


def _score_after_building(context: StageContext, side: CommandRunner) -> float:
    """Run a side whose sources look new to any tool that goes by their times."""
    paths = (f"./{one.path}" for one in context.repo.changes(*context.request.commits))
    workspace, log = side.workspace, context.request.logs / f"{_PURPOSE}.log"
    for command in filter(None, (f"touch -c {shlex.join(paths)}", context.config.setup)):
        with side.lane(alone=False):
            workspace.run(command, log)
    workspace.materialize(side.revision.commit or "", context.request.logs)
    return side.sample(_PURPOSE, context.baseline, alone=True).score
