"""Git LFS content, for machines that have neither git-lfs nor access to its server."""

import io
import re
import tarfile
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import IO

from prefect_evo.repo.git import Repo, fields

_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
_LONGEST_POINTER = 1024


def objects_of(repo: Repo, commit: str) -> set[str]:
    """The ids of the LFS files in a commit whose content this machine has. Another stays a pointer."""
    return (
        {name for name in _pointers(repo, commit) if _path(repo, name).is_file()}
        if _store(repo).is_dir()
        else set()
    )


def pack(repo: Repo, objects: Iterable[str], file: IO[bytes]) -> None:
    """Write an archive for a git directory: the objects, and a filter that stands in for git-lfs."""
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive:
        script, member = (files(__package__) / "lfs.sh").read_bytes(), tarfile.TarInfo("lfs/filter.sh")
        member.size = len(script)
        archive.addfile(member, io.BytesIO(script))
        for name in objects:
            archive.add(_path(repo, name), f"lfs/objects/{place_of(name)}")


def place_of(name: str) -> str:
    return f"{name[:2]}/{name[2:4]}/{name}"


@lru_cache(maxsize=64)
def _pointers(repo: Repo, commit: str) -> list[str]:
    entries = (
        one.partition("\t")[0].split() for one in fields(repo.git("ls-tree", "-r", "-l", "-z", commit))
    )
    small = {blob for _, kind, blob, size in entries if kind == "blob" and int(size) < _LONGEST_POINTER}
    return [match[1].decode() for content in repo.read(small) if (match := _POINTER.match(content))]


@lru_cache(maxsize=16)
def _store(repo: Repo) -> Path:
    return repo.git_dir / (repo.text("config", "lfs.storage", check=False) or "lfs") / "objects"


def _path(repo: Repo, name: str) -> Path:
    return _store(repo) / place_of(name)
