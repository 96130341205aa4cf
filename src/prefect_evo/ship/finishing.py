"""From a change that has passed to its branch: polished, checked, measured once more, and described."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from prefect_evo.change_size import changed_lines
from prefect_evo.coding_agents.base import Agent
from prefect_evo.conventions.commits import commit_style
from prefect_evo.conventions.guides import pull_request_template
from prefect_evo.conventions.policy import ai_policy
from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.values import StageResult
from prefect_evo.findings import BEHAVIOUR, Finding, State
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.inert import inert
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.report.findings import LOOSE, review_of
from prefect_evo.report.format import from_to
from prefect_evo.report.objects import how_to_reproduce
from prefect_evo.report.status import comparison_from, gain_in
from prefect_evo.report.summary import FinalTestView
from prefect_evo.score_kind import seed_of
from prefect_evo.search.origins import origins_of
from prefect_evo.ship.author import Author
from prefect_evo.ship.delivery import deliver, publish
from prefect_evo.ship.description import Description, from_ideas, from_model, own_gain
from prefect_evo.ship.evaluator import Evaluated, ShipEvaluator, not_shipped, require_in_scope, settings_of
from prefect_evo.ship.evidence import with_differences, with_evidence
from prefect_evo.ship.leaks import require_no_secret
from prefect_evo.ship.options import ShipOptions, policy_line
from prefect_evo.ship.project_checks import ProjectChecks
from prefect_evo.ship.pull_request import PullRequest
from prefect_evo.ship.rebase import replaced_among
from prefect_evo.ship.result import RESULT, ShipResult, Step
from prefect_evo.ship.rework import Rework, project_findings
from prefect_evo.study.records import Experiment, FinalComparison, FinalTest, Kind
from prefect_evo.study.store import Study
from prefect_evo.text import one_line
from prefect_evo.workspace.spec import python_roots


@dataclass(frozen=True)
class Finished:
    """A change that may ship. Its result has no commit yet."""

    chosen: Evaluated
    result: ShipResult
    description: Description


def finish(
    evaluator: ShipEvaluator,
    options: ShipOptions,
    agent: Agent | None,
    judged: Evaluated,
    steps: Sequence[Experiment],
    notes: Sequence[str] = (),
) -> Finished:
    """`steps` are the experiments whose edits the judged tree holds. Raises `NotShipped`."""
    study, win, onto, notes = evaluator.study, evaluator.win, evaluator.onto, [*notes]
    author = Author(agent, evaluator) if agent else None
    with ProjectChecks(evaluator.spec, onto, options.formatter, hooks=options.hooks) as checks:
        if (tree := checks.formatted(judged.tree)) != judged.tree:
            require_in_scope(study, win, evaluator.scope, onto, tree)
            judged = evaluator.against_branch(tree, "Formatted")
            evaluator.require_passing(judged.evaluation, judged.revision)
        polished, remarks = _polished(author, checks, judged, notes) if author else (None, "")
        chosen = with_project_checks(evaluator, checks, polished or judged)
    result = confirmed_result(evaluator, chosen, steps, notes, is_part=options.split)
    if polished:  # An accepted difference is not looked for again, and the polish may have mended it.
        accepted = [f"Seen before the last edits: {one}" for one in result.accepted]
        result = replace(result, polished=True, accepted=accepted)
    ideas = [study.idea_of(one) for one in origins_of(study, steps)]
    facts = [*result.evidence(), *result.accepted, *result.differences, *result.not_checked]
    described = author and from_model(author, chosen.tree, ideas, facts, remarks)
    return Finished(chosen, result, described or from_ideas(study, onto, steps))


def _polished(
    author: Author, checks: ProjectChecks, judged: Evaluated, notes: list[str]
) -> tuple[Evaluated | None, str]:
    """The polished version, and what the polisher said of the code that ships.

    There is no version if the judged tree ships. It then adds to `notes` why.
    """
    evaluator = author.evaluator
    if evaluator.is_trade_off or evaluator.spares_runs:
        notes.append("it was not polished, since that needs a gain that is measured again")
        return None, ""
    progress.info("Polishing it.")
    try:
        return Rework(author, checks, evaluator.with_coverage(judged)).run("polisher", may_grow=False)
    except Failure as failure:
        why = failure.reason
    except PevoError as error:  # Such as a key that is refused. The judged change needs no model.
        why = one_line(error.cause, 300).removesuffix(".")
    progress.warning(f"It ships as it was judged. The polish did not pass: {why}.")
    notes.append(f"its polish was left out: {why}")
    return None, ""


def with_project_checks(evaluator: ShipEvaluator, checks: ProjectChecks, chosen: Evaluated) -> Evaluated:
    found = StageResult(findings=project_findings(evaluator, checks, chosen.tree))
    evaluation = evaluator.settled(chosen.evaluation.with_result(found))
    evaluator.require_passing(evaluation, chosen.revision)
    return chosen._replace(evaluation=evaluation)


def confirmed_result(
    evaluator: ShipEvaluator,
    chosen: Evaluated,
    steps: Sequence[Experiment],
    notes: Sequence[str],
    *,
    is_part: bool,
) -> ShipResult:
    """Compare it with the branch once more. A part has the findings of its own steps alone."""
    study, win, config = evaluator.study, evaluator.win, evaluator.spec.config
    closing = evaluator.final(chosen)
    evaluator.require_passing(closing, chosen.revision)
    if not closing.final:
        raise evaluator.no_gain(closing)
    if not evaluator.is_trade_off:
        require_confirmed(win, closing.final, closing.calibration.benchmark.unit)
    if closing.final_test:
        require_no_worse(study, win)
    final_test = FinalTestView.of(study, win) if config.final_test else None
    findings = [*chosen.evaluation.findings, *closing.findings]
    findings += (Finding(LOOSE, State.NOTE, note) for note in notes)
    if final_test and final_test.problem:
        findings.append(Finding("final_test", State.NOT_RUN, "the final test gave no result"))
    accepted = [one for step in steps for one in step.findings if one.accepted and one.step == step.id]
    own = list(dict.fromkeys([*accepted, *findings]))
    if is_part:
        review = replace(review_of(study, study.path_to(win)[0], own), held=[])
    else:
        review = review_of(study, win, findings)
    held_out = chosen.revision.holdout
    result = ShipResult(
        **vars(review),
        experiment=win.id,
        onto=evaluator.onto,
        commit="",
        steps=steps_of(study, steps),
        holdout=None if held_out is None else {"baseline": evaluator.branch.holdout, "score": held_out},
        final_test=final_test,
        machine=evaluator.machine(),
    )
    if (seed := seed_of(win.figures | chosen.revision.figures)) is not None:
        result = replace(
            result, seed=seed, to_reproduce=how_to_reproduce(config.benchmark, seed, "with the change")
        )
    result = with_differences(result, own)
    return with_evidence(result, config, study.epoch_of(win), chosen.evaluation, closing)


def require_confirmed(win: Experiment, closing: FinalComparison, unit: str) -> None:
    if not closing.confirmed:
        raise not_shipped(
            win,
            f"Its gain is not confirmed. The closing comparison found {gain_in(closing, unit)}",
            "allow more runs with measure_time or max_repeats, and let pevo ship measure it. "
            "Or search on with pevo optimize.",
        )


def require_no_worse(study: Study, win: Experiment) -> None:
    """The last look that gave a result counts, so a final test that breaks clears nothing."""
    looks = [look for look in study.all(FinalTest, experiment=win.id) if look.comparison or look.worse]
    if not (looks and (look := looks[-1]).worse):
        return
    why = f"The final test runs on the baseline, but on it {look.problem}."
    if look.comparison:
        found = comparison_from(look.comparison)
        why = f"The final test proves it worse: {from_to(found.baseline_score, found.score, look.unit)}."
    fix = f"its gain does not carry over from the benchmark. Take it out with pevo prune {win.id}."
    raise not_shipped(win, why, fix)


def steps_of(study: Study, steps: Sequence[Experiment]) -> list[Step]:
    gains, replaced = [own_gain(study, step) for step in steps], replaced_among(study, steps)
    return [
        Step(step.id, study.idea_of(step), gain / sum(gains) if any(gains) else None, step.id in replaced)
        for step, gain in zip(steps, gains, strict=True)
    ]


def delivered(
    study: Study, options: ShipOptions, result: ShipResult, description: Description, logs: Path
) -> ShipResult:
    """The first moment at which anything of the user's changes."""
    check = partial(require_no_secret, study, result.experiment, result.onto, pushing=bool(options.remote))
    check(result.commit)
    branch, commit = deliver(study, options, result.experiment, result.onto, result.commit)
    if options.remote and commit != result.commit:  # An earlier branch with these files has its own history.
        check(commit)
    result = with_text(
        study, replace(result, branch=branch, patch=options.patch, commit=commit), description, logs
    )
    if not branch:
        return result
    is_draft = BEHAVIOUR in result.not_run
    address = publish(
        study, options, branch, result.title, Path(result.text_file), base=result.base, draft=is_draft
    )
    return replace(result, pull_request=address)


def with_text(study: Study, result: ShipResult, description: Description, logs: Path) -> ShipResult:
    repo = study.repo
    result = replace(
        result,
        title=inert(description.title),
        changed_lines=changed_lines(repo, result.onto, result.commit),
        authorship=_authorship(study, result),
        policy=_rules_of(repo, result.onto),
    )
    result = RESULT.validate_python(mask_json(asdict(result)))  # Escaping could hide a secret from the mask.
    config, template = settings_of(study), pull_request_template(repo, result.onto)
    roots = python_roots(repo.files(result.onto)) if config.python_path is None else config.python_path
    request = PullRequest(result, description, config, template, roots)
    logs.mkdir(parents=True, exist_ok=True)
    (file := logs / "pull-request.md").write_text(text := mask(request.text()), encoding="utf-8")
    return replace(result, text=text, text_file=str(file))


def _rules_of(repo: Repo, onto: str) -> str:
    rules = [policy_line(policy)] if (policy := ai_policy(repo, onto)) else []
    if commit_style(repo, onto).wants_sign_off:
        rules.append("The project asks for a sign-off, which only you can give: git commit --amend --signoff")
    return "\n".join(rules)


def _may_be_script(study: Study, edit: Experiment) -> bool:
    return edit.agent.startswith("command:") and not study.cost_of(edit)["tokens"]


def _authorship(study: Study, result: ShipResult) -> str:
    origins = origins_of(study, (study.get(step.id) for step in result.steps))
    who = "A model wrote this change"
    if not result.polished and all(one.agent == "tuner" for one in origins):
        who = "A tuner, which is no model, chose these values"
    elif not result.polished and all(one.kind is Kind.MANUAL for one in origins):
        who = "A model, or the person who directed it, wrote this change"
    elif not result.polished and all(_may_be_script(study, one) for one in origins):
        who = "A program, which may be a model, wrote this change"
    return f"{who}, and prefect-evo measured and checked it."
