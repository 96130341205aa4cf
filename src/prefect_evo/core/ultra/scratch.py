"""Outside a repository, a copy of the user's folder in a repository of our own stands in for one."""

from pathlib import Path

from prefect_evo.core.git import Repo, run_git
from prefect_evo.core.progress import progress
from prefect_evo.core.workspace.files import LIMITS, copy_visible


def scratch_repo(source: Path, home: Path) -> Repo:
    if not copy_visible(source, home):
        progress.warning(f"Agents start with no files: {source} has {LIMITS}.")
    run_git("init", "-q", "--template=", cwd=home)
    repo = Repo(home, home / ".git")
    repo.git("add", "--all", "--force")
    repo.git("update-ref", "HEAD", repo.commit(repo.text("write-tree"), None, "The folder as it was"))
    return repo
