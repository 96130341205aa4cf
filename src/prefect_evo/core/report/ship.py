"""Putting a win on a branch. The user's checkout and their other branches stay as they are."""

from prefect_evo.core.errors import PevoError
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.store.study import Study


def ship(study: Study, experiment: Experiment, branch: str | None) -> str:
    """Return the name of a branch that holds one commit for each kept step to this experiment."""
    repo = study.repo
    if not experiment.parent:
        raise PevoError("There is nothing to ship: no change has proved better.", "run pevo optimize.")
    if experiment.status is not Status.KEPT:
        raise PevoError(
            f"{experiment.id} is {experiment.status}, not kept.", "pevo frontier lists the kept ones."
        )
    assert experiment.commit
    name = f"pevo/{study.name}-{experiment.id}" if branch is None else branch
    if repo.text("check-ref-format", "--branch", name, check=False) != name or not name:
        raise PevoError(f"{name!r} is not a valid branch name.", "give another with --branch.")
    existing = repo.resolve(f"refs/heads/{name}")
    if existing not in (None, experiment.commit):
        raise PevoError(
            f"The branch {name} exists already, and was left alone.", "give another with --branch."
        )
    if not existing:
        repo.git("branch", "--no-track", "--", name, experiment.commit)
    return name
