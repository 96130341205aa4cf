"""The ship flow, which turns a win in the tree into a branch that is ready to merge."""

from dataclasses import asdict
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.errors import Interrupted
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import CLEANUP_HOOKS, folder_of, masked_flow, obeying_cancel, untagged
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import find_repo
from prefect_evo.report.events import title
from prefect_evo.sharing.clone import in_clone
from prefect_evo.ship.options import ShipOptions
from prefect_evo.ship.result import ShipResult, SplitResult
from prefect_evo.ship.revising import ship_revised
from prefect_evo.ship.shipping import ship_measured
from prefect_evo.ship.splitting import ship_split
from prefect_evo.study.store import Study, find_study
from prefect_evo.tasks.evaluation import as_tasks
from prefect_evo.tasks.study import does_as_well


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
    split: bool = False,
    revise: str | None = None,
    polish: bool = True,
    agent: str | None = None,
    max_dollars: float | None = None,
) -> dict[str, Any] | State[Any]:
    """Apply a win to the branch as it is now, measure it again, and put it on a branch of its own.

    Args:
        repo: The absolute path of the repository on the machine that runs the flow, or its git URL.
        study: The study's name, if it is not the current one.
        experiment: A kept experiment such as exp-0007, or one on the trade-off front.
        branch: The name of the new branch. If empty, pevo/STUDY-EXPERIMENT.
        onto: The branch or commit that it is meant for.
        keep_all: Drop nothing, even with trim.
        trim: Drop files and lines. What no gate or benchmark covers may go, though it is needed.
        patch: Write this file, and make no branch.
        push: Push the branch to this remote.
        pull_request: Push it, and open a pull request with gh.
        formatter: A command that formats the code, or none. If empty, the repository's own.
        hooks: Run the repository's pre-commit hooks on the change.
        update: Keep one branch, pevo/STUDY, and one pull request, and replace what they hold.
        split: Make one branch for each independent win.
        revise: A review. An agent answers it with a new commit on the branch that was shipped.
        polish: Have a model polish and describe the change.
        agent: Who polishes or revises. If empty, the study's model.
        max_dollars: What models may cost while it ships. If empty, as much as in the search.
    """
    revise = revise or None  # Prefect's form gives an empty field as empty text.
    options = ShipOptions.of(locals())
    try:
        found = find_repo(folder_of(repo))
        with find_study(found, study) as opened, supervised(), obeying_cancel(), untagged():
            name_run(f"{title(opened)}, ship {opened.find(experiment).id}")
            result = _shipped(opened, options)
    except (Interrupted, KeyboardInterrupt):
        left = "The branches that were finished stay." if split else "Nothing was changed."
        return Cancelled(message=f"Interrupted. {left}")
    for one in result.branches if isinstance(result, SplitResult) else [result]:
        create_markdown_artifact(one.text, description="The text for a pull request")
    return asdict(result)


def _shipped(study: Study, options: ShipOptions) -> ShipResult | SplitResult:
    if options.split:
        return ship_split(study, options, as_tasks)
    if options.revise is not None:
        return ship_revised(study, options, as_tasks)
    return ship_measured(study, options, as_tasks, does_as_well)
