"""Shipping a win as one branch: measured again on the branch as it is now, or as it is."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prefect_evo.backends.start import open_executor
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.evaluation.values import Revision
from prefect_evo.findings import Finding, State, awaits_whole_gate
from prefect_evo.inert import commit_message
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.repo.marks import without_marks
from prefect_evo.report.findings import LOOSE, review_of
from prefect_evo.scope import Scope
from prefect_evo.score_kind import seed_of
from prefect_evo.search.consent import require_agreement
from prefect_evo.ship.author import choose_agent, ship_account
from prefect_evo.ship.description import from_ideas
from prefect_evo.ship.evaluator import Evaluated, ShipEvaluator, not_shipped, require_in_scope, settings_of
from prefect_evo.ship.evidence import with_differences
from prefect_evo.ship.finishing import delivered, finish, require_confirmed, require_no_worse, steps_of
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.project_checks import OFF, ProjectChecks
from prefect_evo.ship.rebase import commits_for, own_commits, rebase, with_formatting
from prefect_evo.ship.result import ShipResult
from prefect_evo.ship.trim import MOST_TRIALS, Hunks, needless_pieces
from prefect_evo.study.records import FinalComparison
from prefect_evo.study.store import Study
from prefect_evo.text import tail
from prefect_evo.workspace.spec import StudySpec

Trial = Callable[[ShipEvaluator, Revision, str, str], bool]
"""`ShipEvaluator.does_as_well`, or a task around it."""


def ship_measured(
    study: Study, options: ShipOptions, driver: Driver = run_all, trial: Trial = ShipEvaluator.does_as_well
) -> ShipResult:
    """Apply the win to the branch, judge it there, and deliver it if fresh runs confirm its gain."""
    win, onto = check_options(study, options)
    require_agreement(study)
    repo, rebased = study.repo, rebase(study, win, onto)
    agent = choose_agent(study, options) if options.polish else None
    with open_executor(repo, settings_of(study)) as executor:
        evaluator = ShipEvaluator(study, win, onto, executor, driver, ship_account(study, options))
        progress.info(f"Judging {win.id} on the branch.")
        require_in_scope(study, win, evaluator.scope, onto, rebased.tree)
        judged = evaluator.against_branch(rebased.tree, "The whole change")
        evaluator.require_passing(judged.evaluation, judged.revision)
        dropped, notes = list[str](), list[str]()
        if evaluator.is_trade_off:
            notes.append(f"it was chosen from the trade-offs, and did not win: {win.reason}")
        if options.trim:
            judged, dropped = _trimmed(evaluator, Hunks(repo, onto, rebased.tree), judged, trial, notes)
        commit, steps = commits_for(study, rebased, judged.tree)
        finished = finish(evaluator, options, agent, judged, steps, notes)
    tree, description = finished.chosen.tree, finished.description
    if finished.result.polished or description.text:  # The steps no longer tell how it came about.
        trailers = dict.fromkeys(map(study.trailer, [*steps, win]))
        commit = repo.commit(
            tree, onto, commit_message(description.title, body=description.text, trailers=trailers)
        )
    removed = tail(repo.diff(rebased.tree, judged.tree, "-U1").decode(errors="replace"), 20_000)
    result = replace(
        finished.result, commit=with_formatting(study, commit, tree), dropped=dropped, removed=removed
    )
    return delivered(study, options, result, description, evaluator.logs)


def ship_as_it_is(study: Study, options: ShipOptions) -> ShipResult:
    """Deliver the win's own commits on the study's base, unless what is stored speaks against them."""
    win, _ = check_options(study, options)
    repo, config, (baseline, *steps) = study.repo, settings_of(study), study.path_to(win)
    require_in_scope(study, win, Scope(repo, baseline.sha, config), baseline.sha, win.sha)
    if awaits_whole_gate(win.findings):
        why = "The whole of a slow gate has not run on it."
        raise not_shipped(win, why, "leave out --as-is, and it does.")
    if stored := study.last(FinalComparison, experiment=win.id):
        require_confirmed(win, stored, study.epoch_of(win).unit)
    require_no_worse(study, win)
    tree = without_marks(repo, baseline.sha, repo.tree_of(win.sha))
    if options.formatter or options.hooks:  # They run with what the study's settings allow.
        require_agreement(study)
        spec = StudySpec(repo, config, (), ())
        with ProjectChecks(spec, baseline.sha, options.formatter or OFF, hooks=options.hooks) as checks:
            tree = checks.formatted(tree)
    result = ShipResult(
        **vars(review_of(study, win, [Finding(LOOSE, State.NOTE, "it was not measured again")])),
        experiment=win.id,
        onto=baseline.sha,
        commit=with_formatting(study, own_commits(study, win), tree),
        steps=steps_of(study, steps),
        seed=seed_of(win.figures),
    )
    result = with_differences(result, [one for step in steps for one in step.findings])
    description = from_ideas(study, baseline.sha, steps)
    return delivered(study, options, result, description, study.folder / "ships" / win.id)


def _trimmed(
    evaluator: ShipEvaluator, hunks: Hunks, whole: Evaluated, trial: Trial, notes: list[str]
) -> tuple[Evaluated, list[str]]:
    """What is left, and the pieces that were dropped. It adds to `notes` what it could not do."""
    if evaluator.is_trade_off or evaluator.spares_runs:
        notes.append("it was not trimmed, since that needs a gain that is measured again")
        return whole, []
    dropped, exhausted = needless_pieces(hunks, partial(trial, evaluator, whole.revision))
    if exhausted:
        notes.append(f"only {MOST_TRIALS} of its pieces were tried, so it may hold more that is not needed")
    if dropped:
        lean = evaluator.against_branch(hunks.without(dropped), "What is left", is_new=True)
        if lean.evaluation.outcome is Outcome.BETTER:
            return lean, sorted(map(str, dropped))
        notes.append(f"nothing was left out: what remained did not prove itself ({lean.evaluation.reason})")
    return whole, []
