"""The ship flow, which turns a win in the tree into a branch that is ready to merge."""

from functools import partial
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.backends.start import open_executor
from prefect_evo.errors import Interrupted
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.flows._clone import in_clone
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import (
    CLEANUP_HOOKS,
    folder_of,
    masked_flow,
    obeying_cancel,
    untagged,
)
from prefect_evo.outcome import Outcome
from prefect_evo.process.supervisor import supervised
from prefect_evo.progress import progress
from prefect_evo.repo.project import find_repo
from prefect_evo.report.events import title
from prefect_evo.report.summary import final_test_view
from prefect_evo.ship.delivery import ShipOptions, check_options
from prefect_evo.ship.evaluator import ShipEvaluator, settings_of
from prefect_evo.ship.evidence import evidence_of
from prefect_evo.ship.formatting import formatted
from prefect_evo.ship.rebase import Rebased, commits_for, rebase
from prefect_evo.ship.result import ShipResult, caveats_to_ship, deliver_result, with_formatting
from prefect_evo.ship.trim import MOST_TRIALS, Hunks, Trimmed, without_pieces, without_steps
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.study.store import Study, find_study
from prefect_evo.tasks.evaluation import as_tasks
from prefect_evo.tasks.study import does_as_well
from prefect_evo.text import tail


@masked_flow(name="ship", **CLEANUP_HOOKS)
@in_clone(push="origin")  # A branch in the clone would vanish with it.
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
    formatter: str | None = None,
    hooks: bool = False,
    update: bool = False,
) -> dict[str, Any] | State[Any]:
    """Apply a win to the branch as it is now, drop steps that it does not need, and measure it again.

    Args:
        repo: The absolute path of the repository on the machine that runs the flow, or its git URL.
        study: The study's name, if it is not the current one.
        experiment: A kept experiment such as exp-0007, or one on the trade-off front.
        branch: The name of the new branch. If empty, pevo/STUDY-EXPERIMENT.
        onto: The branch or commit that it is meant for.
        keep_all: Drop nothing.
        trim: Drop single files and lines too. What no gate or benchmark covers may go, though it is needed.
        patch: Write this file, and make no branch.
        push: Push the branch to this remote.
        pull_request: Push it, and open a pull request with gh.
        formatter: A command that formats the code, or auto for the repository's own.
        hooks: Run the repository's pre-commit hooks on the change.
        update: Keep one branch, pevo/STUDY, and one pull request, and replace what they hold.
    """
    options, found = (
        ShipOptions(experiment, branch, onto, patch, push, pull_request, formatter, hooks, update),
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
                result = _prove(opened, win, rebased, evaluator, options, keep_all, trim)
            view = deliver_result(opened, options, result)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. Nothing was changed.")
    create_markdown_artifact(view["text"], description="The text for a pull request")
    return view


def _prove(
    study: Study,
    win: Experiment,
    rebased: Rebased,
    evaluator: ShipEvaluator,
    options: ShipOptions,
    keep_all: bool,
    trim: bool,
) -> ShipResult:
    """Evaluate the win on the branch, leave out what it does not need, and measure the gain."""
    progress.info(f"Measuring {win.id} on it.")
    chosen = evaluator.against_branch(rebased.tree, "The whole change")
    if not chosen.evaluation.verdict.passed:
        raise evaluator.no_gain(chosen.evaluation)
    caveats, trimmed = list[str](), Trimmed(rebased.tree)
    if evaluator.is_trade_off:
        caveats.append(f"It was chosen from the trade-offs, and did not win: {win.reason}.")
    if evaluator.stored:
        caveats.append("Its figures are the study's own, since runs are costly and the files are the same.")
    if trim and (evaluator.is_trade_off or evaluator.stored):
        caveats.append("It was not trimmed, since that needs a gain that is measured again.")
    keep_all |= evaluator.is_trade_off or bool(evaluator.stored) or (evaluator.is_costly and not trim)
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
        lean = evaluator.against_branch(trimmed.tree, "What is left", verify=trim)
        if lean.evaluation.outcome is Outcome.BETTER:
            chosen = lean
        else:
            trimmed = Trimmed(rebased.tree)
            caveats.append(
                f"Nothing was left out: what remained did not prove itself ({lean.evaluation.reason})."
            )
    commit, steps = commits_for(study, rebased, chosen.tree)
    removed = study.repo.diff(rebased.tree, chosen.tree, "-U1") if trim else b""
    tree = formatted(study.repo, rebased.onto, chosen.tree, options.formatter, hooks=options.hooks)
    if tree != chosen.tree:
        chosen = evaluator.against_branch(tree, "Formatted")
        if not chosen.evaluation.verdict.passed:
            raise evaluator.no_gain(chosen.evaluation)
    closing, held = evaluator.final(chosen.revision), chosen.revision.holdout
    may_be_level = evaluator.is_trade_off or settings_of(study).tie_break
    if not closing.final or (closing.final.gain <= 0 and not may_be_level):
        raise evaluator.no_gain(closing)
    known = Calibration.model_validate(study.all(Epoch, number=win.epoch)[0].calibration)
    evidence = evidence_of(settings_of(study), known, chosen.evaluation, closing, evaluator.machine())
    evidence.not_checked += ["the diff, since there is no model to be the verifier"] * (
        not evaluator.verifier
    )
    return ShipResult(
        win,
        rebased.onto,
        with_formatting(study, commit, tree),
        steps,
        evaluator.logs,
        closing.final,
        noisy=closing.calibration.benchmark.noisy,
        unit=closing.calibration.benchmark.unit,
        gates=[gate.name for gate in chosen.evaluation.gates],
        holdout=None if held is None else {"baseline": evaluator.branch.holdout, "score": held},
        dropped=trimmed.dropped,
        caveats=[*caveats_to_ship(study, win, chosen.evaluation), *caveats],
        evidence=evidence,
        final_test=final_test_view(study, win) if settings_of(study).final_test else None,
        removed=tail(removed.decode(errors="replace"), 20_000),
    )
