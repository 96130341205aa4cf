"""What has shipped, as git has it now: the commits and branches that carry the study's trailers."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_MOST_BRANCHES = 20


@dataclass(frozen=True)
class Holding:
    """What a commit or a branch holds."""

    steps: list[Experiment]
    is_split: bool
    """Whether it has only their own edits, without the wins before them."""

    @property
    def ids(self) -> set[str]:
        return {step.id for step in self.steps}


@dataclass(frozen=True)
class Branch(Holding):
    name: str
    start: str
    """The commit before the first that pevo shipped on it."""
    tip: str


def hold_all_of(study: Study, win: Experiment, holdings: Collection[Holding]) -> bool:
    """Whether one of them has the win as a whole, or they have each of its steps between them."""
    if any(win.id in one.ids and not one.is_split for one in holdings):
        return True
    return all(any(step.id in one.ids for one in holdings) for step in study.path_to(win)[1:])


def branches_revision(study: Study) -> str:
    """A value that changes whenever a branch does."""
    return study.repo.text("show-ref", "--head", "--heads", check=False)


def is_merged(study: Study, win: Experiment) -> bool:
    """Whether the user's current commit has it."""
    return hold_all_of(study, win, _shipped_commits(study, "HEAD").values())


def shipped_branches(study: Study) -> list[Branch]:
    """The local branches with experiments that the user's current commit lacks, the newest first."""
    if not (shipped := _shipped_commits(study, "--branches", "^HEAD")):
        return []
    query = "--sort=-committerdate", f"--count={_MOST_BRANCHES}", "--format=%(objectname) %(refname:lstrip=2)"
    containing = (f"--contains={commit}" for commit in shipped)
    branches = []
    for line in study.repo.text("for-each-ref", *query, *containing, "refs/heads").splitlines():
        tip, name = line.split(" ", 1)
        history = study.repo.text("rev-list", "--topo-order", "--reverse", tip, "^HEAD", "--").split()
        if commits := [commit for commit in history if commit in shipped]:
            steps = {step.number: step for commit in commits for step in shipped[commit].steps}
            is_split = all(shipped[commit].is_split for commit in commits)
            start = study.repo.resolve(f"{commits[0]}^") or commits[0]
            branches.append(Branch([steps[number] for number in sorted(steps)], is_split, name, start, tip))
    return branches


def _shipped_commits(study: Study, *revisions: str) -> dict[str, Holding]:
    """Those since the epoch's base, each with the experiments that it names. A split adds a word to a name.

    A commit that is older than its experiment names that of a study which has been reset since.
    """
    commits: dict[str, Holding] = {}
    for commit, time, name, ending in study.trailers_in(*revisions, f"^{study.epoch().base}"):
        step = study.last(Experiment, id=name)
        if step and int(datetime.fromisoformat(step.created_at).timestamp()) <= time:
            known = commits.get(commit, Holding([], is_split=False))
            commits[commit] = Holding([*known.steps, step], known.is_split or bool(ending))
    return commits
