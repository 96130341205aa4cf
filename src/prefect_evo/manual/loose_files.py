"""The files of a workspace that no commit of the study holds, whether or not git ignores them."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from prefect_evo.hooks.locations import ORIGIN_FILE
from prefect_evo.paths import gitignore_matcher
from prefect_evo.repo.git import Repo
from prefect_evo.workspace.files import has_junk_name

_may_be_work = gitignore_matcher("*.prof *.orig *.rej *.swp *~ nohup.out")
"""No commit should hold these, but no tool can make them again."""
_LOOSE_OBJECT = re.compile(r"\.git/objects/([0-9a-f]{2})/([0-9a-f]+)")

Stamps = dict[str, list[int]]
"""The size and the time of each file, by its path."""


def loose_files(repo: Repo, tree: Path, commit: str) -> Stamps:
    """Tools' caches are left out, and so are git objects that the repository has too."""
    found = dict(_walk(tree, "", repo.files(commit)))
    objects = {"".join(match.groups()): path for path in found if (match := _LOOSE_OBJECT.fullmatch(path))}
    if objects:
        for line in repo.text("cat-file", "--batch-check", stdin="\n".join(objects).encode()).splitlines():
            if not line.endswith(" missing"):
                del found[objects[line.split()[0]]]
    return found


def _walk(folder: Path, prefix: str, committed: Container[str]) -> Iterator[tuple[str, list[int]]]:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except PermissionError:
        yield prefix, []
        return
    if folder.name == ".git" and ORIGIN_FILE in entries:  # Of our throwaway one, only objects are work.
        entries = {name: entry for name, entry in entries.items() if name in ("objects", "lfs")}
    for name, entry in entries.items():
        path = prefix + name
        if entry.is_dir(follow_symlinks=False):
            if not (has_junk_name(f"{path}/") or os.access(f"{entry.path}/CACHEDIR.TAG", os.F_OK)):
                yield from _walk(Path(entry), f"{path}/", committed)
        elif path not in committed and (_may_be_work(path) or not has_junk_name(path)):
            stat = entry.stat(follow_symlinks=False)
            yield path, [stat.st_size, stat.st_mtime_ns]
