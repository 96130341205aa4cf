"""One discovery: the agent's workspace, its rounds, and the branch that it ends in."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.core.config.document import FILE_NAME
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.discovery.proposal import OnlyAdditions, attempt_proposal, draft_of
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.models.excerpts import excerpts
from prefect_evo.core.models.tally import Tally
from prefect_evo.core.process.confine import require_bubblewrap
from prefect_evo.core.progress import progress
from prefect_evo.core.project import data_dir, workspaces_dir
from prefect_evo.core.prompts import prompt
from prefect_evo.core.text import ending
from prefect_evo.core.workspace.site import Site, python_roots
from prefect_evo.core.workspace.workspace import Workspace
from prefect_evo.hooks.secrets import mask

ROUNDS = 3
_LONGEST_GOAL = 8000


def require_discoverable(repo: Repo, goal: str) -> None:
    if not 0 < len(goal.strip()) <= _LONGEST_GOAL:
        raise PevoError(
            f"The goal has {len(goal.strip())} characters.",
            f'say in up to {_LONGEST_GOAL} what should get better, as in "parse faster".',
        )
    if (repo.root / FILE_NAME).exists() or FILE_NAME in repo.files(repo.head()):
        raise PevoError(
            f"{repo.root} has a {FILE_NAME} already.",
            "run pevo optimize, or add another study with pevo init --study NAME.",
        )


class Quest:
    def __init__(self, repo: Repo, goal: str, folder: Path, settings: StudyConfig) -> None:
        """Of `settings`, only what is the user's to decide counts."""
        self.repo, self.goal, self.settings = repo, mask(goal.strip()), settings
        self.base = repo.head()
        self.folder = folder
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{folder.name}"
        self.logs = data_dir(repo) / "discoveries" / self.name
        self.scope = OnlyAdditions(repo, self.base, settings)
        self.workspace = Workspace(
            Site(repo, settings, (), python_roots(self.scope.files)), folder / "edit-000"
        )
        self.workspace.path.mkdir(parents=True)
        self.tally = Tally()
        self.spend = self.tally.add

    def log(self, round_: int, name: str) -> Path:
        (folder := self.logs / f"round-{round_}").mkdir(parents=True, exist_ok=True)
        return folder / name

    def assignment(self, round_: int, objection: Failure | None) -> Assignment:
        if round_ == 1:
            self.workspace.materialize(self.base, self.logs)
        code = excerpts(self.repo, self.base, self.scope.files, self.goal)
        said = objection and f"{objection}\n{ending(objection.detail)}".strip()
        brief = mask(prompt("discover", goal=self.goal, code=code, objection=said))
        self.log(round_, "brief.md").write_text(brief, encoding="utf-8")
        objective = "Write the new files that the brief asks for."
        terms = self.scope, self.settings.search.agent_timeout, self.log(round_, "agent.log")
        assignment = _Exploring(
            self.workspace, brief, objective, *terms, variables={"PEVO_ATTEMPT": str(round_)}
        )
        assignment.quest = self
        return assignment

    def commit(self, tree: str) -> str:
        """Pinned, so that even a proposal that was turned down can be read."""
        commit = self.repo.commit(tree, self.base, f"Add a benchmark for pevo\n\n{self.goal}\n")
        self.repo.pin(f"_discoveries/{self.name}", commit)
        return commit

    def branch(self, commit: str) -> str:
        return self.repo.new_branch("pevo/discover", commit)


class _Exploring(Assignment):
    quest: Quest

    def spend(self, tokens: int, dollars: float | None) -> None:
        self.quest.spend(tokens, dollars)

    def attempt(self, *, benchmark: bool) -> tuple[bool, str]:
        return attempt_proposal(self.workspace, benchmark=benchmark)

    def offer_try(self) -> None:
        draft_of(self.workspace).save(self.workspace)


@contextlib.contextmanager
def open_quest(repo: Repo, goal: str, settings: StudyConfig) -> Iterator[Quest]:
    require_discoverable(repo, goal)
    if settings.confine:
        require_bubblewrap()
    if repo.uncommitted()[0]:
        progress.warning("The agent sees only what is committed, and your checkout has changes.")
    (home := workspaces_dir(repo, "_discoveries")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=home, ignore_cleanup_errors=True) as folder:
        yield Quest(repo, goal, Path(folder), settings)
