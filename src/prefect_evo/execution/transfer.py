"""What travels to another machine: commits as git bundles, and data and LFS content as archives."""

import contextlib
import io
import re
import tarfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import resources
from pathlib import Path
from typing import IO

from prefect_evo.repo.git import Repo, fields
from prefect_evo.workspace.checkout import submodules
from prefect_evo.workspace.links import Link
from prefect_evo.workspace.spec import StudySpec

_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
_LONGEST_POINTER = 1024


def bundle(repo: Repo, commit: str, anchor: str | None) -> bytes:
    """The commit without its history, less what `anchor` has. Whoever takes it marks it as shallow."""
    trees = f"{commit}^{{tree}}", *([f"^{anchor}^{{tree}}"] if anchor else [])
    objects = repo.git("rev-list", "--objects", "--no-object-names", *trees)
    pack = repo.git("pack-objects", "--stdout", "-q", stdin=f"{commit}\n".encode() + objects)
    version = "v2 git bundle" if len(commit) == 40 else "v3 git bundle\n@object-format=sha256"
    prerequisite = f"-{anchor} anchor\n" if anchor else ""
    return f"# {version}\n{prerequisite}{commit} refs/pevo/{commit}\n\n".encode() + pack


def nearest_tag(repo: Repo, commit: str) -> str:
    """The latest tag at or before a commit.

    It is put on the first commit that arrives, since builds often take their version from a tag.
    """
    return repo.text("describe", "--tags", "--abbrev=0", commit, check=False)


@dataclass(frozen=True)
class DataArchive:
    """Files that no commit of the repository holds. In its archive they are called `data`."""

    name: str
    digest: str
    shared: bool
    pack: Callable[[IO[bytes]], None]


def data_archives(spec: StudySpec, commit: str) -> list[DataArchive]:
    """The submodules as the commit pins them, and the linked data."""
    found = []
    for path, repo, pinned in _pinned(spec.repo, commit):
        found.append(DataArchive(path, pinned, False, partial(_pack_commit, repo, pinned)))
    for link in spec.links:
        found.append(DataArchive(link.name, link.digest[:40], link.shared, partial(_pack_link, link)))
    return found


def _pinned(repo: Repo, commit: str) -> list[tuple[str, Repo, str]]:
    found = []
    for path, nested in submodules(repo, commit).items() if (repo.root / ".gitmodules").exists() else ():
        if nested:
            pinned = repo.text("rev-parse", f"{commit}:{path}")
            found += [(path, nested, pinned)]
            found += [(f"{path}/{name}", inner, at) for name, inner, at in _pinned(nested, pinned)]
    return found


def _pack_commit(repo: Repo, commit: str, file: IO[bytes]) -> None:
    file.write(repo.git("archive", "--format=tar.gz", "--prefix=data/", commit))


def _pack_link(link: Link, file: IO[bytes]) -> None:
    link.require_unchanged()
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive:
        archive.add(link.source, "data")


def packed(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def unpacked(data: bytes) -> dict[str, bytes]:
    """The plain files of an archive from another machine, as far as it can be read. None lies outside it."""
    files = {}
    with contextlib.suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            path = Path(member.name)
            is_inside = not path.is_absolute() and ".." not in path.parts
            is_plain = member.isfile() and not member.issparse()
            if is_inside and is_plain and (file := archive.extractfile(member)):
                files[path.as_posix()] = file.read()
    return files


def lfs_objects(repo: Repo, commit: str) -> set[str]:
    """The ids of the LFS files in a commit whose content this machine has. Another stays a pointer."""
    if not _lfs_store(repo).is_dir():
        return set()
    return {name for name in _pointers(repo, commit) if _lfs_file(repo, name).is_file()}


def pack_lfs(repo: Repo, objects: Iterable[str], file: IO[bytes]) -> None:
    """Write an archive for a git directory: the objects, and a filter for machines that lack git-lfs."""
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive:
        script = (resources.files(__package__) / "lfs.sh").read_bytes()
        member = tarfile.TarInfo("lfs/filter.sh")
        member.size = len(script)
        archive.addfile(member, io.BytesIO(script))
        for name in objects:
            archive.add(_lfs_file(repo, name), f"lfs/objects/{lfs_place(name)}")


def lfs_place(name: str) -> str:
    return f"{name[:2]}/{name[2:4]}/{name}"


@lru_cache(maxsize=64)
def _pointers(repo: Repo, commit: str) -> list[str]:
    listed = fields(repo.git("ls-tree", "-r", "-l", "-z", commit))
    entries = (one.partition("\t")[0].split() for one in listed)
    small = {blob for _, kind, blob, size in entries if kind == "blob" and int(size) < _LONGEST_POINTER}
    return [match[1].decode() for content in repo.read(small) if (match := _POINTER.match(content))]


@lru_cache(maxsize=16)
def _lfs_store(repo: Repo) -> Path:
    return repo.git_dir / (repo.text("config", "lfs.storage", check=False) or "lfs") / "objects"


def _lfs_file(repo: Repo, name: str) -> Path:
    return _lfs_store(repo) / lfs_place(name)
