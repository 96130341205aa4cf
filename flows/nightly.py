"""The scheduled run: each study follows its branch, and is optimized from there."""

from pathlib import Path
from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed

from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import folder_of, masked_flow
from prefect_evo.flows.optimize import optimize
from prefect_evo.hooks.locations import in_state
from prefect_evo.process.locks import try_lock
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.report.events import title
from prefect_evo.sharing.clone import in_clone
from prefect_evo.steering.automation import nightly_studies
from prefect_evo.study.store import Study
from prefect_evo.text import listing


@masked_flow(name="nightly")
@in_clone()
def nightly(repo: str | None = None, *, study: str | None = None) -> State[Any]:
    """Follow each study's branch, try its unshipped wins again if that has moved, and search on.

    Args:
        repo: An absolute path or a git URL. If empty: each registered study with automation.nightly set.
        study: With a repository, the study's name, if it is not the current one.
    """
    if repo:
        found = find_repo(folder_of(repo))
        return _in_turn([(found, load_config(found.root, study))], [])
    with try_lock(Path(in_state(), "nightly.lock")) as alone:  # Nights that were missed all start at once.
        if not alone:
            return Completed(name="Skipped", message="Another nightly run is under way.")
        return _in_turn(*nightly_studies())


def _in_turn(due: list[tuple[Repo, StudyConfig]], failures: list[str]) -> State[Any]:
    done, held = [], []
    for found, config in due:
        with Study(found, config.name) as opened:
            name, busy = title(opened), opened.live_run()
        if busy:
            progress.warning(f"{name} has a run under way, so it is passed over.")
            continue
        done.append(name)
        name_run(f"nightly for {listing(done)}")
        # With a count, it never takes over the options of a run that was cut short.
        options: dict[str, Any] = {
            "follow": config.automation.follow,
            "experiments": config.search.experiments,
        }
        state = optimize(str(found.root), study=config.name, **options, return_state=True)
        if state.is_cancelled():
            return Cancelled(message=f"The run of {name} was cancelled.")
        if not state.is_completed():
            failures.append(f"{name}: {state.message}")
        elif isinstance(summary := state.result(), dict):
            held += [f"{offer['id']} of {name}" for offer in summary["held"]]
    if failures:
        return Failed(message="\n".join(failures))
    if not done:
        return Completed(name="Skipped", message="No registered study with automation.nightly set is free.")
    if held:
        return Completed(message=f"Optimized {listing(done)}. Held for you to judge: {listing(held)}.")
    return Completed(message=f"Optimized {listing(done)}.")
