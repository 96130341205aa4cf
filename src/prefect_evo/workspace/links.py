"""Ignored data that the benchmark needs.

Each workspace gets its own copy, so that a write harms nobody and the writer is known.
Data too large to copy is linked: isolation then keeps writes from the original.
"""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.workspace.files import remove

LARGEST_COPY = 256 * 1024 * 1024
_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".vitest-cache", ".DS_Store"}
"""Tools and the Finder write these where they please."""


def fingerprint(path: Path, *, strict: bool = True) -> tuple[str, int]:
    """A digest of names, sizes and times, and the total size.

    `strict` adds the change time, which no program can set back.
    """
    entries = [path]
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(set(folders) - _CACHES - _of_a_project(folder, folders))
        entries += [Path(folder, name) for name in sorted(set(files) - _CACHES)]
    digest, size = hashlib.sha256(), 0
    for entry in entries:
        if entry.is_file():
            stat = entry.stat()
            size += stat.st_size
            changed = strict and stat.st_ctime_ns
            facts = str(entry.relative_to(path)), stat.st_size, stat.st_mtime_ns, changed
            digest.update(ascii(facts).encode())
    return digest.hexdigest(), size


def _of_a_project(folder: str, names: list[str]) -> set[str]:
    """The history and the build of a crate that is linked. They change as its owner works on it."""
    return {".git", "target"}.intersection(names) if Path(folder, "Cargo.toml").exists() else set()


def _points_at_code(source: Path, root: Path) -> bool:
    """Whether it has a link back to a folder of the checkout, as `node_modules` has for an npm workspace.

    Unless it is copied, that link would lead to the user's code and not to an experiment's.
    """
    targets = (path.resolve() for path in (*source.glob("*"), *source.glob("@*/*")) if path.is_symlink())
    return any(
        (one / "package.json").is_file() and one.is_relative_to(root) and not one.is_relative_to(source)
        for one in targets
    )


def _folders_beyond(source: Path) -> tuple[Path, ...]:
    """Cut to three levels from the root, which is enough to keep them whole in /tmp or /var/tmp."""
    links = (Path(folder, name) for folder, below, names in os.walk(source) for name in (*below, *names))
    targets = {Path(os.path.realpath(link)) for link in links if link.is_symlink()}
    return tuple(sorted({Path(*one.parts[:4]) for one in targets if not one.is_relative_to(source)})[:100])


@dataclass(frozen=True)
class Link:
    name: str
    source: Path
    digest: str
    shared: bool
    beyond: tuple[Path, ...] = ()
    """The folders to which links inside it lead."""

    @classmethod
    def to(cls, root: Path, name: str) -> "Link":
        source = (root / name).resolve()
        if not source.exists():
            fix = "create it, or correct `link` in pevo.toml."
            raise PevoError(f"The linked path {name} does not exist in {root}.", fix)
        digest, size = fingerprint(source)
        shared = size > LARGEST_COPY and not _points_at_code(source, root)
        return cls(name, source, digest, shared, _folders_beyond(source))

    @property
    def places(self) -> tuple[Path, ...]:
        return self.source, *self.beyond

    def require_unchanged(self) -> None:
        if fingerprint(self.source)[0] != self.digest:
            raise PevoError(
                f"The linked data {self.source} changed during the run, so later scores would not compare.",
                "check the data, and restore it if an experiment wrote to it. "
                "The next run measures a new baseline.",
            )

    def state(self, tree: Path) -> str:
        """What a workspace holds under this name, in a form that any write alters."""
        target = tree / self.name
        return f"{self.digest} {target.readlink() if target.is_symlink() else fingerprint(target)[0]}"

    def place(self, tree: Path) -> None:
        target = Path(os.path.normpath(tree / self.name))
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.shared and target.name == "node_modules":  # Tools must be able to put their caches there.
            target.mkdir()
            for entry in (entry for entry in self.source.iterdir() if entry.name not in _CACHES):
                (target / entry.name).symlink_to(entry)
        elif self.shared:
            target.symlink_to(self.source)
        elif self.source.is_dir():
            shutil.copytree(self.source, target, symlinks=True, ignore=_of_a_project)
            self._anchor_links(target, tree)
        else:
            shutil.copy2(self.source, target)

    def _anchor_links(self, copy: Path, tree: Path) -> None:
        """Point a relative link that leaves the data at its old target, unless the workspace has that."""
        for link in [path for path in copy.rglob("*") if path.is_symlink()]:
            original = (self.source / link.relative_to(copy)).resolve()
            in_workspace = link.exists() and link.resolve().is_relative_to(tree.resolve())
            if not (link.readlink().is_absolute() or original.is_relative_to(self.source) or in_workspace):
                link.unlink()
                link.symlink_to(original)
