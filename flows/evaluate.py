"""Verdicts on experiments by hand, as when a host stops with edits in a workspace."""

import contextlib
from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed

from prefect_evo.blocks.crew import Jury
from prefect_evo.core.config.load import load_config
from prefect_evo.core.control.incoming import admit_event
from prefect_evo.core.errors import Interrupted, PevoError
from prefect_evo.core.hand.judging import judge_workspace
from prefect_evo.core.hand.workspaces import HandWorkspace, hand_workspaces, workspace_of
from prefect_evo.core.models.adviser import verifier_spec
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.project import find_repo
from prefect_evo.core.report.events import title
from prefect_evo.core.report.summary import brief_view
from prefect_evo.core.report.wording import verdict_letter
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.store.study import Study
from prefect_evo.flows.backend import TIDY, on_backend
from prefect_evo.flows.display import emit_verdicts, name_run
from prefect_evo.flows.support import discreet_flow, folder_of, obeying_cancel, untagged
from prefect_evo.tasks.experiment import assess
from prefect_evo.tasks.headline import compare_best

_NOT_ALLOWED = (
    "Its edits were not evaluated, because automation.on_stop is off, as it is by default where a verifier "
    "would be paid. `pevo run` evaluates them."
)


@discreet_flow(name="evaluate", **TIDY)
def evaluate(
    repo: str, *, study: str | None = None, experiment: str | None = None, event: str | None = None
) -> list[dict[str, Any]] | State[Any]:
    """Give a verdict on the edits in workspaces that `pevo new` made, and return those experiments.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
        experiment: Such as exp-0007. If empty, every workspace with new edits is evaluated.
        event: Set by the trigger on a host's stop. Leave it empty.
    """
    found, incoming = admit_event(event) if event else (find_repo(folder_of(repo)), None)
    config = load_config(found.root, incoming.payload.study if incoming else study)
    with contextlib.closing(Study(found, config.name)) as opened, supervised(), obeying_cancel(), untagged():
        name_run(f"{title(opened)}, evaluate")
        hands = [workspace_of(opened, opened.find(experiment))] if experiment else hand_workspaces(opened)
        if incoming:
            hands = [hand for hand in hands if hand.name == incoming.payload.workspace]
            allowed = config.automation.on_stop
            if allowed is False or (allowed is None and verifier_spec(config)):
                for hand in hands:
                    hand.tell(f"About the workspace {hand.path}: {_NOT_ALLOWED}")
                return Completed(name="Skipped", message=_NOT_ALLOWED)
        try:
            verdicts = [verdict for hand in hands if hand.path.is_dir() and (verdict := _judge(hand))]
        except (Interrupted, KeyboardInterrupt):
            return Cancelled(message="Interrupted. The edit is stored, and pevo run measures it.")
    return verdicts or Completed(name="Skipped", message="No workspace has edits without a verdict.")


def _judge(hand: HandWorkspace) -> dict[str, Any] | None:
    try:
        experiment = judge_workspace(hand, _assess)
    except PevoError as error:
        hand.tell(f"The edits in {hand.path} could not be evaluated. {error}")
        raise
    if not experiment:
        return None
    hand.tell(verdict_letter(vars(experiment)))
    return brief_view(experiment)


def _assess(run: LiveRun, experiment: Experiment) -> Experiment:
    name_run(f"{title(run.study)}, {experiment.id}: {experiment.hypothesis}")
    emit_verdicts(run)
    with on_backend(run):
        experiment, _ = assess(run, Jury(run.plan), experiment)
        if experiment.status is Status.KEPT:
            compare_best(run)
    return experiment
