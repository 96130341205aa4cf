"""The secrets in an edit that is not committed yet."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from prefect_evo.errors import Failure
from prefect_evo.hooks.secrets import MASK
from prefect_evo.leaks.commits import held_by
from prefect_evo.leaks.find import Finder, Leak, describe, name_without, without
from prefect_evo.outcome import Outcome
from prefect_evo.repo.git import SYMLINK, Repo

ADVICE = (
    f"No commit may hold a secret, so this one has {MASK} in its place. "
    "Delete such a file if it is only a note or a dump. "
    "Code that needs a secret must read it when it runs, from the environment or from the file that has it."
)


def leaks_in_edit(
    repo: Repo, folder: Path, changed: Mapping[str, str], new: Iterable[str], start: Callable[[], str]
) -> list[Leak]:
    """`changed` has each changed file's blob as it was. What the tree at the `start` holds does not count."""
    before: dict[str, bytes | None] = dict.fromkeys(new)
    before |= zip(changed, repo.read(changed.values()), strict=True)
    finder = Finder()
    leaks = [one for path, old in before.items() for one in finder.added(path, _content(folder / path), old)]
    held = held_by(repo, start(), leaks) if leaks else []
    return [leak for leak in leaks if leak not in held]


def with_masked_files(repo: Repo, tree: str, folder: Path, leaks: Sequence[Leak]) -> str:
    entries = {}
    for path in {leak.path for leak in leaks}:
        file = folder / path
        mode = SYMLINK if file.is_symlink() else "100755" if file.stat().st_mode & 0o100 else "100644"
        entries[name_without(leaks, path)] = (mode, repo.blob(without(leaks, _content(file))))
    return repo.with_entries(tree, entries) if entries else tree


def secret_failure(leaks: Iterable[Leak]) -> Failure:
    return Failure(Outcome.HOLDS_SECRET, f"it holds a secret: {describe(leaks)}", ADVICE)


def _content(file: Path) -> bytes:
    if file.is_symlink():
        return os.fsencode(file.readlink())
    return file.read_bytes() if file.is_file() else b""
