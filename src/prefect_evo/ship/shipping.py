"""Shipping a win: measured again on the branch as it is now, or as it is."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from prefect_evo.backends.start import open_executor
from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.evaluation.values import Evaluation, Revision
from prefect_evo.findings import BEHAVIOUR, GAIN, Finding, State, awaits_whole_gate, having
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.report.findings import LOOSE, review_of
from prefect_evo.report.format import from_to
from prefect_evo.report.status import comparison_from, gain_in
from prefect_evo.report.summary import FinalTestView
from prefect_evo.scope import Scope, review_changes
from prefect_evo.search.consent import require_agreement
from prefect_evo.ship.delivery import deliver, publish
from prefect_evo.ship.evaluator import Evaluated, ShipEvaluator, settings_of
from prefect_evo.ship.formatting import formatted
from prefect_evo.ship.leaks import require_no_secret
from prefect_evo.ship.marks import without_marks
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.rebase import commits_for, own_commits, rebase, with_formatting
from prefect_evo.ship.result import RESULT, Change, Probed, ShipResult, Step, pull_request_text
from prefect_evo.ship.trim import MOST_TRIALS, Hunks, needless_pieces
from prefect_evo.study.records import Epoch, Experiment, FinalComparison, FinalTest, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import sentence, tail
from prefect_evo.workspace.spec import StudySpec

Trial = Callable[[ShipEvaluator, Revision, str, str], bool]
"""`ShipEvaluator.does_as_well`, or a task around it."""


def ship_measured(
    study: Study, options: ShipOptions, driver: Driver = run_all, trial: Trial = ShipEvaluator.does_as_well
) -> ShipResult:
    """Apply the win to the branch, judge it there, and deliver it if fresh runs confirm its gain."""
    win, onto = check_options(study, options)
    require_agreement(study)
    repo, config, rebased = study.repo, settings_of(study), rebase(study, win, onto)
    with open_executor(repo, config) as executor:
        evaluator = ShipEvaluator(study, win, onto, executor, driver)
        progress.info(f"Measuring {win.id} on it.")
        chosen = _passing(evaluator, rebased.tree, "The whole change")
        dropped, notes = list[str](), list[str]()
        if evaluator.is_trade_off:
            notes.append(f"it was chosen from the trade-offs, and did not win: {win.reason}")
        if evaluator.stored:
            notes += ["the study's own figures were used, since runs are costly and the files are the same"]
        if options.trim:
            chosen, dropped = _trimmed(evaluator, Hunks(repo, onto, rebased.tree), chosen, trial, notes)
        commit, steps = commits_for(study, rebased, chosen.tree)
        removed = repo.diff(rebased.tree, chosen.tree, "-U1").decode(errors="replace")
        tree = formatted(
            StudySpec(repo, config, (), ()), onto, chosen.tree, options.formatter, hooks=options.hooks
        )
        if tree != chosen.tree:
            chosen = _passing(evaluator, tree, "Formatted")
        closing = evaluator.final(chosen.revision)
        if not closing.final:
            raise evaluator.no_gain(closing)
        if not evaluator.is_trade_off:
            _require_confirmed(win, closing.final, closing.calibration.benchmark.unit)
        if closing.final_test or evaluator.stored:
            _require_no_worse(study, win)
        machine = evaluator.machine()
    final_test = FinalTestView.of(study, win) if config.final_test else None
    held_out = chosen.revision.holdout
    findings = [*chosen.evaluation.findings, *closing.findings]
    findings += (Finding(LOOSE, State.NOTE, note) for note in notes)
    if final_test and final_test.problem:
        findings.append(Finding("final_test", State.NOT_RUN, "the final test gave no result"))
    result = ShipResult(
        **vars(review_of(study, win, findings)),
        experiment=win.id,
        onto=onto,
        commit=with_formatting(study, commit, tree),
        steps=_steps(study, steps),
        holdout=None if held_out is None else {"baseline": evaluator.branch.holdout, "score": held_out},
        final_test=final_test,
        machine=machine,
        dropped=dropped,
        removed=tail(removed, 20_000),
    )
    result = _with_evidence(result, study.epoch_of(win), chosen.evaluation, closing)
    return _delivered(study, options, result, evaluator.logs)


def ship_as_it_is(study: Study, options: ShipOptions) -> ShipResult:
    """Deliver the win's own commits on the study's base, unless what is stored speaks against them."""
    win, _ = check_options(study, options)
    repo, (baseline, *steps) = study.repo, study.path_to(win)
    try:
        review_changes(repo, Scope(repo, baseline.sha, settings_of(study)), baseline.sha, win.sha)
    except Failure as failure:
        fix = "ship a win without that change, or allow it with `edit` and `protect` in pevo.toml."
        raise _refusal(win, f"By the settings as they are now, it is {failure.reason}.", fix) from None
    if awaits_whole_gate(win.findings):
        raise _refusal(win, "The whole of a slow gate has not run on it.", "leave out --as-is, and it does.")
    if stored := study.last(FinalComparison, experiment=win.id):
        _require_confirmed(win, stored, study.epoch_of(win).unit)
    _require_no_worse(study, win)
    if options.formatter or options.hooks:  # They run with what the study's settings allow.
        require_agreement(study)
    spec = StudySpec(repo, settings_of(study), (), ())
    tree = without_marks(repo, baseline.sha, repo.tree_of(win.sha))
    tree = formatted(spec, baseline.sha, tree, options.formatter, hooks=options.hooks)
    result = ShipResult(
        **vars(review_of(study, win, [Finding(LOOSE, State.NOTE, "it was not measured again")])),
        experiment=win.id,
        onto=baseline.sha,
        commit=with_formatting(study, own_commits(study, win), tree),
        steps=_steps(study, steps),
    )
    return _delivered(study, options, result, study.folder / "ships" / win.id)


def _passing(evaluator: ShipEvaluator, tree: str, name: str) -> Evaluated:
    evaluated = evaluator.against_branch(tree, name)
    if not evaluated.evaluation.verdict.passed:
        raise evaluator.no_gain(evaluated.evaluation)
    return evaluated


def _trimmed(
    evaluator: ShipEvaluator, hunks: Hunks, whole: Evaluated, trial: Trial, notes: list[str]
) -> tuple[Evaluated, list[str]]:
    """What is left, and the pieces that were dropped. It adds to `notes` what it could not do."""
    if evaluator.is_trade_off or evaluator.stored:
        notes.append("it was not trimmed, since that needs a gain that is measured again")
        return whole, []
    dropped, exhausted = needless_pieces(hunks, partial(trial, evaluator, whole.revision))
    if exhausted:
        notes.append(f"only {MOST_TRIALS} of its pieces were tried, so it may hold more that is not needed")
    if dropped:
        lean = evaluator.against_branch(hunks.without(dropped), "What is left", is_trimmed=True)
        if lean.evaluation.outcome is Outcome.BETTER:
            return lean, sorted(map(str, dropped))
        notes.append(f"nothing was left out: what remained did not prove itself ({lean.evaluation.reason})")
    return whole, []


def _require_confirmed(win: Experiment, closing: FinalComparison, unit: str) -> None:
    if not closing.confirmed:
        raise _refusal(
            win,
            f"Its gain is not confirmed. The closing comparison found {gain_in(closing, unit)}",
            "allow more runs with measure_time or max_repeats, and let pevo ship measure it. "
            "Or search on with pevo optimize.",
        )


def _require_no_worse(study: Study, win: Experiment) -> None:
    """The last look that gave a result counts, so a final test that breaks clears nothing."""
    looks = [look for look in study.all(FinalTest, experiment=win.id) if look.comparison or look.worse]
    if not (looks and (look := looks[-1]).worse):
        return
    why = f"The final test runs on the baseline, but on it {look.problem}."
    if look.comparison:
        found = comparison_from(look.comparison)
        why = f"The final test proves it worse: {from_to(found.baseline_score, found.score, look.unit)}."
    fix = f"its gain does not carry over from the benchmark. Take it out with pevo prune {win.id}."
    raise _refusal(win, why, fix)


def _refusal(win: Experiment, why: str, fix: str) -> PevoError:
    return PevoError(f"{win.id} was not shipped, and nothing was changed. {why}", fix)


def _steps(study: Study, steps: Sequence[Experiment]) -> list[Step]:
    gains = [
        abs((step.normalized_score or step.score or 0) - (study.get(step.parent).normalized_score or 0))
        for step in steps
    ]
    return [
        Step(step.id, study.idea_of(step), gain / sum(gains) if any(gains) else None)
        for step, gain in zip(steps, gains, strict=True)
    ]


def _delivered(study: Study, options: ShipOptions, result: ShipResult, logs: Path) -> ShipResult:
    """The first moment at which anything of the user's changes."""
    config, file = settings_of(study), logs / "pull-request.md"
    check = partial(require_no_secret, study, result.experiment, result.onto, pushing=bool(options.remote))
    check(result.commit)
    branch, commit = deliver(study, options, result.experiment, result.onto, result.commit)
    if (
        options.remote and commit != result.commit
    ):  # An earlier branch with the same files has its own history.
        check(commit)
    result = replace(result, branch=branch, patch=options.patch, commit=commit)
    result = RESULT.validate_python(mask_json(asdict(result)))  # Escaping could hide a secret from the mask.
    text = mask(pull_request_text(result, config))
    logs.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    is_draft = BEHAVIOUR in result.not_run
    address = publish(study, options, branch, mask(config.aim), file, draft=is_draft) if branch else None
    return replace(result, text=text, text_file=str(file), pull_request=address)


def _with_evidence(result: ShipResult, epoch: Epoch, verdict: Evaluation, closing: Evaluation) -> ShipResult:
    """What ship's own runs showed: the gain, each case, the costs and the coverage. `epoch` is the win's."""
    model, coverage = closing.calibration.benchmark, verdict.coverage
    runs = [*verdict.measurements, *closing.measurements]
    runs = [run for run in runs if not run.error and run.purpose not in INCOMPARABLE]

    def change(name: str, unit: str, figures: Callable[[Measurement], dict[str, Any]]) -> Change | None:
        before, after = list[float](), list[float]()
        for run in runs:
            if (value := figures(run).get(name)) is not None:
                (after if run.subject == run.experiment else before).append(value)
        return Change(name, unit, median(before), median(after)) if before and after else None

    def changes(table: str, units: dict[str, str]) -> list[Change]:
        names = getattr(runs[0], table) if runs else ()
        found = (change(name, units.get(name, ""), lambda run: getattr(run, table)) for name in names)
        return [one for one in found if one]

    if not model.counts_instructions:
        memory, time = change("peak_bytes", "B", vars), change("seconds", "s", vars)
        result = replace(result, peak_bytes=memory, seconds=time)
    if verdict.probed_lines:
        strength = verdict.calibration.probe_strength or Calibration.of(epoch).probe_strength
        result = replace(result, probe=Probed(verdict.probed_lines, str(strength) if strength else None))
    passed = having(State.PASSED, verdict.findings)
    return replace(
        result,
        replayed=[
            sentence(one.text) for one in passed if one.check in (BEHAVIOUR, GAIN, "slowdowns", "workloads")
        ],
        headline=closing.final,
        noisy=model.noisy,
        unit=model.unit,
        gates=list(dict.fromkeys(gate.name for gate in verdict.gates)),
        cases=changes("tasks", model.shape.task_units if model.shape else {}),
        metrics=changes("metrics", model.shape.metric_units if model.shape else {}),
        unrun_lines=coverage.unrun if coverage and (coverage.unrun or not coverage.unknown) else None,
    )
