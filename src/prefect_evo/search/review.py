"""Second looks at a study's wins: when its settings have changed, and when its verifier can answer again."""

from prefect_evo.coding_agents.base import Agent
from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.plan import settings_in_force
from prefect_evo.findings import State, caveats_of, having
from prefect_evo.progress import progress
from prefect_evo.scope import review_changes
from prefect_evo.search.context import RunContext
from prefect_evo.search.verifier import VERIFIER, verification_of
from prefect_evo.steering.holding import settle
from prefect_evo.steering.pruning import prune
from prefect_evo.study.records import Experiment, ended
from prefect_evo.study.store import Study
from prefect_evo.text import listing


def review_settings(context: RunContext) -> None:
    """Within an epoch, say so if the design is another now, and prune the wins that are out of scope now."""
    if context.epoch.new_epoch:
        return
    study, config = context.study, context.config
    known = Calibration.of(study.epoch())
    now = settings_in_force(config, known.benchmark)
    if now["design"] != known.design:
        progress.info(now["design"])
    if now["scope"] != known.scope:
        _prune_out_of_scope(context)
    if now != known.model_dump(include={*now}):
        study.update_calibration(**now)


def _prune_out_of_scope(context: RunContext) -> None:
    study = context.study
    for win in sorted(study.wins(study.epoch(), held=True), key=lambda one: one.number):
        if not (study.get(win.id).status.is_win and study.repo.resolve(f"{win.sha}^{{commit}}")):
            continue
        try:
            review_changes(study.repo, context.epoch.scope, study.get(win.parent).sha, win.sha)
        except Failure as failure:
            taken = prune(study, win.id, f"now {failure.reason}", exhausted=False)
            undo = "pevo restore undoes that."
            progress.warning(f"{win.id} is now {failure.reason}. Pruned: {listing(taken)}. {undo}")


def unread_wins(study: Study) -> list[Experiment]:
    """The wins that are held because the verifier could not be reached, or was unclear."""
    return [
        win
        for win in sorted(study.held(), key=lambda one: one.number)
        if any((one.check, one.subject) == (VERIFIER, win.id) for one in having(State.HELD, win.findings))
    ]


def ask_verifier_again(context: RunContext, verifier: Agent) -> None:
    """A pass releases a win and its line. A rejection ends all that builds on it."""
    study = context.study
    for win in unread_wins(study):
        if not (study.get(win.id).status.is_win and context.may_spend()):
            continue
        progress.info(f"Asking the verifier about {win.id} again.")
        others = [one for one in win.findings if (one.check, one.step) != (VERIFIER, win.id)]
        result = verification_of(context, win, verifier).run(win.hypothesis, win.reason, caveats_of(others))
        with study.transaction():
            study.update(win, findings=[*others, *result.findings])
            if not result.passed:
                progress.info(f"{win.id}  {result.reason}")
                study.update(win, **ended(result.outcome, result.reason))
            for released in settle(study, study.epoch()):
                progress.info(f"{released}  is kept now.")
