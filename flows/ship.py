"""The ship flow, which turns a win in the tree into a branch that is ready to merge."""

from functools import partial
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.core.backends import open_executor
from prefect_evo.core.errors import Interrupted
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.project import find_repo
from prefect_evo.core.report.events import title
from prefect_evo.core.report.summary import caveats_on_path
from prefect_evo.core.ship.delivery import ShipOptions, check_options
from prefect_evo.core.ship.evaluator import ShipEvaluator, settings_of
from prefect_evo.core.ship.rebase import Rebased, commits_for, rebase
from prefect_evo.core.ship.result import ShipResult, deliver_result
from prefect_evo.core.ship.trim import MOST_TRIALS, Hunks, Trimmed, without_pieces, without_steps
from prefect_evo.core.study.records import Experiment
from prefect_evo.core.study.store import Study, find_study
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import CLEANUP_HOOKS, folder_of, masked_flow, obeying_cancel, untagged
from prefect_evo.tasks.evaluation import as_tasks
from prefect_evo.tasks.study import does_as_well


@masked_flow(name="ship", **CLEANUP_HOOKS)
def ship(
    repo: str,
    *,
    study: str | None = None,
    experiment: str = "best",
    branch: str | None = None,
    onto: str = "HEAD",
    keep_all: bool = False,
    trim: bool = False,
    patch: str | None = None,
    push: str | None = None,
    pull_request: bool = False,
) -> dict[str, Any] | State[Any]:
    """Apply a win to the branch as it is now, drop steps that it does not need, and measure it again.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
        experiment: A kept experiment, such as exp-0007.
        branch: The name of the new branch. If empty, pevo/STUDY-EXPERIMENT.
        onto: The branch or commit that it is meant for.
        keep_all: Drop nothing.
        trim: Drop single files and lines too. What no gate or benchmark covers may go, though it is needed.
        patch: Write this file, and make no branch.
        push: Push the branch to this remote.
        pull_request: Push it, and open a pull request with gh.
    """
    options, found = (
        ShipOptions(experiment, branch, onto, patch, push, pull_request),
        find_repo(folder_of(repo)),
    )
    try:
        with (
            find_study(found, study) as opened,
            supervised(),
            obeying_cancel(),
            untagged(),
        ):
            win, commit = check_options(opened, options)
            name_run(f"{title(opened)}, ship {win.id}")
            rebased = rebase(opened, win, commit)
            with open_executor(found, settings_of(opened)) as executor:
                evaluator = ShipEvaluator(opened, win, commit, executor, as_tasks)
                result = _prove(opened, win, rebased, evaluator, keep_all, trim)
            view = deliver_result(opened, options, result)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. Nothing was changed.")
    create_markdown_artifact(view["text"], description="The text for a pull request")
    return view


def _prove(
    study: Study, win: Experiment, rebased: Rebased, evaluator: ShipEvaluator, keep_all: bool, trim: bool
) -> ShipResult:
    """Evaluate the win on the branch, leave out what it does not need, and measure the gain."""
    progress.info(f"Measuring {win.id} on it.")
    chosen = evaluator.against_branch(rebased.tree, "The whole change")
    if chosen.evaluation.outcome is not Outcome.BETTER:
        raise evaluator.no_gain(chosen.evaluation)
    caveats, trimmed = caveats_on_path(study, win), Trimmed(rebased.tree)
    test = partial(does_as_well, evaluator, chosen.revision)
    if trim and not keep_all:
        trimmed = without_pieces(Hunks(study.repo, rebased.onto, rebased.tree), test)
    elif not keep_all:
        trimmed = without_steps(study, rebased, test)
    if trimmed.exhausted:
        caveats.append(
            f"Only {MOST_TRIALS} of its pieces were tried, so it may hold more that is not needed."
        )
    if trimmed.dropped:
        lean = evaluator.against_branch(trimmed.tree, "What is left")
        if lean.evaluation.outcome is Outcome.BETTER:
            chosen = lean
        else:
            trimmed = Trimmed(rebased.tree)
            caveats.append(
                f"Nothing was left out: what remained did not prove itself ({lean.evaluation.reason})."
            )
    closing, held = evaluator.final(chosen.revision), chosen.revision.holdout
    if not closing.final or closing.final.gain <= 0:
        raise evaluator.no_gain(closing)
    return ShipResult(
        win,
        rebased.onto,
        *commits_for(study, rebased, chosen.tree),
        evaluator.logs,
        closing.final,
        noisy=closing.calibration.benchmark.noisy,
        unit=closing.calibration.benchmark.unit,
        gates=[gate.name for gate in chosen.evaluation.gates],
        holdout=None if held is None else {"baseline": evaluator.branch.holdout, "score": held},
        dropped=trimmed.dropped,
        caveats=[*caveats, *(f"When it was shipped, {caveat}." for caveat in chosen.evaluation.caveats)],
    )
