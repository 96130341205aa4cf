"""Files in a workspace: recognising build output, removing leftovers and copying a user's folder."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from prefect_evo.hooks.secret_files import is_secret_file
from prefect_evo.leaks.find import Finder
from prefect_evo.paths import gitignore_matcher
from prefect_evo.progress import progress
from prefect_evo.text import one_line

LARGEST_NEW_FILE = 1024 * 1024
BUILD_FOLDERS = ("build", "dist", "target", "htmlcov")
"""Junk at the repository's root, unless it tracks files in them."""

has_junk_name = gitignore_matcher("""
    __pycache__/ *.py[cod] .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .tox/ .nox/ .venv*/ venv/
    *.egg-info/ .eggs/ node_modules/ .gradle/ CMakeFiles/ CMakeCache.txt .coverage .coverage.* .DS_Store
    *.o *.a *.class *.prof *.orig *.rej *.swp *~ nohup.out
""")


def looks_built(path: Path) -> bool:
    """Large or binary, or a repository of its own."""
    if path.is_symlink():
        return False
    if not path.is_file() or path.stat().st_size > LARGEST_NEW_FILE:
        return True
    with path.open("rb") as file:
        return b"\0" in file.read(8000)


_MOST_FILES, _MOST_BYTES = 2000, 50_000_000
LIMITS = "over 2,000 files or over 50 MB"


def remove(path: Path) -> None:
    """Remove a file, link or folder, read-only ones too (Go's module cache), never following a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for folder, names, _ in os.walk(path):
            for child in (Path(folder, name) for name in names):
                with contextlib.suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(0o700)
        shutil.rmtree(path)


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


def copy_visible(source: Path, target: Path, skip: Container[str] = ()) -> bool:
    """Copy a folder's visible files.

    False, with no copy, if there is too much. A file that holds a secret stays behind, and so do hidden
    files: keys tend to be among them.
    """
    found = list(itertools.islice(_visible(source, skip), _MOST_FILES + 1))
    target.mkdir(parents=True, exist_ok=True)
    if len(found) > _MOST_FILES or sum(file.stat().st_size for file in found) > _MOST_BYTES:
        return False
    finder = Finder()
    for file in found:
        name = file.relative_to(source).as_posix()
        if is_secret_file(name) or finder.in_file(name, file):
            progress.warning(f"{one_line(name)} was left out, since it may hold a secret.")
            continue
        (copy := target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    return True


def _visible(source: Path, skip: Container[str]) -> Iterator[Path]:
    for folder, below, names in os.walk(source):
        shown = (name for name in below if name[0] != "." and name not in skip)
        below[:] = [name for name in shown if not has_junk_name(f"{name}/")]
        for file in (Path(folder, name) for name in names if name[0] != "." and name not in skip):
            if file.is_file() and not file.is_symlink() and os.access(file, os.R_OK):
                yield file


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
