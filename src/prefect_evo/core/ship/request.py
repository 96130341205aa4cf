"""What is to be shipped, and where. All that can be refused without measuring is refused here."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.core.errors import PevoError
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.store.trailers import trailer
from prefect_evo.core.text import one_line


@dataclass(frozen=True)
class Request:
    experiment: str = "best"
    branch: str | None = None
    onto: str = "HEAD"
    patch: str | None = None
    push: str | None = None
    pull_request: bool = False

    @property
    def remote(self) -> str | None:
        return self.push or ("origin" if self.pull_request else None)


def admit_request(study: Study, request: Request) -> tuple[Experiment, str]:
    """The experiment, and the commit that it goes onto."""
    repo, experiment = study.repo, study.find(request.experiment)
    if not experiment.parent:
        raise PevoError("There is nothing to ship: no change has proved better.", "run pevo optimize.")
    if experiment.status is not Status.KEPT:
        raise PevoError(
            f"{experiment.id} is {experiment.status}, not kept.", "pevo frontier lists the kept ones."
        )
    if not (onto := repo.resolve(f"{request.onto}^{{commit}}")):
        raise PevoError(f"{one_line(request.onto, 80)!r} names no commit.", "give a branch with --onto.")
    if (name := request.branch) is not None:
        if not name or repo.text("check-ref-format", "--branch", name, check=False) != name:
            raise PevoError(f"{name!r} is not a valid branch name.", "give another with --branch.")
        tip = repo.resolve(f"refs/heads/{name}")
        if tip and trailer(study, experiment) not in repo.text("log", "-1", "--format=%B", tip):
            raise branch_taken(name)
    if request.patch and (request.branch or request.remote):
        raise PevoError(
            "A patch makes no branch to name or to push.", "leave out --patch, or the other flag."
        )
    if request.patch and (Path(request.patch).exists() or not Path(request.patch).parent.is_dir()):
        raise PevoError(f"{request.patch} exists already, or its folder does not.", "give another --patch.")
    if request.remote and request.remote not in repo.text("remote").splitlines():
        raise PevoError(
            f"There is no remote {request.remote!r}.", "name one with --push; git remote lists them."
        )
    if request.pull_request and not shutil.which("gh"):
        raise PevoError("Opening a pull request takes GitHub's `gh`.", "install it, or use --push alone.")
    return experiment, onto


def branch_taken(name: str) -> PevoError:
    return PevoError(f"The branch {name} exists already, and was left alone.", "give another with --branch.")
