"""Outside a repository, a copy of the user's folder in a repository of our own stands in for one."""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.core.git import Repo, run_git
from prefect_evo.core.progress import progress
from prefect_evo.core.workspace.junk import has_junk_name

MOST_FILES, MOST_BYTES = 2000, 50_000_000


def scratch_repo(source: Path, home: Path) -> Repo:
    files = list(itertools.islice(_files(source), MOST_FILES + 1))
    if len(files) > MOST_FILES or sum(file.stat().st_size for file in files) > MOST_BYTES:
        progress.warning(
            f"Agents start with no files: {source} has over {MOST_FILES} of them, or over 50 MB."
        )
        files = []
    home.mkdir(parents=True)
    for file in files:
        (copy := home / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    run_git("init", "-q", "--template=", cwd=home)
    repo = Repo(home, home / ".git")
    repo.git("add", "--all", "--force")
    repo.git("update-ref", "HEAD", repo.commit(repo.text("write-tree"), None, "The folder as it was"))
    return repo


def _files(source: Path) -> Iterator[Path]:
    """Hidden files stay behind, because keys tend to be among them."""
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if name[0] != "." and not has_junk_name(f"{name}/")]
        for file in (Path(folder, name) for name in names if name[0] != "."):
            if file.is_file() and not file.is_symlink() and os.access(file, os.R_OK):
                yield file
